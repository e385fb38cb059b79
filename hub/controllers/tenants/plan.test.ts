import { expect, test } from "vitest";
import type { Tenant, TenantSpec } from "../../../kube/api/tenant.ts";
import type { Claim } from "../../model/tenancy.ts";
import { recordFor, tenantStatus } from "./plan.ts";

const tenant = (spec: TenantSpec): Tenant => ({ apiVersion: "", kind: "Tenant", metadata: { name: "shop" }, spec });
const OWN: Claim = { tenant: "shop", spec: {} };
const namespace = (name: string, claims = [OWN], labels = {}) => ({ metadata: { name, labels }, tenancy: { claims } });
const around = {
  bound: [namespace("web")],
  clusters: [{ metadata: { name: "east" } }],
  kinds: [
    { apiVersion: "networking.k8s.io/v1", kind: "Ingress" },
    { apiVersion: "a.test/v1", kind: "Gadget" },
  ],
};

test.each([
  { spec: {}, said: ["Enforced"] },
  { spec: {}, bound: [], said: ["NoNamespaces"] },
  { spec: { clusters: { clusterNames: ["eats"] } }, said: ["NoClusters", "UnknownName"] },
  { spec: { kinds: { deny: [{ kind: "Ingress" }] } }, said: ["Enforced"] },
  { spec: { kinds: { deny: [{ group: "a.test", kind: "Ingress" }] } }, said: ["Enforced", "UnknownName"] },
  { spec: { kinds: { deny: [{ kind: "Ingres" }] } }, said: ["Enforced"] },
  { spec: { kinds: { deny: [{ kind: "Gagdet" }] } }, said: ["Enforced", "UnknownName"] },
  { spec: { kinds: { allow: [{ kind: "Ingress" }] } }, said: ["Enforced", "UnknownName"] },
  { spec: { kinds: { allow: [{ group: "*", kind: "Ingresses" }] } }, said: ["Enforced", "UnknownName"] },
  {
    spec: {
      kinds: {
        deny: [
          { group: "*", kind: "Ingress" },
          { group: "a.test", kind: "Widget" },
        ],
      },
    },
    said: ["Enforced"],
  },
  { spec: {}, bound: [namespace("web", [OWN, { tenant: "audit", spec: {} }])], said: ["Enforced", "NamespaceShared"] },
  {
    spec: {},
    bound: [namespace("web", [{ ...OWN, lapsed: "NamespaceLeft" }])],
    said: ["Enforced", "AwaitingConfirmation"],
  },
])("the Tenant $spec says $said", ({ spec, bound = around.bound, said }) => {
  expect(tenantStatus(tenant(spec), { ...around, bound }).conditions?.map(({ reason }) => reason)).toEqual(said);
});

test("a namespace that was once selected is recorded so, whatever its labels are now", () => {
  const shop = tenant({ namespaces: ["web"], namespaceSelector: { matchLabels: { team: "shop" } } });
  const first = recordFor(shop, [namespace("db", [OWN], { team: "shop" }), namespace("web")], undefined);
  expect(first).toMatchObject({ named: ["web"], selected: ["db"] });
  expect(recordFor(shop, [namespace("db"), namespace("web")], first)).toEqual(first);
});
