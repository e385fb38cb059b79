import type { Foo } from "../../../kube/api/foo.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { mightMean } from "../../../kube/api/work.ts";
import { CRDS } from "../../../kube/client/builtin.ts";
import type { KubeClient } from "../../../kube/client/client.ts";
import { groupVersionPath } from "../../../kube/client/resources.ts";
import { hasStatus, isRejection, messageOf } from "../../../kube/meta/errors.ts";
import { dig, digObjects } from "../../../kube/meta/json.ts";
import { groupKind, keyOf, type Manifest, type StringMap } from "../../../kube/meta/objects.ts";
import type { Indexer } from "../../../kube/runtime/cache.ts";
import type { CrdEntry } from "../../state/crds.ts";
import type { Uses } from "../../state/state.ts";
import type { Contents, Parcel } from "./manifests.ts";
import type { CrdProblem } from "./status.ts";

export interface CrdOutcome {
  readonly problems: CrdProblem[] | undefined;
  /** Failures that another attempt may cure. */
  readonly errors: unknown[];
}

const FIELD_MANAGER = "towline-foo";
const byOwner: Indexer<CrdEntry> = ({ owner }) => (owner ? [owner] : []);

type Ports = Uses<"crds">;

/** Installs on the hub the CRDs among `contents`, and retires this Foo's others. One that fails stops no other. */
export async function syncCrds(hub: Ports, foo: Foo, { parcels, malformed }: Contents): Promise<CrdOutcome> {
  const owner = keyOf(foo.metadata);
  const problems: CrdProblem[] = [];
  const errors: unknown[] = [];
  const failing = (name: string) => (error: unknown) => {
    if (!isRejection(error)) errors.push(error);
    if (!hasStatus(error, 409)) problems.push({ reason: "CRDFailed", message: `CRD ${name}: ${messageOf(error)}` });
  };

  const wanted = parcels.filter(({ manifest }) => groupKind(manifest) === groupKind(CRDS));
  for (const parcel of wanted) {
    const { name } = parcel.manifest.metadata;
    const live = hub.crds.get(name);
    if (live && live.owner !== owner) {
      const whose = live.owner ? `belongs to Foo ${live.owner}` : "was not made by this Foo";
      problems.push({ reason: "CRDConflict", message: `CRD ${name} on the hub ${whose}, and is left alone` });
    } else if (live?.hash !== parcel.draft.specHash) {
      await install(hub, owner, parcel, live).catch(failing(name));
    }
  }
  const listed = [...malformed, ...parcels.map(({ manifest }) => manifest)];
  for (const { metadata } of hub.crds.find(byOwner, owner)) {
    if (listed.some((raw) => mightMean(raw, { kind: CRDS.kind, name: metadata.name }))) continue;
    await retire(hub, foo, metadata.name).catch(failing(metadata.name));
  }
  return { problems: wanted.length + problems.length > 0 ? problems : undefined, errors };
}

async function install(
  hub: Ports,
  owner: string,
  { manifest, draft }: Parcel,
  live: CrdEntry | undefined,
): Promise<void> {
  const { name, labels, annotations } = manifest.metadata;
  // To list a CRD in a Foo is to ask for it on the hub, and takes an admin.
  const mark: StringMap = dig(manifest, "spec", "conversion", "webhook") ? { [Annotation.forHub]: "true" } : {};
  const metadata = {
    name,
    labels,
    annotations: { ...annotations, ...mark, [Annotation.foo]: owner, [Annotation.revision]: draft.specHash },
    // No object has version 1 and the server ignores it for a new one, so a stale cache overwrites nobody's CRD.
    resourceVersion: live?.metadata.resourceVersion ?? "1",
  };
  hub.crds.absorb(await hub.client.apply(CRDS, { metadata, spec: manifest.spec }, FIELD_MANAGER));
}

/** Deleting a CRD deletes its objects. On the hub those are templates, and their workloads would go with them. */
async function retire({ client, events, crds }: Ports, foo: Foo, name: string): Promise<void> {
  const crd = await client.get(CRDS, { name });
  if (!crd || crd.metadata.annotations?.[Annotation.foo] !== keyOf(foo.metadata) || crd.metadata.deletionTimestamp)
    return;
  // Where the hub may not look or may not delete, as in host mode, letting go is the safe way out.
  const obstacle = await deleteIfUnused(client, crd).catch(messageOf);
  if (obstacle === undefined) return;
  const annotations = { [Annotation.foo]: null, [Annotation.revision]: null };
  const metadata = { resourceVersion: crd.metadata.resourceVersion, annotations };
  crds.absorb(await client.patch(CRDS, { name }, { metadata }));
  const message = `CRD ${name} stays on the hub, and is no longer this Foo's: ${obstacle}`;
  events.record(foo, { type: "Warning", reason: "CRDReleased", message });
}

/** Resolves with the reason for not deleting it, if there is one. */
async function deleteIfUnused(client: KubeClient, crd: Manifest): Promise<string | undefined> {
  const version = digObjects(crd, "spec", "versions").find(({ served }) => served);
  if (!version) return "no version is served, so its objects cannot be counted";
  const prefix = groupVersionPath(`${dig(crd, "spec", "group")}/${version.name}`);
  const path = `${prefix}/${dig(crd, "spec", "names", "plural")}`;
  const { items } = await client.request<{ items: unknown[] }>({ method: "GET", path, query: { limit: 1 } });
  if (items.length > 0) return "it has objects";
  await client.delete(CRDS, crd.metadata);
  return undefined;
}
