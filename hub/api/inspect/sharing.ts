import { SERVICE_EXPORTS, SERVICE_IMPORTS } from "../../../kube/api/services.ts";
import { findCondition } from "../../../kube/meta/conditions.ts";
import { compareText, groupKind, keyOf } from "../../../kube/meta/objects.ts";
import { byDerived } from "../../controllers/services/deliver.ts";
import { someOf } from "../../controllers/services/merge.ts";
import type { Template } from "../../model/template.ts";
import { clusterOf, isReported, type WorkEntry } from "../../model/work.ts";
import type { Sight } from "../sight.ts";
import { type ServiceSources, serviceView } from "../status/services.ts";

const KINDS = ["Service", groupKind(SERVICE_EXPORTS), groupKind(SERVICE_IMPORTS)];
const MAX_EXPORTERS = 20;
const MAX_FAILURES = 5;

/** What each importer refuses of the Works that the hub derives. No template stands for them, so nothing else shows it. */
export function importFailures(derived: readonly WorkEntry[], importers: readonly string[]): string[] {
  const failures = derived.flatMap((work) => {
    const applied = findCondition(work.status?.conditions, "Applied");
    const isShown = applied?.status === "False" && isReported(work) && importers.includes(clusterOf(work));
    return isShown ? `The import into ${clusterOf(work)} is not complete: ${applied.message}` : [];
  });
  return failures.sort(compareText).slice(0, MAX_FAILURES);
}

/** Who exports and imports the Service that a template is about, as far as the caller may see. */
export async function sharingOf(
  hub: ServiceSources,
  template: Template,
  sight: () => Promise<Sight>,
): Promise<string[]> {
  if (!KINDS.includes(groupKind(template))) return [];
  const { namespace = "", name } = template.metadata;
  const { exporters, importers, conflict } = serviceView(hub, namespace, name, await sight());
  if (exporters.length + importers.length === 0) return [];
  const lines = exporters
    .toSorted((a, b) => Number(!a.problem) - Number(!b.problem))
    .slice(0, MAX_EXPORTERS)
    .map(({ cluster, endpoints, readyEndpoints, problem }) =>
      `Exported from ${cluster}, where ${readyEndpoints} of ${endpoints} endpoints are ready. ${problem}`.trim(),
    );
  return [
    ...(exporters.length === 0 ? ["No cluster exports it."] : lines),
    ...(exporters.length > MAX_EXPORTERS ? [`${exporters.length - MAX_EXPORTERS} more clusters export it.`] : []),
    importers.length === 0 ? "No cluster imports it." : `Imported into ${someOf(importers)}.`,
    ...importFailures(hub.works.find(byDerived, keyOf({ namespace, name })), importers),
    ...(conflict ? [conflict] : []),
  ];
}
