import { expect, test } from "vitest";
import { encode, FORMAT_ANNOTATION, keyFor, readContents, STORE_LABEL } from "./format.ts";

const work = (text = "") => ({ name: "web", uid: "u", hash: "h", specJson: JSON.stringify({ text }), inventory: [] });
const secret = (name, role, key, bytes, version = "1") => ({
  metadata: { name, labels: { [STORE_LABEL]: role }, annotations: { [FORMAT_ANNOTATION]: version } },
  data: { [key]: bytes.toString("base64") },
});

function stored(held, pack = "pack", sequence = 1) {
  const { value, parts } = encode(held, sequence);
  const rest = [...parts].map(([name, bytes]) => secret(name, "part", "part", bytes));
  return [secret(pack, "pack", keyFor(held.name), value), ...rest];
}

const large = work("€".repeat(400_000));

test.each([
  ["small", work(), 1],
  ["large", large, 3],
])("a %s Work reads back", (_, held, secrets) => {
  expect(stored(held)).toHaveLength(secrets);
  expect(readContents(stored(held)).works.get("web").work).toEqual(held);
});

test.each([
  ["a missing part", stored(large).slice(0, -1)],
  ["no JSON", [secret("pack", "pack", keyFor("web"), Buffer.from("{"))]],
  ["no checksum", [secret("pack", "pack", keyFor("web"), Buffer.from(JSON.stringify({ sequence: 1, work: work() })))]],
  ["another's key", [secret("pack", "pack", keyFor("other"), encode(work(), 1).value)]],
  [
    "an edited order",
    [secret("pack", "pack", keyFor("web"), Buffer.from(String(encode(work("a"), 1).value).replace('"h"', '"i"')))],
  ],
  ["a nameless object", stored({ ...work(), inventory: [{ kind: "Pod" }] })],
])("a Work with %s is left out as damaged", (_, secrets) => {
  expect(readContents(secrets)).toMatchObject({ works: new Map(), junk: [{ pack: "pack", damaged: true }] });
});

test("the newer of two copies wins, in either order", () => {
  const copies = [...stored(work("old"), "a", 1), ...stored(work("new"), "b", 2)];
  for (const { works, junk } of [copies, copies.toReversed()].map(readContents)) {
    expect([works.get("web").work, junk]).toEqual([work("new"), [{ pack: "a", key: keyFor("web"), damaged: false }]]);
  }
});

test("a newer format is refused, not discarded", () => {
  expect(() => readContents([secret("pack", "pack", "key", Buffer.from(""), "3")])).toThrow(/run a newer agent/);
});
