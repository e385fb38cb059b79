import { expect, test } from "vitest";
import { CORDON, withTaints } from "./cordon.ts";

const cordon = { key: "cluster.karmada.io/unschedulable", effect: "NoSchedule", timeAdded: "now" } as const;
const other = { ...cordon, effect: "NoExecute" } as const;

test.each([
  [[], true, [cordon]],
  [[other], true, [other, cordon]],
  [[cordon], true, undefined],
  [[cordon, other], false, [other]],
  [[other], false, undefined],
])("the taints %j, with a cordon wanted: %s", (taints, wanted, result) => {
  expect(withTaints(taints, [CORDON], wanted, "now")).toEqual(result);
});
