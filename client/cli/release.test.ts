import { expect, test } from "vitest";
import { Annotation } from "../../kube/api/keys.ts";
import { awaitsRelease, releaseLines } from "./release.ts";

const identifier = (name) => ({ identifier: { kind: "ConfigMap", namespace: "default", name } });
const work = (metadata = {}, status = {}, spec = {}) => ({
  metadata: { namespace: "karmada-es-east", name: "web", generation: 2, ...metadata },
  spec: { workload: { manifests: [{ kind: "ConfigMap", metadata: { name: "a" } }] }, ...spec },
  status: {
    heldVersion: "v",
    conditions: [{ type: "Applied", observedGeneration: 2 }],
    manifestStatuses: ["a", "b"].map(identifier),
    ...status,
  },
});

test.each([
  ["held back", work(), true],
  ["released from an earlier version", work({ annotations: { [Annotation.release]: "u" } }), true],
  ["released", work({ annotations: { [Annotation.release]: "v" } }), false],
  ["edited since the agent answered", work({ generation: 3 }), false],
  ["applied", work({}, { heldVersion: undefined }), false],
])("a Work that is %s", (_, given, expected) => {
  expect(awaitsRelease(given)).toBe(expected);
});

test.each([
  ["an older spec", work(), ["  apply ConfigMap a", "  delete ConfigMap default/b"]],
  ["a deletion", work({ deletionTimestamp: "now" }), ["  delete ConfigMap default/a", "  delete ConfigMap default/b"]],
])("the list shows what %s would do", (_, given, lines) => {
  expect(releaseLines(given)).toEqual(["east: Work web", ...lines]);
});
