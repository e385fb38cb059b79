import { expect, test } from "vitest";
import { fingerprintOf, hasHandEdits } from "../observe/managed-fields.ts";
import { takenEntries, withTaken } from "./takeover.ts";

const entry = (manager, fieldsV1, rest = {}) => ({ manager, operation: "Update", apiVersion: "v1", fieldsV1, ...rest });
const ours = (fieldsV1) => entry("towline", fieldsV1, { operation: "Apply" });
const object = (managedFields, spec) => ({ apiVersion: "v1", metadata: { managedFields }, spec });
const declared = ours({ "f:spec": { "f:containers": { 'k:{"name":"web"}': { ".": {}, "f:image": {} } } } });
const web = { name: "web", image: "web:1" };

test.each([
  ["a default", { containers: [{ ...web, imagePullPolicy: "Always" }], replicas: 1 }, false],
  ["an injected list item", { containers: [{ name: "proxy", image: "proxy:1" }, web] }, false],
  ["a changed value", { containers: [{ ...web, image: "web:2" }] }, true],
  ["a removed list item", { containers: [] }, true],
])("fingerprintOf and %s", (_, spec, drifts) => {
  const before = fingerprintOf(object([declared], { containers: [web] }));
  expect(fingerprintOf(object([declared], spec)) !== before).toBe(drifts);
});

test.each([
  ["kubectl-edit", undefined, true],
  ["helm", undefined, true],
  ["kubectl-rollout", undefined, false],
  ["kubectl", "status", false],
  ["kube-controller-manager", undefined, false],
])("hasHandEdits: %s on subresource %s is %s", (manager, subresource, expected) => {
  expect(hasHandEdits(object([declared, entry(manager, {}, { subresource })]))).toBe(expected);
});

test("a repair takes people's fields, but no finalizer and nothing of a controller's", () => {
  const operator = entry("operator", { "f:data": { "f:c": {} } });
  const byHand = entry("kubectl-edit", { "f:data": { "f:b": {} }, "f:metadata": { "f:finalizers": {} } });
  const live = object([ours({ "f:data": { "f:a": {} } }), byHand, operator]);
  expect(withTaken(live, takenEntries({}, live, live, "handEdits"))).toEqual([
    { ...ours({ "f:data": { "f:a": {}, "f:b": {} } }), fieldsType: "FieldsV1" },
    operator,
  ]);
});

test("a map that we declared empty may be filled", () => {
  const managers = [ours({ "f:spec": { "f:resources": {} } })];
  expect(fingerprintOf(object(managers, { resources: { cpu: 1 } }))).toBe(
    fingerprintOf(object(managers, { resources: {} })),
  );
});

test("a retained count may change, and change hands", () => {
  const retaining = (fields, replicas) => {
    const live = object([ours({ "f:metadata": { "f:name": {} }, "f:spec": fields })], { replicas });
    return { ...live, metadata: { ...live.metadata, annotations: { "towline.dev/retained": "spec.replicas" } } };
  };
  expect(fingerprintOf(retaining({}, 7))).toBe(fingerprintOf(retaining({ ".": {}, "f:replicas": {} }, 2)));
});
