import { expect, test } from "vitest";
import { groupOfNamespace } from "./fairness.ts";
import { tenancyFrom } from "./tenancy.ts";

test("a Tenant's namespaces are one group, which a namespace of the Tenant's name is not in", () => {
  const tenants = [{ metadata: { name: "shop" }, spec: { namespaces: ["a", "b"] } }];
  const hub = { tenancyOf: (name) => tenancyFrom({ tenants, records: [], isRequired: false }, name, { name }) };
  const groups = ["a", "b", "shop", undefined].map((namespace) => groupOfNamespace(hub, namespace));
  expect(groups).toEqual(["Tenant/shop", "Tenant/shop", "shop", ""]);
});
