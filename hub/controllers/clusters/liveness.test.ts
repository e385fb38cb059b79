import { expect, test } from "vitest";
import { Liveness } from "./liveness.ts";

const at = (replica, role = "connection") => ({ [role]: { replica } });

function moveOne(liveness, renewedMs, movedMs) {
  liveness.noteRenewal("a", renewedMs);
  liveness.noteCluster(at("b"), at("a"), movedMs);
}

test.each([
  ["that was never heard", () => {}, true],
  ["whose renewal is old", (of) => of.noteRenewal("a", 79_000), true],
  ["that has renewed its Lease", (of) => of.noteRenewal("a", 81_000), false],
  ["that could not be heard", (of) => of.noteDeafness(81_000), false],
  ["that has claimed a cluster, but has no Lease yet", (of) => of.noteCluster(at("a"), at("b"), 81_000), false],
  ["that has named a contender", (of) => of.noteCluster(at("a", "contender"), {}, 81_000), false],
  ["whose Cluster someone else has written", (of) => of.noteCluster(at("a"), at("a"), 99_000), true],
  ["whose clusters are still moving", (of) => moveOne(of, 60_000, 81_000), false],
  ["whose clusters have stopped moving", (of) => moveOne(of, 60_000, 79_000), true],
  ["whose cluster we have called unreachable", (of) => of.noteCluster({}, at("a"), 99_000), true],
])("a replica %s", (_, hear, isDead) => {
  const liveness = new Liveness(0);
  hear(liveness);
  liveness.forgetDead(100_000);
  expect(liveness.isDead("a", 100_000)).toBe(isDead);
});
