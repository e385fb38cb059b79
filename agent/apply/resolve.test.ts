import { expect, test } from "vitest";
import { Annotation } from "../../kube/api/keys.ts";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { resolve } from "./resolve.ts";

const interpreter = new Interpreter();

const discovery = {
  find: ({ apiVersion, kind }) =>
    kind === "Unknown"
      ? undefined
      : { apiVersion, kind, plural: "things", namespaced: true, watchable: kind !== "Review" },
};
const manifest = (metadata, kind = "ConfigMap") => ({ apiVersion: "v1", kind, metadata });

test.each([
  ["no name", manifest({}), "InvalidManifest", /metadata\.name is missing/],
  ["a list for labels", manifest({ name: "b", labels: [] }), "InvalidManifest", /labels is not a map/],
  ["a number for a namespace", manifest({ name: "b", namespace: 1 }), "InvalidManifest", /namespace is not a string/],
  ["a name that no URL can hold", manifest({ name: ".." }), "InvalidManifest", /\.\./],
  ["a second copy", manifest({ name: "a", namespace: "default" }), "InvalidManifest", /same object as manifest 0/],
  ["a kind that is not stored", manifest({ name: "b" }, "Review"), "InvalidManifest", /not a stored object/],
  ["a kind that is not served", manifest({ name: "b" }, "Unknown"), "UnknownKind", /does not serve Unknown/],
])("a manifest with %s fails alone", (_, bad, reason, message) => {
  expect(
    resolve(
      { workload: { manifests: [manifest({ name: "a" }), bad] } },
      { discovery, interpreter, homeNamespace: "agent" },
    ),
  ).toMatchObject([
    { ordinal: 0, wanted: { ref: { namespace: "default", name: "a" } } },
    { ordinal: 1, failure: { reason, message: expect.stringMatching(message) } },
  ]);
});

const placed = (namespace) => ({ namespace, annotations: { [Annotation.bindingNamespace]: namespace ?? "default" } });

test.each([
  ["a template in it", "ops", placed("ops"), false, "ReservedNamespace"],
  ["a template that defaults to it", "default", placed(undefined), false, "ReservedNamespace"],
  ["an imported Service in it", "ops", { namespace: "ops" }, true, "ReservedNamespace"],
  ["a template elsewhere", "ops", placed("shop"), false, undefined],
  ["an imported Service elsewhere", "ops", { namespace: "shop" }, true, undefined],
  ["an admin's own Work in it", "ops", { namespace: "ops" }, false, undefined],
])("the agent's own namespace, and %s", (_, homeNamespace, metadata, isImport, reason) => {
  const spec = { workload: { manifests: [manifest({ name: "a", ...metadata })] } };
  const [{ wanted, failure }] = resolve(spec, { discovery, interpreter, homeNamespace }, isImport);
  expect([failure?.reason, wanted?.ref.name]).toEqual([reason, reason ? undefined : "a"]);
});
