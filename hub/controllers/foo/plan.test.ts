import { expect, test } from "vitest";
import { contentsOf } from "./manifests.ts";
import { planCluster } from "./plan.ts";

const map = (name, rest = {}) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, ...rest });
const contents = (manifests, name = "kit") => contentsOf({ metadata: { namespace: "ops", name }, spec: { manifests } });

function workFor(manifest, applied = { status: "True" }) {
  const [{ workName, draft }] = contents([manifest]).parcels;
  return {
    metadata: { name: workName, generation: 1, labels: draft.labels, annotations: draft.annotations },
    specJson: JSON.stringify(draft.spec),
    specHash: draft.specHash,
    status: { conditions: [{ type: "Applied", observedGeneration: 1, message: "no", ...applied }] },
  };
}

const [a, b] = [map("a"), map("b")];
const retyped = map("a", { kind: "Secret" });

test.each([
  ["is converged", [a, b], [], 0, 0],
  ["is reordered", [b, a], [], 0, 0],
  ["changes a manifest", [map("a", { data: {} }), b], [], 1, 0],
  ["changes a version", [map("a", { apiVersion: "v2" }), b], [], 1, 0],
  ["drops a manifest", [b], [], 0, 1],
  ["repeats a manifest", [a, b, map("a", { metadata: { name: "a", namespace: "default" } })], [], 0, 0],
  ["loses a kind", [map("a", { kind: undefined }), b], [], 0, 0],
  ["loses a name", [map(undefined), b], [], 0, 0],
  ["drops one beside a malformed other", [map("b", { kind: 1 })], [], 0, 1],
  ["changes a kind", [retyped, b], [], 1, 0],
  ["misspells a kind", [retyped, b], [workFor(retyped, { status: "False", reason: "UnknownKind" })], 0, 0],
  ["has changed a kind with success", [retyped, b], [workFor(retyped)], 0, 1],
])("a Foo that %s", (_, manifests, more, writes, removals) => {
  const { write, remove } = planCluster(contents(manifests), [workFor(a), workFor(b), ...more]);
  expect([write.length, remove.length]).toEqual([writes, removals]);
});

test("a Work that is still going is waited for", () => {
  const going = workFor(a);
  going.metadata.deletionTimestamp = "now";
  expect(planCluster(contents([a]), [going])).toEqual({
    write: [],
    remove: [],
    failures: [],
    pending: ["ConfigMap a"],
  });
});

test("long names that differ at the end give different, valid names and labels", () => {
  const texts = ["a", "b"].flatMap((last) => {
    const [{ workName, draft }] = contents([a], "x".repeat(252) + last).parcels;
    return [workName, draft.labels["foo.toolkit.firefly.io/name"]];
  });
  expect(new Set(texts.filter((text) => /^[a-z0-9][-a-z0-9]{0,62}$/.test(text))).size).toBe(4);
});
