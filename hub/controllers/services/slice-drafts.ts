import { hashJson, type JsonObject } from "../../../kube/meta/json.ts";
import type { WorkDraft } from "../../model/work.ts";

type HashedSpec = Pick<WorkDraft, "spec" | "specHash">;

/** Importers mostly get the same slice. Those that name its ports otherwise each get a variant. */
const MAX_VARIANTS = 16;
/** By a slice's list of endpoints, and then by the rest of its manifest. */
const known = new WeakMap<object, Map<string, HashedSpec>>();

/**
 * The spec of the Work that delivers an imported slice. `sliceIn` gives the same list of endpoints for as long as a
 * slice is unchanged, so planning a Service again reads only the endpoints of the slices that have changed.
 */
export function sliceSpec(manifest: JsonObject & { readonly endpoints: readonly JsonObject[] }): HashedSpec {
  const variants = known.get(manifest.endpoints) ?? new Map<string, HashedSpec>();
  const variant = JSON.stringify({ ...manifest, endpoints: undefined });
  const found = variants.get(variant);
  if (found) return found;
  const spec = { workload: { manifests: [manifest] } };
  const made = { spec, specHash: hashJson(spec) };
  if (variants.size >= MAX_VARIANTS) variants.clear();
  known.set(manifest.endpoints, variants.set(variant, made));
  return made;
}
