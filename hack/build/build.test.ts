import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { globSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, beforeEach, expect, test } from "vitest";
import { type BundleRequest, bundle } from "./build.ts";

let request: BundleRequest;
const run = () => execFileSync(request.outFile, { encoding: "utf8" }).trim();

async function write(files) {
  for (const [name, content] of Object.entries(files)) writeFileSync(join(request.root, name), content);
  // A file that changed in the millisecond in which a build began counts as newer than it.
  await sleep(20);
}

beforeEach(async () => {
  const root = mkdtempSync(join(tmpdir(), "towline-build-"));
  request = { root, entry: "main.ts", outFile: join(root, "dist/program.js") };
  await write({ "package.json": '{"type":"module"}' });
});

afterEach(() => rmSync(request.root, { recursive: true }));

test("builds again only when a source changes or an output is missing", async () => {
  await write({ "main.ts": 'import "./word.ts";', "word.ts": 'console.log("one");' });
  expect([await bundle(request), await bundle(request)]).toEqual([true, false]);

  await write({ "word.ts": 'console.log("two");' });
  expect([await bundle(request), run()]).toEqual([true, "two"]);

  rmSync(request.outFile);
  expect([await bundle(request), run()]).toEqual([true, "two"]);
});

test("carries the Lua engine in a chunk, with its WebAssembly and its licence", async () => {
  const load = JSON.stringify(join(import.meta.dirname, "../../kube/kinds/lua/load.ts"));
  await write({
    "main.ts": `import { loadScripts } from ${load};
      const customizations = { replicaResource: { luaScript: "function GetReplicas() return 6 * 7 end" } };
      const { rules } = (await loadScripts()).compile({ metadata: { name: "a" }, spec: { customizations } });
      console.log(String(rules.replicas({})));`,
  });
  await bundle(request);

  expect(run()).toBe("42");
  expect(readFileSync(request.outFile, "utf8")).not.toContain("lua_newstate");
  expect(globSync(join(request.root, "dist/chunks/*.wasm"))).toHaveLength(1);
  expect(readFileSync(join(request.root, "dist/program.licenses.txt"), "utf8")).toMatch(/wasmoon[^=]+PUC-Rio/);
});

test("calls an API server with neither Node's own undici nor the rest of ours", async () => {
  const pools = JSON.stringify(join(import.meta.dirname, "../../kube/client/pools.ts"));
  await write({
    "main.ts": `import { createServer } from "node:http";
      import { Pools } from ${pools};
      const server = createServer((request, response) => response.end(request.url));
      await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
      const pool = new Pools({ server: "http://127.0.0.1:" + server.address().port }, 1000).get("calls", {});
      const { body } = await pool.request({ method: "GET", path: "/version" });
      console.log(await body.text(), process.moduleLoadList.filter((name) => name.includes("undici")));
      await pool.close();
      server.close();`,
  });
  await bundle(request);

  expect(run()).toBe("/version []");
  expect(readFileSync(request.outFile, "utf8")).not.toContain("MockAgent");
});

test("writes only ASCII, and lets CommonJS require Node's modules", async () => {
  await write({
    "main.ts": '#!/usr/bin/env node\nimport "./old.cjs";',
    "old.cjs": String.raw`console.log(require("node:path").sep, "é", /^→\→\\→$/.test("→→\\→"), /^[🚢]$/u.test("🚢"));`,
  });
  await bundle(request);

  expect(run()).toBe("/ é true true");
  for (const file of globSync(join(request.root, "dist/**/*.js"))) {
    expect(readFileSync(file).every((byte) => byte < 128)).toBe(true);
  }
});

test("lets a running process load its own lazy chunk after a rebuild", async () => {
  const main = 'console.error("started"); process.stdin.on("end", () => import("./lazy.ts")).resume();';
  await write({ "main.ts": main, "lazy.ts": 'console.log("old");' });
  await bundle(request);
  const running = spawn(request.outFile);
  await once(running.stderr, "data");

  await write({ "lazy.ts": 'console.log("new");' });
  await bundle(request);
  running.stdin.end();

  expect(await text(running.stdout)).toBe("old\n");
});
