import { expect, test } from "vitest";
import { retentionRecordName } from "../../kube/api/retain.ts";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { identityOf } from "../../kube/meta/objects.ts";
import { decide, decidePrune, ownerOf } from "./decide.ts";
import { IMPLIED_HASH } from "./wanted.ts";

const interpreter = new Interpreter();

const map = { apiVersion: "v1", kind: "ConfigMap", namespace: "shop", name: "web" };
const namespace = { apiVersion: "v1", kind: "Namespace", name: "shop" };
const inventory = [{ ...map, uid: "u", fingerprint: "f" }];
const work = { name: "mine", uid: "w", generation: 2, overwrite: false, inventory };
const other = { name: "other", inventory: [map] };
const live = { metadata: { uid: "u" }, revision: { workUid: "w", generation: 2, hash: "h" }, fingerprint: "f" };
const dying = { ...live, metadata: { uid: "u", deletionTimestamp: "now" } };
const made = { ...live, created: true };
const implied = { ...made, revision: { hash: IMPLIED_HASH } };
const want = (ref, annotations) => ({
  ref,
  rules: interpreter.rulesOf(ref),
  identity: identityOf(ref),
  hash: "h",
  manifest: { metadata: { annotations } },
});
const resolving = (how) => want(map, { "work.karmada.io/conflict-resolution": how });
const at = (generation) => ({ ...live, revision: { workUid: "w", generation, hash: "different" } });
const overwriting = { ...work, overwrite: true };
const record = { name: retentionRecordName("u"), retainedBecause: "why", inventory };
const retained = { ...live, workName: record.name };
const retaining = (...objects) => ({ ...work, retention: { reason: "why", objects } });

test.each([
  ["converged", {}, "none"],
  ["paused", { live: { ...live, paused: true } }, "RepairPaused"],
  ["paused and behind", { live: { ...at(1), paused: true } }, "RepairPaused"],
  ["paused, to be adopted", { live: { ...live, paused: true }, owner: undefined, work: overwriting }, "RepairPaused"],
  ["missing", { live: undefined, owner: undefined }, "create"],
  ["drifted", { live: { ...live, fingerprint: "g" } }, "repair"],
  ["stripped of its revision", { live: { ...live, revision: undefined } }, "repair"],
  ["behind", { live: at(1), confirmed: false }, "update"],
  ["ahead of an unconfirmed store", { live: at(3), confirmed: false }, "AwaitingHub"],
  ["ahead of what the hub vouches for", { live: at(3) }, "update"],
  ["terminating", { live: dying }, "Terminating"],
  ["a stranger's", { owner: undefined }, "AlreadyExists"],
  ["a stranger's, and the Work overwrites", { owner: undefined, work: overwriting }, "adopt"],
  ["a stranger's, and the manifest overwrites", { owner: undefined, wanted: resolving("Overwrite") }, "adopt"],
  [
    "a stranger's, and the manifest aborts",
    { owner: undefined, work: overwriting, wanted: resolving("abort") },
    "AlreadyExists",
  ],
  ["another Work's, even with Overwrite", { owner: other, work: overwriting }, "OwnedByAnotherWork"],
  ["a stranger's Namespace", { owner: undefined, wanted: want(namespace) }, "shared"],
  ["the hub's own copy of a Foo's CRD", { owner: undefined, live: { ...live, keptByHub: true } }, "shared"],
  ["a Namespace that we left on an unjoin", { owner: undefined, wanted: want(namespace), live: made }, "adopt"],
  ["only another Bundle's default namespace", { owner: other, wanted: want(namespace), live: implied }, "adopt"],
  [
    "a stranger's, and only our default namespace",
    { owner: undefined, work: overwriting, wanted: { ...want(namespace), hash: IMPLIED_HASH } },
    "shared",
  ],
  ["retained", { owner: record, live: retained }, "adopt"],
  ["retained, though its record is lost", { owner: undefined, live: retained }, "adopt"],
  ["retained and paused", { owner: record, live: { ...retained, paused: true } }, "RepairPaused"],
  ["retained, but being deleted", { owner: record, live: { ...retained, ...dying } }, "Terminating"],
  ["marked as retained, but another Work's", { owner: other, live: retained }, "OwnedByAnotherWork"],
  ["a retained Namespace", { owner: record, wanted: want(namespace), live: retained }, "adopt"],
])("decide: an object that is %s", (_, input, outcome) => {
  const step = decide({ work, wanted: want(map), live, owner: work, confirmed: true, ...input });
  expect(step.reason ?? step.action).toBe(outcome);
});

test.each([
  ["ours", {}, "delete"],
  ["paused", { live: { ...live, paused: true } }, "wait"],
  ["paused and preserved", { live: { ...live, paused: true }, preserve: true }, "release"],
  ["a paused Namespace that we made", { ref: namespace, live: { ...made, paused: true } }, "wait"],
  ["gone", { live: undefined }, "forget"],
  ["a stranger's", { owner: undefined }, "forget"],
  ["another Work's", { owner: other }, "forget"],
  ["held by a finalizer", { live: dying }, "wait"],
  ["wanted by another Work", { successor: other, preserve: true }, "handOver"],
  ["preserved", { preserve: true }, "release"],
  ["a Bundle's, and asks to be kept", { isBundled: true, live: { ...live, asksToBeKept: true } }, "retain"],
  ["a template's, and asks Helm to keep it", { live: { ...live, asksToBeKept: true } }, "delete"],
  ["a default namespace that another Work uses", { ref: namespace, live: implied, occupant: other }, "retain"],
  ["a default namespace that its Bundle is emptying", { ref: namespace, live: implied, occupant: work }, "wait"],
  ["a Namespace that we adopted", { ref: namespace }, "release"],
  ["a Namespace that we made", { ref: namespace, live: made }, "deleteIfEmpty"],
  ["a Namespace in use", { ref: namespace, live: made, occupant: other }, "wait"],
  ["a Namespace being emptied", { ref: namespace, live: dying }, "forget"],
  ["the agent's own Namespace", { ref: namespace, live: made, homeNamespace: "shop" }, "release"],
  ["a Namespace, on an unjoin", { ref: namespace, live: made, work: { ...work, unjoining: true } }, "park"],
  ["to be retained", { work: retaining(map) }, "retain"],
  ["to be retained, and paused", { work: retaining(map), live: { ...live, paused: true } }, "retain"],
  ["to be retained, but wanted by another Work", { work: retaining(map), successor: other }, "handOver"],
  ["to be retained, but a stranger's", { work: retaining(map), owner: undefined }, "forget"],
  ["to be retained, on an unjoin", { work: { ...retaining(map), unjoining: true } }, "retain"],
  ["to be retained under another version", { work: retaining({ ...map, apiVersion: "v2" }) }, "retain"],
  [
    "to be retained, and named without a namespace",
    { work: retaining({ ...map, namespace: "" }), ref: { ...map, namespace: "default" } },
    "retain",
  ],
  [
    "to be retained, and named with a needless one",
    { work: retaining({ ...namespace, namespace: "x" }), ref: namespace },
    "retain",
  ],
  [
    "only the namesake of what is retained",
    { work: retaining({ ...map, kind: "Secret" }, { ...map, namespace: "x" }) },
    "delete",
  ],
])("decidePrune: an object that is %s", (_, input, action) => {
  const rules = interpreter.rulesOf(input.ref ?? map);
  expect(decidePrune({ work, ref: map, rules, live, owner: work, homeNamespace: "home", ...input }).action).toBe(
    action,
  );
});

test.each([
  ["its annotations first", { workNamespace: "es", workName: "other" }, "other"],
  ["the recorded UID where they are gone", {}, "mine"],
  ["neither for another cluster's marks", { workNamespace: "x", workName: "mine", metadata: { uid: "v" } }, undefined],
])("ownerOf goes by %s", (_, marks, name) => {
  expect(ownerOf({ ...live, ...marks }, identityOf(map), [work, other], "es")?.name).toBe(name);
});
