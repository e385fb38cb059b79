import { toCrd } from "../../kube/api/crd.ts";
import { Annotation } from "../../kube/api/keys.ts";
import { SERVICE_EXPORTS, SERVICE_IMPORTS } from "../../kube/api/services.ts";
import { CRDS } from "../../kube/client/builtin.ts";
import { hasStatus, ignoring, TerminalError } from "../../kube/meta/errors.ts";
import { hashJson } from "../../kube/meta/json.ts";
import { groupKind, identityOf, type Manifest, refOf } from "../../kube/meta/objects.ts";
import { Controller } from "../../kube/runtime/controller.ts";
import type { MemberContext } from "../apply/context.ts";

/** The API server names a writer after its user agent. Works are applied under another name. */
const INSTALLER = "towline-agent";

const KINDS = new Map([SERVICE_EXPORTS, SERVICE_IMPORTS].map((kind) => [groupKind(kind), kind]));

/** Whether an agent installed this CRD, and neither a Work nor anyone else has written its spec since. */
export function isOurCrd({ metadata: { annotations = {}, managedFields = [] } }: Pick<Manifest, "metadata">): boolean {
  const writers = managedFields.filter(({ fieldsV1, subresource }) => fieldsV1?.["f:spec"] && !subresource);
  const isMarked = annotations[Annotation.created] === "true" && !annotations[Annotation.workName];
  return isMarked && writers.length > 0 && writers.every(({ manager }) => manager === INSTALLER);
}

/** Installs the ServiceExport and ServiceImport CRDs when they are first needed, and upgrades those that are ours. */
export class ServiceCrds {
  readonly #member: Pick<MemberContext, "client" | "discovery" | "store">;
  readonly #controller: Controller;
  readonly #needed = new Set<string>();

  constructor(member: Pick<MemberContext, "client" | "discovery" | "store" | "log">) {
    this.#member = member;
    const reconcile = (kind: string): Promise<void> =>
      this.#reconcile(kind).catch((cause: unknown) => {
        throw hasStatus(cause, 403) ? new TerminalError("Forbidden", "cannot install the CRD", { cause }) : cause;
      });
    this.#controller = new Controller({ name: "service-crds", workers: 1, log: member.log, reconcile });
  }

  /** Something is waiting for this kind. Any but the two is passed over. */
  need(type: { apiVersion: string; kind: string }): void {
    const kind = groupKind(type);
    if (!KINDS.has(kind) || this.#member.discovery.versionsOf(kind).length > 0) return;
    this.#needed.add(kind);
    this.#controller.add(kind);
  }

  run(): Promise<void> {
    const { client, discovery } = this.#member;
    for (const kind of KINDS.keys()) if (discovery.versionsOf(kind).length > 0) this.#controller.add(kind);
    return this.#controller.run(client.signal);
  }

  async #reconcile(kind: string): Promise<void> {
    const { client, store } = this.#member;
    const definition = KINDS.get(kind);
    if (!definition) return;
    const crd = toCrd(definition);
    const { name } = crd.metadata;
    const hash = hashJson(crd.spec);
    // Marked as our making, so that a Work which brings the same CRD, as in Karmada's guide, may take it up.
    const annotations = { [Annotation.created]: "true", [Annotation.installedSpec]: hash };
    // Every agent may list CRDs, but a narrowed one may not get them.
    const [live] = await client.list(CRDS, { fieldSelector: `metadata.name=${name}` });
    if (!live && this.#needed.has(kind)) {
      const isOnItsWay = store
        .holdersOf(identityOf(refOf(crd)))
        .some((work) => !work.deleting && !work.retainedBecause);
      if (!isOnItsWay) await client.create(CRDS, { ...crd, metadata: { name, annotations } }).catch(ignoring(409));
    } else if (live && isOurCrd(live) && live.metadata.annotations?.[Annotation.installedSpec] !== hash) {
      const { resourceVersion } = live.metadata;
      await client.patch(CRDS, { name }, { metadata: { resourceVersion, annotations }, spec: crd.spec });
    }
    this.#needed.delete(kind);
  }
}
