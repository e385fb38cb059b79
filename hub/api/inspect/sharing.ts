import { SERVICE_EXPORTS, SERVICE_IMPORTS } from "../../../kube/api/services.ts";
import { groupKind } from "../../../kube/meta/objects.ts";
import { someOf } from "../../controllers/services/merge.ts";
import type { Template } from "../../model/template.ts";
import type { Sight } from "../sight.ts";
import { type ServiceSources, serviceView } from "../status/services.ts";

const KINDS = ["Service", groupKind(SERVICE_EXPORTS), groupKind(SERVICE_IMPORTS)];
const MAX_EXPORTERS = 20;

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
    ...(conflict ? [conflict] : []),
  ];
}
