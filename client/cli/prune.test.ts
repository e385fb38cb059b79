import { PassThrough } from "node:stream";
import { afterEach, expect, test, vi } from "vitest";
import { consents } from "./conventions.ts";
import { orphanLines } from "./prune.ts";

afterEach(() => vi.restoreAllMocks());

test("the list says what goes with an object, and what stays", () => {
  const namespace = { apiVersion: "v1", kind: "Namespace", namespace: "", name: "shop" };
  const map = { apiVersion: "v1", kind: "ConfigMap", namespace: "shop", name: "web" };
  const orphans = [
    { name: "a", objects: [namespace, map], preserved: false },
    { name: "b", objects: [map], preserved: true },
  ];
  expect(orphanLines("east", orphans)).toEqual([
    "east: Work a",
    "  Namespace shop (stays if anything else is in it)",
    "  ConfigMap shop/web",
    "east: Work b",
    "  ConfigMap shop/web (stays, unmanaged)",
  ]);
});

test.each([
  ["yes on a terminal", {}, "Yes\n", true],
  ["no", {}, "n\n", "nothing was changed"],
  ["an empty line", {}, "\n", "nothing was changed"],
  ["the end of the input", {}, "", "nothing was changed"],
  ["no terminal", {}, undefined, expect.stringContaining("--yes")],
  ["--yes", { yes: true }, undefined, true],
  ["--dry-run, even with --yes", { yes: true, dryRun: true }, undefined, false],
])("consent: %s", async (_, flags, typed, expected) => {
  const terminal = () => Object.assign(new PassThrough(), { isTTY: typed !== undefined });
  vi.spyOn(process, "stdin", "get").mockReturnValue(terminal().end(typed));
  vi.spyOn(process, "stdout", "get").mockReturnValue(terminal());
  expect(await consents("Go?", flags, new AbortController().signal).catch(({ message }) => message)).toEqual(expected);
});
