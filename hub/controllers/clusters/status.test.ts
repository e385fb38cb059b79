import { expect, test } from "vitest";
import { findCondition } from "../../../kube/meta/conditions.ts";
import { connectedStatus, disconnectedStatus, type MemberReport, UNREACHABLE } from "./status.ts";

const facts = { kubernetesVersion: "v1.34.0", nodeSummary: { totalNum: 2, readyNum: 1 } };
const report: MemberReport = { agentVersion: "1", healthy: true, message: "", facts, orphans: { count: 0, names: [] } };
const holder = { replica: "replica", address: "10.0.0.1:8443" };
const ready = connectedStatus(undefined, holder, report);

test("a healthy report makes the cluster Ready, and names the replica", () => {
  expect(ready).toMatchObject({ ...facts, connection: holder, orphanedWorks: undefined });
  expect(findCondition(ready.conditions, "Ready")?.status).toBe("True");
});

test("the same report changes nothing, nor does one that lacks facts", () => {
  const conditions = ready.conditions?.map((each) => ({ ...each, lastTransitionTime: "2020-01-01T00:00:00Z" }));
  const stored = { ...ready, conditions };
  expect(connectedStatus(stored, holder, report)).toEqual(stored);
  expect(connectedStatus(stored, holder, { ...report, facts: {} })).toEqual(stored);
});

test("troubles show with their causes", () => {
  const orphans = { count: 1, names: ["web"] };
  const troubled = { ...report, healthy: false, message: "etcd is down", facts: { staleApis: ["a.test/v1"] }, orphans };
  const { conditions, orphanedWorks } = connectedStatus(ready, holder, troubled);
  expect(findCondition(conditions, "Ready")).toMatchObject({ status: "False", message: "etcd is down" });
  expect(findCondition(conditions, "CompleteAPIEnablements")?.message).toContain("a.test/v1");
  expect(orphanedWorks).toEqual(orphans);
});

test("a lost stream gives up the claim and keeps the facts", () => {
  const lost = disconnectedStatus(ready, UNREACHABLE);
  expect(lost).toMatchObject({ ...facts, connection: undefined });
  expect(findCondition(lost.conditions, "Ready")?.status).toBe("Unknown");
});
