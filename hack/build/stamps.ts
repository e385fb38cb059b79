import { existsSync, readFileSync, statSync } from "node:fs";
import { relative, resolve } from "node:path";
import { replaceFile } from "../files.ts";

/** What a bundle was last made from and into. */
interface Stamp {
  readonly startedMs: number;
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
}

/** Changes to these make every bundle stale. The lock file stands in for node_modules. */
const SETTINGS = [
  "package.json",
  "package-lock.json",
  "tsconfig.json",
  "hack/build/build.ts",
  "hack/build/lean-imports.ts",
  "hack/build/lua.ts",
  "hack/build/protos.ts",
  "hack/build/client-types.ts",
  "hack/build/web.ts",
];

/** Stores the stamp, with paths that are relative to the root. */
export function writeStamp(root: string, stampFile: string, { startedMs, inputs, outputs }: Stamp): void {
  const sources = inputs.filter((file) => !file.includes("node_modules/"));
  const stamp: Stamp = {
    startedMs,
    inputs: [...sources, ...SETTINGS].filter((file) => existsSync(resolve(root, file))),
    outputs: outputs.map((path) => relative(root, path)),
  };
  replaceFile(stampFile, JSON.stringify(stamp));
}

export function isFresh(root: string, stampFile: string): boolean {
  if (!existsSync(stampFile)) return false;
  const { startedMs, inputs, outputs }: Stamp = JSON.parse(readFileSync(stampFile, "utf8"));
  // ctime, unlike mtime, also moves when an older file is put in a newer one's place.
  const changedMs = (file: string): number =>
    statSync(resolve(root, file), { throwIfNoEntry: false })?.ctimeMs ?? Number.POSITIVE_INFINITY;
  return (
    inputs.every((file) => changedMs(file) < startedMs) && outputs.every((file) => existsSync(resolve(root, file)))
  );
}
