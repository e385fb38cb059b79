// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these strings are what users write
import { expect, test } from "vitest";
import { identityOf, refOf } from "../../../kube/meta/objects.ts";
import { cluster } from "../../../test/support/hub-objects.ts";
import { bundle, configMap, deployment, onClusters, override, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import { manifestsOf } from "../../../test/support/work-manifests.ts";
import { unpack } from "../../model/revision.ts";
import { specOf } from "../../model/work.ts";

const app = (version, spec = {}) =>
  bundle(
    "shop",
    "app",
    [configMap("shop", "conf", { key: `v${version}` }), deployment("shop", "web", 1, `v${version}`)],
    spec,
  );
const identity = identityOf(refOf(app(1)));
const placed = policyFor(app(1), onClusters("a", "b"));
const stages = [{ name: "canary", clusters: { clusterNames: ["a"] } }];
const staged = { ...policyFor(app(1), { stages, onFailure: "Rollback" }), kind: "RolloutPolicy" };
const running = (...objects) => new MemoryHub(placed, ...objects).settle().report().settle().report().settle();
const expire = (hub) => Object.assign(hub, { nowMs: hub.nowMs + 601_000 }).settle();
const recordOf = (hub) => hub.plan(app(1)).rollout.record;
const setting = (value) => ({
  ...override("shop", "key", {
    resourceSelectors: [{ apiVersion: "v1", kind: "ConfigMap" }],
    overrideRules: [{ overriders: { plaintext: [{ path: "/data/key", operator: "replace", value }] } }],
  }),
});

/** The ConfigMap's value and the Deployment's image, in a and then in b. */
const versions = (hub) =>
  [...hub.worksOf(identity).values()].map((work) => {
    const [conf, web] = manifestsOf(specOf(work), (hash) => hub.content(identity, hash));
    return conf.data.key + web.spec.template.spec.containers[0].image;
  });

test.each([
  ["its manifests", [app(2)], "v2v2"],
  ["an override of one manifest", [setting("x")], "xv1"],
])("a change to %s goes out, and back, as one unit", (_name, change, next) => {
  const changed = () =>
    running(app(1), staged)
      .apply(...change)
      .settle();
  expect(versions(changed())).toEqual([next, "v1v1"]);
  expect(versions(changed().report().settle())).toEqual([next, next]);
  expect(versions(expire(changed().report("Unhealthy", "a").settle()))).toEqual(["v1v1", "v1v1"]);
});

test("an override that fails blocks the stage, and is neither counted as updated nor rolled back", () => {
  const failing = setting("x");
  failing.spec.overrideRules[0].overriders.plaintext[0].path = "/absent/key";
  const hub = expire(running(app(1), staged).apply(failing).settle());
  expect(recordOf(hub).status).toMatchObject({
    phase: "Blocked",
    message: expect.stringContaining("a (its copy cannot be rendered"),
    stages: [{ updated: 0 }, { updated: 0 }],
  });
  expect(versions(hub.apply(setting("x")).settle())).toEqual(["xv1", "v1v1"]);
});

test("the history has each revision's images", () => {
  const { history } = recordOf(running(app(1), staged).apply(app(2)).settle()).status;
  expect(history.map(({ images }) => images)).toEqual([["v1"], ["v2"]]);
});

test("a revision names the content, and holds no manifest", () => {
  const [revision] = running(app(1), staged).rollouts.revisionsOf(identity);
  expect(JSON.parse(unpack(revision).manifestJson).spec).toEqual({ content: expect.stringMatching(/^\w{40}$/) });
});

test("a policy that comes with a change keeps what each cluster ran, with its edits", () => {
  const hub = running(app(1), setting("old")).apply(staged, app(2), setting("new")).settle();
  expect(versions(hub)).toEqual(["newv2", "oldv1"]);
  expect(hub.worksOf(identity).get("b").metadata.generation).toBe(1);
  expect(versions(expire(hub))).toEqual(["oldv1", "oldv1"]);
});

test("a policy that comes alone starts no rollout", () => {
  const hub = running(app(1), setting("old")).apply(staged).settle();
  expect(recordOf(hub).status).toMatchObject({ phase: "Complete", revision: 1 });
});

test("a label that its manifests read changes stage by stage", () => {
  const template = app("${cluster.labels.version}");
  template.metadata.annotations = { "towline.dev/substitute": "true" };
  const at = (version) => ["a", "b"].map((name) => cluster(name, { labels: { version } }));
  const hub = running(...at("1"), template, staged)
    .apply(...at("2"))
    .settle();
  expect(versions(hub)).toEqual(["v2v2", "v1v1"]);
  expect(versions(expire(hub))).toEqual(["v1v1", "v1v1"]);
});

test("no deadline runs while a cluster waits for another Bundle", () => {
  const base = (version) => bundle("shop", "base", [configMap("shop", "base", { version })]);
  const needing = (version) => app(version, { dependsOn: ["base"] });
  const hub = running(base("1"), policyFor(base("1"), onClusters("a", "b"), "base"), needing(1), staged);
  expire(hub.apply(base("2"), needing(2)).settle());
  expect(recordOf(hub).status).toMatchObject({
    phase: "Blocked",
    message: expect.stringContaining("Bundle shop/base"),
  });
  expect(versions(hub.report().settle())).toEqual(["v2v2", "v1v1"]);
});

test("the record names the further kinds of every revision that an undo could bring back", () => {
  const kinds = [{ kind: "ResourceQuota" }];
  expect(recordOf(running(app(1, { kinds }), staged).apply(app(2)).settle()).kinds).toEqual(kinds);
});
