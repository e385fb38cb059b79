import { readdirSync, readFileSync } from "node:fs";
import { resolve } from "node:path";

/** What a package holds but does not name in its own licence file. */
const ALSO_HOLDS: Readonly<Record<string, string[]>> = {
  wasmoon: ["Its WebAssembly is Lua 5.4, Copyright (C) 1994-2023 Lua.org, PUC-Rio, under the same terms."],
};

/** The licence texts of the packages that these bundled files come from. Their terms ask that they travel along. */
export function licensesOf(root: string, inputs: readonly string[]): string {
  const packages = new Set(inputs.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  const notices = [...packages].sort().map((dir) => {
    const read = (file: string): string => readFileSync(resolve(root, dir, file), "utf8");
    const { name, version, license } = JSON.parse(read("package.json"));
    const files = readdirSync(resolve(root, dir)).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
    return [`===== ${name} ${version} (${license})`, ...files.map(read), ...(ALSO_HOLDS[name] ?? [])].join("\n\n");
  });
  return notices.join("\n\n");
}
