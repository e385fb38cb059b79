import { expect, test } from "vitest";
import { Annotation, Finalizer } from "../../kube/api/keys.ts";
import { hashJson } from "../../kube/json.ts";
import type { WorkEntry } from "../model/work.ts";
import { isHeld, type OrderHead, orderHead, statusDigestEntry } from "./orders.ts";

const work = (metadata = {}): WorkEntry => ({
  metadata: { name: "web", uid: "uid", generation: 1, finalizers: [Finalizer.work], ...metadata },
  specJson: "{}",
  specHash: "spec",
  status: undefined,
});
const plain = orderHead(work(), false) as OrderHead;
const deleted = { deletionTimestamp: "2030-01-01T00:00:00Z" };
const marked = { annotations: { [Annotation.unjoining]: "true" } };

test.each([
  ["without its finalizer", work({ finalizers: ["other"] })],
  ["whose deletion is unchecked", { ...work(deleted), doubt: "unchecked" }],
  ["deleted by accident", { ...work(deleted), doubt: "accident" }],
  ["that is abandoned", work({ ...deleted, annotations: { [Annotation.abandoned]: "true" } })],
  ["that is yet to prune an orphan", work({ annotations: { [Annotation.prune]: "v" } })],
])("a Work %s gives no order", (_name, entry) => {
  expect(orderHead(entry, false)).toBeUndefined();
});

test.each([
  ["overwrite", { annotations: { [Annotation.conflictResolution]: "Overwrite" } }, false, { overwrite: true }],
  ["deletion", deleted, false, { deleting: true, unjoining: false }],
  ["deletion from a leaving cluster", deleted, true, { deleting: true, unjoining: true }],
  ["deletion marked as an unjoin", { ...deleted, ...marked }, false, { deleting: true, unjoining: true }],
  ["a new Work of the same name", { uid: "new" }, false, { uid: "new" }],
  ["a release", { annotations: { [Annotation.release]: "v" } }, false, { release: "v" }],
  ["another lineage", { annotations: { [Annotation.lineage]: "a,b" } }, false, { lineage: ["a", "b"] }],
  ["a new generation", { generation: 2 }, false, { generation: 2 }],
])("%s is a new order", (_name, metadata, leaving, shape) => {
  const head = orderHead(work(metadata), leaving) as OrderHead;
  expect(head).toMatchObject(shape);
  expect(isHeld(head, plain)).toBe(false);
});

test("a leaving cluster changes no order until the Work is deleted", () => {
  expect(isHeld(orderHead(work(marked), true) as OrderHead, plain)).toBe(true);
});

test("a stored status hashes as the agent sent it, without the hub's timestamps", () => {
  const applied = { type: "Applied", status: "True", reason: "Applied", message: "" } as const;
  const status = { conditions: [{ ...applied, lastTransitionTime: "2030-01-01T00:00:00Z" }], manifestStatuses: [] };
  expect(statusDigestEntry({ ...work(), status }).hash).toBe(hashJson({ conditions: [applied], manifestStatuses: [] }));
  expect(statusDigestEntry(work()).hash).toBe("");
});
