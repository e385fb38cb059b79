import type { Operator } from "../../../../kube/api/override-policy.ts";
import { isObject, type JsonObject } from "../../../../kube/meta/json.ts";
import type { Budget } from "../budget.ts";
import { MAX_DEPTH } from "./outline.ts";
import { Problem } from "./problem.ts";

/** One operation of a JSON patch (RFC 6902). */
export interface Edit {
  readonly operator: Operator;
  readonly path: readonly string[];
  readonly value?: unknown;
}

export const NO_SUCH_PATH = "the path does not exist";
export const ROOT_REMOVED = "the whole document cannot be removed";

export function parsePointer(pointer: string, budget: Budget): string[] {
  budget.spend("parsedChar", pointer.length);
  if (/^[^/]|~(?![01])/.test(pointer)) throw new Problem("the path is not a JSON pointer");
  const [, ...keys] = pointer.split("/");
  if (keys.length > MAX_DEPTH) throw new Problem(`the path has more than ${MAX_DEPTH} keys`);
  return keys.map((key) => (key.includes("~") ? key.replaceAll("~1", "/").replaceAll("~0", "~") : key));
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
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

/** The child that a key of a path means, with its own key: in a list, that is its index from the start. */
export function childOf(parent: unknown, key: string): [key: string, child: unknown] {
  if (Array.isArray(parent)) {
    const index = listIndex(key, parent.length);
    return [String(index), parent[index]];
  }
  if (isObject(parent) && Object.hasOwn(parent, key) && parent[key] !== undefined) return [key, parent[key]];
  throw new Problem(NO_SUCH_PATH);
}

/** Edits, in place, the object or list that holds the last key of a path. */
export function editChild(parent: unknown, { operator, path, value }: Edit): void {
  const key = path.at(-1) as string;
  if (Array.isArray(parent)) {
    const index = listIndex(key, parent.length, operator === "add");
    parent.splice(index, operator === "add" ? 0 : 1, ...(operator === "remove" ? [] : [value]));
    return;
  }
  if (!isObject(parent)) throw new Problem(NO_SUCH_PATH);
  if (operator !== "add") childOf(parent, key);
  if (operator === "remove") delete parent[key];
  else setKey(parent, key, value);
}

export function textAt(root: unknown, path: readonly string[]): string {
  const found = path.reduce((parent: unknown, key) => childOf(parent, key)[1], root);
  if (typeof found !== "string") throw new Problem("the field is not a string");
  return found;
}
