// The built programs behind a proxy and with single sign-on. kubectl is the judge of both. Names under .test are known
// only to the test's proxies, and 0.0.0.0 leads to this machine without being a loopback address.

import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { bundleCommand, toFlags } from "../../hack/fleet/command-lines.ts";
import { type ControlPlane, startControlPlane } from "../../hack/fleet/control-plane.ts";
import { Fleet } from "../../hack/fleet/fleet.ts";
import { reserveAddress } from "../../hack/fleet/ports.ts";
import { loadContext } from "../../kube/client/kubeconfig.ts";
import { proxyFor } from "../../kube/client/proxies.ts";
import { NO_PROXIES, startConnectProxy, startSocksProxy } from "../support/connect-proxy.ts";
import { configMap, work } from "../support/manifests.ts";
import { Server } from "../support/server.ts";

const dir = mkdtempSync(join(tmpdir(), "towline-corporate-"));
let plane: ControlPlane;
let fleet: Fleet;
let hubPort: string;

beforeAll(async () => {
  plane = await startControlPlane({ dir: join(dir, "fleet"), members: 1, fsync: false, hubControllers: "none" });
  fleet = new Fleet(plane);
  hubPort = (await fleet.startHub()).address.split(":")[1];
});
afterAll(async () => {
  await plane?.stop();
  rmSync(dir, { recursive: true, force: true });
});

async function started(starting) {
  const proxy = await starting;
  onTestFinished(proxy.close);
  return { ...proxy, targets: () => [...new Set(proxy.requests.map(({ target }) => target))].sort() };
}

let files = 0;
/** A kubeconfig that reaches one of the API servers under another host name. */
async function kubeconfigOf({ kubeconfig }, host: string, changes = {}) {
  const context = await loadContext({ kubeconfig });
  const { port } = new URL(context.cluster.server);
  const cluster = {
    ...context.cluster,
    server: `https://${host}:${port}`,
    "tls-server-name": "localhost",
    ...changes.cluster,
  };
  const file = join(dir, `kubeconfig-${++files}`);
  const config = {
    "current-context": "c",
    contexts: [{ name: "c", context: { cluster: "c", user: "c" } }],
    clusters: [{ name: "c", cluster }],
    users: [{ name: "c", user: changes.user ?? context.user }],
  };
  writeFileSync(file, JSON.stringify(config));
  return { file, port };
}

function run([file, ...args]: string[], settings = {}) {
  const env = {
    ...process.env,
    ...NO_PROXIES,
    PATH: `${dirname(plane.programs.kubectl)}:${process.env.PATH}`,
    ...settings,
  };
  return new Promise((resolve) => {
    execFile(file, args, { env }, (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr }));
  });
}
const towline = (kubeconfig, args, env) =>
  run(bundleCommand(plane.programs, "towline", ["--kubeconfig", kubeconfig, ...args]), env);
const kubectl = (kubeconfig, env) =>
  run([plane.programs.kubectl, "--kubeconfig", kubeconfig, "get", "--raw=/version"], env);

test.each([
  ["127.0.0.1", { HTTPS_PROXY: "URL" }],
  ["0.0.0.0", { HTTPS_PROXY: "URL" }],
  ["0.0.0.0", { https_proxy: "URL", no_proxy: "other," }],
  ["0.0.0.0", { HTTP_PROXY: "URL", ALL_PROXY: "URL" }],
  ["0.0.0.0", { HTTPS_PROXY: "URL", no_proxy: "other, *" }],
  ["0.0.0.0", { HTTPS_PROXY: "URL", NO_PROXY: "other", no_proxy: "*" }],
  ["0.0.0.0", { HTTPS_PROXY: "URL", NO_PROXY: "0.1.2.3/8" }],
  ["0.0.0.0", { HTTPS_PROXY: "URL", NO_PROXY: "10.0.0.0/8,::/0,0.0.0.0:1,.0.0" }],
])("%s is proxied under %j just when kubectl's call is", async (host, settings) => {
  const proxy = await started(startConnectProxy());
  const env = JSON.parse(JSON.stringify(settings).replaceAll("URL", `127.0.0.1:${proxy.port}`));
  const { file, port } = await kubeconfigOf(plane.hub, host);
  expect(await kubectl(file, env)).toMatchObject({ code: 0 });
  expect(proxyFor(new URL(`https://${host}:${port}`), undefined, env) !== undefined).toBe(proxy.requests.length > 0);
});

test("an agent enrols, delivers and forwards through a proxy, and the commands take it too", async () => {
  const proxy = await started(startConnectProxy(undefined, { login: "ann:hunter2" }));
  const env = { HTTPS_PROXY: `http://ann:hunter2@127.0.0.1:${proxy.port}` };
  const member = await kubeconfigOf(plane.member("member1"), "member.test");
  const { token, caFingerprint } = await fleet.createToken("east");
  const flags = toFlags({
    kubeconfig: member.file,
    hub: `hub.test:${hubPort}`,
    "ca-fingerprint": caFingerprint,
    cluster: "east",
    "token-file": plane.supervisor.directory.writeState("east.token", token),
    "metrics-listen": await reserveAddress(),
    "proxy-mode": "read",
  });
  const command = [
    "/usr/bin/env",
    `HTTPS_PROXY=${env.HTTPS_PROXY}`,
    ...bundleCommand(plane.programs, "towline-agent", flags),
  ];
  const agent = await plane.supervisor.define({ name: "proxied-agent", command }).start();
  onTestFinished(() => agent.kill("SIGKILL"));
  const hub = new Server(plane.hub);
  await hub.until("Namespace", "karmada-es-east");
  await hub.create(work("east", "settings", [configMap("default", "settings")]));
  await hub.untilCondition("Work", "karmada-es-east/settings", { type: "Applied", status: "True" });
  expect(proxy.targets()).toEqual([`hub.test:${hubPort}`, `member.test:${member.port}`]);
  expect(agent.log()).not.toContain("hunter2");

  const { file } = await kubeconfigOf(plane.hub, "api.test");
  const towardsHub = ["--hub", `cli.test:${hubPort}`];
  expect((await towline(file, [...towardsHub, "get", "clusters"], env)).stdout).toContain("east");
  expect(proxy.targets()).toContain(`cli.test:${hubPort}`);
  const forwarded = await towline(
    file,
    [...towardsHub, "kubectl", "--cluster=east", "--", "get", "--raw=/version"],
    env,
  );
  expect(forwarded).toMatchObject({ code: 0, stdout: expect.stringContaining("gitVersion") });

  const refused = await towline(file, ["get", "clusters"], { HTTPS_PROXY: `127.0.0.1:${proxy.port}` });
  expect(refused.stderr).toMatch(
    /^towline: .*\(HTTPS_PROXY\).* wants a user name and password in its URL \(HTTP 407\)\n$/,
  );
});

test("a kubeconfig's SOCKS proxy carries a command to the API server and to the hub", async () => {
  const proxy = await started(startSocksProxy());
  const { file } = await kubeconfigOf(plane.hub, "api.test", {
    cluster: { "proxy-url": `socks5://127.0.0.1:${proxy.port}` },
  });
  expect(await towline(file, ["get", "clusters"])).toMatchObject({ code: 0 });
  expect(proxy.targets().map((target) => target.split(":").at(-1))).toContain(hubPort);
});

test("a command runs a plugin once, tells it what kubectl does, and shows what it says", async () => {
  const { user } = await loadContext({ kubeconfig: plane.hub.kubeconfig });
  const pem = (name) => (user[name] ? readFileSync(user[name], "utf8") : atob(user[`${name}-data`]));
  const apiVersion = "client.authentication.k8s.io/v1";
  const status = { clientCertificateData: pem("client-certificate"), clientKeyData: pem("client-key") };
  const exec = {
    apiVersion,
    command: "/bin/sh",
    args: ["-c", "printenv KUBERNETES_EXEC_INFO >&2; printenv ANSWER"],
    env: [{ name: "ANSWER", value: JSON.stringify({ apiVersion, kind: "ExecCredential", status }) }],
    interactiveMode: "IfAvailable",
    provideClusterInfo: true,
  };
  const extensions = [{ name: "client.authentication.k8s.io/exec", extension: { audience: "hub" } }];
  const { file } = await kubeconfigOf(plane.hub, "127.0.0.1", { cluster: { extensions }, user: { exec } });
  const [ours, theirs] = [await towline(file, ["get", "clusters", "-o", "json"]), await kubectl(file)];
  expect([ours.code, theirs.code]).toEqual([0, 0]);
  expect(JSON.parse(ours.stderr)).toEqual(JSON.parse(theirs.stderr));
});
