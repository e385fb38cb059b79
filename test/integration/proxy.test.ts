import { randomBytes } from "node:crypto";
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { afterAll, beforeAll, describe, expect, onTestFailed, test } from "vitest";
import { outputOf } from "../../hack/bootstrap/child.mjs";
import { makeCertificates } from "../../hack/fleet/certificates.ts";
import type { HubProcess } from "../../hack/fleet/fleet.ts";
import { readKubeconfig, writeKubeconfig } from "../../hack/fleet/kubeconfig.ts";
import { dial } from "../../kube/program/dial.ts";
import { parseDialAddress } from "../../kube/program/flags.ts";
import { RelayServiceClient } from "../../proto/towline/v1/relay.ts";
import { HubCaller, newKeys } from "../support/hub-caller.ts";
import { configMap, work } from "../support/manifests.ts";
import type { Json, Server } from "../support/server.ts";
import { TestFleet } from "../support/test-fleet.ts";
import { Caller, EXEC, gather, POD, WEBSOCKET } from "./proxy/caller.ts";
import { LINES, startEchoKubelet } from "./proxy/kubelet.ts";
import { toolCases } from "./proxy/tools.ts";

const t = new TestFleet({ members: 1 });
const CONFIG_MAPS = "/api/v1/namespaces/default/configmaps";
const WATCH = `${CONFIG_MAPS}?watch=true`;
const RBAC = "rbac.authorization.k8s.io";

/** The hub's admin, at the replica that holds the stream, and at one that relays. */
let admin: Caller;
let relayed: Caller;
let kubelet: Awaited<ReturnType<typeof startEchoKubelet>>;

const hub = (index: number) => t.fleet.hubs[index] as HubProcess;
const refusal = (code: number, words: string) => ({ kind: "Status", code, message: expect.stringContaining(words) });

function bind(server: Server, name: string, role: string, user: string) {
  const roleRef = { apiGroup: RBAC, kind: "ClusterRole", name: role };
  const subjects = [{ apiGroup: RBAC, kind: "User", name: user }];
  return server.create({ apiVersion: `${RBAC}/v1`, kind: "ClusterRoleBinding", metadata: { name }, roleRef, subjects });
}

/** A ServiceAccount of the hub with these verbs on member1's proxy. In the member it has `role`, or nothing. */
async function account(name: string, verbs: string[], role?: string) {
  const user = `system:serviceaccount:default:${name}`;
  const rule = { apiGroups: ["cluster.karmada.io"], resources: ["clusters/proxy"], resourceNames: ["member1"], verbs };
  await t.hub.create(
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace: "default", name } },
    { apiVersion: `${RBAC}/v1`, kind: "ClusterRole", metadata: { name }, rules: verbs.length > 0 ? [rule] : [] },
  );
  await bind(t.hub, name, name, user);
  if (role) await bind(t.member(1), name, role, `towline:${user}`);
  const token = (await t.hub.kubectl(["create", "token", name])).trim();
  return admin.with({ cert: undefined, key: undefined, token });
}

function kubectl(...args: string[]) {
  const { address, cluster, ca, cert = "", key = "" } = admin.route;
  const kubeconfig = `${t.dir}/proxy.kubeconfig`;
  writeKubeconfig(kubeconfig, cluster, { server: `https://${address}/clusters/${cluster}`, ca, cert, key });
  const cache = `${t.dir}/cache-${randomBytes(4).toString("hex")}`;
  return outputOf(t.fleet.plane.programs.kubectl, ["--kubeconfig", kubeconfig, "--cache-dir", cache, ...args]);
}

async function metric({ probeUrl }: { probeUrl: string }, name: string) {
  const page = await (await fetch(`${probeUrl}/metrics`)).text();
  return Number(
    page
      .split("\n")
      .find((line) => line.startsWith(`${name} `))
      ?.split(" ")[1],
  );
}

/** Every request has let go of what it held, at both replicas, the agent and the kubelet. */
async function untilIdle() {
  const agent = t.fleet.agents.get("member1") as { probeUrl: string };
  const open = async () => [
    ...(await Promise.all(t.fleet.hubs.map((each) => metric(each, "towline_proxy_connections")))),
    await metric(agent, "towline_proxy_member_connections"),
    kubelet.seen.open,
  ];
  await expect.poll(open).toEqual([0, 0, 0, 0]);
}

async function deliver(name: string) {
  await t.hub.create(work("member1", name, [configMap("default", name)]));
  await t.hub.untilCondition("Work", `karmada-es-member1/${name}`, { type: "Applied", status: "True" });
}

async function restartAgent(...flags: string[]) {
  await t.fleet.agents.get("member1")?.stop();
  await t.fleet.startAgent(t.member(1).cluster, { flags });
}

async function openMany(caller: Caller, count: number, path: string) {
  const responses: IncomingMessage[] = [];
  while (responses.length < count) {
    const length = Math.min(20, count - responses.length);
    responses.push(...(await Promise.all(Array.from({ length }, () => caller.open(path)))));
  }
  expect(new Set(responses.map(({ statusCode }) => statusCode))).toEqual(new Set([200]));
  return responses;
}

/** Opens a watch, a followed log and a WebSocket. The result waits for their ends, and checks that each gave `words`. */
async function openEachKind(caller: Caller) {
  const responses = [await caller.open(WATCH), await caller.open(`${POD}/log?container=quiet&follow=true`)];
  const exec = await caller.open(EXEC, { headers: WEBSOCKET });
  const gathered = [...responses, exec.socket].map(gather);
  await expect.poll(() => String(gathered[1]?.soFar())).toBe("started\n");
  return async (code: number, words: string) => {
    const [watch, log, frames] = await Promise.all(gathered.map(({ closed }) => closed));
    const event = JSON.parse(String(watch).trim().split("\n").at(-1) ?? "");
    expect(event).toMatchObject({ type: "ERROR", object: refusal(code, words) });
    expect(String(log)).toBe(`started\ntowline: ${event.object.message}\n`);
    expect([frames?.[0], frames?.readUInt16BE(2)]).toEqual([0x88, 1011]);
    expect(String(frames?.subarray(4))).toContain(words);
    expect(responses.map(({ complete }) => complete)).toEqual([false, false]);
  };
}

beforeAll(async () => {
  const [info] = await Promise.all([t.hub.get("ConfigMap", "towline-system/hub-info"), t.fleet.startHub()]);
  const { cert, key } = readKubeconfig(t.hub.cluster.kubeconfig);
  admin = new Caller({ address: hub(0).address, ca: info.data["ca.crt"], cluster: "member1", cert, key });
  relayed = admin.with({ address: hub(1).address });
  kubelet = await startEchoKubelet(t.member(1).cluster);
});
afterAll(() => kubelet?.stop());

describe("the towline command", () => toolCases(t, untilIdle));

describe.each([
  { where: "the replica that holds the stream", caller: () => admin, name: "direct" },
  { where: "another replica", caller: () => relayed, name: "relayed" },
])("through $where", ({ caller, name }) => {
  test("the member sees the caller, under the prefix and without system groups", async () => {
    onTestFailed(() => t.printLogs());
    expect(await caller().whoAmI()).toEqual({ username: "towline:admin", groups: ["system:authenticated"] });
  });

  test("a large object is written, watched, read and deleted", async () => {
    const watch = await caller().open(`${WATCH}&fieldSelector=metadata.name%3D${name}`);
    const events = gather(watch);
    const body = configMap("default", name, { key: randomBytes(400_000).toString("hex") });

    expect(await caller().ask(CONFIG_MAPS, { body })).toMatchObject({ code: 201, data: body.data });
    expect(await t.member(1).get("ConfigMap", `default/${name}`)).toMatchObject({ data: body.data });
    expect(await caller().ask(`${CONFIG_MAPS}/${name}`, { method: "DELETE" })).toMatchObject({ code: 200 });
    await expect.poll(() => String(events.soFar()).match(/(?<="type":")\w+/g)).toEqual(["ADDED", "DELETED"]);
    watch.destroy();
    await untilIdle();
  });

  test.each([
    { protocol: "WebSocket", method: "GET", headers: WEBSOCKET },
    { protocol: "SPDY", method: "POST", headers: { connection: "Upgrade", upgrade: "SPDY/3.1" } },
  ])("an exec over $protocol carries every byte both ways", async (options) => {
    const { statusCode, socket } = await caller().open(EXEC, options);
    const sent = randomBytes(4 * 2 ** 20);
    const echo = gather(socket);
    socket.write(sent);

    expect(statusCode).toBe(101);
    await expect.poll(() => echo.soFar().length).toBe(sent.length);
    expect(echo.soFar().equals(sent)).toBe(true);
    socket.destroy();
    await untilIdle();
  });

  test("an exec that ends in the member delivers all of its output first", async () => {
    const { socket } = await caller().open(`${EXEC}&command=lines`, { headers: WEBSOCKET });

    expect((await gather(socket).closed).equals(LINES)).toBe(true);
    await untilIdle();
  });

  test("a reader that stalls holds back its own source, and no Work", async () => {
    const before = kubelet.seen.flooded;
    const stalled = await caller().open(`${POD}/log?container=flood`);
    await deliver(`beside-stalled-${name}`);
    let last = -1;
    const isStill = () => {
      const previous = last;
      last = kubelet.seen.flooded;
      return last === previous;
    };
    await expect.poll(isStill, { interval: 500 }).toBe(true);

    // The sockets and the API server on the way have buffers of their own.
    expect(last - before).toBeLessThan(64 * 2 ** 20);
    stalled.resume();
    await deliver(`beside-flood-${name}`);
    await expect.poll(() => kubelet.seen.flooded).toBeGreaterThan(last);
    stalled.destroy();
    await untilIdle();
  });
});

test("kubectl works, and the hub logs who did what and where, but no query", async () => {
  await kubectl("create", "configmap", "by-kubectl", "--from-literal=key=value");

  expect(await kubectl("get", "pods", "-o", "name")).toBe("pod/web\n");
  expect(await kubectl("explain", "pod.spec.nodeName")).toContain("nodeName <string>");
  const entries =
    hub(0)
      .log()
      .match(/^\{.*"proxy request".*$/gm) ?? [];
  expect(entries.map((line) => JSON.parse(line))).toContainEqual(
    expect.objectContaining({ user: "admin", cluster: "member1", method: "POST", path: CONFIG_MAPS, code: 201 }),
  );
  expect(hub(0).log()).toContain(`${POD}/exec`);
  expect(hub(0).log()).not.toContain("hunter2");
});

test("a caller without a credential that the hub's API server accepts is refused", async () => {
  const nobody = admin.with({ cert: undefined, key: undefined });
  const stranger = (await makeCertificates("elsewhere")).admin;

  expect(await nobody.ask("/version")).toMatchObject(refusal(401, "needs a bearer token"));
  expect(await admin.with(stranger).ask("/version")).toMatchObject(refusal(401, "needs a bearer token"));
  expect(await nobody.with({ token: "wrong" }).ask("/version")).toMatchObject(refusal(401, "does not accept"));
});

test("the hub wants the right on that cluster, with the verb of the request", async () => {
  const [none, reader] = await Promise.all([account("none", []), account("reader", ["get"], "cluster-admin")]);
  const mayNot = (verb: string) => refusal(403, `may not ${verb} clusters.cluster.karmada.io/proxy "member1"`);

  expect(await none.ask(POD)).toMatchObject(mayNot("get"));
  expect(await reader.ask(POD)).toMatchObject({ code: 200, kind: "Pod" });
  expect(await reader.ask(POD, { method: "DELETE" })).toMatchObject(mayNot("delete"));
  expect(await reader.ask(EXEC, { headers: WEBSOCKET })).toMatchObject(mayNot("create"));
  // Only someone who has the right learns whether a cluster exists.
  expect(await reader.with({ cluster: "nowhere" }).ask(POD)).toMatchObject(refusal(403, "may not get"));
  expect(await admin.with({ cluster: "nowhere" }).ask(POD)).toMatchObject(refusal(404, 'no cluster "nowhere"'));
});

test("the stock role opens every cluster, and the member's RBAC decides the rest", async () => {
  const caller = await account("guest", []);
  await bind(t.hub, "guest-proxy", "towline-proxy", "system:serviceaccount:default:guest");
  const forbidden = refusal(403, 'User "towline:system:serviceaccount:default:guest" cannot');

  await expect.poll(() => caller.ask(POD)).toMatchObject(forbidden);
  expect(await caller.ask(EXEC, { headers: WEBSOCKET })).toMatchObject(forbidden);
  expect(await caller.whoAmI()).toMatchObject({ groups: ["system:authenticated"] });
});

test("the caller's token and unlisted headers stay at the hub", async () => {
  const caller = await account("private", ["create"], "cluster-admin");
  const protocols = `v4.channel.k8s.io, base64url.bearer.authorization.k8s.io.${caller.route.token}`;
  const headers = { ...WEBSOCKET, "sec-websocket-protocol": protocols, cookie: "a=b", "x-remote-user": "root" };
  const { statusCode, socket } = await caller.open(EXEC, { headers: { ...headers, "kubectl-command": "exec" } });
  socket.destroy();

  expect(statusCode).toBe(101);
  expect(kubelet.seen.headers).toMatchObject({ "kubectl-command": "exec" });
  for (const text of [caller.route.token, "cookie", "root"]) {
    expect(JSON.stringify(kubelet.seen.headers)).not.toContain(text);
  }
});

test.each(["Impersonate-User", "Impersonate-Group", "Impersonate-Uid", "Impersonate-Extra-Scopes"])(
  "a request with %s is refused",
  async (name) => {
    expect(await admin.ask(POD, { headers: { [name]: "someone" } })).toMatchObject(refusal(403, "impersonation"));
  },
);

test.each(["/../member2/api", "/api/%2e%2e/version", "/api/..%2fversion", "//api", "/api\\v1", "/api/%zz"])(
  "the path %s is refused",
  async (path) => {
    expect(await admin.ask(path)).toMatchObject(refusal(400, "a path must"));
  },
);

test("a redirect stays within the cluster", async () => {
  const response = await admin.open("/openapi/v3/apis/apps/v1?hash=old");
  response.destroy();

  expect(response.headers.location).toMatch(/^\/clusters\/member1\/openapi\/v3\/apis\/apps\/v1\?hash=/);
});

test("connections are limited for a user and for a cluster, and hundreds hold up no Work", async () => {
  const other = await account("busy", ["get"], "cluster-admin");
  const open = await openMany(admin, 256, WATCH);
  expect(await admin.ask(POD)).toMatchObject(refusal(429, 'user "admin" may have at most 256'));
  expect(await other.ask(POD)).toMatchObject({ code: 200 });

  open.push(...(await openMany(relayed, 256, WATCH)));
  for (const address of [hub(0).address, hub(1).address]) {
    expect(await other.with({ address }).ask(POD)).toMatchObject(refusal(429, "a cluster may have at most 512"));
  }
  await deliver("beside-many");
  expect(hub(0).log()).not.toContain("agent disconnected");

  for (const response of open) response.destroy();
  await untilIdle();
  expect(await admin.ask(POD)).toMatchObject({ code: 200 });
});

test("open connections end, and say why, when the caller loses the right", async () => {
  const expectEnded = await openEachKind(await account("leaver", ["get", "create"], "cluster-admin"));
  await t.hub.delete("ClusterRoleBinding", "leaver");

  await expectEnded(403, 'user "system:serviceaccount:default:leaver" may not');
  await untilIdle();
});

test("an agent that knows no channels is named, and its certificate opens neither proxy nor relay", async () => {
  const { address, ca } = admin.route;
  const [{ token }, { key, publicKey }] = [await t.fleet.createToken("old"), newKeys()];
  const agent = new HubCaller(address, ca);
  const { certificate }: Json = await agent.enrol({ token, cluster: "old", memberId: "old-id", publicKey });
  agent.open({ certificate, key }, "old-id");

  for (const caller of [admin, relayed]) {
    await expect
      .poll(() => caller.with({ cluster: "old" }).ask("/version"))
      .toMatchObject(
        refusal(501, 'cluster "old": the agent is too old to pass requests on; upgrade it, and set proxy.mode'),
      );
  }
  expect(await admin.with({ cert: certificate, key }).ask(POD)).toMatchObject(refusal(401, "an agent's certificate"));
  const relay = dial(RelayServiceClient, parseDialAddress(address), { ca, certificate, key });
  const [error] = await once(relay.channels(), "error");
  relay.close();
  expect(error.details).toContain("certificate of a hub replica");
});

test("a relayed connection ends, and says why, when the replica that holds the stream dies", async () => {
  const expectEnded = await openEachKind(relayed);
  await hub(0).stop("SIGKILL");

  await expectEnded(503, 'cluster "member1": the hub replica that holds the stream');
  await hub(0).start();
  await expect.poll(() => relayed.ask(POD).then(({ code }) => code)).toBe(200);
  await untilIdle();
});

test("open connections end, and say why, when the stream is lost", async () => {
  const checks = [await openEachKind(admin), await openEachKind(relayed)];
  await t.fleet.agents.get("member1")?.stop();

  for (const expectEnded of checks) await expectEnded(503, `cluster "member1": the agent's stream was lost`);
  for (const caller of [admin, relayed]) {
    expect(await caller.ask(POD)).toMatchObject(refusal(503, 'cluster "member1": the agent is not connected'));
  }
});

test("in read mode, nothing is written and no container is entered", async () => {
  await restartAgent("--proxy-mode=read");
  const onlyReads = refusal(403, "set proxy.mode to full");

  expect(await admin.ask(POD)).toMatchObject({ code: 200, kind: "Pod" });
  expect(await admin.whoAmI()).toMatchObject({ username: "towline:admin" });
  expect(await admin.ask(CONFIG_MAPS, { body: configMap("default", "no") })).toMatchObject(onlyReads);
  expect(await admin.ask(POD, { method: "DELETE" })).toMatchObject(onlyReads);
  expect(await admin.ask(EXEC, { headers: WEBSOCKET })).toMatchObject(onlyReads);
  expect(await admin.ask("/api/v1/nodes/echo-kubelet/%70roxy/pods")).toMatchObject(onlyReads);
  expect(await t.member(1).get("ConfigMap", "default/no")).toBeUndefined();
});

test("without a prefix, a system: name is refused, and system:masters gives nothing", async () => {
  const [caller] = await Promise.all([account("robot", ["get"]), restartAgent("--proxy-prefix", "")]);

  expect(await caller.ask(POD)).toMatchObject(refusal(403, 'does not act as "system:serviceaccount:default:robot"'));
  expect(await admin.ask(POD)).toMatchObject(refusal(403, 'User "admin" cannot get'));
});

test("while it is off, everything is refused, and kubectl says what to switch on", async () => {
  await restartAgent("--proxy-mode=off");
  const words = `cluster "member1": the proxy is off; the cluster's admin can set proxy.mode`;

  for (const caller of [admin, relayed]) await expect.poll(() => caller.ask(POD)).toMatchObject(refusal(403, words));
  await expect(kubectl("get", "pods")).rejects.toThrow(words);
});
