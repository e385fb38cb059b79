import { expect, test } from "vitest";
import type { TenantSpec } from "../../kube/api/tenant.ts";
import { kindRefusal, type TenancySources, tenancyFrom } from "./tenancy.ts";
import { fromConfigMap, toConfigMap } from "./tenant-record.ts";

const BY_NAME = { namespaces: ["shop"] };
const BY_LABEL = { namespaceSelector: { matchLabels: { team: "shop" } } };
const NEITHER = { namespaces: [] };
const tenant = (name: string, spec: TenantSpec) => ({ metadata: { name }, spec });
const wasNamed = { tenant: "one", spec: NEITHER, named: ["shop"], selected: [] };
const wasSelected = { tenant: "one", spec: BY_LABEL, named: [], selected: ["shop"] };
const sources = (given: Partial<TenancySources>) => ({ tenants: [], records: [], isRequired: false, ...given });

test.each([
  { name: "is in no Tenant", tenants: [tenant("one", BY_LABEL)], claims: [] },
  { name: "is named", tenants: [tenant("one", BY_NAME)], claims: ["one"] },
  { name: "is selected", tenants: [tenant("one", BY_LABEL)], labels: { team: "shop" }, claims: ["one"] },
  { name: "has lost its Tenant", records: [wasNamed], claims: ["one TenantDeleted"] },
  {
    name: "would be claimed by a deleted Tenant",
    records: [{ ...wasNamed, spec: BY_NAME, named: [] }],
    claims: ["one TenantDeleted"],
  },
  { name: "was relabelled", tenants: [tenant("one", BY_LABEL)], records: [wasSelected], claims: ["one NamespaceLeft"] },
  {
    name: "was relabelled into another Tenant",
    tenants: [tenant("one", BY_LABEL), tenant("two", { namespaceSelector: {} })],
    records: [wasSelected],
    claims: ["one NamespaceLeft", "two"],
  },
  {
    name: "was taken off the list",
    tenants: [tenant("one", NEITHER)],
    records: [wasNamed],
    claims: ["one NamespaceLeft"],
  },
  {
    name: "was moved by an admin",
    tenants: [tenant("one", NEITHER), tenant("two", BY_NAME)],
    records: [wasNamed],
    claims: ["two"],
  },
  { name: "needs a Tenant", isRequired: true, claims: [], refusal: "NoTenant" },
  {
    name: "needs a Tenant, and has lost it",
    isRequired: true,
    records: [wasNamed],
    claims: ["one TenantDeleted"],
    refusal: "NoTenant",
  },
  {
    name: "has two accounts",
    tenants: ["one", "two"].map((name) => tenant(name, { ...BY_NAME, serviceAccountName: name })),
    claims: ["one", "two"],
    refusal: "TenantConflict",
  },
])("a namespace that $name", ({ name: _, labels, claims, refusal, ...given }) => {
  const tenancy = tenancyFrom(sources(given), "shop", { name: "shop", labels });
  expect(tenancy.claims.map(({ tenant, lapsed }) => (lapsed ? `${tenant} ${lapsed}` : tenant))).toEqual(claims);
  expect(tenancy.refusal?.reason).toBe(refusal);
});

test("a namespace whose labels are not known yet waits, if a selector might claim it", () => {
  const refusalUnder = (spec: TenantSpec) =>
    tenancyFrom(sources({ tenants: [tenant("one", spec)] }), "new", undefined).refusal;
  expect([refusalUnder(BY_LABEL)?.reason, refusalUnder(BY_NAME)]).toEqual(["TenantUnknown", undefined]);
});

test("nothing binds a cluster-scoped object", () => {
  expect(tenancyFrom(sources({ isRequired: true }), undefined, undefined)).toEqual({ claims: [] });
});

const APPS = { group: "apps", kind: "*" };
test.each([
  { kinds: { deny: [APPS] }, allowed: ["Secret", "Bundle"] },
  { kinds: { deny: [{ kind: "Deployment" }] }, allowed: ["Secret", "Bundle"] },
  { kinds: { allow: [{ kind: "Deployment" }, { kind: "Secrets" }] }, allowed: ["Bundle"] },
  { kinds: { deny: [{ group: "*", kind: "Deployment" }] }, allowed: ["Secret", "Bundle"] },
  { kinds: { allow: [APPS] }, allowed: ["Deployment", "Bundle"] },
  { kinds: { allow: [] }, allowed: ["Bundle"] },
  {
    kinds: { allow: [{ group: "*", kind: "*" }], deny: [{ group: "towline.dev", kind: "Bundle" }] },
    allowed: ["Deployment", "Secret"],
  },
])("$kinds allows $allowed", ({ kinds, allowed }) => {
  const tenancy = { claims: [{ tenant: "one", spec: { kinds } }] };
  const types = Object.entries({ Deployment: "apps/v1", Secret: "v1", Bundle: "towline.dev/v1alpha1" });
  expect(types.flatMap(([kind, apiVersion]) => (kindRefusal(tenancy, { apiVersion, kind }) ? [] : kind))).toEqual(
    allowed,
  );
});

test("a record is read back, and a damaged one is not", () => {
  const stored = toConfigMap(wasSelected, "1");
  expect(fromConfigMap(stored).record).toEqual(wasSelected);
  for (const text of ["{", "null", "{}"])
    expect(fromConfigMap({ ...stored, data: { "record.json": text } }).record).toBeUndefined();
});
