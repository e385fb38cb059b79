import { expect, test } from "vitest";
import { Annotation, Label } from "../../kube/api/keys.ts";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { admit } from "./admit.ts";

const interpreter = new Interpreter();

const object = (kind, metadata) => ({ apiVersion: "v1", kind, metadata: { resourceVersion: "10", ...metadata } });
const map = object("ConfigMap", { namespace: "shop", name: "conf" });
const by = (spec = {}, resourceVersion = "11") => ({ match: { policy: { metadata: { resourceVersion }, spec } } });
const LAZY = { activationPreference: "Lazy" };
const clusters = [{ name: "a" }];
const requiredBy = [{ name: "web", clusters }];
const owned = { metadata: { annotations: { [Annotation.clusterPolicyName]: "old" } }, spec: { clusters } };
const skipped = { name: "shop", labels: { [Label.skipAutoPropagation]: "true" } };

test.each([
  [
    "in kube-system",
    { template: object("Secret", { namespace: "kube-system", name: "x" }), matched: by() },
    "Reserved",
  ],
  [
    "that every cluster has",
    { template: object("ConfigMap", { name: "kube-root-ca.crt" }), isNeeded: true },
    "Reserved",
  ],
  ["that is a Namespace", { template: object("Namespace", { name: "shop" }) }, "everywhere"],
  ["that is a skipped Namespace", { template: object("Namespace", skipped) }, "NoPolicy"],
  ["that nothing wants", {}, "NoPolicy"],
  ["with a policy", { matched: by(), isNeeded: true }, "policy"],
  ["whose overrides exist", { matched: by({ dependentOverrides: ["here"] }) }, "policy"],
  ["that lacks an override", { matched: by({ dependentOverrides: ["here", "absent"] }) }, "MissingOverrides"],
  ["older than its lazy policy", { matched: by(LAZY) }, "Lazy"],
  ["written since its lazy policy", { matched: by(LAZY, "9") }, "policy"],
  ["placed before its policy turned lazy", { matched: by(LAZY), binding: owned }, "policy"],
  ["needed while its lazy policy waits", { matched: by(LAZY), isNeeded: true }, "users"],
  ["that a workload needs", { isNeeded: true }, "users"],
  ["whose last user has left", { binding: { metadata: {}, spec: { requiredBy } } }, "users"],
  ["with a hand-written binding", { binding: { metadata: {}, spec: { clusters } } }, "binding"],
  ["whose policy has gone", { binding: owned }, "NoPolicy"],
  ["whose next policy waits", { binding: owned, matched: { successionAtMs: 1 } }, "PolicyGone"],
  ["whose policy has gone while it is needed", { binding: owned, isNeeded: true }, "binding"],
])("a template %s", (_name, given, outcome) => {
  const admission = admit({
    interpreter,
    template: map,
    matched: {},
    isNeeded: false,
    overrideNames: () => ["here"],
    ...given,
  });
  expect(admission.action === "hold" ? admission.reason : admission.by).toBe(outcome);
});
