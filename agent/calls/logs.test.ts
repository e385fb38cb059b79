import * as fc from "fast-check";
import { expect, test } from "vitest";
import { wholeLines } from "./logs.ts";

const pieces = async (chunks: Buffer[], limit: number) => Array.fromAsync(wholeLines(chunks, limit));

test.each([
  [
    ["a\nb", "c\n"],
    ["a\n", "bc\n"],
  ],
  [["no feed"], ["no feed\n"]],
  [["one\ntwo\nthree\n"], ["one\ntwo\n", "three\n"]],
  [["0123456789\n"], ["0123456\n", "789\n"]],
  [["012345€\n"], ["012345\n", "€\n"]],
  [[""], []],
])("%j is regrouped", async (chunks, expected) => {
  const buffers = chunks.map((chunk) => Buffer.from(chunk));
  expect((await pieces(buffers, 8)).map(String)).toEqual(expected);
});

test("however the bytes arrive, pieces are bounded, end a line, and lose no character", () => {
  const text = fc.string({ unit: fc.constantFrom("a", "\n", "é", "€", "🚢"), maxLength: 80, size: "max" });
  const property = fc.asyncProperty(text, fc.integer({ min: 1, max: 30 }), async (whole, size) => {
    const bytes = Buffer.from(whole);
    const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
      bytes.subarray(at * size, (at + 1) * size),
    );
    const found = await pieces(chunks, 16);
    for (const piece of found) expect([piece.length <= 16, piece.at(-1)]).toEqual([true, 0x0a]);
    expect(found.join("").replaceAll("\n", "")).toBe(whole.replaceAll("\n", ""));
  });
  return fc.assert(property, { seed: 1 });
});
