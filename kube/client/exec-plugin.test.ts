import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { messageOf } from "../meta/errors.ts";
import { shellWord } from "../program/terminal.ts";
import { CredentialSource } from "./credentials.ts";

const dir = mkdtempSync(join(tmpdir(), "exec-plugin-"));
afterAll(() => rmSync(dir, { recursive: true }));

const V1 = "client.authentication.k8s.io/v1";
const CLUSTER = { server: "https://east.test" };
const answering = (status: string) => `console.log(JSON.stringify({ apiVersion: "${V1}", status: ${status} }))`;
const plugin = (script: string, more = {}) => ({
  apiVersion: V1,
  command: process.execPath,
  args: ["-e", script],
  env: null,
  ...more,
});
const sourceOf = (exec, user = {}) => new CredentialSource({ cluster: CLUSTER, user: { exec, ...user } });

/** A plugin whose token is the number of its runs. */
function counting(name: string, expiry = "") {
  const runs = JSON.stringify(join(dir, name));
  return plugin(
    `fs.appendFileSync(${runs}, "x"); ${answering(`{ token: "" + fs.statSync(${runs}).size, expirationTimestamp: "${expiry}" }`)}`,
  );
}

/** The command line of a program that prints the credentials which it gets from `exec`. */
function program(exec): string[] {
  const script = `const { CredentialSource } = await import(${JSON.stringify(join(import.meta.dirname, "credentials.ts"))});
    console.log((await new CredentialSource(${JSON.stringify({ cluster: CLUSTER, user: { exec } })}).get()).authorization);`;
  return [process.execPath, "--input-type=module", "-e", script];
}

test("a plugin gets its own variables, and is told of no cluster unless it asks", async () => {
  const env = [
    { name: "TENANT", value: "corp" },
    { name: "KUBERNETES_EXEC_INFO", value: "stale" },
  ];
  const exec = plugin(answering("{ token: process.env.TENANT + process.env.KUBERNETES_EXEC_INFO }"), {
    env,
    interactiveMode: "Never",
  });
  const info = { kind: "ExecCredential", apiVersion: V1, spec: { interactive: false } };
  expect((await sourceOf(exec).get()).authorization).toBe(`Bearer corp${JSON.stringify(info)}`);
});

test("a plugin's certificate is used", async () => {
  const exec = plugin(answering('{ clientCertificateData: "CERT", clientKeyData: "KEY" }'));
  expect(await sourceOf(exec).get()).toEqual({ cert: "CERT", key: "KEY" });
});

test("the clients of one process share one login, and one more when it is refused", async () => {
  const sources = [sourceOf(counting("shared")), sourceOf(counting("shared"))];
  const tokens = async () => (await Promise.all(sources.map((each) => each.get()))).map((each) => each.authorization);
  expect(await tokens()).toEqual(["Bearer 1", "Bearer 1"]);
  sources[0].invalidate();
  await sources[0].get();
  sources[1].invalidate();
  expect(await tokens()).toEqual(["Bearer 2", "Bearer 2"]);
});

test("an answer is kept until it expires", async () => {
  const now = Date.now();
  const source = sourceOf(counting("expiring", new Date(now + 3_600_000).toISOString()));
  onTestFinished(() => vi.useRealTimers());
  const tokens = [];
  for (const minutes of [0, 59, 61]) {
    vi.setSystemTime(now + minutes * 60_000);
    tokens.push((await source.get()).authorization);
  }
  expect(tokens).toEqual(["Bearer 1", "Bearer 1", "Bearer 2"]);
});

test("a token that is written down comes before the plugin", async () => {
  expect((await sourceOf(counting("unused"), { token: "own" }).get()).authorization).toBe("Bearer own");
  expect(existsSync(join(dir, "unused"))).toBe(false);
});

test.each([
  [
    { command: "no-such-plugin", installHint: "Run:\n  brew install it\n" },
    "no-such-plugin: it is not installed. Run: brew install it",
  ],
  [plugin("", { interactiveMode: "Always" }), "standard input is not a terminal"],
  [plugin("", { interactiveMode: "Often" }), "where Never, IfAvailable or Always is needed"],
  [plugin('console.log("hunter2"); process.exit(3)'), "it failed with exit code 3"],
  [plugin('console.log("hunter2")'), "its output is not JSON"],
  [plugin('setInterval(() => console.log("hunter2".repeat(1e5)))'), "its output is over 1 MiB"],
  [plugin(answering("null")), "neither a token nor a certificate"],
  [plugin(answering('{ clientKeyData: "hunter2" }')), "only one of a certificate and its key"],
  [plugin(answering('{ token: "hunter2", expirationTimestamp: "soon" }')), "is not a time"],
  [plugin(answering('{ token: "hunter2" }'), { apiVersion: `${V1}beta1` }), "another version"],
])("fault %# is named", async (exec, expected) => {
  const message = await sourceOf(exec).get().catch(messageOf);
  expect(message).toContain(expected);
  expect(message).not.toContain("hunter2");
});

test("a plugin that nobody watches is given up after two minutes", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  const message = sourceOf(plugin("setInterval(() => {}, 1000)")).get().catch(messageOf);
  await vi.advanceTimersByTimeAsync(120_000);
  expect(await message).toContain("it gives no answer within 120 s");
});

test("the login link shows while the plugin waits, and piped input is not the plugin's", async () => {
  const done = join(dir, "logged-in");
  const script = `console.error("Open https://sso.test/device");
    setInterval(() => { if (fs.existsSync(${JSON.stringify(done)})) { ${answering('{ token: "read:" + fs.readFileSync(0) }')}; process.exit(); } }, 20)`;
  const [file, ...args] = program(plugin(script));
  const child = spawn(file, args);
  onTestFinished(() => writeFileSync(done, ""));
  child.stdin.end("manifests");
  expect(String(await once(child.stderr, "data"))).toBe("Open https://sso.test/device\n");
  writeFileSync(done, "");
  expect(String(await once(child.stdout, "data"))).toBe("Bearer read:\n");
});

// util-linux's `script` runs a command on a terminal.
test.skipIf(spawnSync("script", ["--version"]).status !== 0).each([
  ["Always", "true,true"],
  ["IfAvailable", "true,true"],
  ["Never", "false,false"],
])("on a terminal, a plugin that is interactive %s has and is told %s", async (interactiveMode, expected) => {
  const token = "[tty.isatty(0), JSON.parse(process.env.KUBERNETES_EXEC_INFO).spec.interactive].join()";
  const command = program(plugin(answering(`{ token: ${token} }`), { interactiveMode }))
    .map(shellWord)
    .join(" ");
  const typescript = join(dir, interactiveMode);
  await once(spawn("script", ["-qc", `${command} > ${shellWord(typescript)}`, "/dev/null"]), "close");
  expect(readFileSync(typescript, "utf8")).toBe(`Bearer ${expected}\n`);
});
