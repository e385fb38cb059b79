import { expect, test } from "vitest";
import { withSwapsClaimed } from "./takeover.ts";

const withEnv = (names) => ({ spec: { env: names.map((name) => ({ name })) } });
const entry = (manager, name, time) => ({
  manager,
  operation: manager === "towline" ? "Apply" : "Update",
  time,
  fieldsV1: { "f:spec": { "f:env": { [`k:{"name":"${name}"}`]: {} } } },
});

test.each([
  ["renamed a declared entry", ["A", "X"], "3", true],
  ["appended an entry", ["A", "B", "X"], "3", false],
  ["put one ahead of ours", ["X", "A", "B"], "3", false],
  ["appended one, and ours was removed further up", ["B", "X"], "3", false],
  ["wrote before our last apply", ["A", "X"], "1", false],
])("the entry of a client that %s", (_, names, time, isClaimed) => {
  const live = {
    ...withEnv(names),
    metadata: { managedFields: [entry("towline", "A", "2"), entry("other", "X", time)] },
  };
  const managers = withSwapsClaimed(live, withEnv(["A", "B"])).metadata.managedFields.map(({ manager }) => manager);
  expect(managers).toEqual(["towline", isClaimed ? "towline" : "other"]);
});
