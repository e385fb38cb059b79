import { deflateRawSync } from "node:zlib";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Assembly, cutPiece, idOf, KEPT, MAX_MESSAGE_BYTES, MAX_PIECE_BYTES } from "./pieces.ts";

test("a message arrives whole, however it is cut and wherever its streams end", () => {
  const steps = fc.array(fc.tuple(fc.integer({ min: 500, max: 9_000 }), fc.boolean(), fc.boolean()), { minLength: 1 });
  const property = fc.property(
    fc.string({ minLength: 1 }),
    fc.integer({ min: 1, max: 70_000 }),
    steps,
    (word, size, plan) => {
      const bytes = Buffer.alloc(size, word);
      let assembly = new Assembly([]);
      let whole: Buffer | undefined;
      for (let step = 0; !whole; step++) {
        const [length, compress, isCut] = plan[step % plan.length] ?? [1, false, false];
        if (isCut) assembly = new Assembly(assembly.unfinished);
        const offset = assembly.unfinished[0]?.offset ?? 0;
        whole = assembly.add(cutPiece({ id: idOf(bytes), bytes, offset }, length, compress));
      }
      return whole.equals(bytes) && assembly.unfinished.length === 0;
    },
  );
  fc.assert(property, { seed: 1, numRuns: 50 });
});

const piece = (changes: object) => ({
  id: "a",
  size: 10,
  offset: 0,
  data: Buffer.from("x"),
  deflated: false,
  ...changes,
});
const bomb = deflateRawSync(Buffer.alloc(MAX_PIECE_BYTES + 1));

test.each([
  [[{ size: MAX_MESSAGE_BYTES + 1 }], "at most 4194304 bytes"],
  [[{ offset: 1 }], "does not continue"],
  [[{}, {}], "does not continue"],
  [[{}, { offset: 1, size: 11 }], "does not continue"],
  [[{ data: Buffer.alloc(11) }], "does not fit"],
  [[{ data: Buffer.alloc(0) }], "does not fit"],
  [[{ size: 1 }], "do not match its hash"],
  [[{ size: 2 ** 20, data: bomb, deflated: true }], "does not inflate"],
  [["a", "b", "c", "d", "e"].map((id) => ({ id })), "at most 4 messages"],
  [["a", "b", "c"].map((id) => ({ id, size: MAX_MESSAGE_BYTES })), "bytes in all"],
])("a bad piece is refused by name (%#)", (pieces, why) => {
  const assembly = new Assembly([]);
  expect(() => pieces.map((changes) => assembly.add(piece(changes)))).toThrow(why);
});

test("what is never resumed does not pile up", () => {
  let assembly = new Assembly([]);
  for (let stream = 0; stream < 30; stream++) {
    assembly = new Assembly(assembly.unfinished);
    assembly.add(piece({ id: String(stream) }));
  }
  expect([assembly.unfinished.length, assembly.unfinished[0]?.id]).toEqual([KEPT.count, "29"]);
});
