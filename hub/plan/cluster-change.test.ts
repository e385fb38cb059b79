import * as fc from "fast-check";
import { expect, test } from "vitest";
import { TaintKey } from "../../kube/api/keys.ts";
import { cluster, mounting } from "../../test/support/hub-objects.ts";
import { configMap, deployment, onClusters, override, policyFor } from "../../test/support/manifests.ts";
import { MemoryHub } from "../../test/support/memory-hub.ts";
import { clusterChange, mayAffect } from "./cluster-change.ts";
import { departuresOf } from "./withdraw.ts";

const settings = configMap("shop", "settings");
const web = mounting("web", settings);
const shop = { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } };
const selecting = (env) => ({ labelSelector: { matchLabels: { env } } });
const taint = (key, effect) => ({ key, effect, timeAdded: "2020-01-01T00:00:00Z" });
const CORDON = taint(TaintKey.cordon, "NoSchedule");
const without = (object, groupVersion) => {
  const apiEnablements = object.status.apiEnablements.filter((each) => each.groupVersion !== groupVersion);
  return { ...object, status: { ...object.status, apiEnablements } };
};

/** Sets or removes a Cluster, at no cost in time. */
function change(hub, name, next) {
  const [before, { nowMs }] = [hub.cluster(name), hub];
  if (next) Object.assign(hub.apply(next), { nowMs });
  else hub.delete(cluster(name));
  return clusterChange(hub.cluster(name), before) ?? [];
}

function isAffected(hub, object, changes) {
  const template = hub.template(object);
  const conditions = hub.bindingOf(template.identity)?.status.conditions;
  return changes.length > 0 && mayAffect(hub, template, conditions, changes);
}

const [prod, dev] = [{ labels: { env: "prod" } }, { labels: { env: "dev" } }];

test.each([
  ["a cluster joins that it selects", "d", cluster("d", prod), "web shop"],
  ["another joins", "d", cluster("d", dev), "shop"],
  ["its cluster goes", "a", undefined, "web settings shop"],
  ["another goes", "b", undefined, "shop"],
  ["its cluster is cordoned", "a", cluster("a", prod, { taints: [CORDON] }), "web settings"],
  ["another is cordoned", "b", cluster("b", {}, { taints: [CORDON] }), ""],
  ["its cluster stops serving its kind", "a", without(cluster("a", prod), "apps/v1"), "web"],
  ["its cluster stops serving another kind", "a", without(cluster("a", prod), "batch/v1"), ""],
  ["a cluster gets the label", "b", cluster("b", prod), "web"],
  ["a cluster gets another value of it", "b", cluster("b", dev), ""],
  ["its cluster gets a label that nothing reads", "a", cluster("a", { labels: { ...prod.labels, x: "y" } }), ""],
])("what is planned again when %s", (_, name, next, expected) => {
  const policy = policyFor(web, { propagateDeps: true, placement: { clusterAffinity: selecting("prod") } });
  const hub = new MemoryHub(cluster("a", prod), shop, settings, web, policy).settle();
  const changes = [change(hub, name, next)].flat();
  const affected = [web, settings, shop].filter((object) => isAffected(hub, object, changes));
  expect(affected.map(({ metadata }) => metadata.name).join(" ")).toBe(expected);
});

test("what fits nowhere is planned again for any cluster, since its message names each", () => {
  const hub = new MemoryHub(web, policyFor(web, onClusters("typo"))).settle();
  expect(isAffected(hub, web, [change(hub, "d", cluster("d"))])).toBe(true);
});

const oneOf = fc.constantFrom;
const names = oneOf("a", "b", "c", "d", "e");
const summary = { allocatable: { pods: "3" } };
const clusterState = fc.record({
  env: oneOf("prod", "dev", undefined),
  tier: oneOf("gold", undefined),
  region: oneOf("east", "west", undefined),
  taints: oneOf([], [], [], [CORDON], [taint(TaintKey.drain, "NoExecute")], [taint("broken", "NoExecute")]),
  lacks: oneOf("", "", "apps/v1", "batch/v1"),
  phase: oneOf("member", "member", "member", "member", "enrolling", "unjoining", "gone"),
});
const PLAIN = { taints: [], lacks: "", phase: "member" };

function clusterIn(name, { env, tier, region, taints, lacks, phase }) {
  if (phase === "gone") return undefined;
  const metadata = { labels: { env, tier }, deletionTimestamp: phase === "unjoining" ? "t" : undefined };
  const id = phase === "enrolling" ? undefined : name;
  const { status, ...rest } = without(cluster(name, metadata, { id, region, taints }), lacks);
  return { ...rest, status: { ...status, resourceSummary: summary, ...(!id && { apiEnablements: undefined }) } };
}

const affinity = fc.oneof(
  fc.uniqueArray(names, { minLength: 1, maxLength: 2 }).map((clusterNames) => ({ clusterNames })),
  oneOf("prod", "dev").map(selecting),
  fc.constant({ fieldSelector: { matchExpressions: [{ key: "region", operator: "In", values: ["east"] }] } }),
  fc.constant({ exclude: ["a", "b"] }),
);
const GOLD = { labelSelector: { matchLabels: { tier: "gold" } } };
const divided = (weightPreference) => ({ replicaSchedulingType: "Divided", weightPreference });
const policy = fc
  .record({
    where: fc.oneof(
      affinity.map((clusterAffinity) => ({ clusterAffinity })),
      fc.tuple(affinity, affinity, affinity).map(([first, second, overflow]) => ({
        clusterAffinities: [
          { ...first, affinityName: "first", overflowAffinities: [{ ...overflow, affinityName: "more" }] },
          { ...second, affinityName: "second" },
        ],
      })),
    ),
    replicaScheduling: oneOf(
      undefined,
      divided({ staticWeightList: [{ targetCluster: GOLD, weight: 2 }] }),
      divided({ dynamicWeight: "AvailableReplicas" }),
    ),
    spreadConstraints: oneOf(undefined, undefined, [{ maxGroups: 1 }], [{ spreadByField: "region", maxGroups: 1 }]),
    clusterTolerations: oneOf(undefined, [{ key: TaintKey.cordon, operator: "Exists" }]),
    terms: oneOf({}, { failover: { cluster: {} } }, { activationPreference: "Lazy" }),
  })
  .map(({ where, terms, ...rest }) =>
    policyFor(web, { propagateDeps: true, ...terms, placement: { ...where, ...rest } }),
  );
const ours = (kind, metadata, spec) => ({ apiVersion: "towline.dev/v1alpha1", kind, metadata, spec });
const retag = { imageOverrider: [{ component: "Tag", operator: "replace", value: "gold" }] };
const extras = fc.subarray([
  ours("Tenant", { name: "shop" }, { namespaces: ["shop"], clusters: { ...selecting("prod"), exclude: ["e"] } }),
  override("shop", "gold", { overrideRules: [{ targetCluster: GOLD, overriders: retag }] }),
  ours(
    "RolloutPolicy",
    { namespace: "shop", name: "staged" },
    {
      ...policyFor(web).spec,
      stages: [
        { name: "canary", clusters: GOLD },
        { name: "rest", approval: "Manual" },
      ],
    },
  ),
]);
/** One or two of a Cluster's fields. */
const edit = fc
  .tuple(
    names,
    clusterState,
    fc.subarray(["env", "tier", "region", "taints", "lacks", "phase"], { minLength: 1, maxLength: 2 }),
  )
  .map(([name, state, keys]) => [name, Object.fromEntries(keys.map((key) => [key, state[key]]))]);
const step = fc.record({
  edits: fc.array(edit, { minLength: 1, maxLength: 2 }),
  applied: fc.option(fc.oneof(policy, fc.constant(deployment("shop", "web", 3, "web:2"))), { freq: 2 }),
  reports: fc.boolean(),
});

/** All that carrying out a plan would store. */
function stored(hub, object) {
  const plan = hub.plan(object);
  const { binding, works, deferred, conditions, refused, message, rollout } = plan;
  const departures = departuresOf(hub, hub.template(object), plan);
  return { binding, works, deferred, conditions, refused, message, departures, record: rollout?.record };
}

test("whatever is skipped would have planned the same, with the same reasons", () => {
  const seen = { skipped: 0, planned: 0 };
  const fleet = fc.array(clusterState, { minLength: 5, maxLength: 5 });
  const steps = fc.array(step, { minLength: 4, maxLength: 6 });
  const property = fc.property(fleet, policy, extras, steps, (fleet, policy, extras, steps) => {
    const states = new Map(fleet.map((state, at) => ["abcde"[at], at < 3 ? { ...state, ...PLAIN } : state]));
    const hub = new MemoryHub(policy, ...extras, shop, settings, web);
    for (const [name, state] of states) change(hub, name, clusterIn(name, state));
    for (const { edits, applied, reports } of steps) {
      if (applied) hub.apply(applied);
      if (reports) hub.settle().report();
      hub.settle();
      const placed = [web, settings, shop].filter(
        (each) => each === shop || hub.bindingOf(hub.template(each).identity),
      );
      const before = placed.map((object) => stored(hub, object));
      const changes = edits.flatMap(([name, fields]) => {
        states.set(name, { ...states.get(name), ...fields });
        return change(hub, name, clusterIn(name, states.get(name)));
      });
      for (const [at, object] of placed.entries()) {
        if (isAffected(hub, object, changes)) seen.planned++;
        else expect(stored(hub, object)).toEqual(before[at]);
        seen.skipped += Number(object === web && changes.length > 0 && !isAffected(hub, object, changes));
      }
    }
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
  expect(Math.min(seen.skipped, seen.planned)).toBeGreaterThan(20);
}, 60_000);
