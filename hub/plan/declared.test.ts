import { expect, test } from "vitest";
import { Annotation } from "../../kube/api/keys.ts";
import { byWeights, deployment, onClusters, policyFor } from "../../test/support/manifests.ts";
import { MemoryHub } from "../../test/support/memory-hub.ts";
import { omissionOf } from "./declared.ts";

const bound = (replicas, remembered?) => ({
  metadata: { annotations: { [Annotation.omittedCount]: remembered } },
  spec: { replicas },
});

test.each([
  ["is new", "creation", undefined, 1, "1"],
  ["was applied", "user", bound(3, "3"), undefined, "declared"],
  ["was dropped", "default", bound(3), 3, "3"],
  ["was dropped earlier", "default", bound(3, "3"), 3, "3"],
  ["was declared and then dropped", "default", bound(1, "declared"), 1, "1"],
  ["its creator wrote later", "creation", bound(3), undefined, "declared"],
  ["the last release bound", "creation", bound(1), undefined, "unedited@4"],
  ["is unedited since the upgrade", "default", bound(1, "unedited@4"), undefined, "unedited@4"],
  ["is edited since the upgrade", "default", bound(1, "unedited@3"), 1, "1"],
])("a count of 1 that %s", (_, countOrigin, binding, count, annotation) => {
  expect(omissionOf({ countOrigin, metadata: { generation: 4 } }, binding)).toEqual({ count, annotation });
});

const web = deployment("shop", "web", 1);
web.metadata.managedFields = [{ manager: "kubectl", operation: "Apply", fieldsV1: { "f:spec": { "f:selector": {} } } }];
const overriders = { plaintext: [{ path: "/spec/replicas", operator: "replace", value: 4 }] };
const override = { ...policyFor(web, { overrideRules: [{ overriders }] }), kind: "OverridePolicy" };

test.each([
  ["duplicated", [policyFor(web, onClusters("a"))], 1, "true"],
  ["divided", [policyFor(web, byWeights({ a: 1 }))], 1, undefined],
  ["overridden", [policyFor(web, onClusters("a")), override], 4, undefined],
])("an omitted count that is %s", (_, policies, replicas, mark) => {
  const [manifest] = new MemoryHub(web, ...policies).settle().plan(web).works.get("a").spec.workload.manifests;
  expect([manifest.spec.replicas, manifest.metadata.annotations[Annotation.yieldsReplicas]]).toEqual([replicas, mark]);
});
