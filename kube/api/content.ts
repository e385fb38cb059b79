import { hash } from "node:crypto";
import { canonicalJson, dig, type JsonObject } from "../meta/json.ts";

/**
 * A Bundle's manifests, as a tree of blobs that are each named by their hash. The root lists groups, a group lists
 * manifests, and a manifest is its canonical JSON. An edit to one object therefore makes three new blobs, and whoever
 * holds the old content needs no others. This is a stored format: the recipe must never change.
 */
export interface Content {
  /** The root's hash, which names the whole. */
  readonly hash: string;
  /** The hash of each manifest, in order. */
  readonly manifests: readonly string[];
  /** The text of the root, of each group and of each manifest. */
  readonly blobs: ReadonlyMap<string, string>;
}

/** The limits of one Bundle. Its size is that of its manifests as compact JSON. */
export const MAX_CONTENT_BYTES = 32 * 1024 * 1024;
export const MAX_CONTENT_OBJECTS = 5_000;

/** One name in this many ends a group. */
const MEAN_GROUP_SIZE = 32;
const MAX_GROUP_LENGTH = 512 * 1024;

export function blobHash(text: string): string {
  return hash("sha256", text, "hex").slice(0, 40);
}

/** The name decides, and not the position, so that adding or editing an object leaves the other groups as they are. */
function endsGroup(manifest: JsonObject): boolean {
  const name = canonicalJson([
    manifest.kind,
    dig(manifest, "metadata", "namespace"),
    dig(manifest, "metadata", "name"),
  ]);
  return hash("sha256", name, "buffer").readUInt8(0) % MEAN_GROUP_SIZE === 0;
}

export function toContent(manifests: readonly JsonObject[]): Content {
  const blobs = new Map<string, string>();
  const add = (text: string): string => {
    const name = blobHash(text);
    blobs.set(name, text);
    return name;
  };
  const groups: string[][] = [];
  let open: { readonly hashes: string[]; length: number } | undefined;
  for (const manifest of manifests) {
    if (!open) {
      open = { hashes: [], length: 0 };
      groups.push(open.hashes);
    }
    const text = canonicalJson(manifest);
    open.hashes.push(add(text));
    open.length += text.length;
    if (endsGroup(manifest) || open.length >= MAX_GROUP_LENGTH) open = undefined;
  }
  const root = add(JSON.stringify(groups.map((group) => add(JSON.stringify(group)))));
  return { hash: root, manifests: groups.flat(), blobs };
}

/** The content with this root, or else the blobs that are known to be missing. Getting those may reveal more. */
export function assembleContent(
  root: string,
  blobOf: (hash: string) => string | undefined,
): Content | { readonly missing: readonly string[] } {
  const blobs = new Map<string, string>();
  const missing = new Set<string>();
  const take = (name: string): string | undefined => {
    const text = blobOf(name);
    if (text === undefined) missing.add(name);
    else blobs.set(name, text);
    return text;
  };
  const childrenOf = (name: string): string[] => JSON.parse(take(name) ?? "[]");
  const manifests = childrenOf(root).flatMap(childrenOf);
  for (const name of manifests) take(name);
  return missing.size > 0 ? { missing: [...missing] } : { hash: root, manifests, blobs };
}

/** Each manifest's JSON, in order. */
export function manifestTexts({ manifests, blobs }: Content): string[] {
  return manifests.map((name) => blobs.get(name) as string);
}
