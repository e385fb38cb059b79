import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { configMap, noise, packedOf } from "../../test/support/content.ts";
import { findPacked, Gathering, MAX_MANIFEST_BYTES, unpackBlob } from "./blobs.ts";
import { blobsIn, fromSecretData, toChunks, toSecretData } from "./chunks.ts";
import { blobHash } from "./content.ts";

/** Gathers a tree that is given as texts, whatever they hold. */
function gather(groups: string[][], asRoot = (hashes: string[]) => JSON.stringify(hashes)) {
  const texts = new Map<string, string>();
  const add = (text: string) => texts.set(blobHash(text), text) && blobHash(text);
  const gathering = new Gathering(add(asRoot(groups.map((group) => add(JSON.stringify(group.map(add)))))));
  while (!gathering.isWhole) for (const hash of gathering.missing) gathering.add(hash, gzipSync(texts.get(hash)));
  return gathering;
}

const megabyte = JSON.stringify({ text: "x".repeat(2 ** 20) });

test.each([
  ["a root that is no list", () => gather([], () => "{}"), /not a list of hashes/],
  ["a root that lists other things", () => gather([], () => '["../x"]'), /not a list of hashes/],
  ["a manifest that is no object", () => gather([["[1]"]]), /not a JSON object/],
  ["a manifest that is no JSON", () => gather([["secret"]]), /^blob \w+ is not a JSON object$/],
  ["one object listed too often", () => gather([Array(5_001).fill("{}")]), /at most 5000 objects/],
  ["one group listed too often", () => gather(Array(100).fill(Array(51).fill("{}"))), /at most 5000 objects/],
  ["one large manifest listed too often", () => gather([Array(32).fill(megabyte)]), /at most 32 MiB/],
  ["a blob that swells", () => unpackBlob("", gzipSync(Buffer.alloc(2 * MAX_MANIFEST_BYTES))), /at most 3 MiB/],
  ["other bytes", () => unpackBlob(blobHash("{}"), gzipSync("[]")), /does not have that hash/],
  ["padding", () => unpackBlob(blobHash("{}"), Buffer.concat([gzipSync("{}"), gzipSync("")])), /more than one/],
  ["plain text", () => unpackBlob(blobHash("{}"), Buffer.from("{}")), /not gzip/],
  ["a stray blob", () => new Gathering(blobHash("[]")).add(blobHash("{}"), gzipSync("{}")), /not asked for/],
])("refuses %s", (_, act, why) => {
  expect(act).toThrow(why);
});

test.each([
  ["nothing", []],
  ["one object twice", [configMap("a"), configMap("a")]],
  ["many objects", Array.from({ length: 300 }, (_, at) => configMap(`c${at}`, noise(`${at}`, 100)))],
  ["manifests that no Secret holds", ["a", "b"].map((name) => configMap(name, noise(name, 1.5 * 2 ** 20)))],
])("content of %s reads back from its Secrets, and never from fewer", (_, manifests) => {
  const packed = packedOf(manifests);
  const chunks = Array.from(toChunks(packed), ([id, chunk]) => fromSecretData(`x-${id}`, toSecretData(chunk)));

  const read = findPacked(packed.hash, blobsIn(chunks));
  expect(read?.blobs.size).toBe(packed.blobs.size);
  expect(packed.blobs.entries().every(([hash, bytes]) => read.blobs.get(hash).equals(bytes))).toBe(true);
  for (const [at, chunk] of chunks.entries()) {
    expect(Buffer.concat([...chunk.values()]).length).toBeLessThan(2 ** 20);
    expect(findPacked(packed.hash, blobsIn(chunks.toSpliced(at, 1)))).toBeUndefined();
  }
});

test("a chunk with a changed value or key is damaged", () => {
  const [[id, chunk]] = toChunks(packedOf([]));
  const [[key, value]] = Object.entries(toSecretData(chunk));
  for (const data of [{ [key]: "AAAA" }, { other: value }, {}]) expect(fromSecretData(`x-${id}`, data)).toBeUndefined();
});
