import { isObject, type JsonObject } from "./json.ts";

/**
 * Makes `value` point to the parts of `like` that equal its own, so that memory holds each of them once. What either
 * says stays the same, down to the order of keys. From then on neither may be changed, as for anything in a cache.
 *
 * Tells whether the two are equal as a whole.
 */
export function shareParts(value: unknown, like: unknown): boolean {
  if (Object.is(value, like)) return true;
  const isAlike = Array.isArray(value) ? Array.isArray(like) : isObject(value) && isObject(like);
  if (!isAlike) return false;
  const [own, other] = [value as JsonObject, like as JsonObject];
  const [keys, otherKeys] = [Object.keys(own), Object.keys(other)];
  let isEqual = keys.length === otherKeys.length;
  for (const [at, key] of keys.entries()) {
    // Equal texts are copies too, although nothing tells them apart.
    if (Object.hasOwn(other, key) && shareParts(own[key], other[key])) own[key] = other[key];
    else isEqual = false;
    isEqual &&= key === otherKeys[at];
  }
  return isEqual;
}
