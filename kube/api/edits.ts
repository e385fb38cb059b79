import type { Static } from "@sinclair/typebox";
import { dig, isObject, type JsonObject, jsonEqual, parseJson } from "../meta/json.ts";
import { int32, list, opt, struct, text } from "./schema.ts";

/** How one cluster's manifests differ from the content that all clusters share. */

export const edit = struct({
  ordinal: int32({ description: "The manifest's place in the content, from 0." }),
  path: list(text(), { description: "The keys and list positions that lead to the value." }),
  // As text, since the API server would drop a null, and Towline must keep every digit.
  json: opt(text(), "The new value. Without it, the key is removed."),
});
export type Edit = Static<typeof edit>;

/** The edits that turn one manifest into the other. Parts that the two share cost nothing to compare. */
export function editsBetween(ordinal: number, before: unknown, after: unknown, path: readonly string[] = []): Edit[] {
  if (before === after) return [];
  const isSameList = Array.isArray(before) && Array.isArray(after) && before.length === after.length;
  if (isSameList || (isObject(before) && isObject(after))) {
    const [old, next] = [before, after].map((each) => new Map(Object.entries(each as JsonObject))) as [
      Entries,
      Entries,
    ];
    const keys = [...new Set([...old.keys(), ...next.keys()])].sort();
    return keys.flatMap((key) => editsBetween(ordinal, old.get(key), next.get(key), [...path, key]));
  }
  if (after === undefined) return [{ ordinal, path: [...path] }];
  return before !== undefined && jsonEqual(before, after)
    ? []
    : [{ ordinal, path: [...path], json: JSON.stringify(after) }];
}

type Entries = Map<string, unknown>;

/** Makes one manifest's edits in place. It throws where an edit was not made for this manifest. */
export function applyEdits(manifest: JsonObject, edits: readonly Edit[]): void {
  for (const { path, json } of edits) {
    const parent = dig(manifest, ...path.slice(0, -1));
    const key = path.at(-1);
    if (key === undefined || !(isObject(parent) || Array.isArray(parent))) {
      throw new Error(`the manifest has no place for the edit at ${JSON.stringify(path)}`);
    }
    // Defined and not assigned, so that a key named __proto__ stays a key.
    const property = { enumerable: true, writable: true, configurable: true };
    if (json === undefined) Reflect.deleteProperty(parent, key);
    else Object.defineProperty(parent, key, { ...property, value: parseJson(json) });
  }
}
