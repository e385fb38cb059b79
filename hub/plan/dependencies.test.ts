import { expect, test } from "vitest";
import { Annotation } from "../../kube/api/keys.ts";
import { mounting } from "../../test/support/hub-objects.ts";
import { configMap, onClusters, override, policyFor } from "../../test/support/manifests.ts";
import { MemoryHub } from "../../test/support/memory-hub.ts";
import { inheritedTerms, requirersOf, untilUnused, usersByCluster, usersOf } from "./dependencies.ts";

const conf = configMap("shop", "conf");
const web = mounting("web", conf);
const policy = (spec = {}) => policyFor(web, { propagateDeps: true, ...onClusters("a", "b"), ...spec });
const running = () => new MemoryHub(conf, web, policy()).settle().report();
const unmounted = mounting("web");
const plaintext = [{ path: "/spec/absent/field", operator: "replace", value: 1 }];
const broken = override("shop", "broken", { overrideRules: [{ overriders: { plaintext } }] });

test.each([
  ["runs", (hub) => hub, "ab"],
  ["has yet to leave", (hub) => hub.apply(policy(onClusters("a"))).settle(), "ab"],
  [
    "has left",
    (hub) =>
      hub
        .apply(policy(onClusters("a")))
        .settle()
        .confirm()
        .settle(),
    "a",
  ],
  ["has lost its binding", (hub) => hub.loseBinding(web), "ab"],
  ["cannot be rendered again", (hub) => hub.apply(unmounted, broken).settle(), "ab"],
  [
    "has not reported on the spec without it",
    (hub) => hub.apply(unmounted).settle().report("Healthy", "a").settle(),
    "b",
  ],
  ["has stalled on that spec", (hub) => hub.apply(unmounted).settle().report("Unhealthy").settle(), "ab"],
  ["is healthy without it", (hub) => hub.apply(unmounted).settle().report().settle(), undefined],
  ["has lost propagateDeps", (hub) => hub.apply(policy({ propagateDeps: false })).reconcile(web), undefined],
])("where a dependency is needed when its user %s", (_name, change, clusters) => {
  const hub = change(running());
  const template = hub.template(conf);
  const users = usersOf(hub, template, hub.bindingOf(template.identity));
  expect(users.map((user) => [user.key, user.clusters.join("")])).toEqual(
    clusters ? [["shop/web-deployment", clusters]] : [],
  );
});

test("requiredBy names every user, and each cluster once", () => {
  const users = Array.from({ length: 30 }, (_, at) => ({
    key: `shop/web-${at}`,
    clusters: at ? ["c", "b"] : ["b", "a"],
  }));
  const requirers = requirersOf(users);
  expect(requirers).toHaveLength(30);
  expect(requirers.flatMap(({ clusters = [] }) => clusters.map(({ name }) => name))).toEqual(["a", "b", "c"]);
});

const bound = (spec, retain?) => ({ metadata: { annotations: { [Annotation.retain]: retain } }, spec });
const STRONG = { conflictResolution: "Overwrite", preserveResourcesOnDeletion: true };

test.each([
  ["nothing by default", [bound({})], undefined, {}],
  ["the stronger word of any user", [bound({}), bound(STRONG)], undefined, STRONG],
  ["the last word of a user that has gone", [undefined], bound(STRONG), STRONG],
  ["no earlier word of a user that is there", [bound({})], bound(STRONG), {}],
  ["that it is scratch, from all its users", [bound({}, "false"), bound({}, "false")], undefined, { retain: "false" }],
  ["no such thing from only one", [bound({}, "false"), bound({})], undefined, {}],
])("a dependency inherits %s", (_name, bindings, current, terms) => {
  const users = bindings.map((binding) => ({ binding }));
  expect(inheritedTerms(users, current)).toEqual({ conflictResolution: "Abort", ...terms });
});

const shop = { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } };
const WEB = "Deployment shop/web has finished with it";

test.each([
  ["a withdrawn dependency waits for its user", conf, true, false, WEB],
  ["so does a deleted one", conf, true, true, WEB],
  ["a withdrawn object waits for a user without propagateDeps", conf, false, false, WEB],
  ["a deleted one does not", conf, false, true, undefined],
  [
    "a Namespace waits for all that is in it",
    shop,
    false,
    true,
    "ConfigMap shop/conf and 1 more have finished with it",
  ],
])("%s", (_name, object, propagateDeps, isOrdered, until) => {
  const hub = new MemoryHub(shop, conf, web, policy({ propagateDeps }), policyFor(conf, {}, "own")).settle();
  const users = usersByCluster(hub, hub.worksOf(hub.template(object).identity).get("a"), isOrdered);
  expect(untilUnused(users.get("a"))).toBe(until);
});
