// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these strings are what users write
import { expect, test } from "vitest";
import { Random } from "../../../hack/simulation/random.ts";
import { identityOf, refOf } from "../../../kube/meta/objects.ts";
import { cluster, mounting } from "../../../test/support/hub-objects.ts";
import {
  clusterPolicyFor,
  configMap,
  deployment,
  onClusters,
  override,
  policyFor,
} from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";

const annotated = (object) => ({
  ...object,
  metadata: { ...object.metadata, annotations: { "towline.dev/substitute": "true" } },
});
const at = (name, version?, more = {}) => cluster(name, { labels: { version, ...more } });
const plain = deployment("shop", "web", 1, "web:v1");
const web = annotated(deployment("shop", "web", 1, "web:v${cluster.labels.version}"));
const placed = (...names) => policyFor(web, { propagateDeps: true, ...onClusters(...names) });
const terms = (approval) => ({
  stages: [
    { name: "canary", clusters: { clusterNames: ["a"] } },
    { name: "rest", approval },
  ],
  onFailure: "Rollback",
});
const staged = (approval = "Automatic") => ({ ...policyFor(web, terms(approval)), kind: "RolloutPolicy" });
const running = (...objects) =>
  new MemoryHub(at("a", "1"), at("b", "1"), placed("a", "b"), staged(), ...objects).settle().report().settle();
const versions = (hub, object = web) =>
  [...hub.worksOf(identityOf(refOf(object))).values()].map(({ specJson }) => /:v(\d)/.exec(specJson)[1]).join("");
const statusOf = (hub) => hub.plan(web).rollout.record.status;
const later = (hub, seconds) => Object.assign(hub, { nowMs: hub.nowMs + seconds * 1000 }).settle();

const tagged = (value, targetCluster?) =>
  override("shop", "tag", {
    overrideRules: [
      { targetCluster, overriders: { imageOverrider: [{ component: "Tag", operator: "replace", value }] } },
    ],
  });
const conf = annotated(configMap("shop", "conf", { key: "conf:v${cluster.labels.version}" }));

test.each([
  ["the template's variable", web, [web]],
  ["an override's variable", web, [plain, annotated(tagged("v${cluster.labels.version}"))]],
  ["an override's target", web, [plain, tagged("v2", { labelSelector: { matchLabels: { version: "2" } } })]],
  ["a ConfigMap that it brings", conf, [mounting("web", conf), conf]],
])("a label that %s reads changes stage by stage, and is rolled back", (_name, object, objects) => {
  const relabelled = () =>
    running(...objects)
      .apply(at("a", "2"), at("b", "2"))
      .settle();
  expect(versions(relabelled(), object)).toBe("21");
  expect(versions(later(relabelled().report().settle(), 31), object)).toBe("22");
  const failed = later(relabelled().report("Unhealthy", "a").settle(), 601);
  expect([versions(failed, object), statusOf(failed).phase]).toEqual(["11", "RolledBack"]);
});

test("a label that nothing reads stores nothing", () => {
  const hub = running(web);
  const { record } = hub.apply(at("a", "1", { other: "x" })).plan(web).rollout;
  expect(record).toMatchObject({ drafts: [], status: { revision: 1, phase: "Complete" } });
});

test("a cluster that loses its label keeps its copy, and blocks its stage with no deadline", () => {
  const hub = later(running(web).apply(at("b")).settle(), 601);
  expect([versions(hub), statusOf(hub).phase, statusOf(hub).blockedBy]).toEqual(["11", "Blocked", ["b"]]);
  expect(statusOf(hub.apply(at("b", "1")).settle()).phase).toBe("Complete");
});

test("a newcomer gets its first copy once it has its label, and from then on waits its turn", () => {
  const hub = running(web)
    .apply(at("a", "2"))
    .settle()
    .apply(placed("a", "b", "c"))
    .settle();
  expect(versions(hub)).toBe("21");
  expect([versions(hub.apply(at("c", "3")).settle()), statusOf(hub).revision]).toEqual(["213", 2]);
  expect(versions(hub.apply(at("c", "4")).settle())).toBe("213");
});

test("what the clusters ran before the policy came is not read for variables again", () => {
  const escaped = (version) => annotated(deployment("shop", "web", 1, `web:v${version}$\${cluster.nmae}`));
  const hub = new MemoryHub(escaped(1), placed("a", "b")).settle().apply(staged(), escaped(2)).settle();
  expect(hub.plan(web).works.get("b").spec.workload.manifests[0].spec.template.spec.containers[0].image).toBe(
    "web:v1${cluster.nmae}",
  );
});

test("however clusters are relabelled, no copy changes behind a stage that waits for approval", () => {
  for (let seed = 1; seed <= 8; seed++) {
    const random = new Random(seed);
    const object = random.pick([web, conf]);
    const hub = running(staged("Manual"), ...(object === web ? [web] : [mounting("web", conf), conf]));
    let first = "1";
    for (let step = 0; step < 8; step++) {
      if (random.chance(0.25)) hub.apply(placed("a", "b", "c"));
      else hub.apply(at(random.pick(["a", "b", "c"]), random.pick(["1", "2", "3", undefined])));
      const behind = versions(hub.settle().report().settle(), object).slice(1);
      expect(behind.slice(0, first.length), `seed ${seed}`).toBe(first);
      first = behind;
    }
  }
});

const forAll = (object) => ({ ...clusterPolicyFor(object, terms("Automatic"), "all"), kind: "ClusterRolloutPolicy" });

test("a ClusterRolloutPolicy stages a cluster-scoped object", () => {
  const metadata = { name: "reader" };
  const role = (n) => ({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata,
    rules: [`:v${n}`],
  });
  const hub = new MemoryHub(role(1), clusterPolicyFor(role(1), onClusters("a", "b"), "all"), forAll(role(1)));
  expect(versions(hub.settle().report().apply(role(2)).settle(), role(1))).toBe("21");
  expect(versions(hub.report().settle(), role(1))).toBe("22");
});

test("a namespaced workload follows a ClusterRolloutPolicy only while it has no RolloutPolicy", () => {
  const hub = running(web, forAll(web));
  expect(statusOf(hub)).toMatchObject({ policy: "policy", clusterPolicy: undefined });
  expect(statusOf(hub.delete(staged()))).toMatchObject({ policy: "all", clusterPolicy: true });
});
