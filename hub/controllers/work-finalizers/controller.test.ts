import { expect, test } from "vitest";
import type { Cluster } from "../../../kube/api/cluster.ts";
import { Annotation, Finalizer } from "../../../kube/api/keys.ts";
import { wantsFinalizer } from "./controller.ts";

const enrolled = { metadata: { name: "east" }, spec: { registrationId: "id" } } as Cluster;
const unenrolled = { metadata: { name: "east" } } as Cluster;
const held = { finalizers: [Finalizer.work] };
const deleted = { deletionTimestamp: "2030-01-01T00:00:00Z" };
const forced = { annotations: { [Annotation.force]: "true" } };

test.each([
  ["is added to a new Work", {}, enrolled, true],
  ["is not added where there is no Cluster", {}, undefined, false],
  ["stays while the Cluster is missing", held, undefined, true],
  ["ignores force before deletion", { ...held, ...forced }, enrolled, true],
  ["waits for the agent", { ...held, ...deleted }, enrolled, true],
  ["is not added during deletion", deleted, enrolled, false],
  ["goes by force", { ...held, ...deleted, ...forced }, enrolled, false],
  ["goes where no agent has enrolled", { ...held, ...deleted }, unenrolled, false],
  ["goes where there is no Cluster", { ...held, ...deleted }, undefined, false],
])("the finalizer %s", (_name, metadata, cluster, wanted) => {
  const work = { metadata: { name: "web", ...metadata }, specJson: "{}", specHash: "", status: undefined };
  expect(wantsFinalizer(work, cluster)).toBe(wanted);
});
