import * as fc from "fast-check";
import { expect, test } from "vitest";
import { keyOf } from "../../kube/meta/objects.ts";
import { choosePolicy } from "./match.ts";

const web = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { namespace: "shop", name: "web", labels: { app: "web" } },
};
const [byKind, byLabel, byName] = [{}, { labelSelector: { matchLabels: { app: "web" } } }, { name: "web" }];

function policy(key: string, selector = byKind, spec = {}) {
  const [name, namespace] = key.split("/").reverse();
  const resourceSelectors = [{ apiVersion: "apps/v1", kind: "Deployment", ...selector }];
  return { metadata: { name, namespace }, spec: { resourceSelectors, ...spec } };
}
const enforced = ({ metadata, spec }) => ({
  metadata: { ...metadata, annotations: { "towline.dev/enforce": "true" } },
  spec,
});
const wild = (selector = {}) => ({ ...selector, apiVersion: "*", kind: "*" });
const preempting = (key: string, priority: number) => policy(key, byName, { priority, preemption: "Always" });

test.each([
  ["priority beats a name", [policy("shop/a", byName), policy("shop/b", byKind, { priority: 1 })], undefined, "shop/b"],
  ["a name beats labels", [policy("shop/a", byLabel), policy("shop/b", byName)], undefined, "shop/b"],
  ["labels beat a kind", [policy("shop/a"), policy("shop/b", byLabel)], undefined, "shop/b"],
  ["a kind beats any wildcard", [policy("shop/a", wild(byName)), policy("shop/b")], undefined, "shop/b"],
  ["labels beat a bare wildcard", [policy("shop/a", wild()), policy("shop/b", wild(byLabel))], undefined, "shop/b"],
  ["a wildcard gives way to a kind", [policy("shop/a", wild()), policy("shop/b")], "shop/a", "shop/b"],
  ["but not to a lower rank", [policy("shop/a", wild(), { priority: 1 }), policy("shop/b")], "shop/a", "shop/a"],
  ["nor to another wildcard", [policy("shop/a", wild(byLabel)), policy("shop/b", wild())], "shop/b", "shop/b"],
  ["half a wildcard matches nothing", [policy("shop/a", { kind: "*" })], undefined, undefined],
  ["then the alphabet", [policy("shop/b"), policy("shop/a")], undefined, "shop/a"],
  ["namespaced beats cluster-wide", [policy("a", byName, { priority: 9 }), policy("shop/b")], undefined, "shop/b"],
  ["another namespace's policy never matches", [policy("bank/a", { namespace: "shop" })], undefined, undefined],
  ["a name ignores labels", [policy("a", { name: "web", labelSelector: { matchLabels: { a: "b" } } })], undefined, "a"],
  ["another group's kind does not match", [policy("a", { apiVersion: "other/v1" })], undefined, undefined],
  ["the owner keeps it", [policy("shop/a", byName, { priority: 9 }), policy("shop/b")], "shop/b", "shop/b"],
  ["an owner that no longer matches loses it", [policy("shop/a"), policy("shop/b", { name: "x" })], "shop/b", "shop/a"],
  ["a higher priority preempts", [preempting("shop/a", 1), policy("shop/b")], "shop/b", "shop/a"],
  ["an equal one does not", [preempting("shop/a", 0), policy("shop/b")], "shop/b", "shop/b"],
  ["namespaced preempts cluster-wide", [preempting("shop/a", -1), policy("b")], "b", "shop/a"],
  ["enforced beats namespaced", [enforced(policy("a", wild())), preempting("shop/b", 9)], undefined, "a"],
  ["and takes over from an owner", [enforced(policy("a")), policy("shop/b", byName)], "shop/b", "a"],
  ["and is never preempted", [enforced(policy("a", wild())), preempting("shop/b", 9)], "a", "a"],
  ["an enforced owner keeps it", [enforced(policy("a", byName)), enforced(policy("b"))], "b", "b"],
  ["a namespaced policy cannot be enforced", [enforced(policy("shop/a")), policy("shop/b")], "shop/b", "shop/b"],
  ["cluster-wide never preempts namespaced", [preempting("a", 9), policy("shop/b")], "shop/b", "shop/b"],
])("%s", (_, policies, owner, chosen) => {
  const property = fc.property(fc.shuffledSubarray(policies, { minLength: policies.length }), (shuffled) => {
    const match = choosePolicy(web, shuffled, owner, true);
    expect(match && keyOf(match.policy.metadata)).toBe(chosen);
  });
  return fc.assert(property, { seed: 1, numRuns: 5 });
});
