import { expect, test } from "vitest";
import { ownerOf } from "../../kube/api/scheduling.ts";
import { cluster } from "../../test/support/hub-objects.ts";
import { configMap, onClusters, policyFor } from "../../test/support/manifests.ts";
import { MemoryHub } from "../../test/support/memory-hub.ts";
import { matchOf } from "./match.ts";
import { heldBinding, place } from "./placement.ts";

const conf = configMap("shop", "conf");
const hub = new MemoryHub(conf, cluster("invited", {}, { id: undefined }));
const input = { hub, template: hub.template(conf), matched: {}, current: undefined, users: [] };
const users = [{ key: "shop/web", binding: undefined, clusters: ["b"] }];
const policy = (spec) => ({ by: "policy", policy: policyFor(conf, spec) });
const binding = (spec) => ({ metadata: { namespace: "shop", name: "mine" }, spec });
const byHand = (spec) => ({ by: "binding", binding: binding(spec) });
const required = binding({ requiredBy: [{ name: "web", clusters: [{ name: "b" }] }] });

test.each([
  ["everywhere is every enrolled cluster", { by: "everywhere" }, {}, ["a", "b", "c"], undefined],
  ["a policy's clusters", policy(onClusters("a")), {}, ["a"], "conf-configmap"],
  ["its users' clusters", { by: "users" }, { users }, ["b"], "conf-configmap"],
  ["both together", policy(onClusters("a")), { users }, ["a", "b"], "conf-configmap"],
  ["no users is nowhere", { by: "users" }, { current: required }, [], undefined],
  ["no fit is not nowhere", policy(onClusters("typo")), {}, undefined, "conf-configmap"],
  ["no fit still serves its users", policy(onClusters("typo")), { users }, ["b"], "conf-configmap"],
  ["no fit and no more users is nowhere", policy(onClusters("typo")), { current: required }, [], "mine"],
  ["another scheduler has yet to speak", policy({ schedulerName: "other" }), {}, undefined, "conf-configmap"],
  ["a person has yet to speak", byHand({}), { current: binding({}) }, undefined, "mine"],
  ["a person's empty list is nowhere", byHand({ clusters: [] }), { current: binding({}) }, [], "mine"],
])("place: %s", (_name, source, given, targets, name) => {
  const placed = place({ ...input, ...given }, source);
  expect([placed.targets?.map((each) => each.name), placed.binding?.name]).toEqual([targets, name]);
});

test("a new binding does not take another's name", () => {
  const crowded = Object.assign(new MemoryHub(), {
    binding: (key) => (key === "shop/conf-configmap" ? {} : undefined),
  });
  expect(place({ ...input, hub: crowded }, policy({})).binding?.name).toMatch(/^conf-configmap-\w+$/);
});

const matched = { match: matchOf(policyFor(conf, onClusters("a")), conf) };
const current = binding({ clusters: [{ name: "c" }] });

test.each([
  ["NoPolicy", {}, undefined],
  ["PolicyGone", { current }, { clusters: [{ name: "c" }] }],
  ["MissingOverrides", { matched }, { owner: "shop/policy" }],
  ["MissingOverrides", { matched, current }, { owner: "shop/policy", clusters: [{ name: "c" }] }],
])("a binding on hold for %s gains and loses no cluster (%#)", (reason, given, expected) => {
  const held = heldBinding({ ...input, ...given }, reason);
  expect(held && { owner: ownerOf({ metadata: held }), clusters: held.spec.clusters }).toEqual(expected);
});
