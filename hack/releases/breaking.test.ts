import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { explain } from "../bootstrap/progress.mjs";
import { checkBreaking } from "./breaking.ts";
import { exportRelease, RELEASES } from "./releases.ts";

function scratch() {
  const dir = mkdtempSync(join(tmpdir(), "towline-breaking-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return dir;
}

test.each([
  {
    edit: "a new field",
    change: ["status", "message ObjectRef {", "message ObjectRef { string added = 99;"],
    verdict: /^compatible$/,
  },
  {
    edit: "a renamed field of the users' API",
    change: ["inspect", "Orphan orphans = 1", "Orphan strays = 1"],
    verdict: /break API clients.*"orphans" to "strays"/s,
  },
  {
    edit: "a renamed field that the users' API takes from the agents'",
    change: ["agent", "bool preserved = 4", "bool kept = 4"],
    verdict: /break API clients.*"preserved" to "kept"/s,
  },
  {
    edit: "a renamed field that only agents see",
    change: ["agent", " member_id = ", " member_uid = "],
    verdict: /^compatible$/,
  },
  {
    edit: "a renumbered field that only agents see",
    change: ["agent", " member_id = ", " member_id = 9"],
    verdict: /break agents.*"Hello" was deleted/s,
  },
  {
    edit: "a renamed method that only agents call",
    change: ["agent", "rpc Sync(", "rpc Synchronise("],
    verdict: /break agents.*RPC "Sync"/s,
  },
])("judges $edit", async ({ change: [name, from, to], verdict }) => {
  const root = scratch();
  await exportRelease(RELEASES.at(-1), root, ["buf.yaml", "proto"]);
  const file = join(root, `proto/towline/v1/${name}.proto`);
  const text = readFileSync(file, "utf8");
  expect(text).toContain(from);
  writeFileSync(file, text.replace(from, to));

  expect(await checkBreaking(root).then(() => "compatible", explain)).toMatch(verdict);
});

test("says how to get a release that the clone lacks", async () => {
  await expect(exportRelease("1".repeat(40), scratch())).rejects.toThrow(/cannot find release 1+ .*--unshallow/);
});
