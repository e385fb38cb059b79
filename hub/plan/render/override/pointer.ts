import type { Operator } from "../../../../kube/api/override-policy.ts";
import { cloneJson, isObject, type JsonObject } from "../../../../kube/json.ts";
import { Problem } from "./problem.ts";

/** One operation of a JSON patch (RFC 6902). */
export interface Edit {
  readonly operator: Operator;
  readonly path: readonly string[];
  readonly value?: unknown;
}

export const NO_SUCH_PATH = "the path does not exist";
export const ROOT_REMOVED = "the whole document cannot be removed";

export function parsePointer(pointer: string): string[] {
  if (/^[^/]|~(?![01])/.test(pointer)) throw new Problem("the path is not a JSON pointer");
  const [, ...keys] = pointer.split("/");
  return keys.map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}

export function formatPointer(path: readonly string[]): string {
  return path.map((key) => `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

/** The place in a list that a key means. A negative one counts from the end, as in Karmada. */
export function listIndex(key: string, length: number, inserting = false): number {
  if (inserting && key === "-") return length;
  const places = inserting ? length + 1 : length;
  const number = /^-?\d+$/.test(key) ? Number(key) : Number.NaN;
  const index = number < 0 ? number + places : number;
  if (index >= 0 && index < places) return index;
  throw new Problem("the list has no such index");
}

/** Sets an own key, even `__proto__`. */
export function setKey(object: JsonObject, key: string, value: unknown): void {
  Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

export function valueAt(root: unknown, path: readonly string[]): unknown {
  return path.reduce((parent: unknown, key) => {
    if (Array.isArray(parent)) return parent[listIndex(key, parent.length)];
    if (isObject(parent) && Object.hasOwn(parent, key) && parent[key] !== undefined) return parent[key];
    throw new Problem(NO_SUCH_PATH);
  }, root);
}

/** Edits in place, with a copy of the value, and returns the root: a new one where the path is empty. */
export function editValue(root: unknown, { operator, path, value }: Edit): unknown {
  const key = path.at(-1);
  if (key === undefined) {
    if (operator === "remove") throw new Problem(ROOT_REMOVED);
    return cloneJson(value);
  }
  const parent = valueAt(root, path.slice(0, -1));
  if (Array.isArray(parent)) {
    const index = listIndex(key, parent.length, operator === "add");
    parent.splice(index, operator === "add" ? 0 : 1, ...(operator === "remove" ? [] : [cloneJson(value)]));
    return root;
  }
  if (!isObject(parent)) throw new Problem(NO_SUCH_PATH);
  if (operator !== "add") valueAt(parent, [key]);
  if (operator === "remove") delete parent[key];
  else setKey(parent, key, cloneJson(value));
  return root;
}

export function textAt(root: unknown, path: readonly string[]): string {
  const found = valueAt(root, path);
  if (typeof found !== "string") throw new Problem("the field is not a string");
  return found;
}
