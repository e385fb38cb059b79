import { toCrd } from "../../kube/api/crd.ts";
import { Annotation } from "../../kube/api/keys.ts";
import { SERVICE_EXPORTS, SERVICE_IMPORTS } from "../../kube/api/services.ts";
import { CRDS } from "../../kube/client/builtin.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { hasStatus, ignoring, TerminalError } from "../../kube/meta/errors.ts";
import { groupKind } from "../../kube/meta/objects.ts";
import { Controller } from "../../kube/runtime/controller.ts";
import type { Discovery } from "../../kube/runtime/discovery.ts";
import type { Logger } from "../../kube/telemetry/log.ts";

const KINDS = new Map([SERVICE_EXPORTS, SERVICE_IMPORTS].map((kind) => [groupKind(kind), toCrd(kind)]));

/** Creates the ServiceExport and ServiceImport CRDs whenever the member lacks them. It never changes one. */
export function keepServiceCrds(client: KubeClient, discovery: Discovery, log: Logger): Promise<void> {
  const controller = new Controller({
    name: "service-crds",
    workers: 1,
    log,
    async reconcile(kind) {
      const crd = KINDS.get(kind);
      if (!crd || discovery.versionsOf(kind).length > 0) return;
      // Marked as our making, so that a Work which brings the same CRD, as in Karmada's guide, may take it up.
      const metadata = { ...crd.metadata, annotations: { [Annotation.created]: "true" } };
      await client
        .create(CRDS, { ...crd, metadata })
        .catch(ignoring(409))
        .catch((cause: unknown) => {
          throw hasStatus(cause, 403) ? new TerminalError("Forbidden", "cannot install the CRD", { cause }) : cause;
        });
    },
  });
  const check = (): void => {
    for (const kind of KINDS.keys()) controller.add(kind);
  };
  discovery.onChange(check, client.signal);
  check();
  return controller.run(client.signal);
}
