import { expect, test } from "vitest";
import { missingVerb, rulesOfEdit } from "./editable-kinds.ts";

const labels = { "rbac.authorization.k8s.io/aggregate-to-edit": "true" };
const rule = (group, resource, more = {}) => ({ apiGroups: [group], resources: [resource], verbs: ["*"], ...more });
const part = (name, ...rules) => ({ metadata: { name, labels }, rules });
const edit = (...rules) => ({ metadata: { name: "edit" }, aggregationRule: {}, rules });

const DEPLOYMENTS = rule("apps", "deployments");
const GADGETS = rule("example.test", "gadgets");
const RESOURCES = [
  { apiVersion: "apps/v1", plural: "deployments" },
  { apiVersion: "v1", plural: "secrets" },
  { apiVersion: "v1", plural: "resourcequotas" },
  { apiVersion: "example.test/v1", plural: "gadgets" },
];

test.each([
  ["no role exists", [], ["deployments", "secrets"]],
  ["edit is not aggregated yet", [{ ...edit(), rules: null }], ["deployments", "secrets"]],
  ["edit is aggregated in part", [edit(GADGETS)], ["deployments", "secrets", "gadgets"]],
  ["edit is missing, but not its parts", [part("gadgets", GADGETS)], ["deployments", "secrets", "gadgets"]],
  ["the stock part was narrowed", [edit(DEPLOYMENTS), part("system:aggregate-to-edit", DEPLOYMENTS)], ["deployments"]],
  ["edit was written by hand", [{ metadata: { name: "edit" }, rules: [GADGETS] }], ["gadgets"]],
  ["another role has more", [{ metadata: { name: "admin" }, rules: [GADGETS] }], ["deployments", "secrets"]],
])("what is editable when %s", (_, roles, expected) => {
  const editable = RESOURCES.filter((resource) => !missingVerb(rulesOfEdit(roles), resource));
  expect(editable.map(({ plural }) => plural)).toEqual(expected);
});

test.each([
  ["every resource of the group", [rule("example.test", "*")], undefined],
  ["every group", [rule("*", "gadgets")], undefined],
  ["verbs in two rules", [["create"], ["update", "delete"]].map((verbs) => ({ ...GADGETS, verbs })), undefined],
  ["another group", [rule("other.test", "gadgets")], "update"],
  ["a subresource", [rule("example.test", "gadgets/status")], "update"],
  ["one object", [{ ...GADGETS, resourceNames: ["mine"] }], "update"],
  ["updating alone", [{ ...GADGETS, verbs: ["update", "patch"] }], "delete"],
  ["URLs", [{ nonResourceURLs: ["*"], verbs: ["*"] }], "update"],
])("the verb that is missing from a grant of %s", (_, rules, expected) => {
  expect(missingVerb(rules, { apiVersion: "example.test/v1", plural: "gadgets" })).toBe(expected);
});
