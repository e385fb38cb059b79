import { expect, test } from "vitest";
import { asksToBeKept, compareHooks, describeSkippedHook, hookOf } from "./helm.ts";

const job = (annotations) => ({ kind: "Job", metadata: { name: "step", annotations } });

test.each([
  [" Pre-Install , post-upgrade", ["pre-install", "post-upgrade"], undefined],
  ["test", [], undefined],
  ["pre-upgrade,pre-rollback", ["pre-upgrade"], "Job step (pre-rollback)"],
  ["pre-install,crd-install", [], "Job step (pre-install, crd-install)"],
  ["", [], "Job step (no event)"],
])("the hook %j runs at %j", (value, events, warning) => {
  const manifest = job({ "helm.sh/hook": value });
  expect([hookOf(manifest).events, describeSkippedHook(manifest)]).toEqual([events, warning]);
});

test("weights and policies have Helm's defaults", () => {
  expect(hookOf(job(null))).toBeUndefined();
  expect(hookOf(job({ "helm.sh/hook": "test", "helm.sh/hook-weight": "1.5" }))).toMatchObject({
    weight: 0,
    deletePolicies: ["before-hook-creation"],
  });
  expect(asksToBeKept(job({ "helm.sh/resource-policy": " Keep" }))).toBe(true);
});

test("hooks run by weight, then name, then kind", () => {
  const order = [
    { weight: -10, name: "z", kind: "Job" },
    { weight: -2, name: "a", kind: "ServiceAccount" },
    { weight: -2, name: "a", kind: "Job" },
    { weight: -2, name: "a", kind: "Certificate" },
    { weight: -2, name: "b", kind: "Secret" },
  ];
  expect(order.toReversed().sort(compareHooks)).toEqual(order);
});
