import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { restoreSnapshot, saveSnapshot } from "../support/hub-backup.ts";
import { clusterPolicyFor, configMap, onClusters, policyFor, work } from "../support/manifests.ts";
import { metricOf, runToEnd } from "../support/programs.ts";
import { TestFleet } from "../support/test-fleet.ts";
import { startTripwire } from "../support/tripwire.ts";
import { CLAIM, claim, pin } from "./loss/rig.ts";

const t = new TestFleet({ separateHubEtcd: true });
beforeEach(({ onTestFailed }) => onTestFailed(() => t.printLogs()));

const BOTH = onClusters("member1", "member2");
const PAUSE = "towline.dev/pause-repair";
const hub = () => t.fleet.hubs[0];
const agent = (number = 1) => t.fleet.agents.get(`member${number}`);
const namespace = (name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
const towline = (...args) =>
  runToEnd(t.fleet.plane.programs, "towline", { kubeconfig: t.hub.cluster.kubeconfig }, ...args);
const setValue = (server, key, value) => server.patch("ConfigMap", key, { data: { key: value } });
const untilValue = (number, key, value) => t.member(number).until("ConfigMap", key, { data: { key: value } });
const untilApplied = (name, shape = { status: "True" }) =>
  t.hub.untilCondition("Work", `karmada-es-member1/${name}`, { type: "Applied", ...shape });
const rewrite = (name, manifests) =>
  t.hub.patch("Work", `karmada-es-member1/${name}`, { spec: { workload: { manifests } } });
const orphansOf = async (cluster) => (await t.hub.get("Cluster", cluster)).status?.orphanedWorks?.count ?? 0;

/** A ConfigMap and a policy of its own. Resolves once it is in each of its clusters. */
async function place(ns, name, spec = BOTH) {
  await t.hub.create(policyFor(configMap(ns, name), spec, name), configMap(ns, name));
  const { metadata } = await t.member(1).until("ConfigMap", `${ns}/${name}`);
  if (spec === BOTH) await t.member(2).until("ConfigMap", `${ns}/${name}`);
  return metadata.annotations["work.karmada.io/name"];
}

/** The UID and value of everything delivered, in both members. */
async function production() {
  await t.settled();
  const found = {};
  for (const member of [t.member(1), t.member(2)]) {
    for (const { metadata, data } of [...(await member.list("Namespace")), ...(await member.list("ConfigMap"))]) {
      if (!metadata.labels?.["karmada.io/managed"] || metadata.deletionTimestamp) continue;
      found[`${member.cluster.name} ${metadata.namespace ?? ""}/${metadata.name}`] = `${metadata.uid} ${data?.key}`;
    }
  }
  return found;
}

async function heldBack() {
  const works = (await t.hub.list("Work")).filter(({ status }) => status?.heldVersion);
  return works.map(({ metadata }) => `${metadata.namespace.at(-1)} ${metadata.name.replace(/-\w{8,}$/, "")}`).sort();
}

/** Resolves once the running hub has installed it again. */
async function dropCrd(name) {
  const { uid } = (await t.hub.get("CustomResourceDefinition", name)).metadata;
  await t.hub.delete("CustomResourceDefinition", name);
  await t.hub.until("CustomResourceDefinition", name, { metadata: { uid: expect.not.stringMatching(uid) } });
}

async function untilSynced() {
  const isUp = async ({ probeUrl }) => (await fetch(`${probeUrl}/readyz`)).ok;
  await expect.poll(() => Promise.all([hub(), agent(1), agent(2)].map(isUp))).toEqual([true, true, true]);
}

describe("in a member", () => {
  test("an annotation pauses repair, changes and deletion, and the hub shows it but cannot set it", async () => {
    const ns = await t.namespace();
    const key = `${ns}/web`;
    const name = await place(ns, "web", onClusters("member1"));
    await t.hub.patch("ConfigMap", key, { metadata: { annotations: { [PAUSE]: "true" } }, data: { key: "two" } });
    expect((await untilValue(1, key, "two")).metadata.annotations).not.toHaveProperty([PAUSE]);

    const pause = (value) =>
      t
        .member(1)
        .kubectl([
          "patch",
          "cm",
          "web",
          "-n",
          ns,
          "-p",
          JSON.stringify({ metadata: { annotations: { [PAUSE]: value } }, data: { key: "hotfix" } }),
        ]);
    await pause("true");
    await setValue(t.hub, key, "three");
    await untilApplied(name, { reason: "RepairPaused", observedGeneration: 3 });
    const message = expect.stringContaining(PAUSE);
    await t.hub.untilCondition("ResourceBinding", `${key}-configmap`, { type: "FullyApplied", message });
    for (const { stdout } of await Promise.all(
      ["status", "explain"].map((verb) => towline(verb, "cm/web", "-n", ns)),
    )) {
      expect(stdout).toContain(PAUSE);
    }
    await untilValue(1, key, "hotfix");
    await pause(null);
    await untilValue(1, key, "three");

    await pause("true");
    await untilApplied(name, { reason: "RepairPaused" });
    await t.hub.delete("ConfigMap", key);
    await untilApplied(name, { reason: "RepairPaused", observedGeneration: 4 });
    await untilValue(1, key, "hotfix");
    await pause(null);
    await t.member(1).untilGone("ConfigMap", key);
  });

  test("a kill -9 after any step of recording, applying or deleting leaks nothing", async () => {
    const ns = await t.namespace();
    const tripwire = await startTripwire(t.fleet.plane, "member1");
    const flags = ["--kubeconfig", tripwire.kubeconfig];
    const names = async () => (await t.member(1).list("ConfigMap", ns)).map(({ metadata }) => metadata.name);
    const maps = (...each) => each.map((name) => configMap(ns, name));
    const crashAfter = async (pattern, cause, meanwhile) => {
      await Promise.all([tripwire.after(pattern, () => agent().kill("SIGKILL")), cause?.()]);
      await agent().stop("SIGKILL");
      await meanwhile?.();
    };
    const start = () => agent().start({ flags, wait: false });
    const stored = /^(PATCH|POST) .*secrets/;
    await agent().restart({ flags });
    await t.settled();

    // Each crash leaves an object, or the record of one, that the next order no longer names.
    const create = () => t.hub.create(work("member1", "crashing", maps("a", "b")));
    await crashAfter(stored, create, () => rewrite("crashing", maps("b", "c", "d")));
    await crashAfter(/^PATCH .*configmaps\/c/, start, () => rewrite("crashing", maps("e", "f", "g")));
    await crashAfter(/^DELETE .*configmaps/, start);
    await start();
    await expect.poll(names).toEqual(["e", "f", "g"]);
    await t.settled();
    await crashAfter(stored, () => t.hub.delete("Work", "karmada-es-member1/crashing"));
    await crashAfter(/^DELETE .*configmaps\/f/, start);
    await agent().start({ wait: false });
    await t.hub.untilGone("Work", "karmada-es-member1/crashing");
    expect(await names()).toEqual([]);
    expect(await orphansOf("member1")).toBe(0);
  });

  test("the store is rebuilt: from memory while the hub is away, and from the hub between runs", async () => {
    const ns = await t.namespace();
    const member = t.member(1);
    const large = configMap(ns, "large", { key: "value", filler: "x".repeat(100_000) });
    await t.hub.create(
      work("member1", "small", [configMap(ns, "kept"), configMap(ns, "dropped")]),
      work("member1", "large", [large]),
    );
    await Promise.all(["small", "large"].map((name) => untilApplied(name)));
    await t.settled();
    const secrets = async (role) =>
      (await member.list("Secret", "towline-agent")).filter(
        ({ metadata }) => metadata.labels?.["towline.dev/store"] === role,
      );
    const keyOf = ({ metadata }) => `towline-agent/${metadata.name}`;

    await hub().stop("SIGKILL");
    const [[pack], [part]] = [await secrets("pack"), await secrets("part")];
    await member.patch("Secret", keyOf(part), { data: { part: btoa("damaged") } });
    await member.until("Secret", keyOf(part), { data: part.data });
    await member.delete("Secret", keyOf(pack));
    await expect
      .poll(async () => (await secrets("pack")).flatMap(({ data }) => Object.keys(data)))
      .toEqual(Object.keys(pack.data));
    await agent().stop("SIGKILL");
    for (const name of ["kept", "large"]) await setValue(member, `${ns}/${name}`, "drifted");
    await agent().start({ wait: false });
    for (const name of ["kept", "large"]) await untilValue(1, `${ns}/${name}`, "value");

    // The damage is still JSON, and would read as an order to delete. The Work loses a manifest meanwhile.
    await agent().stop();
    const [{ data, metadata }] = await secrets("pack");
    const [slot, value] = Object.entries(data).find(([, each]) => atob(each).includes('"name":"small"'));
    const damaged = btoa(atob(value).replace('"deleting":false', '"deleting":true'));
    await member.patch("Secret", keyOf({ metadata }), { data: { [slot]: damaged } });
    await rewrite("small", [configMap(ns, "kept")]);
    const kept = await member.get("ConfigMap", `${ns}/kept`);
    await hub().start();
    await agent().start();
    await member.untilGone("ConfigMap", `${ns}/dropped`);
    await untilSynced();
    await t.settled();
    expect((await member.get("ConfigMap", `${ns}/kept`)).metadata.uid).toBe(kept.metadata.uid);
    expect(await metricOf(hub(), "towline_work_orders_total")).toBe(1);
    for (const name of ["small", "large"]) await t.hub.delete("Work", `karmada-es-member1/${name}`);
    await member.untilGone("ConfigMap", `${ns}/large`);
  });
});

// Before any restore, after which the hub's namespace controller would need a restart too.
test("deleting an execution namespace, a binding CRD or a policy CRD deletes nothing in a member", async () => {
  const ns = await t.namespace();
  await Promise.all(["web", "policyless"].map((name) => place(ns, name)));
  await t.hub.delete("PropagationPolicy", `${ns}/policyless`);
  // It takes over once the policies have gone, and names one cluster fewer.
  await t.hub.create(clusterPolicyFor(configMap(ns, "web"), onClusters("member1"), "fallback"));
  const before = await production();
  const { metadata } = await t.hub.get("Namespace", "karmada-es-member1");

  await t.hub.delete("Namespace", "karmada-es-member1");
  await dropCrd("resourcebindings.work.karmada.io");
  await t.hub.until("ResourceBinding", `${ns}/policyless-configmap`, { status: {} });
  await t.hub.untilCondition("ResourceBinding", `${ns}/web-configmap`, { type: "Scheduled", status: "True" });
  await dropCrd("propagationpolicies.policy.karmada.io");
  await t.hub.until("Namespace", "karmada-es-member1", { metadata: { uid: expect.not.stringMatching(metadata.uid) } });
  // The fallback first waits for the policy to come back.
  const orphans = async () => (await t.hub.get("Cluster", "member2")).status.orphanedWorks?.names;
  await expect.poll(orphans, { timeout: 60_000 }).toEqual([expect.stringMatching(/^web-/)]);

  await t.hub.delete("ClusterPropagationPolicy", "fallback");
  await t.hub.create(...["web", "policyless"].map((name) => policyFor(configMap(ns, name), BOTH, name)));
  await untilSynced();
  await expect.poll(() => Promise.all(["member1", "member2"].map(orphansOf))).toEqual([0, 0]);
  expect(await production()).toEqual(before);
});

describe("an etcd snapshot", () => {
  const snapshot = join(t.dir, "hub.db");
  const MANY = Array.from({ length: 101 }, (_, index) => `many-${index}`);
  let ns = "";
  let edited = "";

  test("restored under a running hub deletes nothing and rolls nothing back", async () => {
    ns = await t.namespace();
    const one = onClusters("member1");
    [edited] = await Promise.all(["edited", "widened", "same"].map((name) => place(ns, name, one)));
    const grown = [configMap(ns, "grown-1"), configMap(ns, "grown-2")];
    const reborn = work("member1", "reborn", [configMap(ns, "reborn")]);
    await t.hub.create(work("member1", "grown", grown.slice(0, 1)), reborn);
    await Promise.all(["grown", "reborn"].map((name) => untilApplied(name)));
    const setFinalizers = (finalizers) => t.member(1).patch("ConfigMap", `${ns}/reborn`, { metadata: { finalizers } });
    await setFinalizers(["example.test/hold"]);
    await t.hub.delete("Work", "karmada-es-member1/reborn");
    await t.settled();
    await saveSnapshot(t.fleet.plane, snapshot);

    await setFinalizers(null);
    await t.hub.untilGone("Work", "karmada-es-member1/reborn");
    await t.hub.create(reborn, namespace("later"));
    await Promise.all(MANY.map((name) => t.hub.create(work("member2", name, [configMap(ns, name)]))));
    await Promise.all([place("later", "new"), rewrite("grown", grown), setValue(t.hub, `${ns}/edited`, "newer")]);
    await t.hub.patch("PropagationPolicy", `${ns}/widened`, { spec: BOTH });
    await Promise.all([untilValue(1, `${ns}/edited`, "newer"), untilValue(2, `${ns}/widened`, "value")]);
    for (const name of ["grown-2", "reborn"]) await untilValue(1, `${ns}/${name}`, "value");
    await expect.poll(() => t.member(2).list("ConfigMap", ns)).toHaveLength(MANY.length + 1);
    const before = await production();

    await restoreSnapshot(t.fleet.plane, snapshot);
    await expect.poll(heldBack).toEqual(["1 edited", "1 grown", "1 reborn"]);
    await expect.poll(() => Promise.all(["member1", "member2"].map(orphansOf))).toEqual([2, MANY.length + 3]);
    const message = expect.stringContaining("held back");
    await t.hub.untilCondition("ResourceBinding", `${ns}/edited-configmap`, { type: "FullyApplied", message });

    // The hand-written Work overtakes the agent's generation, and the agent restarts.
    for (const value of ["fork-1", "fork-2"]) await rewrite("grown", [configMap(ns, "grown-1", { key: value })]);
    await agent().restart();
    await setValue(t.member(1), `${ns}/edited`, "drifted");
    await untilValue(1, `${ns}/edited`, "newer");
    await untilApplied("grown", { reason: "HeldBack", observedGeneration: 3 });
    expect(await production()).toEqual(before);
  });

  test("restored under a stopped hub, and edited past the agent's generation while that is away, does neither", async () => {
    const before = await production();
    await Promise.all([hub().stop("SIGKILL"), agent().stop()]);
    await restoreSnapshot(t.fleet.plane, snapshot);
    await hub().start();
    for (const generation of [2, 3]) {
      await setValue(t.hub, `${ns}/edited`, `fork-${generation}`);
      await t.hub.until("Work", `karmada-es-member1/${edited}`, { metadata: { generation } });
    }
    await agent().start();
    await untilApplied(edited, { reason: "HeldBack", observedGeneration: 3 });
    await expect.poll(heldBack).toEqual(["1 edited", "1 grown", "1 reborn"]);
    await expect.poll(() => Promise.all(["member1", "member2"].map(orphansOf))).toEqual([2, MANY.length + 3]);
    await untilSynced();
    expect(await production()).toEqual(before);
  });

  test("leaves Works that release and prune show first, and then act on", async () => {
    const before = await production();
    const [release, prune, dryRun] = await Promise.all([
      towline("release"),
      towline("prune"),
      towline("prune", "--dry-run"),
    ]);
    for (const each of [release, prune])
      expect(each).toMatchObject({ code: 1, stderr: expect.stringContaining("--yes") });
    expect(release.stdout).toContain(
      `member1: Work grown\n  apply ConfigMap ${ns}/grown-1\n  delete ConfigMap ${ns}/grown-2\n`,
    );
    expect(release.stdout).toContain(`member1: Work reborn\n  delete ConfigMap ${ns}/reborn\n`);
    expect(dryRun).toEqual({ code: 0, stdout: prune.stdout, stderr: "" });
    expect(prune.stdout.match(/^member2: Work /gm)).toHaveLength(MANY.length + 3);
    expect(prune.stdout).toContain(`member2: Work many-100\n  ConfigMap ${ns}/many-100\n`);

    // An order for a version that the agent does not hold removes nothing.
    const standIn = work("member2", "many-0", []);
    standIn.metadata.annotations = { "towline.dev/prune": "other" };
    await t.hub.create(standIn);
    await t.hub.untilGone("Work", "karmada-es-member2/many-0");
    expect(await production()).toEqual(before);

    // What is applied again is no longer held back, nor an orphan.
    await setValue(t.hub, `${ns}/edited`, "newer");
    await t.hub.create(namespace("later"));
    await expect.poll(heldBack).toEqual(["1 grown", "1 reborn"]);
    await expect.poll(() => Promise.all(["member1", "member2"].map(orphansOf))).toEqual([1, MANY.length + 2]);
    const done = await Promise.all([towline("release", "--yes"), towline("prune", "--yes")]);
    expect(done).toMatchObject([
      { code: 0 },
      { code: 0, stdout: expect.stringContaining("member2: 103 Works pruned") },
    ]);
    await t.hub.untilGone("Work", "karmada-es-member1/reborn");
    const gone = /\/(many-\d+|new|grown-2|reborn)$|^member2 .*widened$/;
    expect(await production()).toEqual(Object.fromEntries(Object.entries(before).filter(([key]) => !gone.test(key))));
    await expect.poll(() => Promise.all(["member1", "member2"].map(orphansOf))).toEqual([0, 0]);
    await setValue(t.hub, `${ns}/edited`, "newest");
    await untilValue(1, `${ns}/edited`, "newest");
  });

  test("deletes no claim that was added, or made again, after it", async () => {
    const member = t.member(1);
    const [added, again] = [claim(ns, "added"), claim(ns, "again")];
    const untilRemoved = ({ metadata }) => member.untilGone(CLAIM, `${ns}/${metadata.name}`);
    await t.hub.create(work("member1", "by-hand", [configMap(ns, "by-hand")]));
    await t.hub.create(again, policyFor(again, onClusters("member1"), "again"));
    const name = (await member.until(CLAIM, `${ns}/again`)).metadata.annotations["work.karmada.io/name"];
    await Promise.all(["by-hand", name].map((each) => untilApplied(each)));
    await hub().stop();
    await t.hub.delete(CLAIM, `${ns}/again`);
    await saveSnapshot(t.fleet.plane, snapshot);

    await hub().start();
    await untilRemoved(again);
    await t.hub.untilGone("Work", `karmada-es-member1/${name}`);
    await Promise.all([t.hub.create(again), rewrite("by-hand", [configMap(ns, "by-hand"), added])]);
    const isKept = await pin(member, added, again);
    await t.settled();

    await Promise.all([hub().stop("SIGKILL"), agent().stop()]);
    await restoreSnapshot(t.fleet.plane, snapshot);
    for (const key of ["fork-1", "fork-2"]) await rewrite("by-hand", [configMap(ns, "by-hand", { key })]);
    await Promise.all([hub().start(), agent().start()]);
    // The agent may first hold back the Work as it was restored, and a release passes over one that has changed since.
    const deleted = { metadata: { deletionTimestamp: expect.any(String) } };
    const { generation } = (await t.hub.until("Work", `karmada-es-member1/${name}`, deleted)).metadata;
    await untilApplied(name, { reason: "HeldBack", observedGeneration: generation });
    await untilApplied("by-hand", { reason: "HeldBack" });
    await isKept();

    expect(await towline("release", "--yes")).toMatchObject({ code: 0 });
    await Promise.all([added, again].map(untilRemoved));
    await t.hub.delete("Work", "karmada-es-member1/by-hand");
    await t.hub.untilGone("Work", "karmada-es-member1/by-hand");
  });
});

test("objects put back into an empty hub, in the worst order and with new UIDs, delete nothing", async () => {
  const ns = await t.namespace();
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { namespace: ns, name: "user" } };
  const containers = [{ name: "web", image: "web:1", envFrom: [{ configMapRef: { name: "needed" } }] }];
  await t.member(1).create({ apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace: ns, name: "default" } });
  await t.hub.create(
    configMap(ns, "needed"),
    { ...pod, spec: { containers } },
    policyFor(pod, { ...onClusters("member1"), propagateDeps: true }),
  );
  await Promise.all(["narrowed", "older", "doomed"].map((name) => place(ns, name)));
  await t.member(1).until("ConfigMap", `${ns}/needed`);
  await setValue(t.hub, `${ns}/older`, "newer");
  await untilValue(2, `${ns}/older`, "newer");
  const before = await production();

  const saved = async (kind, keep = ({ metadata }) => metadata.namespace === ns) =>
    (await t.hub.list(kind)).filter(keep).map(({ metadata, status: _, ...rest }) => {
      const { name, namespace, labels, annotations, finalizers } = metadata;
      return { apiVersion: "v1", ...rest, kind, metadata: { name, namespace, labels, annotations, finalizers } };
    });
  const all = () => true;
  const [ca, clusters, works, bindings, maps, pods, policies] = await Promise.all([
    saved("Secret", ({ metadata }) => metadata.name === "towline-ca"),
    saved("Cluster", all),
    saved("Work", all),
    ...["ResourceBinding", "ConfigMap", "Pod", "PropagationPolicy"].map((kind) => saved(kind)),
  ]);
  const named = (list, name) => list.find(({ metadata }) => metadata.name === name);
  named(policies, "narrowed").spec.placement = onClusters("member1").placement;
  named(maps, "older").data.key = "value";

  // The loss begins with an accident: Clusters that go with their CRD are not unjoined.
  await t.hub.delete("CustomResourceDefinition", "clusters.cluster.karmada.io");
  await expect.poll(() => t.hub.list("Cluster")).toEqual([]);
  await hub().stop("SIGKILL");
  await restoreSnapshot(t.fleet.plane);
  await t.hub.create(namespace("towline-system"), ...ca);
  await hub().start();

  // member1 keeps its certificate, and has its Works before anything asks for them.
  await t.hub.create(named(clusters, "member1"), namespace("karmada-es-member2"));
  await t.hub.until("Namespace", "karmada-es-member1");
  await t.hub.create(namespace(ns), named(maps, "needed"), ...bindings);
  await t.hub.untilCondition("Cluster", "member1", { type: "Ready", status: "True" });
  // The hub makes some of them by itself, at any moment.
  for (const each of works) await t.hub.create(each).catch((error) => expect(error).toMatchObject({ status: 409 }));
  await t.hub.untilCondition("ResourceBinding", `${ns}/needed-configmap`, { type: "FullyApplied", status: "True" });
  expect(await production()).toEqual(before);
  await expect.poll(async () => (await t.hub.list("Event")).map(({ reason }) => reason)).toContain("TemplateMissing");

  // member2 enrols anew, first.
  await agent(2).stop();
  await t.fleet.startAgent(t.member(2).cluster);
  await t.hub.create(...maps.filter(({ metadata }) => metadata.name !== "needed"), ...pods, ...policies);
  await expect.poll(heldBack).toEqual(["1 older", "2 older"]);
  await t.hub.untilCondition("ResourceBinding", `${ns}/doomed-configmap`, { type: "FullyApplied", status: "True" });
  await t.hub.until("Cluster", "member2", {
    status: { orphanedWorks: { names: expect.arrayContaining([expect.stringMatching(/^narrowed-/)]) } },
  });
  expect(await production()).toEqual(before);

  // Once it has its template, a restored Work is like any other.
  await hub().stop("SIGKILL");
  await t.hub.delete("ConfigMap", `${ns}/doomed`);
  await hub().start();
  for (const number of [1, 2]) await t.member(number).untilGone("ConfigMap", `${ns}/doomed`);
});

test("deleting the CRD of Works deletes nothing in a member, and delivery resumes by itself", async () => {
  await untilSynced();
  const ns = await t.namespace();
  const name = await place(ns, "web");
  const before = await production();
  await dropCrd("works.work.karmada.io");
  await untilApplied(name);
  expect(await production()).toEqual(before);
  await setValue(t.hub, `${ns}/web`, "newer");
  await untilValue(1, `${ns}/web`, "newer");
});
