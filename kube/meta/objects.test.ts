import * as fc from "fast-check";
import { expect, test } from "vitest";
import {
  compareText,
  decodeSecretData,
  encodeSecretData,
  identityOf,
  keyOf,
  nameOfKey,
  splitIdentity,
} from "./objects.ts";

test.each([
  ["v1", "Service", { namespace: "shop", name: "web" }, "Service/shop/web"],
  ["apps/v1", "Deployment", { namespace: "shop", name: "web" }, "Deployment.apps/shop/web"],
  ["apps/v2", "Deployment", { namespace: "shop", name: "web" }, "Deployment.apps/shop/web"],
  ["a.io/v1", "Role", { name: "system:view" }, "Role.a.io/system:view"],
])("the identity of a %s %s leads back to its name", (apiVersion, kind, name, identity) => {
  expect(identityOf({ apiVersion, kind, ...name })).toBe(identity);
  expect(splitIdentity(identity).groupKind).toBe(identity.split("/")[0]);
  expect(nameOfKey(splitIdentity(identity).key)).toEqual(name);
});

test("an empty namespace is no namespace", () => expect(keyOf({ namespace: "", name: "a" })).toBe("a"));

test("Secret data survives encoding", () => {
  const property = fc.property(fc.dictionary(fc.string(), fc.string({ unit: "grapheme" })), (data) => {
    expect(decodeSecretData({ data: encodeSecretData(data) })).toEqual({ ...data });
  });
  return fc.assert(property, { seed: 1 });
});

test("text is ordered by code unit", () => {
  expect(["b", "é", "a", "B", "a"].sort(compareText)).toEqual(["B", "a", "a", "b", "é"]);
});
