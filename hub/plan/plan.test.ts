import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Annotation, Label, TaintKey } from "../../kube/api/keys.ts";
import { claim, cluster, mounting } from "../../test/support/hub-objects.ts";
import { byWeights, configMap, deployment, onClusters, policyFor } from "../../test/support/manifests.ts";
import { MemoryHub } from "../../test/support/memory-hub.ts";

const [data, conf] = [claim("data"), configMap("shop", "conf")];
const web = mounting("web", data);
const policy = (spec, name?) => policyFor(web, { propagateDeps: true, ...spec }, name);
const on = (names) => policy(onClusters(...names));
const catchAll = policy({ ...onClusters("c"), priority: -1 }, "rest");
const scaled = (replicas, workload = web) => ({ ...workload, spec: { ...workload.spec, replicas } });
const later = (hub, ms) => Object.assign(hub, { nowMs: hub.nowMs + ms });

test.each([
  ["NoPolicy", []],
  ["NotScheduled", [on(["typo"])]],
  ["NotScheduled", [policy({ schedulerName: "other" })]],
  ["MissingOverrides", [policy({ dependentOverrides: ["absent"] })]],
  ["Lazy", [policy({ activationPreference: "Lazy" })]],
])("a plan holds with the reason %s (%#)", (reason, policies) => {
  expect(new MemoryHub(web, ...policies).plan(web)).toMatchObject({ action: "hold", reason });
});

const MOVED = ["web a PolicyChanged deleted", "data a Unused retained"];

// A workload that mounts a claim runs in a and b. After each change, every member is healthy and all is confirmed.
test.each([
  [
    "a misspelt name is put right",
    (hub) =>
      hub
        .apply(on(["aa", "b"]))
        .settle()
        .apply(on("ab")),
    "ab",
    "ab",
    [],
  ],
  ["it moves", (hub) => hub.apply(on("bc")), "bc", "bc", MOVED],
  ["its policy is deleted", (hub) => later(hub.delete(on("ab")).delete(catchAll).settle(), 60_000), "ab", "ab", []],
  ["its next policy has yet to wait", (hub) => later(hub.delete(on("ab")).settle(), 29_000), "ab", "ab", []],
  ["its policy is made again", (hub) => hub.delete(on("ab")).settle().apply(on("ab")), "ab", "ab", []],
  [
    "its next policy takes over",
    (hub) => later(hub.delete(on("ab")).settle(), 30_000),
    "c",
    "c",
    ["web a PolicyChanged deleted", "web b PolicyChanged deleted", "data a Unused retained", "data b Unused retained"],
  ],
  ["its bindings are lost", (hub) => hub.loseBinding(web).loseBinding(data), "ab", "ab", []],
  [
    "propagateDeps is taken off",
    (hub) => hub.apply(policy({ ...onClusters("a", "b"), propagateDeps: false })),
    "ab",
    "ab",
    [],
  ],
  [
    "it is scaled down",
    (hub) =>
      hub
        .apply(policy(byWeights({ a: 1, b: 2 })))
        .settle()
        .apply(scaled(1)),
    "b",
    "b",
    ["web a Scaled deleted", "data a Unused retained"],
  ],
  [
    "it moves with a scratch claim",
    (hub) =>
      hub
        .apply(claim("data", { [Annotation.retain]: "false" }))
        .settle()
        .apply(on("b")),
    "b",
    "b",
    ["web a PolicyChanged deleted", "data a Unused deleted"],
  ],
])("what is left when %s", (_name, change, workload, claims, removed) => {
  const hub = change(new MemoryHub(web, data, on("ab"), catchAll).settle().report());
  hub.settle().report().confirm().settle();
  expect([hub.where(web).join(""), hub.where(data).join(""), hub.removed]).toEqual([workload, claims, removed]);
});

test("a Namespace goes everywhere, and skip-auto-propagation leaves its copies alone", () => {
  const shop = (labels?) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name: "shop", labels } });
  const hub = new MemoryHub(shop()).settle();
  hub
    .apply(shop({ [Label.skipAutoPropagation]: "true" }), cluster("d"))
    .settle()
    .confirm()
    .settle();
  expect(hub.where(shop())).toEqual(["a", "b", "c"]);
});

const labels = { live: "yes" };
const groups = ["a", "b"].map((name) => ({ affinityName: name, clusterNames: [name] }));
const PLACEMENTS = [
  ...["a", "b", "ab", "bc", "x"].map((names) => onClusters(...names)),
  byWeights({ a: 1, b: 1, c: 2 }),
  { placement: { clusterAffinity: { labelSelector: { matchLabels: labels } } } },
  { placement: { spreadConstraints: [{ maxGroups: 1 }] } },
  { placement: { clusterAffinities: groups } },
];
const TAINTS = [
  { key: TaintKey.cordon, effect: "NoSchedule" },
  { key: TaintKey.drain, effect: "NoExecute", timeAdded: "2020-01-01T00:00:00Z" },
];
const stages = [{ name: "canary", clusters: { clusterNames: ["a"] } }];
const staged = { ...policyFor(web, { stages, onFailure: "Rollback" }), kind: "RolloutPolicy" };
const EDITS = [
  ...PLACEMENTS.flatMap((spec) => [policy(spec), policyFor(data, spec, "own")]),
  ...[{ propagateDeps: false }, { activationPreference: "Lazy" }, { dependentOverrides: ["absent"] }].map((spec) =>
    policy(spec),
  ),
  ...[web, mounting("web", conf), deployment("shop", "web")].flatMap((each) => [
    each,
    scaled(1, each),
    scaled(0, each),
  ]),
  ...["a", "b"].flatMap((name) => [
    cluster(name, { labels }),
    ...TAINTS.map((taint) => cluster(name, {}, { taints: [taint] })),
  ]),
  catchAll,
  staged,
];
const step = fc.oneof(
  { weight: 4, arbitrary: fc.tuple(fc.constant("apply"), fc.constantFrom(...EDITS)) },
  fc.tuple(fc.constant("delete"), fc.constantFrom(on("a"), policyFor(data, {}, "own"), catchAll, staged)),
  fc.tuple(fc.constant("report"), fc.constantFrom("Healthy", "Unhealthy"), fc.constantFrom("a", "b", "c")),
  fc.constantFrom(["confirm"], ["report"], ["loseBinding", web], ["loseBinding", data]),
);

test("plans come to rest, where planning again changes nothing, and no edit deletes a claim or the last copy", () => {
  const property = fc.property(fc.array(step, { minLength: 8, maxLength: 20 }), (steps) => {
    const hub = new MemoryHub(web, data, conf, on("ab")).settle().report();
    for (const [action, ...args] of steps) {
      // `settle` throws unless a whole round of plans changes nothing.
      hub[action](...args).settle();
      expect(hub.where(web)).not.toEqual([]);
    }
    expect(hub.removed.filter((line) => /^data .* deleted$/.test(line))).toEqual([]);
  });
  return fc.assert(property, { seed: 13, numRuns: 40 });
});
