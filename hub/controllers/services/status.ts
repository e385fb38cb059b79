import {
  SERVICE_EXPORTS,
  SERVICE_IMPORTS,
  type ServiceExport,
  type ServiceImport,
} from "../../../kube/api/services.ts";
import { type ConditionDraft, mergeConditions } from "../../../kube/meta/conditions.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { compareText, keyOf } from "../../../kube/meta/objects.ts";
import { Informer } from "../../../kube/runtime/informer.ts";
import type { Uses } from "../../state/state.ts";
import type { Exported } from "./plan.ts";

const OUR_TYPES = ["Valid", "Ready", "Conflict"];

/** Gives the hub's ServiceExport its conditions, and tells its ServiceImport who the exporters are. */
export function serviceStatusWriter(
  { client, log, watches }: Uses<"watches">,
  onChange: (service: string) => void,
): (service: string, slices: readonly Exported[], drafts: readonly ConditionDraft[]) => Promise<void> {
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
  return async (service, slices, drafts) => {
    const { metadata, status } = exports.get(service) ?? {};
    const current = drafts.map((each) => ({ ...each, observedGeneration: metadata?.generation }));
    // Valid and Ready would go stale once automatic imports are switched off.
    const conditions = mergeConditions(current, status?.conditions).filter(
      ({ type }) => !OUR_TYPES.includes(type) || drafts.some((each) => each.type === type),
    );
    await replace(exports, service, { conditions });
    const names = [...new Set(slices.map(({ cluster }) => cluster))].sort(compareText);
    await replace(imports, service, { clusters: names.map((cluster) => ({ cluster })) });
  };
}
