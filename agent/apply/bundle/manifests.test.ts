import { expect, test } from "vitest";
import { settle, trespass } from "./manifests.ts";

test.each([
  ["apps/v1", false, {}],
  ["networking.k8s.io/v1", false, {}],
  ["gateway.networking.k8s.io/v1", true, { field: null }],
  ["example.test/v1", true, { field: null }],
])("settle: a null in the spec of %s", (apiVersion, hasCrd, spec) => {
  const manifest = { apiVersion, metadata: { namespace: null }, spec: { field: null } };
  settle(manifest, { defaultNamespace: "shop" }, hasCrd);
  expect(manifest).toEqual({ apiVersion, metadata: { namespace: "shop" }, spec });
});

test.each([
  ["in its namespace", "shop", true, true, undefined],
  ["in another", "bank", true, true, "OutsideNamespace"],
  ["cluster-scoped, though it names the namespace", "shop", false, true, "OutsideNamespace"],
  ["anywhere, in a ClusterBundle", "bank", true, false, undefined],
])("trespass: an object that is %s", (_, namespace, namespaced, confined, reason) => {
  expect(trespass({ metadata: { namespace } }, { namespaced }, { confined, defaultNamespace: "shop" })?.reason).toBe(
    reason,
  );
});
