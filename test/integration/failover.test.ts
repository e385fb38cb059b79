import { expect, test } from "vitest";
import { byWeights, deployment, deploymentStatus, onClusters, policyFor, work } from "../support/manifests.ts";
import { runToEnd } from "../support/programs.ts";
import type { Json } from "../support/server.ts";
import { TestFleet } from "../support/test-fleet.ts";

const t = new TestFleet({ members: 3, hubFlags: ["--reconnect-grace", "3s"] });
const agent = (number: number) => t.fleet.agents.get(`member${number}`);
const towline = (...args: string[]) =>
  runToEnd(t.fleet.plane.programs, "towline", { kubeconfig: t.fleet.plane.hub.kubeconfig }, ...args);
const atOnce = [
  { key: "cluster.karmada.io/unreachable", operator: "Exists", effect: "NoExecute", tolerationSeconds: 0 },
];
const halves = (extra: Json = {}) => ({ placement: { ...byWeights({ member1: 1, member2: 1 }).placement, ...extra } });
const groups = (...names: string[]) => ({
  placement: { clusterAffinities: names.map((name) => ({ affinityName: name, clusterNames: [name] })) },
});

async function place(namespace: string, name: string, spec: Json) {
  const web = deployment(namespace, name, 4);
  await t.hub.create(policyFor(web, spec, name), web);
  await t.hub.untilCondition("ResourceBinding", `${namespace}/${name}-deployment`, {
    type: "FullyApplied",
    status: "True",
  });
  return `${namespace}/${name}`;
}

async function report(member: number, key: string, replicas: number, healthy = true) {
  const live = await t.member(member).until("Deployment", key, { spec: { replicas } });
  await t.member(member).patch("Deployment", key, deploymentStatus(live, healthy), "status");
}

const evicted = (key: string, reason: string) =>
  t.hub.untilCondition("ResourceBinding", `${key}-deployment`, { type: "Evicted", reason });
const uidIn = async (member: number, key: string) => (await t.member(member).get("Deployment", key))?.metadata.uid;

async function isWithdrawn(key: string) {
  const works = await t.hub.list("Work", "karmada-es-member1");
  const work = works.find(
    ({ metadata }) => metadata.annotations?.["towline.dev/template"] === `Deployment.apps/${key}`,
  );
  return !work || Boolean(work.metadata.deletionTimestamp);
}

test("a lost cluster gives up only what opted in and has a replacement, and gets it back on request", async () => {
  const ns = await t.namespace();
  const direct = { failover: { cluster: { purgeMode: "Directly" } } };
  const [plain, graceful, directly, alone] = await Promise.all([
    place(ns, "plain", halves()),
    place(ns, "graceful", halves({ clusterTolerations: atOnce })),
    place(ns, "directly", { ...halves({ clusterTolerations: atOnce }), ...direct }),
    place(ns, "alone", { placement: { ...groups("member1").placement, clusterTolerations: atOnce }, ...direct }),
  ]);
  const kept = () => Promise.all([uidIn(1, plain), uidIn(1, alone)]);
  const before = await kept();

  await agent(1).stop("SIGKILL");
  await t.hub.until("Cluster", "member1", { spec: { taints: [{ key: atOnce[0].key, effect: "NoExecute" }] } });
  await Promise.all([evicted(graceful, "Moving"), evicted(alone, "NoReplacement")]);
  await expect.poll(() => isWithdrawn(directly)).toBe(true);
  await report(2, graceful, 4, false);
  // The wait is stored, so a new leader keeps to it.
  await t.fleet.hubs[0].restart({ signal: "SIGKILL" });
  await t.settled();
  expect(await Promise.all([graceful, plain, alone].map(isWithdrawn))).toEqual([false, false, false]);
  await report(2, graceful, 4);
  await expect.poll(() => isWithdrawn(graceful)).toBe(true);

  await agent(1).start();
  await Promise.all([graceful, directly].map((key) => t.member(1).untilGone("Deployment", key)));
  await expect.poll(async () => (await t.hub.get("Cluster", "member1")).spec.taints).toBeUndefined();
  await t.settled();
  expect(await kept()).toEqual(before);
  expect((await t.member(2).get("Deployment", plain)).spec.replicas).toBe(2);
  expect(await uidIn(1, graceful)).toBeUndefined();

  expect(await towline("rebalance", "deploy/graceful", "-n", ns)).toMatchObject({ code: 0 });
  for (const member of [1, 2]) await t.member(member).until("Deployment", graceful, { spec: { replicas: 2 } });
  expect(await towline("rebalance", "deploy/missing", "-n", ns)).toMatchObject({ code: 3 });
});

test("when most of the fleet vanishes at once, nothing moves, and the hub says why", async () => {
  const ns = await t.namespace();
  const key = await place(ns, "web", {
    placement: { ...groups("member1", "member3").placement, clusterTolerations: atOnce },
  });
  await Promise.all([1, 2].map((member) => agent(member).stop("SIGKILL")));
  await evicted(key, "HubSuspected");
  await expect.poll(async () => (await t.hub.list("Event")).map(({ reason }) => reason)).toContain("HubSuspected");
  await Promise.all([1, 2].map((member) => agent(member).start()));
  await t.settled();
  expect(await uidIn(3, key)).toBeUndefined();
  expect(await isWithdrawn(key)).toBe(false);
});

test("a workload that stays unhealthy moves, and under Never its old copy waits for a person", async () => {
  const application = { decisionConditions: { tolerationSeconds: 3 }, purgeMode: "Never" };
  const key = await place(await t.namespace(), "web", { ...groups("member1", "member2"), failover: { application } });
  await report(1, key, 4, false);
  await report(2, key, 4);
  const { spec } = await evicted(key, "Moving");
  expect(spec.gracefulEvictionTasks).toMatchObject([{ fromCluster: "member1", reason: "ApplicationFailure" }]);
  await t.settled();
  expect(await isWithdrawn(key)).toBe(false);
  const release = [{ op: "replace", path: "/spec/gracefulEvictionTasks/0/suppressDeletion", value: false }];
  await t.hub.patch("ResourceBinding", `${key}-deployment`, release);
  await t.member(1).untilGone("Deployment", key);
});

test("a workload that its member never reports on moves too", async () => {
  const application = { decisionConditions: { tolerationSeconds: 1 } };
  const key = await place(await t.namespace(), "web", { ...groups("member1", "member2"), failover: { application } });
  await report(2, key, 4);
  await t.member(1).untilGone("Deployment", key);
});

test("under Directly, the new copy starts only once the old one has gone", async () => {
  const ns = await t.namespace();
  const application = { decisionConditions: { tolerationSeconds: 1 }, purgeMode: "Directly" };
  const key = await place(ns, "web", groups("member1", "member2"));
  await t.member(1).patch("Deployment", key, { metadata: { finalizers: ["example.com/hold"] } });
  await report(1, key, 4, false);
  await t.hub.patch("PropagationPolicy", key, { spec: { failover: { application } } });
  await evicted(key, "AwaitingPurge");
  await t.member(1).until("Deployment", key, { metadata: { deletionTimestamp: expect.any(String) } });
  await t.fleet.hubs[0].restart({ signal: "SIGKILL" });
  await t.settled();
  expect(await uidIn(2, key)).toBeUndefined();
  for (const verb of ["status", "explain"]) {
    const { stdout } = await towline(verb, "deploy/web", "-n", ns);
    expect(stdout).toContain("waits to start in member2 until the old copy in member1 has gone");
  }
  await t.member(1).patch("Deployment", key, { metadata: { finalizers: null } });
  await t.member(2).until("Deployment", key, { spec: { replicas: 4 } });
});

test("under Directly, the old copy stays while the hub would refuse the new Work", async () => {
  const ns = await t.namespace();
  const failover = { cluster: { purgeMode: "Directly" } };
  const key = await place(ns, "web", { ...onClusters("member1"), failover });
  const hard = { "count/works.work.karmada.io": "0" };
  const quota = "karmada-es-member2/full";
  const metadata = { namespace: "karmada-es-member2", name: "full" };
  await t.hub.create({ apiVersion: "v1", kind: "ResourceQuota", metadata, spec: { hard } });
  await t.hub.patch("ResourceQuota", quota, { status: { hard, used: hard } }, "status");
  const probe = work("member2", "probe", []);
  await expect
    .poll(() => t.hub.create(probe).then(() => t.hub.delete("Work", "karmada-es-member2/probe"), String))
    .toMatch(/quota/);

  await t.hub.patch("PropagationPolicy", key, { spec: onClusters("member2") });
  await evicted(key, "AwaitingPurge");
  expect(await isWithdrawn(key)).toBe(false);
  await t.hub.delete("ResourceQuota", quota);
  await t.member(2).until("Deployment", key);
  expect(await uidIn(1, key)).toBeUndefined();
});

test("a drain moves what can move, and names what cannot", async () => {
  const ns = await t.namespace();
  const [mobile, pinned] = await Promise.all([
    place(ns, "mobile", groups("member3", "member2")),
    place(ns, "pinned", groups("member3")),
  ]);
  const service = {
    apiVersion: "v1",
    kind: "Service",
    metadata: { namespace: ns, name: "front" },
    spec: { ports: [{ port: 80 }] },
  };
  await t.hub.create(policyFor(service, onClusters("member2", "member3"), "front"), service);
  await t.member(3).until("Service", `${ns}/front`);
  const draining = towline("drain", "member3");
  await evicted(mobile, "Moving");
  expect(await uidIn(3, mobile)).toBeDefined();
  await report(2, mobile, 4);
  const { code, stdout } = await draining;
  expect(stdout).toContain(`Deployment ${mobile} moved`);
  expect(stdout).toContain(`Deployment ${pinned} stays: no other cluster can take it, so it would run nowhere`);
  expect(code).toBe(1);
  await t.member(3).untilGone("Deployment", mobile);
  expect(await uidIn(3, pinned)).toBeDefined();
  expect(stdout).toContain(`Service ${ns}/front stays: Deployment ${pinned} stays, and may need it`);
  await t.hub.untilCondition("ResourceBinding", `${ns}/front-service`, { type: "Evicted", reason: "InUse" });
  await t.member(3).until("Service", `${ns}/front`);
  await t.hub.delete("Deployment", pinned);
  await t.member(3).untilGone("Service", `${ns}/front`);
  await t.hub.delete("Service", `${ns}/front`);

  await towline("uncordon", "member3");
  expect((await t.hub.get("Cluster", "member3")).spec.taints).toBeUndefined();
});

test("a drain finishes for what runs elsewhere too, which comes back afterwards", async () => {
  // A drain concerns the whole cluster, so what the other tests left there has to go.
  for (const { metadata } of await t.hub.list("Deployment")) {
    await t.hub.delete("Deployment", `${metadata.namespace}/${metadata.name}`);
  }
  await expect.poll(() => t.hub.list("ResourceBinding")).toEqual([]);
  const key = await place(await t.namespace(), "web", onClusters("member2", "member3"));
  await report(3, key, 4);
  const draining = towline("drain", "member3");
  await evicted(key, "Moving");
  await t.settled();
  expect(await uidIn(3, key)).toBeDefined();
  await report(2, key, 4);
  const { code, stdout } = await draining;
  expect(stdout).toContain(`Deployment ${key} left, and remains in member2`);
  expect(code).toBe(0);
  await t.member(3).untilGone("Deployment", key);

  await towline("uncordon", "member3");
  await t.member(3).until("Deployment", key, { spec: { replicas: 4 } });
});

test("under Directly, an unjoin too removes the old copy before the new one starts", async () => {
  const failover = { cluster: { purgeMode: "Directly" } };
  const key = await place(await t.namespace(), "web", { ...groups("member1", "member2"), failover });
  await t.member(1).patch("Deployment", key, { metadata: { finalizers: ["example.com/hold"] } });
  await t.hub.delete("Cluster", "member1");
  await evicted(key, "AwaitingPurge");
  await t.member(1).until("Deployment", key, { metadata: { deletionTimestamp: expect.any(String) } });
  expect(await uidIn(2, key)).toBeUndefined();
  await t.member(1).patch("Deployment", key, { metadata: { finalizers: null } });
  await t.member(2).until("Deployment", key, { spec: { replicas: 4 } });
});
