import {
  SERVICE_EXPORTS,
  SERVICE_IMPORTS,
  type ServiceExport,
  type ServiceImport,
} from "../../../kube/api/services.ts";
import { mergeConditions } from "../../../kube/meta/conditions.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { compareText, keyOf } from "../../../kube/meta/objects.ts";
import { Informer } from "../../../kube/runtime/informer.ts";
import type { Uses } from "../../state/state.ts";
import { conflictOf, type Exported } from "./plan.ts";

/** Tells the hub's ServiceExport whether its exporters agree, and its ServiceImport who they are. */
export function serviceStatusWriter(
  { client, log, watches }: Uses<"watches">,
  onChange: (service: string) => void,
): (service: string, slices: readonly Exported[]) => Promise<void> {
  const exports = new Informer(client, SERVICE_EXPORTS, { log, watches });
  const imports = new Informer(client, SERVICE_IMPORTS, { log, watches });
  for (const cache of [exports, imports]) {
    cache.subscribe((after) => after && onChange(keyOf(after.metadata)), client.signal);
  }
  const replace = async <T extends ServiceExport | ServiceImport>(
    cache: Informer<T>,
    service: string,
    status: T["status"],
  ): Promise<void> => {
    const object = cache.get(service);
    if (!object || jsonEqual(status, object.status)) return;
    const written = await client.replace(cache.resource, { ...object, status }, "status").catch(ignoring(404));
    if (written) cache.absorb(written);
  };
  return async (service, slices) => {
    const conditions = mergeConditions([conflictOf(slices)], exports.get(service)?.status?.conditions);
    await replace(exports, service, { conditions });
    const names = [...new Set(slices.map(({ cluster }) => cluster))].sort(compareText);
    await replace(imports, service, { clusters: names.map((cluster) => ({ cluster })) });
  };
}
