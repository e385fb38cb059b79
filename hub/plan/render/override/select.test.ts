import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Budget } from "../budget.ts";
import { selectOverrides } from "./select.ts";
import { targetRules } from "./targets.ts";

const web = { apiVersion: "apps/v1", kind: "Deployment", metadata: { namespace: "shop", name: "web" } };
const byKind = { apiVersion: "apps/v1", kind: "Deployment" };
const policy = (namespace, name, ...resourceSelectors) => ({
  metadata: { namespace, name },
  spec: { resourceSelectors },
});

test("orders by scope, specificity and name, whatever the order of arrival", () => {
  const ordered = [
    policy(undefined, "z"),
    policy(undefined, "a", { ...byKind, name: "web" }),
    policy("shop", "x", byKind),
    policy("shop", "y"),
    policy("shop", "b", { ...byKind, labelSelector: {} }),
    policy("shop", "a", byKind, { ...byKind, name: "web" }),
  ];
  const all = [...ordered, policy("shop", "other", { ...byKind, name: "db" })];
  const property = fc.property(fc.shuffledSubarray(all, { minLength: all.length }), (policies) => {
    expect(selectOverrides(web, policies)).toEqual(ordered);
  });
  return fc.assert(property, { seed: 1 });
});

test.each([
  ["another namespace", web, policy("lab", "p", { ...byKind, namespace: "shop" })],
  [
    "a cluster-scoped template",
    { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } },
    policy("shop", "p"),
  ],
  ["anything while it is being deleted", web, { metadata: { name: "p", deletionTimestamp: "now" }, spec: {} }],
])("a policy does not reach %s", (_name, template, candidate) => {
  expect(selectOverrides(template, [candidate])).toEqual([]);
});

test("picks a cluster's rules, from the deprecated fields too", () => {
  const on = (name) => ({ targetCluster: { clusterNames: [name] }, overriders: {} });
  const policies = [
    { metadata: { name: "p" }, spec: on("east") },
    { metadata: { name: "empty" }, spec: {} },
    {
      metadata: { namespace: "shop", name: "p" },
      spec: { overrideRules: [on("west"), on("east"), { overriders: {} }] },
    },
  ];
  const fleet = new Map(["east", "west"].map((name) => [name, { metadata: { name } }]));
  const ids = (name) =>
    targetRules(policies, fleet, new Budget())
      .rulesFor(name)
      .map(({ id }) => id);

  expect(ids("east")).toEqual(["p#0", "shop/p#1", "shop/p#2"]);
  expect(ids("west")).toEqual(["shop/p#0", "shop/p#2"]);
});
