import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import {
  closeSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { ROOT } from "../../hack/checkout.mjs";
import { FleetDirectory } from "../../hack/fleet/directory.ts";
import { runningProcesses, stopFleet } from "../../hack/fleet/down.ts";

const dir = mkdtempSync(join(tmpdir(), "towline package "));
const source = join(dir, "source");
const demoDir = join(dir, "demo");
const towline = join(dir, "global/bin/towline");
const PROGRAMS = ["towline", "towline-hub", "towline-agent"];

// A user's shell: the Node that npm was started with, which may be 20, and none of npm's script settings.
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|INIT_CWD|NODE_ENV)/.test(name))),
  PATH: [dirname(process.env.npm_node_execpath ?? process.execPath), process.env.PATH].join(delimiter),
};

async function run(cwd: string, file: string, ...args: string[]) {
  return (await promisify(execFile)(file, args, { cwd, env })).stdout;
}

/** The output goes to a file: the reader of a pipe would also wait for whatever the command left in the background. */
function startDemo(fleetDir: string) {
  const file = join(dir, "demo.log");
  const log = openSync(file, "w");
  // Detached, it leads a process group of its own, as a shell's job does.
  const child = spawn(towline, ["demo", "--dir", fleetDir], { env, detached: true, stdio: ["ignore", log, log] });
  closeSync(log);
  const ended = once(child, "exit").then(([code]) => ({ code, output: readFileSync(file, "utf8") }));
  return { pid: child.pid as number, ended };
}

async function expectPrograms(bin: string) {
  for (const name of PROGRAMS) expect(await run(dir, join(bin, name), "--help")).toContain(`Usage: ${name} `);
}

/** A program that uses the client must pass strict tsc with no other package, and run on the user's Node. */
async function expectClient(cwd: string, kubeconfig: string) {
  const kubectl = (...args: string[]) => run(dir, "kubectl", "--kubeconfig", kubeconfig, "--cache-dir", dir, ...args);
  const { data } = JSON.parse(await kubectl("get", "configmap", "hub-info", "-n", "towline-system", "-o", "json"));
  const [{ user }] = JSON.parse(await kubectl("config", "view", "--raw", "-o", "json")).users;
  const [certificate, key] = ["certificate", "key"].map((part) => atob(user[`client-${part}-data`]));
  const program = `
    import { connect, findPods, Health } from "towline";
    const hub = connect(${JSON.stringify({ address: data.address, ca: data["ca.crt"], certificate, key })});
    const { workloads } = await hub.listWorkloads({ kind: "Deployment" });
    console.log(workloads.map(({ health, replicas }) => [health === Health.HEALTH_HEALTHY, replicas?.ready]).join());
    const { items } = await findPods(hub, { namespace: "default" });
    console.log(items.map(({ cluster, object }) => [cluster, object.metadata.namespace]).join(" "));
    // @ts-expect-error
    workloads[0]?.nonsense;
    hub.close();`;
  writeFileSync(join(cwd, "use.mts"), program);
  await run(cwd, join(ROOT, "node_modules/.bin/tsc"), "--strict", "--module", "nodenext", "use.mts");
  expect(await run(cwd, "node", "use.mjs")).toBe("true,3\nmember1,default member1,default member2,default\n");
}

beforeAll(async () => {
  const files = await run(ROOT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard");
  for (const file of files.split("\0"))
    if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(source, file));
  await run(source, "git", "init", "--quiet");
  await run(source, "git", "add", "--all");
  await run(
    source,
    "git",
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.test",
    "commit",
    "--quiet",
    "-m",
    "Test",
  );
  await run(source, "npm", "pack", "--pack-destination", dir);
  const tarball = readdirSync(dir).find((file) => file.endsWith(".tgz")) as string;
  await run(dir, "npm", "install", "--global", "--prefix", join(dir, "global"), join(dir, tarball));
}, 300_000);

afterAll(async () => {
  await stopFleet(demoDir);
  rmSync(dir, { recursive: true, force: true });
});

test("a packed tarball gives the three programs, the charts, the client and a demo", { timeout: 300_000 }, async () => {
  onTestFinished(async () => void (await stopFleet(demoDir)));
  await expectPrograms(dirname(towline));
  expect(readdirSync(join(dir, "global/lib/node_modules/towline"))).toContain("CHANGELOG.md");
  const dist = join(dir, "global/lib/node_modules/towline/dist");
  expect(readdirSync(join(dist, "web"))).toEqual(expect.arrayContaining(["index.html", "main.css", "main.js"]));
  expect(readFileSync(join(dist, "web.licenses.txt"), "utf8")).toContain("===== react ");

  expect(await startDemo(demoDir).ended).toEqual({
    code: 0,
    output: expect.stringMatching(/member1 +2\/2 ready\n +member2 +1\/1 ready\n +hub +3\/3/),
  });
  const invitation = await run(
    dir,
    towline,
    "token",
    "create",
    "--cluster",
    "east",
    "--kubeconfig",
    join(demoDir, "hub.kubeconfig"),
  );
  expect(readdirSync(/helm install towline-agent '(.*?)'/.exec(invitation)?.[1] ?? "")).toContain("Chart.yaml");
  await expectClient(join(dir, "global/lib"), join(demoDir, "hub.kubeconfig"));

  const { hub } = JSON.parse(readFileSync(join(demoDir, "pids.json"), "utf8"));
  expect(await run(dir, towline, "demo", "--stop", "--dir", demoDir)).toBe("Stopped the demo\n");
  await expect.poll(() => existsSync(`/proc/${hub[0]}/exe`)).toBe(false);
});

test("the installed demo exits 1 when it fails", async () => {
  const taken = join(dir, "taken");
  mkdirSync(join(taken, "logs"), { recursive: true });
  expect(await startDemo(taken).ended).toEqual({ code: 1, output: expect.stringContaining("not a fleet's directory") });
});

test.each([
  { how: "Ctrl-C", signal: "SIGINT", toGroup: true, code: 130 },
  { how: "SIGTERM", signal: "SIGTERM", toGroup: false, code: 143 },
])("on $how, the installed demo ends what it has started before it returns", async ({ signal, toGroup, code }) => {
  const directory = new FleetDirectory(demoDir);
  const { pid, ended } = startDemo(demoDir);
  await expect.poll(() => runningProcesses(directory).length).toBeGreaterThan(0);
  const [etcd] = runningProcesses(directory);
  process.kill(toGroup ? -pid : pid, signal);

  expect(await ended).toEqual({ code, output: expect.stringContaining(`interrupted by ${signal}`) });
  expect(existsSync(`/proc/${etcd.pid}/exe`)).toBe(false);
  expect(runningProcesses(directory)).toEqual([]);
});

test.each([
  { where: "in a project", flags: [], bin: "node_modules/.bin" },
  { where: "globally", flags: ["--global"], bin: "bin" },
])("a git URL gives the three programs $where", { timeout: 300_000 }, async ({ where, flags, bin }) => {
  const prefix = join(dir, where);
  mkdirSync(prefix);
  await run(prefix, "npm", "install", ...flags, "--prefix", prefix, `git+file://${source}`);
  await expectPrograms(join(prefix, bin));
});
