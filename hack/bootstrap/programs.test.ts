import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer, type Server } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { entryDir } from "./cache.mjs";
import { ensureProgram } from "./programs.mjs";
import { findOnPath } from "./search-path.mjs";

const script = (version) => `#!/bin/sh\necho "widget v${version}"\n`;
const sha256 = (data) => createHash("sha256").update(data).digest("hex");
const versionOf = (file) => execFileSync(file, { encoding: "utf8" }).trim();
const install = (name, content) => writeFileSync(join(dir, "bin", name), content, { mode: 0o755 });

let dir: string;
let server: Server;
let base: string;
let served: Record<string, unknown>;
let requests: string[];

const widget = (download = { url: `${base}/widget`, checksumUrl: `${base}/widget.sha256` }) => ({
  versionArgs: [],
  usable: { from: "1.9.0", below: "2.0.0" },
  conda: { name: "widgets", version: "1.10.1" },
  version: "1.10.2",
  download: () => download ?? undefined,
  homepage: "the widget manual",
});

beforeEach(async () => {
  dir = mkdtempSync(join(tmpdir(), "towline-programs-"));
  mkdirSync(join(dir, "bin"));
  for (const name of ["tar", "gzip", "mkdir", "cp"]) symlinkSync(findOnPath(name), join(dir, "bin", name));
  vi.stubEnv("PATH", join(dir, "bin"));
  vi.stubEnv("TOWLINE_CACHE_DIR", join(dir, "cache"));
  vi.spyOn(process.stderr, "write").mockReturnValue(true);

  requests = [];
  served = { "/widget": script("1.10.2"), "/widget.sha256": sha256(script("1.10.2")) };
  server = createServer(({ url }, response) => {
    requests.push(url);
    if (typeof served[url] === "function") return served[url](response);
    response.writeHead(url in served ? 200 : 404).end(served[url]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  base = `http://127.0.0.1:${server.address().port}`;
});

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  server.close().closeAllConnections();
  rmSync(dir, { recursive: true });
});

test.each([
  { onPath: "1.10.0", used: "1.10.0" },
  { onPath: "1.8.9", used: "1.10.2" },
  { onPath: "2.0.0", used: "1.10.2" },
])("uses $used when PATH has $onPath", async ({ onPath, used }) => {
  install("widget", script(onPath));

  expect(versionOf(await ensureProgram("widget", widget()))).toBe(`widget v${used}`);
});

test("prefers conda-forge to a download, and names the channel and the exact version", async () => {
  install("packaged", script("1.10.1"));
  install(
    "mamba",
    `#!/bin/sh\necho "$@" > "${dir}/args"\nmkdir -p "$5/bin"\ncp "${dir}/bin/packaged" "$5/bin/widget"\n`,
  );

  expect(versionOf(await ensureProgram("widget", widget()))).toBe("widget v1.10.1");
  expect(readFileSync(join(dir, "args"), "utf8")).toContain(
    "--override-channels --channel conda-forge widgets==1.10.1",
  );
  expect(requests).toEqual([]);
});

test("downloads when conda fails", async () => {
  install("conda", "#!/bin/sh\nexit 1\n");

  expect(versionOf(await ensureProgram("widget", widget()))).toBe("widget v1.10.2");
});

test("takes a program out of an archive, checked against a list of checksums", async () => {
  mkdirSync(join(dir, "widget-1/bin"), { recursive: true });
  writeFileSync(join(dir, "widget-1/bin/widget"), script("1.10.2"));
  served["/widget.tar.gz"] = execFileSync("tar", ["-czf", "-", "-C", dir, "widget-1"]);
  served["/SUMS"] = `${sha256("other")}  other-widget.tar.gz\n${sha256(served["/widget.tar.gz"])}  widget.tar.gz\n`;
  const download = { url: `${base}/widget.tar.gz`, checksumUrl: `${base}/SUMS`, member: "widget-1/bin/widget" };

  expect(versionOf(await ensureProgram("widget", widget(download)))).toBe("widget v1.10.2");
});

test("downloads once for concurrent and later runs", async () => {
  const paths = await Promise.all([ensureProgram("widget", widget()), ensureProgram("widget", widget())]);
  paths.push(await ensureProgram("widget", widget()));

  expect(new Set(paths).size).toBe(1);
  expect(requests).toEqual(["/widget.sha256", "/widget"]);
});

test.each([
  {
    name: "a wrong checksum",
    change: { "/widget": script("1.10.3") },
    said: /has SHA-256 \w+, but its makers publish/,
  },
  { name: "no checksum", change: { "/widget.sha256": "<html>" }, said: /has no checksum for widget/ },
  { name: "a server error", change: { "/widget": (reply) => reply.writeHead(503).end() }, said: /HTTP 503/ },
  {
    name: "a cut connection",
    change: { "/widget": (reply) => reply.write("#!", () => reply.destroy()) },
    said: /broke off/,
  },
])("keeps nothing after $name", async ({ change, said }) => {
  Object.assign(served, change);

  await expect(ensureProgram("widget", widget())).rejects.toThrow(said);
  expect(readdirSync(entryDir("."))).toEqual([]);
});

test("recovers from a run that was killed while downloading", async () => {
  const downloading = Promise.withResolvers();
  served["/slow"] = (reply) => reply.write("#!", downloading.resolve);
  const code = `
    const { ensureProgram } = await import(process.argv[1]);
    const program = JSON.parse(process.argv[2]);
    program.download = () => ({ url: "${base}/slow", checksumUrl: "${base}/widget.sha256" });
    await ensureProgram("widget", program);`;
  const programs = new URL("programs.mjs", import.meta.url).href;
  const child = spawn(process.execPath, ["--input-type=module", "-e", code, programs, JSON.stringify(widget())]);
  await downloading.promise;
  child.kill("SIGKILL");
  await once(child, "exit");

  expect(versionOf(await ensureProgram("widget", widget()))).toBe("widget v1.10.2");
});

test("says what to install, and why each source failed", async () => {
  install("widget", script("1.2.0"));

  await expect(ensureProgram("widget", widget(null))).rejects.toThrow(
    [
      "install widget 1.9.0 or later, below 2.0.0 on your PATH (the widget manual), then try again",
      `PATH: ${dir}/bin/widget is version 1.2.0`,
      "conda-forge: none of micromamba, mamba and conda is on PATH",
      `official release: there is none for ${process.platform}/${process.arch}`,
    ].join("\n  "),
  );
});
