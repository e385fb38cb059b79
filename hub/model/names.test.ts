import * as fc from "fast-check";
import { expect, test } from "vitest";
import { chooseName, isSubdomain } from "../../kube/api/names.ts";
import { customaryBindingName, customaryWorkName } from "./names.ts";

test("names are Karmada's", () => {
  const nginx = { apiVersion: "apps/v1", kind: "Deployment", namespace: "default", name: "nginx" };
  expect(customaryWorkName(nginx)).toBe("nginx-687f7fb96f");
  expect(customaryBindingName(nginx)).toBe("nginx-deployment");
  expect(customaryBindingName({ ...nginx, kind: "Role", name: "App:read" })).toBe("app.read-role");
});

test("a chosen name is valid and free, and customary where it can be", () => {
  const text = fc.oneof(fc.string({ unit: "binary" }), fc.stringMatching(/^[a-z.-]{1,300}$/, { size: "max" }));
  const property = fc.property(text, (customary) => {
    const first = chooseName(customary, "a", () => false);
    const second = chooseName(customary, "b", (name) => name === first);
    const third = chooseName(customary, "b", (name) => name === first || name === second);
    expect([first, second, third].filter(isSubdomain)).toHaveLength(3);
    expect(new Set([first, second, third]).size).toBe(3);
    expect(first === customary).toBe(isSubdomain(customary));
  });
  return fc.assert(property, { seed: 1, numRuns: 300 });
});
