import { expect, test } from "vitest";
import { Annotation, Finalizer } from "../../kube/api/keys.ts";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { hashJson } from "../../kube/meta/json.ts";
import { claim, workEntry } from "../../test/support/hub-objects.ts";
import { configMap, crd } from "../../test/support/manifests.ts";
import type { WorkEntry } from "../model/work.ts";
import { isHeld, type OrderHead, orderHead, specFor, statusDigestEntry } from "./orders.ts";

const interpreter = new Interpreter();

const work = (metadata = {}): WorkEntry => ({
  metadata: { name: "web", uid: "uid", generation: 1, finalizers: [Finalizer.work], ...metadata },
  specJson: "{}",
  specHash: "spec",
  status: undefined,
});
const plain = orderHead(interpreter, work(), false) as OrderHead;
const deleted = { deletionTimestamp: "2030-01-01T00:00:00Z" };
const marked = { annotations: { [Annotation.unjoining]: "true" } };

test.each([
  ["without its finalizer", work({ finalizers: ["other"] })],
  ["whose deletion is unchecked", { ...work(deleted), doubt: "unchecked" }],
  ["deleted by accident", { ...work(deleted), doubt: "accident" }],
  ["that is abandoned", work({ ...deleted, annotations: { [Annotation.abandoned]: "true" } })],
  ["that is yet to prune an orphan", work({ annotations: { [Annotation.prune]: "v" } })],
])("a Work %s gives no order", (_name, entry) => {
  expect(orderHead(interpreter, entry, false)).toBeUndefined();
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
  const head = orderHead(interpreter, work(metadata), leaving) as OrderHead;
  expect(head).toMatchObject(shape);
  expect(isHeld(head, plain)).toBe(false);
});

test("a leaving cluster changes no order until the Work is deleted", () => {
  expect(isHeld(orderHead(interpreter, work(marked), true) as OrderHead, plain)).toBe(true);
});

test("a stored status hashes as the agent sent it, without the hub's timestamps", () => {
  const applied = { type: "Applied", status: "True", reason: "Applied", message: "" } as const;
  const status = { conditions: [{ ...applied, lastTransitionTime: "2030-01-01T00:00:00Z" }], manifestStatuses: [] };
  expect(statusDigestEntry({ ...work(), status }).hash).toBe(hashJson({ conditions: [applied], manifestStatuses: [] }));
  expect(statusDigestEntry(work()).hash).toBe("");
});

const [data, conf] = [claim("data"), configMap("shop", "conf")];
const volume = { apiVersion: "v1", kind: "PersistentVolume", metadata: { name: "disk" } };
const withdrawn = (retain?) => ({
  ...deleted,
  annotations: { [Annotation.retainedBecause]: "why", [Annotation.retain]: retain },
});
const holding = (manifests, metadata) => workEntry({ workload: { manifests } }, metadata);

test.each([
  ["a deletion retains nothing", deleted, undefined],
  ["nor does a Work that is yet to be deleted", { annotations: withdrawn().annotations }, undefined],
  ["a withdrawal retains claims and volumes", withdrawn(), ["shop/data", "/disk"]],
  ["or all that the Work says", withdrawn("true"), ["shop/conf", "shop/data", "/disk"]],
])("%s", (_name, metadata, objects) => {
  const { retention } = orderHead(interpreter, holding([conf, data, volume], metadata), false) as OrderHead;
  expect(retention?.objects.map(({ namespace, name }) => `${namespace}/${name}`)).toEqual(objects);
  expect(retention?.reason).toBe(objects && "why");
});

test("a change in what is retained is a new order", () => {
  const hashes = [deleted, withdrawn(), withdrawn("true")].map(
    (each) => orderHead(interpreter, holding([conf, data], each), false)?.hash,
  );
  expect(new Set(hashes).size).toBe(3);
});

test.each([
  ["a withdrawn claim", [data], withdrawn(), true],
  ["a deleted claim", [data], deleted, undefined],
  ["a deleted CRD", [crd("Thing")], deleted, true],
  ["a CRD that is wanted", [crd("Thing")], {}, undefined],
  ["a CRD on an unjoin, which every agent keeps", [crd("Thing")], { ...deleted, ...marked }, undefined],
])(
  "whether an agent that cannot retain is told to preserve %s",
  (_name, manifests, metadata, preserveResourcesOnDeletion) => {
    const entry = holding(manifests, metadata);
    const head = orderHead(interpreter, entry, false) as OrderHead;
    expect(JSON.parse(specFor(interpreter, entry, head, false))).toEqual({
      workload: { manifests },
      preserveResourcesOnDeletion,
    });
    expect(specFor(interpreter, entry, head, true)).toBe(entry.specJson);
  },
);
