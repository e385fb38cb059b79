import { expect, test } from "vitest";
import { identityOf, refOf } from "../../kube/meta/objects.ts";
import { cluster, mounting } from "../../test/support/hub-objects.ts";
import { bundle, configMap, deployment, onClusters, override, policyFor } from "../../test/support/manifests.ts";
import { MemoryHub } from "../../test/support/memory-hub.ts";
import { manifestsOf } from "../../test/support/work-manifests.ts";
import { specOf } from "../model/work.ts";

const annotations = { "towline.dev/enforce": "true" };
const web = (version = 1) => deployment("shop", "web", 2, `own.test/web:${version}`);
const app = (version = 1) => bundle("shop", "app", [web(version)]);
const enforcing = (object, ...clusters) => ({
  ...policyFor(object, onClusters(...clusters)),
  kind: "ClusterPropagationPolicy",
  metadata: { name: "platform", annotations },
});
function registry(namespace, value, targetCluster?) {
  const overriders = { imageOverrider: [{ component: "Registry", operator: "replace", value }] };
  const policy = override(namespace, "registry", { overrideRules: [{ targetCluster, overriders }] });
  return { ...policy, metadata: { ...policy.metadata, annotations } };
}
function copies(hub, object) {
  const identity = identityOf(refOf(object));
  return [...hub.worksOf(identity).values()].map(
    (work) => manifestsOf(specOf(work), (hash) => hub.content(identity, hash))[0],
  );
}
const images = (hub, object) => copies(hub, object).map(({ spec }) => spec.template.spec.containers[0].image);
const rest = (hub) => hub.settle().report().settle().report().settle().report().settle();

test.each([
  ["is there", (hub) => hub],
  ["has just gone", (hub) => hub.delete(policyFor(web())).settle()],
])("an enforced policy takes over at once while the namespaced owner %s", (_name, change) => {
  const hub = change(rest(new MemoryHub(web(), policyFor(web(), onClusters("a")))));
  expect(rest(rest(hub.apply(enforcing(web(), "b"))).confirm()).where(web())).toEqual(["b"]);
});

test("a namespaced policy waits for an enforced one that is deleted and made again", () => {
  const hub = rest(new MemoryHub(web(), enforcing(web(), "b")));
  hub.delete(enforcing(web())).settle();
  hub.apply(policyFor(web(), onClusters("a"))).nowMs -= 60_000;
  expect(hub.plan(web())).toMatchObject({ action: "hold", reason: "PolicyGone" });
});

test("neither a ReplicaSchedulingPolicy nor an annotation changes an enforced policy's terms", () => {
  const staticWeightList = [{ targetCluster: { clusterNames: ["a"] }, weight: 1 }];
  const divider = {
    ...policyFor(web(), { totalReplicas: 9, preferences: { staticWeightList } }),
    kind: "ReplicaSchedulingPolicy",
  };
  const greedy = web();
  greedy.metadata.annotations = { "work.karmada.io/conflict-resolution": "overwrite" };
  const terms = (policy) =>
    copies(rest(new MemoryHub(greedy, divider, policy)), greedy).map(({ metadata, spec }) =>
      [spec.replicas, metadata.annotations["work.karmada.io/conflict-resolution"]].join(),
    );
  expect(terms(policyFor(web(), onClusters("a", "b")))).toEqual(["9,overwrite", "0,overwrite"]);
  expect(terms(enforcing(web(), "a", "b"))).toEqual(["2,", "2,"]);
});

test("a namespaced policy brings no dependency beyond the clusters of its enforced policy", () => {
  const conf = configMap("shop", "conf");
  const user = mounting("web", conf);
  const hub = rest(
    new MemoryHub(conf, user, enforcing(conf, "a"), policyFor(user, { propagateDeps: true, ...onClusters("a", "b") })),
  );
  expect([hub.where(user), hub.where(conf)]).toEqual([["a", "b"], ["a"]]);
});

test.each([[web], [app]])("an enforced override is applied last (%#)", (make) => {
  const hub = new MemoryHub(make(), policyFor(make(), onClusters("a")), registry("shop", "team.test"));
  expect(images(rest(hub.apply(registry(undefined, "safe.test"))), make())).toEqual(["safe.test/web:1"]);
});

const staged = (object) => ({ ...policyFor(object, { stages: [{ name: "all" }] }), kind: "RolloutPolicy" });
const UNDO = { request: { id: "1", action: "Undo", toRevision: 1 } };

test.each([[web], [app]])("an undo to a revision from before an enforced override keeps it (%#)", (make) => {
  const byLabel = { labelSelector: { matchLabels: { zone: "eu" } } };
  // The revision pins another label of the cluster, and so knows nothing of this one.
  const own = registry("shop", "team.test", { labelSelector: { matchLabels: { env: "x" } } });
  const hub = new MemoryHub(cluster("a", { labels: { zone: "eu", env: "x" } }), own, make(), staged(make()));
  rest(rest(hub.apply(policyFor(make(), onClusters("a", "b")))).apply(make(2)));
  rest(rest(hub.apply(registry(undefined, "safe.test", byLabel))).steer(make(), UNDO));
  expect(images(hub, make())).toEqual(["safe.test/web:1", "own.test/web:1"]);
});

test.each([
  [web, "safe.test/web:1"],
  [app, "safe.test/web:2"],
])("nor does an undo to what was only found shed it (%#)", (make, image) => {
  const hub = rest(new MemoryHub(make(), policyFor(make(), onClusters("a"))));
  rest(rest(hub.apply(staged(make()), make(2))).apply(registry(undefined, "safe.test")));
  expect(images(rest(hub.steer(make(), UNDO)), make())).toEqual([image]);
});

test("a paused rollout does not hold an enforced override back, and does hold back its removal", () => {
  const hub = rest(new MemoryHub(web(), staged(web()), policyFor(web(), onClusters("a")))).steer(web(), {
    paused: true,
  });
  expect(images(rest(hub.apply(registry(undefined, "safe.test"))), web())).toEqual(["safe.test/web:1"]);
  expect(images(rest(hub.delete(registry(undefined, ""))), web())).toEqual(["safe.test/web:1"]);
});
