import { expect, test } from "vitest";
import {
  connectedStatus,
  contendedStatus,
  disconnectedStatus,
  duplicateStatus,
  UNREACHABLE,
} from "../controllers/clusters/status.ts";
import { CONTENDER_TIMEOUT_MS, VACANCY_MS } from "../timings.ts";
import { decideClaim, isDuplicate } from "./claim.ts";

const report = { agentVersion: "1", healthy: true, message: "", facts: {}, orphans: { count: 0, names: [] } };
const connect = (previous, instance, healthy = true) =>
  connectedStatus(previous, { replica: "A", address: undefined, instance }, { ...report, healthy });
const held = connect(undefined, "old");
const contended = contendedStatus(held, { replica: "B", instance: "new" });
const judged = duplicateStatus(contended);
const vacant = disconnectedStatus(judged, UNREACHABLE);
const newcomer = { replica: "B", instance: "new", healthy: true, hasIncumbent: false, contendedMs: 0, vacantMs: 0 };

test.each([
  ["a cluster's first agent", undefined, {}, "claim"],
  ["the same agent, while its old stream is half dead", judged, { instance: "old" }, "claim"],
  ["a successor at the replica that lost the stream", held, { replica: "A" }, "claim"],
  ["a successor, once that replica has given way", connect(contended, undefined), {}, "claim"],
  ["a successor, while a duplicate waits", vacant, { instance: "third" }, "claim"],
  ["the standby of a leader without an API server", connect(held, "old", false), {}, "claim"],
  ["that leader, afterwards", held, { healthy: false }, "wait"],
  ["another agent at the incumbent's replica", held, { replica: "A", hasIncumbent: true }, "contend"],
  ["another agent elsewhere", held, {}, "contend"],
  ["a contender whose rival's replica is dead", contended, { contendedMs: CONTENDER_TIMEOUT_MS }, "claim"],
  ["a third agent", contended, { instance: "third" }, "wait"],
  ["a third agent, once the second has been judged", judged, { instance: "third" }, "contend"],
  ["a restarted duplicate", held, { wasDuplicate: true }, "contend"],
  ["a restarted duplicate, when the incumbent gives way", connect(held, undefined), { wasDuplicate: true }, "contend"],
  ["one, while the member's API server is down", connect(held, "old", false), { wasDuplicate: true }, "contend"],
  ["one, when its rival's replica is dead", contended, { wasDuplicate: true, contendedMs: 1e9 }, "contend"],
  ["a second duplicate", judged, { instance: "third", wasDuplicate: true }, "wait"],
  ["a second duplicate, while the incumbent restarts", vacant, { instance: "third", wasDuplicate: true }, "wait"],
  ["that one, in the end", vacant, { instance: "third", wasDuplicate: true, vacantMs: VACANCY_MS }, "claim"],
  ["a former duplicate that has just won", connect(vacant, "new"), { wasDuplicate: true }, "claim"],
  ["a duplicate, however long it waits", judged, { contendedMs: 1e9 }, "contend"],
  ["a duplicate, while the member's API server is down", connect(judged, "old", false), {}, "contend"],
  ["a duplicate, while the incumbent restarts", vacant, { vacantMs: VACANCY_MS - 1 }, "contend"],
  ["a duplicate, once the incumbent is gone for good", vacant, { vacantMs: VACANCY_MS }, "claim"],
])("%s", (_name, status, differences, decision) => {
  expect(decideClaim(status, { ...newcomer, ...differences })).toBe(decision);
});

test("a verdict stays while its contender does, wherever that connects", () => {
  expect(isDuplicate(connect(judged, "successor"), "new")).toBe(true);
  expect(isDuplicate(contendedStatus(judged, { replica: "A", instance: "new" }), "new")).toBe(true);
  expect(contendedStatus(judged, undefined)).toEqual(held);
  expect(connect(judged, "new")).toMatchObject({ contender: undefined, conditions: held.conditions });
});
