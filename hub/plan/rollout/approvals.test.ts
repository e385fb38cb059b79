import * as fc from "fast-check";
import { expect, test } from "vitest";
import { identityOf, refOf } from "../../../kube/meta/objects.ts";
import { mounting } from "../../../test/support/hub-objects.ts";
import { configMap, deployment, onClusters, override, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import { specOf } from "../../model/work.ts";
import { DELETED_ROLLOUT_MS } from "../../timings.ts";
import { afterDeletion } from "./policy-gone.ts";

const only = (...clusterNames) => ({ clusterNames });
const CANARY = { name: "canary", clusters: only("a") };
const PROD = { name: "prod", clusters: only("b"), approval: "Manual" };
const KIND = { apiVersion: "apps/v1", kind: "Deployment" };

function web(version, tier = "gold") {
  const object = deployment("shop", "web", 1, `web:${version}`);
  return { ...object, metadata: { ...object.metadata, labels: { tier } } };
}
const placed = (...names) => policyFor(web(1), { propagateDeps: true, ...onClusters(...names) });
const rolloutPolicy = (name, spec, metadata = { namespace: "shop" }) => ({
  apiVersion: "towline.dev/v1alpha1",
  kind: metadata.namespace ? "RolloutPolicy" : "ClusterRolloutPolicy",
  metadata: { name, ...metadata },
  spec: { resourceSelectors: [{ ...KIND, name: "web" }], ...spec },
});
/** `a` is the canary, `b` the Manual stage, and `c` lies behind that. */
const GUARD = {
  resourceSelectors: [{ ...KIND, labelSelector: { matchLabels: { tier: "gold" } } }],
  stages: [CANARY, PROD],
};
const guard = rolloutPolicy("guard", GUARD);

function rest(hub) {
  for (let round = 0; round < 4; round++) hub.settle().report().nowMs += 31_000;
  return hub.settle();
}
const apply = (hub, ...objects) => rest(hub.apply(...objects));
const steer = (hub, controls) => rest(hub.steer(web(1), controls));
const approve = (hub) => steer(hub, { approved: ["prod"], approvedBy: { prod: "approver" } });
let requests = 0;
const undo = (hub, toRevision?) => steer(hub, { request: { id: `${++requests}`, action: "Undo", toRevision } });
const statusOf = (hub) => hub.rollouts.rolloutOf("Deployment.apps/shop/web").status;
function running(hub, object = web(1), read = ({ spec }) => spec.template.spec.containers[0].image.slice(4)) {
  const works = hub.worksOf(identityOf(refOf(object)));
  return ["a", "b", "c"]
    .map((name) => (works.has(name) ? read(specOf(works.get(name)).workload.manifests[0]) : "-"))
    .join(" ");
}
const start = (policy = guard) => rest(new MemoryHub(web(1), placed("a", "b"), policy));
const retagging = override("shop", "tag", {
  overrideRules: [
    {
      targetCluster: only("b"),
      overriders: { imageOverrider: [{ component: "Tag", operator: "replace", value: "2" }] },
    },
  ],
});

test.each([
  ["a change", (hub) => apply(hub, web(2)), "2 1 -"],
  ["a skip", (hub) => steer(apply(hub, web(2)), { skipped: ["a", "b"] }), "2 1 -"],
  ["an undo, and an undo of that", (hub) => undo(undo(apply(hub, web(2))), 2), "2 1 -"],
  ["another label", (hub) => apply(apply(hub, web(1, "tin")), web(2, "tin")), "2 1 -"],
  ["a closer policy", (hub) => apply(hub, rolloutPolicy("all", { stages: [{ name: "all" }] }), web(2)), "2 1 -"],
  [
    "a closer policy with an idle Manual stage",
    (hub) => apply(hub, rolloutPolicy("all", { stages: [{ name: "all" }, PROD] }), web(2)),
    "2 1 -",
  ],
  [
    "leaving the stage's cluster and coming back",
    (hub) => apply(apply(hub, placed("a"), web(2)), placed("a", "b")),
    "2 1 -",
  ],
  [
    "an override that waits for the cluster to come back",
    (hub) => apply(apply(apply(hub, placed("a")), retagging), placed("a", "b")),
    "1 1 -",
  ],
  [
    "an empty Manual stage with a cluster behind it",
    (hub) => apply(apply(hub, placed("a", "c")).confirm(), web(2)),
    "2 - 1",
  ],
])("%s waits for approval", (_name, change, versions) => {
  for (const policy of [guard, rolloutPolicy("guard", GUARD, {})]) {
    const hub = change(start(policy));
    expect([running(hub), statusOf(hub).phase]).toEqual([versions, "AwaitingApproval"]);
    expect([running(approve(hub)), statusOf(hub).phase]).toEqual([versions.replace(/ 1/, " 2"), "Complete"]);
    expect(statusOf(hub).history.at(-1).approvals).toMatchObject([{ stage: "prod", by: "approver" }]);
  }
});

test("an undo takes a gated cluster to what was approved, and to nothing else", () => {
  const hub = approve(apply(apply(start(), web(2)), web(3)));
  expect(running(undo(hub, 2))).toBe("2 3 -");
  expect(statusOf(hub).message).toContain("never approved for b");
  expect(running(undo(hub, 1))).toBe("1 1 -");
  expect(running(undo(hub, 3))).toBe("3 3 -");
});

test("a cluster that comes after an approval needs no other", () => {
  const hub = apply(approve(apply(start(), web(2))), placed("a", "b", "c"));
  expect([running(hub), statusOf(hub).phase]).toEqual(["2 2 2", "Complete"]);
});

test("a policy that was there first does not take a later one's Manual stage away", () => {
  const hub = apply(apply(start(rolloutPolicy("all", { stages: [{ name: "all" }, PROD] })), guard), web(2));
  expect([running(hub), statusOf(hub).stage]).toEqual(["1 1 -", "all"]);
});

test("an enforced policy is followed, whatever the namespace has", () => {
  const enforced = rolloutPolicy("platform", { stages: [CANARY] }, { annotations: { "towline.dev/enforce": "true" } });
  const hub = apply(apply(start(), enforced), web(2));
  expect([running(hub), statusOf(hub).policy]).toEqual(["2 2 -", "platform"]);
});

test("a first placement waits where the policy says so", () => {
  const hub = start(rolloutPolicy("guard", { ...GUARD, firstPlacement: "Staged" }));
  expect(running(hub)).toBe("1 - -");
  expect(running(approve(hub))).toBe("1 1 -");
});

const ENFORCED = { annotations: { "towline.dev/enforce": "true" } };
const platform = (spec = {}, metadata = ENFORCED) =>
  rolloutPolicy("platform", { resourceSelectors: [KIND], stages: [CANARY, PROD], ...spec }, metadata);

test.each([
  ["an enforced Manual stage", [platform()], "2 - -"],
  [
    "that, and the namespace's own policy",
    [platform(), rolloutPolicy("own", { resourceSelectors: [KIND], stages: [CANARY], firstPlacement: "Immediate" })],
    "2 - -",
  ],
  ["an enforced one that says Immediate", [platform({ firstPlacement: "Immediate" })], "2 2 2"],
  ["an enforced policy without a Manual stage", [platform({ stages: [CANARY] })], "2 2 2"],
  ["a cluster-wide Manual stage", [platform({}, {})], "2 2 2"],
  ["a namespace's Manual stage", [platform({}, { namespace: "shop" })], "2 2 2"],
])("a change under a new name, with %s", (_name, policies, versions) => {
  const hub = apply(rest(new MemoryHub(web(1), placed("a", "b"))), ...policies);
  expect([running(hub), statusOf(hub).phase]).toEqual(["1 1 -", "Complete"]);

  const renamed = deployment("shop", "web-2", 1, "web:2");
  hub.apply(renamed, policyFor(renamed, onClusters("a", "b", "c"), "other")).settle();
  expect(running(hub, renamed)).toBe(versions);
  expect(running(rest(hub), renamed)).toBe(versions);
  expect(running(rest(hub.steer(renamed, { approved: ["prod"] })), renamed)).toBe("2 2 2");
});

test("a new name that starts in the canary alone does not pass an enforced Manual stage later", () => {
  const hub = apply(rest(new MemoryHub(web(1), placed("a"), platform())), placed("a", "b"));
  expect([running(hub), statusOf(hub).phase]).toEqual(["1 - -", "AwaitingApproval"]);
  expect(running(approve(hub))).toBe("1 1 -");
});

test("a deleted workload's note lasts for a day, and only under a Manual stage", () => {
  const note = afterDeletion(statusOf(start()), 0);
  expect(afterDeletion(note, DELETED_ROLLOUT_MS - 1)).toEqual({ ...note, history: [] });
  expect(afterDeletion(note, DELETED_ROLLOUT_MS)).toBeUndefined();
  expect(afterDeletion(statusOf(start(rolloutPolicy("all", { stages: [CANARY] }))), 0)).toBeUndefined();
});

const conf = (key) => configMap("shop", "conf", { key });
const ownStages = { ...policyFor(conf(""), { stages: [{ name: "all" }] }, "own"), kind: "RolloutPolicy" };
test.each([
  ["gets a policy of its own", (hub) => apply(hub, ownStages)],
  ["gets one, and loses it", (hub) => rest(apply(hub, ownStages).delete(ownStages))],
  [
    "is placed apart",
    (hub) => apply(hub, policyFor(conf(""), onClusters("a", "b"), "own"), policyFor(web(1), onClusters("a", "b"))),
  ],
])("configuration that %s still waits for approval", (_name, change) => {
  const policy = rolloutPolicy("guard", { stages: [CANARY, PROD] });
  const hub = change(rest(new MemoryHub(conf("1"), mounting("web", conf("")), placed("a", "b"), policy)));
  expect(running(apply(hub, conf("2")), conf(""), ({ data }) => data.key)).toBe("2 1 -");
});

test("whatever an editor does, a gated cluster runs only what was first placed or approved", () => {
  const step = fc.oneof(
    fc.tuple(fc.constant("edit"), fc.constantFrom("gold", "tin")),
    fc.tuple(fc.constant("place"), fc.subarray(["a", "b", "c"], { minLength: 1 })),
    fc.tuple(fc.constant("undo"), fc.integer({ min: 1, max: 4 })),
    fc.tuple(fc.constantFrom("retry", "skip", "shadow", "approve")),
  );
  const property = fc.property(fc.array(step, { minLength: 4, maxLength: 9 }), (steps) => {
    const hub = start();
    const allowed = new Set(["-", "1"]);
    let version = 1;
    for (const [action, value] of steps) {
      if (action === "edit") apply(hub, web(++version, value));
      if (action === "place") apply(hub, placed(...value));
      if (action === "undo") undo(hub, value);
      if (action === "retry") steer(hub, { request: { id: `${++requests}`, action: "Retry" } });
      if (action === "skip") steer(hub, { skipped: ["a", "b", "c"] });
      if (action === "shadow") apply(hub, rolloutPolicy("all", { stages: [{ name: "all" }] }));
      if (action === "approve" && approve(hub)) allowed.add(`${version}`);
      for (const each of running(hub).split(" ").slice(1)) expect(allowed).toContain(each);
    }
  });
  return fc.assert(property, { seed: 19, numRuns: 30 });
});
