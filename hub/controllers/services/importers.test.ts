import { expect, test } from "vitest";
import { toExportFacts } from "../../../kube/api/export-facts.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { cluster, workEntry } from "../../../test/support/hub-objects.ts";
import type { Json } from "../../../test/support/server.ts";
import { judgeExports } from "./contract.ts";
import { automaticImports } from "./importers.ts";

const metadata = { namespace: "shop", name: "web" };
const held = (where: string, manifest: Json, annotations = {}) =>
  workEntry({ workload: { manifests: [manifest] } }, { namespace: `karmada-es-${where}`, annotations });
const IMPORT = { apiVersion: "multicluster.x-k8s.io/v1alpha1", kind: "ServiceImport", metadata };
const LEAVING = { [Annotation.removal]: '{"reason":"Deleted","message":""}' };

const namespace = (where: string, annotations = {}) =>
  held(where, { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } }, annotations);
const made = (where: string) => held(where, IMPORT, { [Annotation.serviceImport]: "shop/web" });
const copy = (where: string) =>
  held(where, { apiVersion: "v1", kind: "ConfigMap", metadata }, { [Annotation.template]: "ConfigMap/shop/web" });
const tenant = (spec: Json) => ({ claims: [{ tenant: "shop", spec }] });
const ONLY_A = tenant({ clusters: { clusterNames: ["a"] } });
const facts = toExportFacts({ uid: "u", createdAt: "2026-01-01T00:00:00Z", service: { ports: [{ port: 80 }] } });

test.each([
  ["the exporter, and wherever the namespace is", { works: [namespace("b")] }, "ab"],
  ["every cluster, for default", { service: "default/web" }, "abc"],
  ["no cluster, for a system namespace", { service: "kube-system/web" }, ""],
  ["no cluster that has a written import", { works: [namespace("b"), held("b", IMPORT)] }, "a"],
  ["no cluster outside the Tenant", { works: [namespace("b"), made("b")], tenancy: ONLY_A }, "a"],
  [
    "a cluster outside the Tenant while its copies are held",
    { works: [made("b"), copy("b"), copy("c")], tenancy: ONLY_A },
    "ab",
  ],
  ["no cluster, if the Tenant denies Services", { tenancy: tenant({ kinds: { deny: [{ kind: "Service" }] } }) }, ""],
  [
    "no cluster, once the Tenant denies imports, though other copies stay there",
    {
      works: [namespace("b"), made("b"), copy("b")],
      tenancy: tenant({ kinds: { deny: [{ group: "*", kind: "ServiceImport" }] } }),
    },
    "",
  ],
  [
    "only where it is, while Tenants disagree",
    { works: [namespace("b"), made("b")], tenancy: { claims: [], refusal: { reason: "TenantConflict" } } },
    "b",
  ],
  ["no cluster that the namespace waits to leave", { works: [namespace("b", LEAVING), made("b")] }, "a"],
  ["such a cluster while it has other copies", { works: [namespace("b", LEAVING), made("b"), copy("b")] }, "ab"],
  ["no cluster, with the option off", { works: [namespace("b")], isOn: false }, ""],
  [
    "only where it is, once the option is off",
    { works: [namespace("b"), namespace("c"), made("b")], isOn: false },
    "b",
  ],
  [
    "only where it is, until the exporter reports",
    { works: [namespace("b"), made("b")], exports: [{ cluster: "a" }] },
    "b",
  ],
  ["no cluster, once nothing is exported", { works: [namespace("b"), made("b"), copy("b")], exports: [] }, ""],
])("an import goes to %s", (_name, given: Json, expected) => {
  const { works = [], tenancy, isOn = true, service = "shop/web", exports = [{ cluster: "a", facts }] } = given;
  const hub = {
    automaticImports: isOn,
    works: { find: (index: Json, key: string) => works.filter((work: Json) => index(work).includes(key)) },
    clusters: { list: () => ["a", "b", "c"].map((name) => cluster(name)) },
    catalog: tenancy && { tenancyOf: () => tenancy },
  };
  expect([...automaticImports(hub, service, judgeExports(exports)).manifests.keys()].join("")).toBe(expected);
});
