import { hash } from "node:crypto";
import { cutNesting } from "./nesting.ts";

export type JsonObject = Record<string, unknown>;

/** The exported client also runs on Node 20, which has no raw values. */
const raw = JSON as unknown as { rawJSON(text: string): unknown; isRawJSON?(value: unknown): boolean };
const LONG_NUMBER = /(?:^|[:,[])\s*-?\d{16}/;

function keepDigits(_key: string, value: unknown, context?: { source?: string }): unknown {
  if (typeof value !== "number" || Number.isSafeInteger(value)) return value;
  return context?.source && /^-?\d+$/.test(context.source) ? raw.rawJSON(context.source) : value;
}

/**
 * Parses JSON and keeps every digit: an integer beyond 2^53 becomes an opaque value that `JSON.stringify` writes
 * back unchanged. Copy the result with `cloneJson`; `structuredClone` throws on such values.
 *
 * What lies deeper than MAX_NESTING is cut off and marked, so that one such object overflows no stack and stops no watch.
 */
export function parseJson<T = unknown>(whole: string): T {
  const text = cutNesting(whole);
  // The reviver is eight times slower, so it runs only where it can matter.
  return LONG_NUMBER.test(text) ? JSON.parse(text, keepDigits) : JSON.parse(text);
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !raw.isRawJSON?.(value);
}

export function cloneJson<T>(value: T): T {
  return value === undefined ? value : parseJson<T>(JSON.stringify(value));
}

const NEEDS_NO_ESCAPES = /^[ !#-[\]-~]*$/;

/** What `JSON.stringify` gives, at a fraction of its cost for a short text. */
function quote(text: string): string {
  return NEEDS_NO_ESCAPES.test(text) ? `"${text}"` : JSON.stringify(text);
}

/** JSON with sorted keys, so that equal values give equal text. */
export function canonicalJson(value: unknown): string {
  if (typeof value === "string") return quote(value);
  if (typeof value === "boolean") return value ? "true" : "false";
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value) ?? "null";
  let members = "";
  for (const key of Object.keys(value).sort()) {
    if (value[key] !== undefined) members += `${members && ","}${quote(key)}:${canonicalJson(value[key])}`;
  }
  return `{${members}}`;
}

/** 128 bits of SHA-256, whatever the order of keys. These hashes are stored, so the recipe must never change. */
export function hashJson(value: unknown): string {
  return hash("sha256", canonicalJson(value), "base64url").slice(0, 22);
}

/** Whether both have the same canonical JSON. */
export function jsonEqual(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((each, at) => jsonEqual(each, b[at]));
  if (!isObject(a) || !isObject(b)) return typeof a !== "string" && canonicalJson(a) === canonicalJson(b);
  const keysOf = (object: JsonObject): string[] => Object.keys(object).filter((key) => object[key] !== undefined);
  const keys = keysOf(a);
  const isShared = (key: string): boolean => Object.hasOwn(b, key) && b[key] !== undefined && jsonEqual(a[key], b[key]);
  return keys.length === keysOf(b).length && keys.every(isShared);
}

/** The value at a path of own keys, or undefined. */
export function dig(value: unknown, ...path: readonly (string | number)[]): unknown {
  let current = value;
  for (const key of path) {
    if (typeof current !== "object" || current === null || !Object.hasOwn(current, key)) return undefined;
    current = (current as JsonObject)[key];
  }
  return current;
}

/** The number at a path, or 0: Kubernetes omits counters that are zero. */
export function digCount(value: unknown, ...path: readonly string[]): number {
  const found = dig(value, ...path);
  return typeof found === "number" ? found : 0;
}

/** The objects in the list at a path; none where there is no list. */
export function digObjects(value: unknown, ...path: readonly string[]): JsonObject[] {
  const found = dig(value, ...path);
  return Array.isArray(found) ? found.filter(isObject) : [];
}
