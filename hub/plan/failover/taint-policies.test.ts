import { expect, test } from "vitest";
import { TaintKey } from "../../../kube/api/keys.ts";
import { applyTaintPolicies, taintId } from "./taint-policies.ts";

const when = (conditionType, operator, ...statusValues) => [{ conditionType, operator, statusValues }];
const [SICK, WELL] = [when("Net", "NotIn", "True"), when("Net", "In", "True")];
const [KEEP_OUT, EVICT] = ["NoSchedule", "NoExecute"].map((effect) => ({ key: "net", effect }));
const LOST = { key: TaintKey.unreachable, effect: "NoExecute" };
const policy = (spec = {}, name = "p") => ({
  metadata: { name },
  spec: { addOnConditions: SICK, removeOnConditions: WELL, taints: [KEEP_OUT], ...spec },
});
const member = (name, net, taints = [], ready = "True") => {
  const conditions = [{ type: "Ready", status: ready }, ...(net ? [{ type: "Net", status: net }] : [])];
  return { cluster: { metadata: { name }, status: { conditions } }, taints };
};
const outcome = (fleet, ...policies) => {
  const { taints, conditions } = applyTaintPolicies(fleet, policies, 0);
  const again = fleet.map(({ cluster }) => ({ cluster, taints: taints.get(cluster.metadata.name) }));
  expect(applyTaintPolicies(again, policies, 9_000).taints).toEqual(taints);
  return [...taints.values().map((each) => each.map(taintId).join()), conditions.get("p").reason];
};

test.each([
  ["adds", member("a", "False"), [policy()], "net:NoSchedule"],
  ["removes", member("a", "True", [KEEP_OUT, EVICT]), [policy()], "net:NoExecute"],
  ["does nothing for a missing condition", member("a"), [policy()], ""],
  ["needs every condition", member("a", "False"), [policy({ addOnConditions: [...SICK, ...WELL] })], ""],
  ["never acts on an empty list", member("a", "False"), [policy({ addOnConditions: [] })], ""],
  [
    "leaves other clusters",
    member("a", "True", [KEEP_OUT]),
    [policy({ targetClusters: { exclude: ["a"] } })],
    "net:NoSchedule",
  ],
  ["removes after it adds", member("a", "False"), [policy({ removeOnConditions: SICK })], ""],
  ["has the last word", member("a", "False"), [policy(), policy({ removeOnConditions: SICK }, "o")], "net:NoSchedule"],
  ["waits for the hub's verdict", member("a", "False", [], "Unknown"), [policy()], ""],
  ["follows that", member("a", "False", [LOST], "Unknown"), [policy()], `${taintId(LOST)},net:NoSchedule`],
])("a policy %s", (_, subject, policies, expected) => {
  expect(outcome([subject], ...policies)).toEqual([expected, "InForce"]);
});

test("a policy leaves the hub's own taints alone, and says so", () => {
  expect(outcome([member("a", "False")], policy({ taints: [LOST] }))).toEqual(["", "ReservedKey"]);
});

test("no policy evicts from most of the fleet, at once or step by step", () => {
  const both = policy({ taints: [KEEP_OUT, EVICT] });
  const fleet = (b, had = []) => [member("a", "False", had), member("b", b), member("c", "True")];
  const [all, mild] = ["net:NoSchedule,net:NoExecute", "net:NoSchedule"];
  expect(outcome(fleet("True"), both)).toEqual([all, "", "", "InForce"]);
  expect(outcome(fleet("False"), both)).toEqual([mild, mild, "", "TooManyClusters"]);
  expect(outcome(fleet("False", [KEEP_OUT, EVICT]), both)).toEqual([all, mild, "", "TooManyClusters"]);
});
