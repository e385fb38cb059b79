import { expect, test } from "vitest";
import { chunkDigest } from "./stream.ts";

test.each([
  [0, 1],
  [1_000, 1],
  [1_001, 2],
  [3_000, 3],
])("a digest of %i entries takes %i messages, and only the final one says so", (length, count) => {
  const entries = Array.from({ length }, (_, index) => index);
  const chunks = chunkDigest(entries);
  expect(chunks.flatMap((chunk) => chunk.entries)).toEqual(entries);
  expect(chunks.map((chunk) => chunk.last)).toEqual([...Array(count - 1).fill(false), true]);
});
