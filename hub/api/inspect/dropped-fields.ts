import { isObject, type JsonObject, jsonEqual } from "../../../kube/meta/json.ts";

/** Whether a list item has this key. A part of the key that a file leaves out, such as a port's protocol, is defaulted. */
function hasKey(key: JsonObject): (item: unknown) => boolean {
  return (item) => isObject(item) && Object.entries(key).every(([name, value]) => (item[name] ?? value) === value);
}

/**
 * Removes from `object`, in place, what the `last` file declared and the `next` one does not, as a client-side
 * `kubectl apply` does. `fields` is a managedFields tree: it says how the items of each list are told apart.
 */
export function dropRemoved(object: unknown, fields: JsonObject, last: unknown, next: unknown): void {
  for (const [step, below] of Object.entries(fields)) {
    const text = step.slice(2);
    if (!isObject(below)) continue;
    if (step.startsWith("f:") && isObject(object) && isObject(last) && Object.hasOwn(last, text)) {
      const kept = isObject(next) ? next[text] : undefined;
      if (kept === undefined || kept === null) delete object[text];
      else dropRemoved(object[text], below, last[text], kept);
    } else if (/^[kv]:/.test(step) && Array.isArray(object) && Array.isArray(last) && Array.isArray(next)) {
      const key = JSON.parse(text);
      const isIt = step.startsWith("k:") ? hasKey(key) : (item: unknown): boolean => jsonEqual(item, key);
      const at = object.findIndex(isIt);
      if (at < 0 || !last.some(isIt)) continue;
      if (next.some(isIt)) dropRemoved(object[at], below, last.find(isIt), next.find(isIt));
      else object.splice(at, 1);
    }
  }
}
