import { expect, test } from "vitest";
import { deployment, onClusters, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import { forecastOf } from "../../plan/forecast.ts";
import { planTemplate } from "../../plan/plan.ts";
import { stepsOf } from "./steps.ts";

const web = (image) => deployment("shop", "web", 1, image);
const stages = [{ name: "canary", clusters: { clusterNames: ["a"] } }];
const staged = { ...policyFor(web("v1"), { stages, onFailure: "Rollback" }), kind: "RolloutPolicy" };

test.each([
  ["v2", "it was rolled back, and waits for towline rollout resume"],
  ["v3", ""],
])("after v2 was rolled back, a diff of %s says %j", (image, message) => {
  const hub = new MemoryHub(web("v1"), policyFor(web("v1"), onClusters("a", "b")), staged);
  hub.settle().report().settle().apply(web("v2")).settle();
  Object.assign(hub, { nowMs: hub.nowMs + 601_000 }).settle();
  const template = hub.apply(web(image)).template(web(image));
  const plan = planTemplate(forecastOf(hub, {}), template);
  expect(stepsOf(hub, { template, plan }, { isProposed: true, held: new Set() })).toMatchObject([
    { cluster: "a", message },
    { cluster: "b", message },
  ]);
});
