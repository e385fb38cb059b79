import { expect, test } from "vitest";
import { configMap, deployment, onClusters, policyFor } from "../../support/manifests.ts";
import type { TestFleet } from "../../support/test-fleet.ts";
import { CLAIM, claim, eventReasons, keyOf, mounting, pin, report, towline } from "./rig.ts";

export function unjoinTests(fleet: TestFleet) {
  async function placeIn(cluster: number) {
    const ns = await fleet.namespace();
    const data = claim(ns, "data");
    const web = mounting(ns, "web", data);
    await fleet.hub.create(data, web, policyFor(web, { propagateDeps: true, ...onClusters(`member${cluster}`) }));
    await pin(fleet.member(cluster), web);
    return { ns, web, data };
  }

  test("asks first and retains claims, which are ours again after a rejoin", async () => {
    const { ns, web, data } = await placeIn(3);
    const isKept = await pin(fleet.member(3), data);
    const asked = await towline(fleet, "unjoin", "member3");
    expect(asked).toMatchObject({ code: 1, stderr: expect.stringContaining("--yes") });
    expect(asked.stdout).toContain(`Retained in member3 (1 object):\n  ${CLAIM} ${ns}/data`);
    expect((await fleet.hub.get("Cluster", "member3")).metadata.deletionTimestamp).toBeUndefined();

    expect(await towline(fleet, "unjoin", "member3", "--yes")).toMatchObject({ code: 0 });
    expect(await fleet.member(3).get("Deployment", keyOf(web))).toBeUndefined();
    await isKept();
    await fleet.fleet.agents.get("member3")?.stop();
    await fleet.fleet.startAgent(fleet.fleet.plane.member("member3"));
    await fleet.member(3).until(CLAIM, keyOf(data), { metadata: { labels: { "karmada.io/managed": "true" } } });
    await isKept();
  });

  test("with --keep leaves everything running", async () => {
    const { web, data } = await placeIn(3);
    const isKept = await pin(fleet.member(3), web, data);
    expect(await towline(fleet, "unjoin", "member3", "--keep", "--yes")).toMatchObject({ code: 0 });
    await isKept();
    await fleet.fleet.agents.get("member3")?.stop();
  });

  test("leaves a member whose next agent runs in a namespace of any name, out of a tenant's reach", async () => {
    await fleet.fleet.startAgent(fleet.fleet.plane.member("member3"), { flags: ["--namespace", "fleet-ops"] });
    const pod = deployment("fleet-ops", "intruder");
    await fleet.hub.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: "fleet-ops" } });
    await fleet.hub.create(pod, policyFor(pod, onClusters("member1", "member3")));
    await pin(fleet.member(1), pod);
    const message = expect.stringContaining("the agent runs in the namespace fleet-ops");
    await fleet.hub.untilCondition("ResourceBinding", "fleet-ops/intruder-deployment", {
      type: "FullyApplied",
      message,
    });
    expect(await fleet.member(3).list("Deployment", "fleet-ops")).toEqual([]);
  });

  test("by kubectl is held where it is large, waits for replacements, and retains claims", async () => {
    const { ns, data } = await placeIn(2);
    const isKept = await pin(fleet.member(2), data);
    const maps = Array.from({ length: 21 }, (_, at) => configMap(ns, `map-${at}`));
    const resourceSelectors = [{ apiVersion: "v1", kind: "ConfigMap" }];
    const api = deployment(ns, "api");
    const clusterAffinities = ["member2", "member1"].map((name) => ({ affinityName: name, clusterNames: [name] }));
    await fleet.hub.create(...maps, policyFor(api, { resourceSelectors, ...onClusters("member2") }, "maps"));
    await fleet.hub.create(api, policyFor(api, { placement: { clusterAffinities } }, "api"));
    await report(fleet, 2, keyOf(api));
    const [isHeld, isRunning] = [await pin(fleet.member(2), ...maps), await pin(fleet.member(2), api)];

    await fleet.hub.delete("Cluster", "member2");
    await expect.poll(() => eventReasons(fleet.hub, "default", "member2")).toContain("WithdrawalHeld");
    await fleet.settled();
    await isHeld();
    expect(await towline(fleet, "confirm", "cluster/member2", "--yes")).toMatchObject({ code: 0 });
    await fleet.member(2).untilGone("ConfigMap", `${ns}/map-20`);
    await isRunning();
    const waiting = await towline(fleet, "unjoin", "member2", "--yes", "--timeout", "2s");
    expect(waiting).toMatchObject({ code: 2, stderr: expect.stringContaining(`Deployment ${ns}/api`) });
    await isRunning();
    // Earlier tests' workloads wait for their replacements too.
    const ours = (await fleet.member(1).list("Deployment")).filter(
      ({ metadata }) => metadata.labels["karmada.io/managed"],
    );
    for (const object of ours) await report(fleet, 1, keyOf(object));
    await fleet.member(2).untilGone("Deployment", keyOf(api));
    await fleet.hub.untilGone("Cluster", "member2");
    await isKept();
    await fleet.fleet.agents.get("member2")?.stop();
  });
}
