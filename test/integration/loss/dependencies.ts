import { expect, test } from "vitest";
import { configMap, onClusters, override, policyFor } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import type { TestFleet } from "../../support/test-fleet.ts";
import {
  CLAIM,
  claim,
  frozen,
  keyOf,
  mounting,
  pin,
  report,
  retained,
  rolloutPolicy,
  secret,
  untilDeleted,
  volumesFor,
} from "./rig.ts";

const WITH_DEPS = { propagateDeps: true, ...onClusters("member1") };
const IN_TWO = { propagateDeps: true, ...onClusters("member1", "member2") };
const mount = (...objects: Json[]) => ({ spec: { template: { spec: { volumes: volumesFor(...objects) } } } });

export function dependencyTests(fleet: TestFleet) {
  async function placeWithClaim(terms: Json = WITH_DEPS) {
    const ns = await fleet.namespace();
    const [data, password] = [claim(ns, "data"), secret(ns, "password")];
    const web = mounting(ns, "web", data, password);
    await fleet.hub.create(data, password, web, policyFor(web, terms));
    await pin(fleet.member(1), web, data, password);
    return { ns, key: `${ns}/web`, web, data, password };
  }

  test("that is a claim is retained when its user is deleted, and goes by an order of its own", async () => {
    const { ns, key, web, data } = await placeWithClaim();
    const isKept = await pin(fleet.member(1), data);
    await fleet.hub.delete("Deployment", key);
    await fleet.member(1).untilGone("Secret", `${ns}/password`);
    await expect.poll(() => retained(fleet, "-n", ns)).toEqual([`member1 ${CLAIM}/data`]);

    await fleet.hub.create(web);
    await fleet.hub.untilCondition("ResourceBinding", `${ns}/data-persistentvolumeclaim`, {
      type: "FullyApplied",
      status: "True",
    });
    await fleet.hub.delete(CLAIM, `${ns}/data`);
    await fleet.hub.untilGone("ResourceBinding", `${ns}/data-persistentvolumeclaim`);
    await fleet.settled();
    await isKept();
    await fleet.hub.delete("Deployment", key);
    await untilDeleted(fleet.member(1), data);
  });

  test("stays when propagateDeps is taken off the policy", async () => {
    const { ns, data, password } = await placeWithClaim();
    const isKept = await pin(fleet.member(1), data, password);
    await fleet.hub.patch("PropagationPolicy", `${ns}/policy`, { spec: { propagateDeps: false } });
    await fleet.hub.untilGone("ResourceBinding", `${ns}/password-secret`);
    await fleet.settled();
    await isKept();
  });

  test("that a policy once called scratch is retained, if that policy has stopped bringing it", async () => {
    const { ns, key } = await placeWithClaim();
    await fleet.hub.patch("PropagationPolicy", `${ns}/policy`, {
      metadata: { annotations: { "towline.dev/retain": "false" } },
    });
    await fleet.hub.until("ResourceBinding", `${ns}/data-persistentvolumeclaim`, {
      metadata: { annotations: { "towline.dev/retain": "false" } },
    });
    await fleet.hub.patch("PropagationPolicy", `${ns}/policy`, { spec: { propagateDeps: false } });
    await fleet.hub.untilGone("ResourceBinding", `${ns}/data-persistentvolumeclaim`);
    await fleet.hub.delete("Deployment", key);
    await expect.poll(() => retained(fleet, "-n", ns)).toEqual([`member1 ${CLAIM}/data`]);
  });

  test("stays while the member rejects the manifest that no longer names it", async () => {
    const { ns, key, data, password } = await placeWithClaim();
    await report(fleet, 1, key);
    const isKept = await pin(fleet.member(1), data, password);
    const plaintext = [{ path: "/spec/template/spec/volumes", operator: "replace", value: { name: "oops" } }];
    const resourceSelectors = [{ apiVersion: "apps/v1", kind: "Deployment" }];
    await fleet.hub.create(override(ns, "slip", { resourceSelectors, overrideRules: [{ overriders: { plaintext } }] }));
    await fleet.hub.untilCondition("ResourceBinding", `${key}-deployment`, { type: "FullyApplied", status: "False" });
    await fleet.settled();
    await isKept();
    expect(await retained(fleet, "-n", ns)).toEqual([]);
  });

  test("stays under the old pods until the member's rollout ends", async () => {
    const ns = await fleet.namespace();
    const [old, next, key] = [configMap(ns, "conf-1"), configMap(ns, "conf-2"), `${ns}/web`];
    const web = mounting(ns, "web", old);
    await fleet.hub.create(old, next, web, policyFor(web, WITH_DEPS));
    await report(fleet, 1, key);
    const isKept = await pin(fleet.member(1), old);

    await fleet.hub.patch("Deployment", key, mount(next));
    await pin(fleet.member(1), next);
    // The ConfigMap may arrive first, and the report must be about the new generation.
    await fleet.member(1).until("Deployment", key, mount(next));
    await report(fleet, 1, key, false);
    await fleet.settled();
    await isKept();
    await report(fleet, 1, key);
    await fleet.member(1).untilGone("ConfigMap", `${ns}/conf-1`);
  });

  test("that was pruned on the hub stays wherever a rollback may need it", async () => {
    const ns = await fleet.namespace();
    const [old, next, key] = [configMap(ns, "conf-1"), configMap(ns, "conf-2"), `${ns}/web`];
    const web = mounting(ns, "web", old);
    await fleet.hub.create(rolloutPolicy(web), old, web, policyFor(web, IN_TWO));
    for (const number of [1, 2]) await report(fleet, number, key);
    const checks = [await pin(fleet.member(1), old), await pin(fleet.member(2), old)];

    await fleet.hub.create(next);
    await fleet.hub.patch("Deployment", key, mount(next));
    await fleet.hub.delete("ConfigMap", `${ns}/conf-1`);
    await fleet.member(1).until("Deployment", key, mount(next));
    await report(fleet, 1, key);
    await fleet.hub.until("WorkloadRollout", `${key}-deployment`, { status: { phase: "AwaitingApproval" } });
    await fleet.settled();
    await fleet.fleet.towline(["rollout", "undo", "deploy/web", "-n", ns]);
    await fleet.member(1).until("Deployment", key, mount(old));
    for (const isKept of checks) await isKept();
  });

  test("stays with an orphaned workload, while one member is frozen", async () => {
    const { ns, key, web, data, password } = await placeWithClaim(IN_TWO);
    const checks = [await pin(fleet.member(1), web, data, password), await pin(fleet.member(2), web, data, password)];
    await frozen(fleet, 2, async () => {
      await fleet.hub.kubectl(["delete", "deploy/web", "-n", ns, "--cascade=orphan"]);
      await untilUnmanaged(1, password);
    });
    await untilUnmanaged(2, password);
    await fleet.hub.untilGone("ResourceBinding", `${key}-deployment`);
    for (const isKept of checks) await isKept();
  });

  test("stays with a workload that was orphaned while the hub was down, and goes with one that was deleted", async () => {
    const [orphaned, deleted] = [await placeWithClaim(), await placeWithClaim()];
    const isKept = await pin(fleet.member(1), orphaned.web, orphaned.data, orphaned.password, deleted.data);
    const [hub] = fleet.fleet.hubs;
    await hub?.stop();
    await fleet.hub.kubectl(["delete", "deploy/web", "-n", orphaned.ns, "--cascade=orphan"]);
    await fleet.hub.kubectl(["delete", "deploy/web", "-n", deleted.ns]);
    await hub?.start();
    await untilUnmanaged(1, orphaned.password);
    await fleet.member(1).untilGone("Secret", keyOf(deleted.password));
    await isKept();
  });

  async function untilUnmanaged(number: number, object: Json) {
    const labels = async () => (await fleet.member(number).get(object.kind, keyOf(object))).metadata.labels ?? {};
    await expect.poll(labels).not.toHaveProperty(["karmada.io/managed"]);
  }
}
