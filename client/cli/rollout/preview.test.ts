import { expect, test } from "vitest";
import { effectOf, isAsShown } from "./preview.ts";

const PLACED = ["a", "b", "c", "d"];
const history = [1, 2, 3].map((revision) => ({ revision, outcome: revision < 3 ? "Complete" : "Running" }));
const waiting = {
  phase: "AwaitingApproval",
  revision: 3,
  stableRevision: 2,
  history,
  stage: "second",
  stages: ["first", "second", "third", "fourth"].map((name, at) => ({
    name,
    state: at === 0 ? "Passed" : "Waiting",
    clusters: [PLACED[at]],
  })),
  clusters: PLACED.map((name) => ({ name, revision: name === "a" ? 3 : 2 })),
  guard: {
    clusters: [
      { name: "a" },
      { name: "b", gate: "second" },
      { name: "c", gate: "second" },
      { name: "d", gate: "fourth" },
    ],
  },
};
const rolledBack = { phase: "RolledBack", revision: 3, stableRevision: 2, history };
const expired = { ...waiting, phase: "Paused", expired: true };
const APPROVE = { verb: "approve", stage: "second" };

test.each([
  ["an approval opens all up to the next Manual stage", APPROVE, waiting, { toRevision: 3, clusters: ["b", "c"] }],
  ["an undo takes back the clusters that have changed", { verb: "undo" }, waiting, { toRevision: 2, clusters: ["a"] }],
  ["an undo further back takes all", { verb: "undo", toRevision: 1 }, waiting, { toRevision: 1, clusters: PLACED }],
  ["an undo at rest takes all", { verb: "undo" }, rolledBack, { toRevision: 1, clusters: PLACED }],
  ["a pause holds the rest", { verb: "pause" }, waiting, { toRevision: 3, clusters: ["b", "c", "d"] }],
  ["a pause at rest holds none yet", { verb: "pause" }, rolledBack, { toRevision: 3, clusters: [] }],
  ["a skip names its clusters", { verb: "skip", clusters: ["b"] }, waiting, { toRevision: 3, clusters: ["b"] }],
  [
    "a resume after a rollback starts again",
    { verb: "resume" },
    rolledBack,
    { toRevision: 3, clusters: PLACED, retry: "restart" },
  ],
  [
    "a resume past the deadline sets another",
    { verb: "resume" },
    expired,
    { toRevision: 3, clusters: ["b", "c", "d"], retry: "deadline" },
  ],
])("%s", (_, order, status, effect) => {
  expect(effectOf(order, status, {}, PLACED)).toEqual({ revision: 3, ...effect });
});

test("an order that the command would refuse has no effect to show", () => {
  expect(() => effectOf(APPROVE, rolledBack, {}, PLACED)).toThrow("nothing to approve: the rollout is RolledBack");
});

test.each([
  ["approve", {}, true],
  ["approve", { clusters: ["b"] }, true],
  ["approve", { clusters: ["b", "c", "new"] }, false],
  ["approve", { revision: 4 }, false],
  ["resume", { retry: "restart" }, false],
  ["undo", { clusters: ["b", "c", "new"] }, true],
  ["undo", { toRevision: 1 }, false],
  ["undo", { revision: 4 }, false],
  ["pause", { revision: 4 }, true],
])("whether to %s after the change %j: %s", (verb, change, expected) => {
  const shown = { revision: 3, toRevision: 3, clusters: ["b", "c"] };
  expect(isAsShown({ verb }, { ...shown, ...change }, shown)).toBe(expected);
});
