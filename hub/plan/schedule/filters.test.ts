import { expect, test } from "vitest";
import { TaintKey } from "../../../kube/api/keys.ts";
import { cluster } from "../../../test/support/hub-objects.ts";
import { filterFor, tolerates } from "./filters.ts";
import { spreadOf } from "./spread.ts";

const a = cluster("a");
const taint = { key: "gpu", value: "yes", effect: "NoSchedule" };
const tainted = (each) => cluster("a", {}, { taints: [each] });
const workload = { apiVersion: "apps/v1", kind: "Deployment" };
const elsewhere = { affinity: { clusterNames: ["b"] } };

// The last column says whether a cluster that has the workload already is out too.
test.each([
  ["fits", a, {}, undefined, false],
  ["is being unjoined", cluster("a", { deletionTimestamp: "t" }), elsewhere, "unjoined", true],
  ["is not named", tainted(taint), elsewhere, "clusterNames", true],
  ["is excluded", a, { affinity: { exclude: ["a"] } }, "excluded", true],
  ["is barred", a, { barred: new Map([["a", "it is drained"]]) }, "it is drained", true],
  ["has no region", a, { spread: spreadOf([{ spreadByField: "region" }]) }, "no region", true],
  ["is tainted", tainted(taint), {}, "gpu=yes:NoSchedule", false],
  ["has a tolerated taint", tainted(taint), { placement: { clusterTolerations: [taint] } }, undefined, false],
  ["is only unreachable", tainted({ key: TaintKey.unreachable, effect: "NoExecute" }), {}, undefined, false],
  ["has not reported", { ...a, status: undefined }, {}, "not reported", false],
  ["lacks the kind", a, { workload: { ...workload, kind: "DaemonSet" } }, "DaemonSet in apps/v1", false],
  ["lacks the version", a, { workload: { ...workload, apiVersion: "apps/v2" } }, "Deployment in apps/v2", false],
])("a cluster that %s", (_name, subject, given, words, dropsHolder) => {
  const filter = filterFor({ workload, placement: {}, spread: [], ...given });
  const why = words && expect.stringContaining(words);
  expect([filter(subject, false), filter(subject, true)]).toEqual([why, dropsHolder ? why : undefined]);
});

test.each([
  [{ operator: "Exists" }, true],
  [{ key: "gpu", operator: "Exists" }, true],
  [{ key: "gpu", value: "yes" }, true],
  [{ key: "gpu" }, false],
  [{ key: "cpu", operator: "Exists" }, false],
  [{ key: "gpu", value: "yes", effect: "NoExecute" }, false],
])("the toleration %j covers gpu=yes:NoSchedule: %s", (toleration, expected) => {
  expect(tolerates(toleration, taint)).toBe(expected);
});
