import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { byWeights, configMap, crd, deployment, onClusters, policyFor } from "../support/manifests.ts";
import { TestFleet } from "../support/test-fleet.ts";
import { admission } from "./power/admission.ts";

const t = new TestFleet();
const FULLY_APPLIED = { type: "FullyApplied", status: "True" };

async function report(member: number, key: string, ready: number) {
  const { metadata } = await t.member(member).get("Deployment", key);
  const counts = { replicas: ready, updatedReplicas: ready, readyReplicas: ready, availableReplicas: ready };
  await t
    .member(member)
    .patch("Deployment", key, { status: { ...counts, observedGeneration: metadata.generation } }, "status");
}

test("namespaces reach every member, except system, execution and skipped ones", async () => {
  const namespace = (name: string, labels = {}) => ({
    apiVersion: "v1",
    kind: "Namespace",
    metadata: { name, labels },
  });
  await t.hub.create(
    namespace("kube-extra"),
    namespace("skipped", { "namespace.karmada.io/skip-auto-propagation": "true" }),
    namespace("shop", { team: "a" }),
  );
  for (const member of [t.member(1), t.member(2)])
    await member.until("Namespace", "shop", { metadata: { labels: { team: "a" } } });
  await t.settled();
  const names = (await t.member(1).list("Namespace")).map(({ metadata }) => metadata.name);
  expect(names).toEqual(["default", "kube-node-lease", "kube-public", "kube-system", "shop", "towline-agent"]);

  await t.hub.delete("Namespace", "shop");
  await t.member(1).until("Namespace", "shop", { status: { phase: "Terminating" } });
});

test("a divided Deployment gets a binding and a Work for each cluster, and its status is summed", async () => {
  const ns = await t.namespace();
  const key = `${ns}/web`;
  const web = deployment(ns, "web", 3);
  const created = await t.hub.create(policyFor(web, byWeights({ member1: 2, member2: 1 })), web);

  await t.member(1).until("Deployment", key, { spec: { replicas: 2 } });
  await t.member(2).until("Deployment", key, { spec: { replicas: 1 } });
  const binding = await t.hub.untilCondition("ResourceBinding", `${key}-deployment`, FULLY_APPLIED);
  expect(binding.spec.clusters).toEqual([
    { name: "member1", replicas: 2 },
    { name: "member2", replicas: 1 },
  ]);

  await report(1, key, 2);
  const partial = await t.hub.until("Deployment", key, { status: { readyReplicas: 2 } });
  expect(partial.status.observedGeneration).toBeUndefined();
  await report(2, key, 1);
  const whole = await t.hub.until("Deployment", key, { status: { readyReplicas: 3, observedGeneration: 1 } });
  await t.hub.until("ResourceBinding", `${key}-deployment`, {
    status: {
      aggregatedStatus: [
        { clusterName: "member1", applied: true, health: "Healthy", status: { readyReplicas: 2 } },
        { clusterName: "member2", applied: true, health: "Healthy", status: { readyReplicas: 1 } },
      ],
    },
  });
  const declared = ({ spec, metadata: { resourceVersion: _, managedFields: __, ...metadata } }) => ({ spec, metadata });
  expect(declared(whole)).toEqual(declared(created));

  // Only one cluster's share changes, so only that one has anything new to observe.
  await t.hub.patch("Deployment", key, { spec: { replicas: 4 } });
  await t.member(1).until("Deployment", key, { spec: { replicas: 3 } });
  await t.settled();
  expect((await t.hub.get("Deployment", key)).status.observedGeneration).toBe(1);
  await report(1, key, 3);
  await t.hub.until("Deployment", key, { status: { readyReplicas: 4, observedGeneration: 2 } });
});

test("a copy follows its policy, stays where nothing fits, and goes with its template", async () => {
  const ns = await t.namespace();
  const key = `${ns}/web`;
  const web = deployment(ns, "web", 2);
  await t.hub.create(web, policyFor(web, onClusters("member1", "member2")));
  await t.member(1).until("Deployment", key, { spec: { replicas: 2 } });
  const { metadata } = await t.member(2).until("Deployment", key, { spec: { replicas: 2 } });

  await t.hub.patch("PropagationPolicy", `${ns}/policy`, { spec: onClusters("member2") });
  await t.member(1).untilGone("Deployment", key);

  await t.hub.patch("PropagationPolicy", `${ns}/policy`, { spec: onClusters("misspelt") });
  const message = expect.stringContaining("member2: it is not in clusterNames");
  await t.hub.untilCondition("ResourceBinding", `${key}-deployment`, { type: "Scheduled", status: "False", message });
  await t.hub.delete("PropagationPolicy", `${ns}/policy`);
  await t.hub.untilCondition("ResourceBinding", `${key}-deployment`, { type: "Scheduled", reason: "NoPolicy" });
  expect((await t.member(2).get("Deployment", key)).metadata.uid).toBe(metadata.uid);

  await t.hub.delete("Deployment", key);
  await t.member(2).untilGone("Deployment", key);
  await t.hub.untilGone("ResourceBinding", `${key}-deployment`);
  const worksLeft = async () =>
    (await t.hub.list("Work")).filter((work) => work.spec.workload.manifests[0].metadata.namespace === ns);
  await expect.poll(worksLeft).toEqual([]);
});

test("a custom kind that the hub learns of later is propagated too", async () => {
  const ns = await t.namespace();
  const gadget = {
    apiVersion: "example.test/v1",
    kind: "Gadget",
    metadata: { namespace: ns, name: "g" },
    spec: { a: 1 },
  };
  await t.member(1).create(crd("Gadget"));
  await t.hub.create(policyFor(gadget), crd("Gadget"), gadget);

  await t.member(1).until("Gadget", `${ns}/g`, { spec: { a: 1 } });
  expect((await t.hub.get("ResourceBinding", `${ns}/g-gadget`)).spec.clusters).toEqual([{ name: "member1" }]);
});

test("deleting a binding under a live policy, or orphaning a template, removes no copy", async () => {
  const ns = await t.namespace();
  const key = `${ns}/settings`;
  await t.hub.create(configMap(ns, "settings"), policyFor(configMap(ns, "settings")));
  const copy = await t.member(1).until("ConfigMap", key);
  const binding = await t.hub.untilCondition("ResourceBinding", `${key}-configmap`, FULLY_APPLIED);

  await t.hub.delete("ResourceBinding", `${key}-configmap`);
  await t.hub.until("ResourceBinding", `${key}-configmap`, {
    metadata: { uid: expect.not.stringMatching(binding.metadata.uid) },
  });
  await t.hub.delete("ConfigMap", key, { propagationPolicy: "Orphan" });
  await t.hub.untilGone("Work", `karmada-es-member1/${copy.metadata.annotations["work.karmada.io/name"]}`);

  const kept = await t.member(1).get("ConfigMap", key);
  expect(kept.metadata.uid).toBe(copy.metadata.uid);
  expect(kept.metadata.labels).toBeUndefined();
});

test("a template deleted and made again replaces its copies", async () => {
  const ns = await t.namespace();
  const frozen = (value: string) => ({ ...configMap(ns, "frozen", { value }), immutable: true });
  await t.hub.create(frozen("old"), policyFor(frozen("old")));
  await t.member(1).until("ConfigMap", `${ns}/frozen`);

  await t.hub.delete("ConfigMap", `${ns}/frozen`);
  await t.hub.create(frozen("new"));

  expect((await t.member(1).until("ConfigMap", `${ns}/frozen`, { data: { value: "new" } })).immutable).toBe(true);
});

test("a template deleted while the hub is down loses its copies, though its policy went too", async () => {
  const ns = await t.namespace();
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { namespace: ns, name: "key" }, stringData: { a: "b" } };
  await t.hub.create(secret, policyFor(secret));
  await t.member(1).until("Secret", `${ns}/key`, { data: { a: btoa("b") } });

  await t.fleet.hubs[0].stop("SIGKILL");
  await t.hub.delete("PropagationPolicy", `${ns}/policy`);
  await t.hub.delete("Secret", `${ns}/key`);
  await t.fleet.hubs[0].start();

  for (const member of [t.member(1), t.member(2)]) await member.untilGone("Secret", `${ns}/key`);
  expect(await t.member(1).list("Secret", ns)).toEqual([]);
});

admission(t);

test("a converged fleet makes no writes, even across a restart of every program", async () => {
  const ns = await t.namespace();
  const web = deployment(ns, "web");
  await t.hub.create(web, policyFor(web));
  await t.hub.untilCondition("ResourceBinding", `${ns}/web-deployment`, FULLY_APPLIED);
  await report(1, `${ns}/web`, 2);
  await t.hub.until("Deployment", `${ns}/web`, { status: { readyReplicas: 2 } });
  await t.converged();
  const servers = [t.hub, t.member(1), t.member(2)];
  const writesExcept = async (ignored: RegExp) =>
    (await Promise.all(servers.map((server) => server.writes()))).map((counts) =>
      Object.fromEntries(Object.entries(counts).filter(([resource]) => !ignored.test(resource))),
    );

  const idle = await writesExcept(/^leases$/);
  await sleep(6_000);
  expect(await writesExcept(/^leases$/)).toEqual(idle);

  // A start applies the CRDs, roles, admission policies and hub-info, and a cluster may be seen to go and come back.
  const startup =
    /^(leases|customresourcedefinitions|clusters\/status|events|configmaps|clusterroles|roles|rolebindings|validatingadmission)/;
  const before = await writesExcept(startup);
  await t.fleet.hubs[0].restart();
  await Promise.all([...t.fleet.agents.values()].map((agent) => agent.restart()));
  await t.settled();
  expect(await writesExcept(startup)).toEqual(before);
});
