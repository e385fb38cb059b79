import { expect, test } from "vitest";
import { Annotation, Label } from "../../kube/api/keys.ts";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { workEntry } from "../../test/support/hub-objects.ts";
import { configMap, crd } from "../../test/support/manifests.ts";
import {
  causeKeyOf,
  isCounted,
  isCountedOnUnjoin,
  isHeld,
  isMove,
  isOrder,
  mergeRemoval,
  REMOVAL_REASONS,
  removalOf,
} from "./removal.ts";

const interpreter = new Interpreter();

const cause = { apiVersion: "policy.karmada.io/v1alpha1", kind: "PropagationPolicy", namespace: "shop", name: "p" };
const edit = { reason: "PolicyChanged", message: "why", cause };
const [held, confirmed] = ["Held", "Confirmed"].map((state) => ({ ...edit, since: "then", state }));
const other = { ...edit, cause: { ...cause, name: "q" } };

test.each([
  ["orders", isOrder, "Deleted Orphaned ManifestRemoved"],
  [
    "counted",
    isCounted,
    "PolicyChanged ClusterChanged ClusterDeleted BindingChanged BindingDeleted NamespaceDeleted KindDeleted TenantChanged",
  ],
  ["moves", isMove, "PolicyChanged ClusterChanged BindingChanged TenantChanged Evicted Scaled Unjoined"],
])("the reasons that are %s", (_name, is, reasons) => {
  expect(new Set(REMOVAL_REASONS.filter((reason) => is({ reason })))).toEqual(new Set(reasons.split(" ")));
});

test.each([
  ["with other words", { ...edit, message: "other" }, true],
  ["from another policy", other, false],
  ["from its namesake in another namespace", { ...edit, cause: { ...cause, namespace: "bar" } }, false],
  ["that is routine", { ...edit, reason: "Scaled" }, false],
])("whether a removal %s is counted with a policy edit", (_name, removal, isSame) => {
  expect(causeKeyOf(removal) === causeKeyOf(edit)).toBe(isSame);
});

test.each([
  ["a hold", JSON.stringify(held), {}, held, true],
  ["a confirmation", JSON.stringify(confirmed), {}, confirmed, false],
  ["a hold on a deleted Work", JSON.stringify(held), { deletionTimestamp: "t" }, held, false],
  ["no JSON", "{", {}, undefined, false],
  ["an unknown reason", JSON.stringify({ ...held, reason: "Other" }), {}, undefined, false],
  ["a damaged cause", JSON.stringify({ ...held, cause: { kind: "Cluster" } }), {}, undefined, false],
])("an annotation with %s", (_name, text, metadata, removal, holds) => {
  const work = workEntry({}, { ...metadata, annotations: { [Annotation.removal]: text } });
  expect([removalOf(work), isHeld(work)]).toEqual([removal, holds]);
});

test.each([
  ["a new removal is yet to be counted", edit, undefined, { ...edit, since: "now" }],
  ["the same cause keeps its hold", { ...edit, message: "other" }, held, held],
  ["the same cause keeps its confirmation", edit, confirmed, confirmed],
  ["another cause releases no hold", other, held, { ...other, since: "now", state: "Held" }],
  ["another cause inherits no confirmation", other, confirmed, { ...other, since: "now" }],
  ["an order is never held", { reason: "Deleted" }, held, { reason: "Deleted", since: "now" }],
])("%s", (_name, next, stored, merged) => {
  expect(mergeRemoval(next, stored, "now")).toEqual(merged);
});

const conf = configMap("shop", "conf");

test.each([
  ["an object", [conf], {}, true],
  ["a CRD", [crd("Thing")], {}, false],
  ["a CRD and an object", [crd("Thing"), conf], {}, true],
  ["a record", [conf], { labels: { [Label.instruction]: "suppressed" } }, false],
  ["an import", [conf], { annotations: { [Annotation.serviceImport]: "shop/web" } }, false],
])("whether deleting a Cluster counts a Work with %s", (_name, manifests, metadata, counts) => {
  expect(isCountedOnUnjoin(interpreter, workEntry({ workload: { manifests } }, metadata))).toBe(counts);
});
