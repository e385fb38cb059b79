import { createHash } from "node:crypto";
import { type Packed, packBlob } from "../../kube/api/blobs.ts";
import { toContent } from "../../kube/api/content.ts";
import type { Json } from "./server.ts";

/** Text that gzip can shorten by only a quarter. The same seed gives the same text. */
export function noise(seed: string, length: number): string {
  return createHash("shake256", { outputLength: length }).update(seed).digest("base64").slice(0, length);
}

export function configMap(name: string, value = ""): Json {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { value } };
}

export function packedOf(manifests: Json[]): Packed {
  const { hash, blobs } = toContent(manifests);
  return { hash, blobs: new Map(Array.from(blobs, ([name, text]) => [name, packBlob(text)])) };
}
