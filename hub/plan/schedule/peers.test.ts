import * as fc from "fast-check";
import { expect, test } from "vitest";
import { TaintKey } from "../../../kube/api/keys.ts";
import { cluster } from "../../../test/support/hub-objects.ts";
import { deployment, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import { forecastOf } from "../forecast.ts";
import { planTemplate } from "../plan.ts";
import { peerWarnings } from "./peers.ts";

function app(name, labels = { group: "x" }, namespace = "shop") {
  const object = deployment(namespace, name);
  return { ...object, metadata: { ...object.metadata, labels } };
}
const TOGETHER = { affinity: { groupByLabelKey: "group" } };
const APART = { antiAffinity: { groupByLabelKey: "group" } };
const [one, two, three, four] = ["one", "two", "three", "four"].map((name) => app(name));
/** Places an object in one of these clusters, or of all. */
function policy(object, workloadAffinity, ...clusterNames) {
  const placement = { workloadAffinity, clusterAffinity: { clusterNames }, spreadConstraints: [{ maxGroups: 1 }] };
  return policyFor(object, { placement }, object.metadata.name);
}
const add = (hub, object, ...terms) => hub.apply(object, policy(object, ...terms)).settle();
const placed = (hub, object) =>
  hub
    .bindingOf(hub.template(object).identity)
    .spec.clusters?.map(({ name }) => name)
    .join("");
const warnings = (hub, object) => [...peerWarnings(hub, hub.template(object), hub.plan(object).binding.spec)];
const drained = (name) => cluster(name, {}, { taints: [{ key: TaintKey.drain, effect: "NoExecute" }] });

test.each([
  ["joins its group", TOGETHER, two, [], "b"],
  ["waits where it cannot join", TOGETHER, two, ["a"], undefined],
  ["of another group is free", TOGETHER, app("two", { group: "y" }), ["a"], "a"],
  ["without the label is free", TOGETHER, app("two", {}), ["a"], "a"],
  ["of another namespace is free", TOGETHER, app("two", { group: "x" }, "other"), ["a"], "a"],
  ["avoids its group", APART, two, ["b", "c"], "c"],
  ["waits where it cannot avoid it", APART, two, ["b"], undefined],
])("a second workload %s", (_name, terms, second, clusters, expected) => {
  const hub = add(add(new MemoryHub(), one, terms, "b"), second, terms, ...clusters);
  expect([placed(hub, one), placed(hub, second)]).toEqual(["b", expected]);
});

test.each([
  [TOGETHER, "a", "it lacks Deployment one, of the affinity group group=x"],
  [APART, "b", "it has Deployment one, of the anti-affinity group group=x"],
])("the reason names the peer: %o", (terms, name, why) => {
  const hub = add(add(new MemoryHub(), one, terms, "b"), two, terms, name);
  expect(hub.plan(two).passedOver.get(name)).toBe(why);
});

test("a new label moves nothing, and explain says what does not hold", () => {
  const hub = add(add(new MemoryHub(), one, APART, "b"), app("two", {}), APART, "b");
  expect(warnings(hub, two)).toEqual(["It has no label group, so workloadAffinity.antiAffinity does not apply to it."]);
  add(hub, two, APART);
  expect([placed(hub, one), placed(hub, two)]).toEqual(["b", "b"]);
  expect(warnings(hub, two)).toEqual([expect.stringContaining("It stays in b, which it could not enter now")]);
});

test("a drain, or an edit of all their policies, moves a group as one", () => {
  const all = [one, two, three];
  const hub = new MemoryHub(...all, ...all.map((each) => policy(each, TOGETHER, "a"))).settle();
  hub.apply(...all.map((each) => policy(each, TOGETHER, "b"))).settle();
  expect(all.map((each) => placed(hub, each))).toEqual(["b", "b", "b"]);
  hub.confirm().report().settle();
  hub.apply(drained("b"), ...all.map((each) => policy(each, TOGETHER))).settle();
  expect(all.map((each) => placed(hub, each)).join("")).toMatch(/^(aaa|ccc)$/);
});

test("one member is not moved away from the rest", () => {
  const hub = add(add(new MemoryHub(), one, TOGETHER, "a"), two, TOGETHER, "a");
  expect(placed(add(hub, two, TOGETHER, "b"), two)).toBe("a");
});

test("a cluster is closed until a peer's old copy has left it", () => {
  const hub = add(add(new MemoryHub(), one, APART, "a").report(), one, APART, "b");
  expect(placed(add(hub, two, APART, "a"), two)).toBeUndefined();
  expect(placed(hub.confirm().report().settle(), two)).toBe("a");
});

test("a forecast counts the plans that it has assumed", () => {
  const hub = new MemoryHub(one, two, policy(one, APART, "a"), policy(two, APART, "a"));
  const forecast = forecastOf(hub, {});
  forecast.assume(hub.template(one).identity, hub.plan(one));
  expect([hub.plan(two).action, planTemplate(forecast, hub.template(two)).action]).toEqual(["sync", "hold"]);
});

test("in any order of arrival and through a drain, groups settle together or apart", () => {
  const order = fc.shuffledSubarray([one, two, three, four], { minLength: 2 });
  const property = fc.property(order, fc.boolean(), fc.constantFrom("a", "b", "c"), (objects, isTogether, name) => {
    const hub = new MemoryHub(...objects, ...objects.map((each) => policy(each, isTogether ? TOGETHER : APART)));
    for (const change of [[], [drained(name)], [cluster(name)]]) {
      hub.apply(...change);
      for (const each of objects) hub.reconcile(each);
      hub.settle().report().settle();
      const clusters = objects.flatMap((each) => hub.where(each));
      expect(clusters.length).toBe(isTogether ? objects.length : Math.min(objects.length, 3));
      expect(new Set(clusters).size).toBe(isTogether ? 1 : clusters.length);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});
