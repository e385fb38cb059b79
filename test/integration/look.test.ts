// `towline get pods`, `get events`, `describe` and `top pods`. The members run no controllers, so the test makes the pods.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { summarise } from "../../client/cli/look/pod-status.ts";
import { forEachOrThrow } from "../../kube/meta/timing.ts";
import { JOIN_VALUES, render } from "../support/charts.ts";
import { bundle, clusterPolicyFor, deployment, onClusters, policyFor } from "../support/manifests.ts";
import { startMetricsApi } from "../support/metrics-api.ts";
import { launch } from "../support/programs.ts";
import type { Json, Server } from "../support/server.ts";
import { TestFleet } from "../support/test-fleet.ts";

const t = new TestFleet();
const PASSWORD = "hunter2-of-the-shop";
const controlledBy = ({ apiVersion, kind, metadata: { name, uid } }: Json) => [
  { apiVersion, kind, name, uid, controller: true },
];
/** Each line's first words. */
const rows = (text: string, words: number) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => line.split(/ +/).slice(0, words).join(" "));

const users: Record<string, string> = {};
/** The ReplicaSet of shop/web in each member. */
const sets: Json[] = [];

function start(line: string, user = "admin") {
  const kubeconfig = users[user] ?? t.hub.cluster.kubeconfig;
  return launch(t.fleet.plane.programs, "towline", { kubeconfig, namespace: "shop" }, ...line.split(" "));
}
const towline = (line: string, user?: string) => start(line, user).ended;

function watch(line: string, user?: string) {
  const running = start(line, user);
  onTestFinished(() => void running.child.kill("SIGKILL"));
  return running;
}

function addPod(member: Server, name: string, owner?: Json) {
  const namespace = owner?.metadata.namespace ?? "shop";
  const metadata = { namespace, name, labels: { app: "web", name }, ownerReferences: owner && controlledBy(owner) };
  const spec = { containers: [{ name: "web", image: "web:1" }] };
  return member.create({ apiVersion: "v1", kind: "Pod", metadata, spec });
}

async function addReplicaSet(member: Server, namespace: string, name: string) {
  const ownerReferences = controlledBy(await member.until("Deployment", `${namespace}/${name}`));
  const metadata = { namespace, name: `${name}-rs`, ownerReferences };
  return member.create({ ...deployment(namespace, name), kind: "ReplicaSet", metadata });
}

function addEvent(member: Server, { apiVersion, kind, metadata }: Json, reason: string, message = "it happened") {
  const { namespace, name, uid } = metadata;
  return member.create({
    apiVersion: "v1",
    kind: "Event",
    metadata: { namespace, name: `${name}.${reason.toLowerCase()}` },
    involvedObject: { apiVersion, kind, namespace, name, uid },
    type: "Warning",
    reason,
    message,
  });
}

/** A ServiceAccount with these rights in the namespace shop. */
async function addUser(name: string, verbs: string[], resources: string[]) {
  const metadata = { namespace: "shop", name };
  await t.hub.create(
    { apiVersion: "v1", kind: "ServiceAccount", metadata },
    { kind: "Role", metadata, rules: [{ apiGroups: ["", "apps"], resources, verbs }] },
    {
      kind: "RoleBinding",
      metadata,
      roleRef: { kind: "Role", name },
      subjects: [{ kind: "ServiceAccount", ...metadata }],
    },
  );
  const path = await t.hub.path("ServiceAccount", `shop/${name}`);
  const { token } = (await t.hub.cluster.api.create<Json>(`${path}/token`, { spec: {} })).status;
  const config = JSON.parse(readFileSync(t.hub.cluster.kubeconfig, "utf8"));
  config.users[0].user = { token };
  users[name] = join(t.dir, `${name}.kubeconfig`);
  writeFileSync(users[name], JSON.stringify(config));
}

async function hubMetric(sample: string) {
  const lines = (await (await fetch(`${t.fleet.hubs[0]?.probeUrl}/metrics`)).text()).split("\n");
  return Number(lines.find((line) => line.startsWith(`${sample} `))?.slice(sample.length));
}

/** shop/web runs in both members. The ClusterBundle tools runs ops/cron in member1. */
async function deliver() {
  const web = deployment("shop", "web");
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { namespace: "shop", name: "keys" } };
  const tools = bundle(undefined, "tools", [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: "ops" } },
    deployment("ops", "cron"),
  ]);
  await t.hub.create(
    { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } },
    web,
    policyFor(web),
    { ...secret, stringData: { password: PASSWORD } },
    policyFor(secret, onClusters("member1"), "keys"),
    tools,
    clusterPolicyFor(tools, onClusters("member1"), "tools"),
  );
  for (const number of [1, 2]) {
    sets[number] = await addReplicaSet(t.member(number), "shop", "web");
    await addPod(t.member(number), `web-${number}`, sets[number]);
  }
  const member = t.member(1);
  await addPod(member, "cron-1", await addReplicaSet(member, "ops", "cron"));
  const crashed = {
    name: "web",
    image: "web:1",
    restartCount: 4,
    state: { waiting: { reason: "CrashLoopBackOff" } },
    lastState: { terminated: { exitCode: 1, message: `bad ${PASSWORD}` } },
  };
  const pod = await member.patch("Pod", "shop/web-1", { status: { containerStatuses: [crashed] } }, "status");
  await addEvent(member, pod, "Unhealthy", `Liveness probe failed: ${PASSWORD} \u001b[2J`);
  await addEvent(t.member(2), sets[2], "FailedCreate", "exceeded quota");

  // These have the labels, or an owner of the right name, and are not ours.
  await addEvent(member, await addPod(member, "stranger"), "Foreign");
  await addPod(member, "of-a-namesake", { ...sets[1], metadata: { ...sets[1].metadata, uid: "another" } });
  await member.create({ ...secret, metadata: { namespace: "shop", name: "local" } });

  await addUser("reader", ["get", "list", "watch"], ["pods", "events", "deployments"]);
  await addUser("lister", ["list"], ["pods"]);
  await addUser("getter", ["get"], ["deployments"]);
  await addUser("leaver", ["list", "watch"], ["pods"]);
  await member.until("Secret", "shop/keys");
  await t.settled();
}

// Once for all tests, but `expect.poll` does not work in `beforeAll`.
let delivered: Promise<void> | undefined;
beforeEach(() => {
  delivered ??= deliver();
  return delivered;
});

test.each([
  [
    "get pods",
    5,
    ["CLUSTER NAME READY STATUS RESTARTS", "member1 web-1 0/1 CrashLoopBackOff 4", "member2 web-2 0/1 Pending 0"],
  ],
  ["get po -A --no-headers", 3, ["member1 ops cron-1", "member1 shop web-1", "member2 shop web-2"]],
  ["get pods -l name=web-2 -o name", 1, ["pod/web-2"]],
  ["get pods web-1 -o name", 1, ["pod/web-1"]],
  ["get pods --cluster member2 --field-selector status.phase=Pending -o name", 1, ["pod/web-2"]],
  ["get pods --for clusterbundle/tools --no-headers", 3, ["member1 ops cron-1"]],
  ["get pods --for deploy/cron -n ops -o name", 1, ["pod/cron-1"]],
  ["get pods --for secret/keys", 1, []],
  ["get events -o name", 1, ["event/web-1.unhealthy", "event/web-rs.failedcreate"]],
  ["get events --for pod/web-1 -o name", 1, ["event/web-1.unhealthy"]],
])("%s shows only what belongs to delivered workloads", async (line, words, expected) => {
  const { code, stdout } = await towline(line);
  expect({ code, rows: rows(stdout, words) }).toEqual({ code: 0, rows: expected });
});

test("JSON and YAML hold the members' objects; containers' output goes only to those who may read logs", async () => {
  const [json, yaml, events, ...hidden] = await Promise.all([
    towline("get pods -o json --cluster member1"),
    towline("get pods -o yaml --cluster member1"),
    towline("get events"),
    towline("get pods -o json", "reader"),
    towline("describe deploy/web", "reader"),
  ]);
  const { managedFields: _, ...metadata } = (await t.member(1).get("Pod", "shop/web-1")).metadata;
  const object = { ...(await t.member(1).get("Pod", "shop/web-1")), metadata };
  expect(JSON.parse(json.stdout)).toEqual({ items: [{ cluster: "member1", object }] });
  expect(parse(yaml.stdout)).toEqual(JSON.parse(json.stdout));
  expect(events.stdout).toMatch(
    /member1 +\w+ +Warning +Unhealthy +pod\/web-1 +Liveness probe failed: hunter2\S+ \uFFFD\[2J/,
  );
  for (const { stdout } of hidden) {
    expect(stdout).toContain("[hidden]");
    expect(stdout).not.toContain(PASSWORD);
  }
});

test("describe shows each cluster's object, pods and events, and no Secret's value", async () => {
  const [web, pod, tools, secret, partly] = await Promise.all([
    towline("describe deploy/web"),
    towline("describe pod web-2 -o json"),
    towline("describe clusterbundle/tools"),
    towline("describe secret/keys"),
    towline("describe deploy/web", "getter"),
  ]);
  expect(web.stdout).toMatch(
    /^Deployment shop\/web in cluster member1\n.*image: web:1.*Pods:.*web-1 +0\/1 +CrashLoopBackOff.*Events:.*Unhealthy.*\n\nDeployment shop\/web in cluster member2\n.*web-2.*exceeded quota\n$/s,
  );
  expect(JSON.parse(pod.stdout).items).toMatchObject([{ cluster: "member2", object: { metadata: { name: "web-2" } } }]);
  expect(tools.stdout).toMatch(/^ClusterBundle tools in cluster member1\n +Pods:\n.*\n +ops +cron-1 /);
  expect(secret.stdout).toMatch(/password: "?\*\*\*/);
  for (const form of [PASSWORD, btoa(PASSWORD)]) expect(secret.stdout).not.toContain(form);
  expect(partly).toMatchObject({ code: 0, stderr: expect.stringMatching(/pods are left out.*events are left out/s) });
  expect(partly.stdout).not.toContain("web-1");
});

test("a pod's readiness, status and restarts read as in kubectl", async () => {
  const states = [
    { running: {} },
    { waiting: { reason: "PodInitializing" } },
    { waiting: { reason: "ImagePullBackOff" } },
    { terminated: { reason: "Completed", exitCode: 0 } },
    { terminated: { exitCode: 3 } },
  ];
  const statusOf = (name: string, state: object) => {
    const isUp = "running" in state;
    return { name, image: "web:1", state, ready: isUp, started: isUp, restartCount: name.length };
  };
  const member = t.member(1);
  const ours: string[] = [];
  for (const restartPolicy of [undefined, "Always"]) {
    for (const [init, main] of states.flatMap((first) => states.map((second) => [first, second] as const))) {
      const metadata = { namespace: "default", name: `pod-${100 + ours.length}` };
      const initContainers = [{ name: "init", image: "web:1", restartPolicy }];
      const containers = ["a", "bb"].map((name) => ({ name, image: "web:1" }));
      await member.create({ apiVersion: "v1", kind: "Pod", metadata, spec: { initContainers, containers } });
      const containerStatuses = [statusOf("a", main), statusOf("bb", { running: {} })];
      const status = { initContainerStatuses: [statusOf("init", init)], containerStatuses };
      const pod = await member.patch("Pod", `default/${metadata.name}`, { status }, "status");
      ours.push([metadata.name, ...Object.values(summarise(pod))].join(" "));
    }
  }
  expect(ours).toEqual(rows(await member.kubectl(["get", "pods", "-n", "default", "--no-headers"]), 4));
});

test("-A shows the namespaces in which the caller has the right", async () => {
  expect(rows((await towline("get pods -A -o name", "lister")).stdout, 1)).toEqual(["pod/web-1", "pod/web-2"]);
});

test.each([
  ["get pods -n ops", "reader", /permission denied.*may not list pods in namespace "ops"/],
  ["get pods --for clusterbundle/tools", "reader", /may not list pods at the cluster scope/],
  ["get events", "lister", /may not list events in namespace "shop"/],
  ["get events -A", "lister", /may not list events at the cluster scope/],
  ["get pods -w", "lister", /may not watch pods/],
  ["top pods", "getter", /may not list pods/],
  ["describe secret/keys", "reader", /may not get secrets "keys"/],
  ["describe secret/local", "admin", /Secret shop\/local is not among what the hub delivered to any cluster/],
  ["describe pod/stranger", "admin", /is not among what the hub delivered/],
  ["get pods stranger", "admin", /pods "stranger" not found in shop namespace/],
  ["get pods --for deploy/wbe", "admin", /Deployment shop\/wbe is not among what the hub delivered/],
  ["get events --for clusterbundle/tols", "admin", /ClusterBundle tols is not placed in any cluster/],
  ["logs deploy/cron -n ops", "admin", /Deployment ops\/cron is delivered as part of clusterbundle\/tools/],
  ["explain deploy/cron -n ops", "admin", /is delivered as part of clusterbundle\/tools/],
  ["get pods --cluster mars", "admin", /there is no cluster "mars"/],
  ["get pods -l a=(", "admin", /the label selector has/],
  ["get pods --field-selector colour=red", "admin", /member1: .*field label not supported/],
  ["get pods --timeout 1h", "admin", /at most 300 s/],
  ["get pods -n a/b", "admin", /cannot be a namespace's name/],
])("%s is refused for %s", async (line, user, why) => {
  expect(await towline(line, user)).toEqual({ code: 1, stdout: "", stderr: expect.stringMatching(why) });
});

test("top reads the metrics API, and names a cluster that has none", async () => {
  const usage = (name: string) => ({
    metadata: { namespace: "shop", name },
    containers: [
      { name: "web", usage: { cpu: "120000000n", memory: "65536Ki" } },
      { name: "proxy", usage: { cpu: "5m", memory: "100Mi" } },
    ],
  });
  const api = await startMetricsApi(t.member(1), [usage("web-1"), usage("stranger")]);
  onTestFinished(() => api.stop());
  await expect
    .poll(async () => rows((await towline("top pods --cluster member1 --containers --sort-by cpu")).stdout, 5))
    .toEqual([
      "CLUSTER POD NAME CPU(cores) MEMORY(bytes)",
      "member1 web-1 web 120m 64Mi",
      "member1 web-1 proxy 5m 100Mi",
    ]);
  const { code, stdout, stderr } = await towline("top pods --no-headers", "lister");
  expect({ code, rows: rows(stdout, 4), stderr }).toEqual({
    code: 1,
    rows: ["member1 web-1 125m 164Mi"],
    stderr: "towline: member2: this cluster has no metrics API; install metrics-server there\n",
  });
});

test("a silent cluster is named, and is not asked about a namespace that it does not have", async () => {
  const pid = t.fleet.agents.get("member2")?.pid as number;
  // The look must time out before the link does.
  await t.hub.patch("Cluster", "member2", { spec: { link: { timeoutSeconds: 60 } } });
  await t.hub.until("Cluster", "member2", { status: { connection: { timeoutSeconds: 60 } } });
  process.kill(pid, "SIGSTOP");
  onTestFinished(() => void process.kill(pid, "SIGCONT"));
  const [shop, ops] = await Promise.all([towline("get pods -o name --timeout 3s"), towline("get pods -o name -n ops")]);
  expect(shop).toEqual({ code: 1, stdout: "pod/web-1\n", stderr: "towline: member2: no complete answer within 3 s\n" });
  expect(ops).toEqual({ code: 0, stdout: "pod/cron-1\n", stderr: "" });
  expect(await hubMetric('towline_looks_total{subject="pods",result="timeout"}')).toBe(1);
});

test("-w follows pods, new workloads and moves, through another replica, and ends with the caller's right", async () => {
  const second = await t.fleet.startHub();
  onTestFinished(async () => {
    t.fleet.hubs.pop();
    await second.stop();
  });
  const pods = watch(`get pods -A -w --no-headers --hub ${second.address}`);
  const events = watch("describe deploy/web -w");
  const leaver = watch("get pods -w -o json", "leaver");
  const next = async (...expected: string[]) => {
    await expect.poll(() => rows(pods.output.stdout, 4).sort()).toEqual(expected);
    pods.output.stdout = "";
  };
  await next("member1 ops cron-1 0/1", "member1 shop web-1 0/1", "member2 shop web-2 0/1");
  await expect.poll(() => leaver.output.stdout).toContain('"type": "ADDED"');
  await t.hub.delete("RoleBinding", "shop/leaver");

  await addPod(t.member(2), "late-stranger");
  const added = await addPod(t.member(2), "web-3", sets[2]);
  await next("member2 shop web-3 0/1");
  await addEvent(t.member(2), added, "Evicted");
  await expect.poll(() => events.output.stdout).toMatch(/member2 .*Evicted +pod\/web-3/);
  await t.member(2).delete("Pod", "shop/web-3");
  await expect.poll(() => rows(pods.output.stdout, 4).at(-1)).toBe("member2 shop web-3 Deleted");
  pods.output.stdout = "";

  const api = deployment("shop", "api");
  await t.hub.create(api, policyFor(api, onClusters("member1"), "api"));
  await addPod(t.member(1), "api-1", await addReplicaSet(t.member(1), "shop", "api"));
  await next("member1 shop api-1 0/1");

  const cron = watch("get pods -n ops -w --no-headers");
  await expect.poll(() => cron.output.stdout).toContain("cron-1");
  await t.hub.patch("ClusterPropagationPolicy", "tools", { spec: onClusters("member1", "member2") });
  await addPod(t.member(2), "cron-2", await addReplicaSet(t.member(2), "ops", "cron"));
  await next("member2 ops cron-2 0/1");
  await expect.poll(() => cron.output.stdout).toContain("cron-2");
  await t.hub.patch("ClusterPropagationPolicy", "tools", { spec: onClusters("member1") });
  await expect.poll(() => rows(cron.output.stdout, 3).at(-1)).toBe("member2 cron-2 Deleted");

  expect(await leaver.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("may not list pods") });
  for (const { child } of [pods, events, cron]) child.kill("SIGINT");
  await expect.poll(() => hubMetric('towline_open_looks{kind="watch"}')).toBe(0);
});

test("a member can say no, and a watch takes it up again when it says yes", async () => {
  const agent = t.fleet.agents.get("member2");
  await agent?.stop();
  const pods = watch("get pods -w -o name --for deploy/web");
  await expect.poll(() => pods.output.stderr).toBe("Warning: member2: the agent is not connected\n");
  await agent?.start({ flags: ["--no-inspect"] });
  await expect
    .poll(() => towline("get pods -o name --for deploy/web"))
    .toEqual({
      code: 1,
      stdout: "pod/web-1\n",
      stderr: expect.stringMatching(/^towline: member2: inspection is turned off .*inspect\.enabled/),
    });
  await agent?.restart();
  await expect.poll(() => pods.output.stdout).toBe("pod/web-1\npod/web-2\n");
});

test("a Foo's pods come whole, also when they fill several pages and many answers", async () => {
  const metadata = { namespace: "shop", name: "many" };
  const spec = { manifests: [deployment("default", "many")] };
  await t.hub.create({ apiVersion: "toolkit.firefly.io/v1alpha1", kind: "Foo", metadata, spec });
  const set = await addReplicaSet(t.member(2), "default", "many");
  const names = Array.from({ length: 600 }, (_, at) => `many-${1_000 + at}`);
  await forEachOrThrow(names, 8, (name) => addPod(t.member(2), name, set));
  const { code, stdout } = await towline("get pods --for foo/many --no-headers");
  expect({ code, rows: rows(stdout, 3) }).toEqual({ code: 0, rows: names.map((name) => `member2 default ${name}`) });
});

test.each([true, false])("the agent's chart with inspect and workloadMetrics enabled=%s", async (enabled) => {
  const { pod, text } = await render("agent", { ...JOIN_VALUES, inspect: { enabled }, workloadMetrics: { enabled } });
  expect(pod("Deployment").containers[0].args.includes("--no-inspect")).toBe(!enabled);
  expect(pod("Deployment").containers[0].args.includes("--no-workload-metrics")).toBe(!enabled);
  expect(text.includes("metrics.k8s.io")).toBe(enabled);
});
