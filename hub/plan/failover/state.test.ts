import { describe, expect, test } from "vitest";
import { TaintKey } from "../../../kube/api/keys.ts";
import { cluster } from "../../../test/support/hub-objects.ts";
import { configMap, deployment, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import { specOf } from "../../model/work.ts";
import { readState, unreadableRules } from "./state.ts";

const preserving = (jsonPath) => ({ rules: [{ aliasLabelName: "job", jsonPath }] });
const STATUS = {
  job: { id: "x1", done: false },
  list: [
    { type: "A", n: 1 },
    { type: "B", n: 2 },
  ],
  text: "a b",
};

test.each([
  ["{ .job.id }", "x1"],
  ["{$.job.done}", "false"],
  ["{.list[0].n}-{.list[-1].n}", "1-2"],
  ['{.list[?(@.type=="B")].n}', "2"],
])("%s gives %s", (path, job) => {
  expect(readState(preserving(path), STATUS)).toEqual({ labels: { job } });
});

test.each([
  ["{.job.missing}", "has nothing at"],
  ["{.list[5]}", "has nothing at"],
  ["{.text}", "not a valid label value"],
  ["{.job}", "not a valid label value"],
  ["{.list[*].n}", "not a valid label value"],
  ["{..id}", "cannot be read"],
])("%s gives no label", (path, problem) => {
  expect(readState(preserving(path), STATUS)).toEqual({ labels: {}, problem: expect.stringContaining(problem) });
  const early = [...unreadableRules({ failover: { cluster: { statePreservation: preserving(path) } } })];
  expect(early).toHaveLength(Number(problem === "cannot be read"));
});

describe("a failover", () => {
  const web = deployment("shop", "web");
  const placement = {
    clusterAffinities: ["a", "b", "c"].map((name) => ({ affinityName: name, clusterNames: [name] })),
  };
  const statePreservation = preserving("{.job.id}");
  const failed = (name, key = "broken") => cluster(name, {}, { taints: [{ key, effect: "NoExecute" }] });
  const start = (failover, object = web) => new MemoryHub(object, policyFor(object, { placement, failover })).settle();
  const labels = (hub) =>
    Object.fromEntries(
      Array.from(hub.worksOf("Deployment.apps/shop/web"), ([name, work]) => [
        name,
        specOf(work).workload.manifests[0].metadata.labels.job ?? "none",
      ]),
    );

  test.each(["Directly", "Gracefully"])("under %s labels the new copy, for good", (purgeMode) => {
    const hub = start({ cluster: { purgeMode, statePreservation } }).reportStatus(web, "a", STATUS);
    expect(labels(hub.settle())).toEqual({ a: "none" });
    expect(labels(hub.apply(failed("a")).settle().report().settle())).toEqual({ b: "x1" });
    // This copy fails before it has a state of its own.
    expect(labels(hub.apply(failed("b")).settle().report().settle())).toEqual({ c: "x1" });
  });

  test("of the application does too", () => {
    const application = { decisionConditions: { tolerationSeconds: 0 }, purgeMode: "Directly", statePreservation };
    const hub = start({ application }).reportStatus(web, "a", STATUS);
    hub.worksOf("Deployment.apps/shop/web").get("a").status.manifestStatuses[0].health = "Unhealthy";
    expect(labels(hub.settle())).toEqual({ b: "x1" });
  });

  test("waits for state that is missing, and says so, but a drain does not", () => {
    const hub = start({ cluster: { statePreservation } }).report().apply(failed("a")).settle();
    expect(hub.where(web)).toEqual(["a"]);
    expect(hub.plan(web).conditions).toContainEqual(expect.objectContaining({ reason: "StateMissing" }));
    expect(labels(hub.apply(failed("a", TaintKey.drain)).settle().report().settle())).toEqual({ b: "none" });
  });

  test("moves an object that can have no state", () => {
    const settings = configMap("shop", "settings");
    const hub = start({ cluster: { statePreservation } }, settings).report();
    expect(hub.apply(failed("a")).settle().report().settle().where(settings)).toEqual(["b"]);
  });
});
