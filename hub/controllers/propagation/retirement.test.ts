import { expect, test, vi } from "vitest";
import { RESOURCE_BINDINGS } from "../../../kube/api/binding.ts";
import { Annotation, Finalizer } from "../../../kube/api/keys.ts";
import { retireUnlessRestored } from "./retirement.ts";

const identity = "ConfigMap/shop/conf";
const metadata = {
  namespace: "shop",
  name: "conf-configmap",
  uid: "1",
  deletionTimestamp: "2026-01-01T00:00:00Z",
  finalizers: [Finalizer.binding],
  ownerReferences: [{ uid: "template" }],
};
const binding = {
  metadata,
  spec: { resource: { apiVersion: "v1", kind: "ConfigMap", namespace: "shop", name: "conf" } },
};

test.each([
  ["still waits for us, as after a restore", binding, 1],
  ["has been let go with its template", undefined, 0],
  ["has been let go, and waits for someone else", { metadata: { ...metadata, finalizers: ["example.com/audit"] } }, 0],
])("a collected binding without a status that %s", async (_name, live, made) => {
  const client = { get: async () => live, patch: async () => {}, create: vi.fn() };
  const bindings = { cacheFor: () => ({ resource: RESOURCE_BINDINGS, absorb: () => {} }) };
  const hub = { client, catalog: { bindings, worksOf: () => new Map() } };
  await retireUnlessRestored(hub, { annotation: Annotation.template, key: identity }, { identity, binding });
  expect(client.create).toHaveBeenCalledTimes(made);
});
