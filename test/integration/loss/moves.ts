import { expect, test } from "vitest";
import { byWeights, configMap, deployment, onClusters, policyFor } from "../../support/manifests.ts";
import type { TestFleet } from "../../support/test-fleet.ts";
import { CLAIM, claim, frozen, keyOf, mounting, pin, report, retained } from "./rig.ts";

export function moveTests(fleet: TestFleet) {
  test("keeps the old copy, and what it mounts, until the new one is healthy", async () => {
    const ns = await fleet.namespace();
    const [conf, key] = [configMap(ns, "conf"), `${ns}/web`];
    const web = mounting(ns, "web", conf);
    const resourceSelectors = [web, conf].map(({ apiVersion, kind }) => ({ apiVersion, kind }));
    await fleet.hub.create(conf, web, policyFor(web, { resourceSelectors, ...onClusters("member1") }));
    await report(fleet, 1, key);
    const isKept = await pin(fleet.member(1), web, conf);

    await frozen(fleet, 2, async () => {
      await fleet.hub.patch("PropagationPolicy", `${ns}/policy`, { spec: onClusters("member2") });
      await fleet.hub.untilCondition("ResourceBinding", `${key}-deployment`, { type: "Evicted", reason: "Moving" });
      await isKept();
    });
    await report(fleet, 2, key, false);
    await fleet.settled();
    await isKept();
    expect(await fleet.fleet.towline(["explain", "cm/conf", "-n", ns])).toContain(
      `member1  leaves once Deployment ${key} has finished with it`,
    );
    await report(fleet, 2, key);
    await fleet.member(1).untilGone("Deployment", key);
    await fleet.member(1).untilGone("ConfigMap", `${ns}/conf`);
  });

  test("leaves the claims that a StatefulSet owns, which an order takes along", async () => {
    const ns = await fleet.namespace();
    const member = fleet.member(1);
    const { metadata, spec } = deployment(ns, "db");
    const persistentVolumeClaimRetentionPolicy = { whenDeleted: "Delete" };
    const set = {
      apiVersion: "apps/v1",
      kind: "StatefulSet",
      metadata,
      spec: { ...spec, persistentVolumeClaimRetentionPolicy },
    };
    await fleet.hub.create(set, policyFor(set, onClusters("member1")));
    const ownersAfter = async (name: string, removal: () => Promise<unknown>) => {
      const { uid } = (await member.until("StatefulSet", `${ns}/db`)).metadata;
      const owned = claim(ns, name);
      owned.metadata.ownerReferences = [{ apiVersion: "apps/v1", kind: "StatefulSet", name: "db", uid }];
      await member.create(owned);
      await removal();
      await member.untilGone("StatefulSet", `${ns}/db`);
      return (await member.get(CLAIM, keyOf(owned))).metadata.ownerReferences ?? [];
    };
    const moveTo = (cluster: string) =>
      fleet.hub.patch("PropagationPolicy", `${ns}/policy`, { spec: onClusters(cluster) });
    expect(await ownersAfter("data-db-0", () => moveTo("member2"))).toEqual([]);
    await moveTo("member1");
    expect(await ownersAfter("data-db-1", () => fleet.hub.delete("StatefulSet", `${ns}/db`))).toHaveLength(1);
  });

  test("takes the old copy first under purgeMode: Directly", async () => {
    const ns = await fleet.namespace();
    const web = deployment(ns, "web");
    await fleet.hub.create(
      web,
      policyFor(web, { failover: { cluster: { purgeMode: "Directly" } }, ...onClusters("member1") }),
    );
    await report(fleet, 1, `${ns}/web`);
    await fleet.hub.patch("PropagationPolicy", `${ns}/policy`, { spec: onClusters("member2") });
    await fleet.member(2).until("Deployment", `${ns}/web`, {});
    expect(await fleet.member(1).get("Deployment", `${ns}/web`)).toBeUndefined();
  });

  test("does not follow from a policy that is deleted and made again beside a catch-all", async () => {
    const ns = await fleet.namespace();
    const data = claim(ns, "data");
    const web = mounting(ns, "web", data);
    const policy = policyFor(web, { propagateDeps: true, ...onClusters("member1") });
    const everything = { resourceSelectors: [{ apiVersion: "apps/v1", kind: "Deployment" }], priority: -1 };
    await fleet.hub.create(policy, policyFor(web, { ...everything, ...onClusters("member3") }, "catch-all"), data, web);
    const isKept = await pin(fleet.member(1), web, data);

    await fleet.hub.delete("PropagationPolicy", `${ns}/policy`);
    await fleet.hub.untilCondition("ResourceBinding", `${ns}/web-deployment`, {
      type: "Scheduled",
      reason: "PolicyGone",
    });
    await fleet.hub.create(policy);
    await fleet.hub.untilCondition("ResourceBinding", `${ns}/web-deployment`, { type: "Scheduled", reason: "Success" });
    await fleet.settled();
    await isKept();
    expect(await fleet.member(3).list("Deployment", ns)).toEqual([]);
  });

  test("does not follow from deleting the binding of a workload in its second-choice cluster", async () => {
    const ns = await fleet.namespace();
    const data = claim(ns, "data");
    const web = mounting(ns, "web", data);
    const clusterAffinities = ["member1", "member2"].map((name) => ({ affinityName: name, clusterNames: [name] }));
    await fleet.fleet.towline(["cordon", "member1"]);
    await fleet.hub.create(data, web, policyFor(web, { propagateDeps: true, placement: { clusterAffinities } }));
    const isKept = await pin(fleet.member(2), web, data);
    await fleet.fleet.towline(["uncordon", "member1"]);

    const key = `${ns}/web-deployment`;
    const { uid } = (await fleet.hub.get("ResourceBinding", key)).metadata;
    await fleet.hub.delete("ResourceBinding", key);
    await fleet.hub.until("ResourceBinding", key, { metadata: { uid: expect.not.stringContaining(uid) }, status: {} });
    await fleet.settled();
    await isKept();
    expect(await fleet.member(1).list("Deployment", ns)).toEqual([]);
  });

  test("takes the old copy away after its binding and its policy were both deleted", async () => {
    const ns = await fleet.namespace();
    const conf = configMap(ns, "conf");
    await fleet.hub.create(conf, policyFor(conf, onClusters("member1")));
    await pin(fleet.member(1), conf);
    await fleet.hub.delete("ResourceBinding", `${ns}/conf-configmap`);
    await fleet.hub.delete("PropagationPolicy", `${ns}/policy`);
    await fleet.hub.create(policyFor(conf, onClusters("member2"), "other"));
    await pin(fleet.member(2), conf);
    await fleet.member(1).untilGone("ConfigMap", `${ns}/conf`);
  });

  test("by scaling down and up again keeps both members' claims", async () => {
    const ns = await fleet.namespace();
    const [data, key] = [claim(ns, "data"), `${ns}/web`];
    const web = mounting(ns, "web", data);
    await fleet.hub.create(
      data,
      web,
      policyFor(web, { propagateDeps: true, ...byWeights({ member1: 1, member2: 1 }) }),
    );
    const checks = [await pin(fleet.member(1), data), await pin(fleet.member(2), data)];
    for (const number of [1, 2]) await report(fleet, number, key);

    await fleet.hub.patch("Deployment", key, { spec: { replicas: 1 } });
    await expect.poll(() => retained(fleet, "-n", ns)).toHaveLength(1);
    await fleet.hub.patch("Deployment", key, { spec: { replicas: 2 } });
    await expect.poll(() => retained(fleet, "-n", ns)).toEqual([]);
    const aggregatedStatus = [{ applied: true }, { applied: true }];
    await fleet.hub.until("ResourceBinding", `${ns}/data-persistentvolumeclaim`, { status: { aggregatedStatus } });
    for (const isKept of checks) await isKept();
  });
}

/** Its first test starts a wait of 30 s, which passes while the tests of `meanwhile` run. */
export function successionTests(fleet: TestFleet, meanwhile: () => void) {
  let key = "";
  test("a beaten policy does not take over at once", async () => {
    const ns = await fleet.namespace();
    const conf = configMap(ns, "conf");
    key = `${ns}/conf`;
    await fleet.hub.create(
      policyFor(conf, onClusters("member1")),
      policyFor(conf, { priority: -1, ...onClusters("member3") }, "heir"),
      conf,
    );
    await pin(fleet.member(1), conf);
    await fleet.hub.delete("PropagationPolicy", `${ns}/policy`);
    await fleet.hub.untilCondition("ResourceBinding", `${key}-configmap`, { type: "Scheduled", reason: "PolicyGone" });
    expect(await fleet.member(3).get("ConfigMap", key)).toBeUndefined();
  });
  meanwhile();
  test("a beaten policy takes over in the end", async () => {
    await fleet.member(3).until("ConfigMap", key);
    await fleet.member(1).untilGone("ConfigMap", key);
  });
}
