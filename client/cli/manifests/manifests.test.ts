import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { afterAll, expect, test } from "vitest";
import { readManifests } from "./manifests.ts";

const dir = mkdtempSync(join(tmpdir(), "towline-manifests-"));
const OBJECT = '# A comment.\n{"apiVersion":"v1","kind":"T","metadata":{"name":"a"}}';
afterAll(() => rmSync(dir, { recursive: true }));

for (const folder of ["good/b.yaml", "empty"]) mkdirSync(join(dir, folder), { recursive: true });
for (const file of ["c.json", "a.yml", "Z.yaml", "b.yaml/d.yaml", "e,f.txt"])
  writeFileSync(join(dir, "good", file), OBJECT);
symlinkSync(join(dir, "good"), join(dir, "good/loop"));
writeFileSync(join(dir, "broken.yaml"), "a: 1\nb: @");

async function origins(values: string[], recursive = false) {
  const paths = values.map((value) => value.replaceAll("~", dir));
  const sources = await readManifests(paths, { recursive, stdin: Readable.from([Buffer.from(OBJECT)]) });
  return sources.map(({ origin }) => origin.replace(`${dir}/good/`, "")).join(" ");
}

test.each([
  [["~/good"], false, "Z.yaml:2 a.yml:2 c.json:2"],
  [["~/good"], true, "Z.yaml:2 a.yml:2 b.yaml/d.yaml:2 c.json:2"],
  [["~/good/e,f.txt", "-", "~/good/c.json,~/good/a.yml"], false, "e,f.txt:2 STDIN:2 c.json:2 a.yml:2"],
])("reads %j (recursive: %s)", async (values, recursive, expected) => {
  expect(await origins(values, recursive)).toBe(expected);
});

test.each([
  [["~/good", "~/broken.yaml"], /broken\.yaml:2: a value that starts/],
  [["~/missing"], /missing" does not exist/],
  [["~/empty"], /empty holds no \.yaml, \.yml or \.json file/],
  [["-", "-"], /only once/],
  [["https://example.test/a.yaml"], /takes no URL/],
])("refuses %j", async (values, message) => {
  await expect(origins(values)).rejects.toThrow(message);
});

test("input past the limit is refused before it is parsed, or read to its end", async () => {
  const chunk = Buffer.alloc(2 ** 20, "{");
  function* endless() {
    for (;;) yield chunk;
  }
  await expect(readManifests(["-"], { stdin: Readable.from(endless()) })).rejects.toThrow(
    "STDIN takes the input past its limit of 64 MiB",
  );
});
