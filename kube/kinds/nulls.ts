import { isObject } from "../meta/json.ts";

/** A chart leaves a null wherever a value is empty. A create passes over these, but a server-side apply does not. */

/** Kubernetes reads a null in one of these maps as an empty string. */
const STRING_MAPS = ["labels", "annotations", "matchLabels", "nodeSelector", "data", "stringData"];
/** In a CRD's schema, these hold a user's own JSON. */
const LITERALS = ["default", "example", "enum"];

/** Rewrites part of a built-in kind, in place, to what the API server would read from it. */
export function settleNulls(value: unknown, field = ""): void {
  if (Array.isArray(value)) for (const item of value) settleNulls(item);
  if (!isObject(value)) return;
  for (const [key, child] of Object.entries(value)) {
    if (child === null && STRING_MAPS.includes(field)) value[key] = "";
    else if (child === null) delete value[key];
    else if (!LITERALS.includes(key)) settleNulls(child, key);
  }
}

/** A copy without the null fields at these paths, which are written as in `spec.ports[0].name`. */
export function withoutNullsAt<T>(value: T, paths: ReadonlySet<string>, path = ""): T {
  if (Array.isArray(value)) return value.map((item, at) => withoutNullsAt(item, paths, `${path}[${at}]`)) as T;
  if (!isObject(value)) return value;
  const fields = Object.entries(value).flatMap(([key, child]) => {
    const below = path ? `${path}.${key}` : key;
    return child === null && paths.has(below) ? [] : [[key, withoutNullsAt(child, paths, below)]];
  });
  return Object.fromEntries(fields);
}
