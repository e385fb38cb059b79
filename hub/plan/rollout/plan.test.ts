import { expect, test } from "vitest";
import { cluster, mounting } from "../../../test/support/hub-objects.ts";
import { configMap, deployment, onClusters, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import { specOf } from "../../model/work.ts";

const web = (version, replicas = 2) => deployment("shop", "web", replicas, `web:${version}`);
const placed = (...names) => policyFor(web(1), { propagateDeps: true, ...onClusters(...names) });
const staged = (onFailure = "Pause") => ({
  ...policyFor(web(1), { stages: [{ name: "canary", clusters: { clusterNames: ["a"] } }], onFailure }),
  apiVersion: "towline.dev/v1alpha1",
  kind: "RolloutPolicy",
});

/** The change has reached the canary, `a`, which is unhealthy. */
const stalled = (policy, before, after, ...others) =>
  new MemoryHub(before, placed("a", "b"), policy, ...others)
    .settle()
    .report()
    .apply(after)
    .settle()
    .report("Unhealthy", "a")
    .settle();
const expire = (hub) => Object.assign(hub, { nowMs: hub.nowMs + 601_000 }).settle();
const drop = (hub) => hub.delete(staged()).settle();
const specsIn = (hub) =>
  [...hub.worksOf("Deployment.apps/shop/web").values()].map((work) => specOf(work).workload.manifests[0].spec);
const relabelled = { ...web(2), metadata: { ...web(2).metadata, labels: { app: "other" } } };

// The versions that a, b and perhaps c run, and the reason of the condition.
test.each([
  ["stays", "Pause", (hub) => hub, "21", "Progressing"],
  ["stays, and the canary is dropped", "Pause", (hub) => hub.apply(placed("b")), "21", "Blocked"],
  [
    "stays, and the canary is unjoined",
    "Pause",
    (hub) => hub.apply(cluster("a", { deletionTimestamp: "t" })),
    "21",
    "Blocked",
  ],
  ["goes", "Pause", drop, "21", "PolicyGone"],
  ["goes, and the canary recovers", "Pause", (hub) => drop(hub).report(), "21", "PolicyGone"],
  ["goes, and a label changes", "Pause", (hub) => drop(hub).apply(relabelled), "21", "PolicyGone"],
  ["goes, and a cluster is added", "Pause", (hub) => drop(hub).apply(placed("a", "b", "c")), "211", "PolicyGone"],
  ["goes, and the template changes", "Pause", (hub) => drop(hub).apply(web(3)), "33", undefined],
  ["goes after a rollback", "Rollback", (hub) => drop(expire(hub)), "11", "PolicyGone"],
  ["goes after the rollout", "Pause", (hub) => drop(hub.report().settle().report().settle()), "22", undefined],
  ["comes back", "Pause", (hub) => drop(hub).apply(staged()), "21", "Progressing"],
  ["comes back much later", "Rollback", (hub) => expire(drop(hub)).apply(staged("Rollback")), "21", "Progressing"],
  ["comes back to a healthy canary", "Pause", (hub) => drop(hub).report().apply(staged()), "22", "Progressing"],
  [
    "comes back after the deadline",
    "Pause",
    (hub) => drop(expire(hub)).report().apply(staged()),
    "21",
    "ProgressDeadlineExceeded",
  ],
  ["comes back after a rollback", "Rollback", (hub) => drop(expire(hub)).apply(staged()), "11", "RolledBack"],
])("with an unhealthy canary, the RolloutPolicy %s", (_name, onFailure, change, versions, reason) => {
  const hub = change(stalled(staged(onFailure), web(1), web(2))).settle();
  const running = specsIn(hub).map(({ template }) => template.spec.containers[0].image.at(-1));
  expect([running.join(""), hub.plan(web(1)).rollout?.condition.reason]).toEqual([versions, reason]);
});

test("scaling reaches every cluster, and releases no revision, while the policy is gone", () => {
  const hub = drop(stalled(staged(), web(1), web(2)))
    .apply(web(2, 5))
    .settle();
  expect(specsIn(hub)).toEqual([web(2, 5).spec, web(1, 5).spec]);
});

const confs = [1, 2, 3].map((number) => configMap("shop", `conf-${number}`));
const finish = (hub) => hub.report().settle().report().settle();

// Where each of the three ConfigMaps is.
test.each([
  ["while the canary is unhealthy", (hub) => hub, ["ab", "a", ""]],
  ["once the canary has passed", (hub) => hub.report().settle(), ["ab", "ab", ""]],
  ["while an undo could bring it back", finish, ["ab", "ab", ""]],
  ["no longer than that", (hub) => finish(finish(hub).apply(mounting("web", confs[2])).settle()), ["", "ab", "ab"]],
  ["after a rollback", (hub) => finish(expire(hub)), ["ab", "", ""]],
  ["when the policy has gone", (hub) => finish(drop(hub)), ["ab", "a", ""]],
])("a cluster has a revision's dependency %s", (_name, change, expected) => {
  const hub = change(stalled(staged("Rollback"), mounting("web", confs[0]), mounting("web", confs[1]), ...confs));
  expect(confs.map((conf) => hub.where(conf).join(""))).toEqual(expected);
});

test("a canary that stays Progressing misses its deadline", () => {
  const hub = stalled(staged("Rollback"), web(1), web(2)).report("Progressing", "a").settle();
  expect(specsIn(hub)[0]).not.toEqual(specsIn(hub)[1]);
  const [canary, rest] = specsIn(expire(hub));
  expect(canary).toEqual(rest);
});
