import { expect, test } from "vitest";
import { parseAmounts } from "../../../kube/kinds/requests.ts";
import { MAX_FITS } from "./estimate.ts";
import { fitInQuotas } from "./quotas.ts";
import { withSlot } from "./records.ts";

const requests = withSlot(parseAmounts({ cpu: 1, "a.test/gpu": 2 }));
const web = {
  name: "",
  count: 1,
  limits: parseAmounts({ cpu: 2 }),
  shape: { requests, terms: { priorityClassName: "high" } },
};
const quota = (hard, rest = {}, used = {}) => ({ metadata: { name: "q" }, spec: { hard, ...rest }, status: { used } });
const ofClass = (name) => ({
  scopeSelector: { matchExpressions: [{ scopeName: "PriorityClass", operator: "In", values: [name] }] },
});

test.each([
  ["what is left", quota({ cpu: 6 }, {}, { cpu: 2 }), 4],
  ["one that is overdrawn", quota({ "requests.cpu": 1 }, {}, { "requests.cpu": 5 }), 0],
  ["limits", quota({ "limits.cpu": 6 }), 3],
  ["an extended resource", quota({ "requests.a.test/gpu": 5 }), 2],
  ["pods", quota({ pods: 7 }), 7],
  ["pods, by their other name", quota({ "count/pods": 7 }), 7],
  ["nothing that pods do not take", quota({ secrets: 0, "count/jobs.batch": 0, "requests.storage": 0 }), MAX_FITS],
  ["its scopes", quota({ pods: 1 }, { scopes: ["NotTerminating", "NotBestEffort"] }), 1],
  ["no other scope", quota({ pods: 1 }, { scopes: ["BestEffort"] }), MAX_FITS],
  ["its priority class", quota({ pods: 1 }, ofClass("high")), 1],
  ["no other priority class", quota({ pods: 1 }, ofClass("low")), MAX_FITS],
])("a ResourceQuota counts %s", (_, limit, fits) => {
  expect(fitInQuotas([limit], [web]).fits).toBe(fits);
});

test("components and what was just placed draw on one quota, which is named", () => {
  expect(fitInQuotas([quota({ pods: 99, cpu: 10 })], [web, { ...web, count: 2 }], [{ ...web, count: 4 }])).toEqual({
    fits: 2,
    ranOut: "cpu ran out in the ResourceQuota q",
  });
});
