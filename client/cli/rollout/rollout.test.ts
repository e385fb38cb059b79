import { expect, test } from "vitest";
import { PLAIN } from "../text.ts";
import { approve, currentControls, patchFor, pauseRollout, resume, skip, undo } from "./controls.ts";
import { historyLines, ROLLOUT_LAYOUT, resultOf } from "./view.ts";

const ref = { apiVersion: "apps/v1", kind: "Deployment", namespace: "shop", name: "web" };
const entry = (revision, outcome) => ({
  revision,
  outcome,
  startedAt: "2026-01-01T00:00:00Z",
  images: [`web:${revision}`],
});
const running = {
  policy: "careful",
  phase: "Progressing",
  message: "It goes on.",
  revision: 3,
  stableRevision: 2,
  stage: "canary",
  stages: [
    { name: "canary", state: "Running", clusters: ["east"], updated: 1, healthy: 0 },
    { name: "prod", state: "Waiting", clusters: ["north", "west"], updated: 0, healthy: 0 },
  ],
  clusters: [
    { name: "east", revision: 3 },
    { name: "north", revision: 2 },
    { name: "west", revision: 2 },
  ],
  history: [entry(1, "Complete"), entry(2, "Complete"), entry(3, "Running")],
};
const awaiting = { ...running, phase: "AwaitingApproval", stage: "prod" };
const blocked = { ...running, phase: "Blocked", blockedBy: ["west"] };
const expired = { ...running, phase: "Paused", expired: true };
const rolledBack = { ...running, phase: "RolledBack" };
const complete = { ...running, phase: "Complete", stableRevision: 3 };
const retry = { id: "r", action: "Retry" };
const undoTo = (toRevision) => ({ request: { id: "r", action: "Undo", toRevision } });

test.each([
  [
    "approve",
    approve(undefined, "me"),
    awaiting,
    { approved: ["canary"], approvedBy: { canary: "you" } },
    { approved: ["canary", "prod"], approvedBy: { canary: "you", prod: "me" } },
  ],
  ["approve ahead", approve("prod", "me"), running, {}, { approved: ["prod"], approvedBy: { prod: "me" } }],
  ["skip", skip(undefined), blocked, {}, { skipped: ["west"] }],
  ["skip by name", skip(["east", "west"]), running, { skipped: ["west"] }, { skipped: ["west", "east"] }],
  ["pause at rest", pauseRollout, complete, {}, { paused: true }],
  ["resume", resume("r"), { ...running, phase: "Paused" }, { paused: true }, {}],
  ["resume past the deadline", resume("r"), expired, { approved: ["prod"] }, { approved: ["prod"], request: retry }],
  ["resume after a rollback", resume("r"), rolledBack, { paused: true, approved: ["prod"] }, { request: retry }],
  ["undo under way", undo("r", undefined), running, {}, undoTo(2)],
  ["undo at rest", undo("r", undefined), complete, {}, undoTo(2)],
  ["undo by number", undo("r", 1), complete, {}, undoTo(1)],
])("%s", (_, steer, status, controls, after) => {
  expect({ ...controls, ...steer(status, controls).change }).toEqual(after);
});

test.each([
  ["nothing to approve: the rollout is Complete", approve("prod"), complete],
  ["nothing to approve: the rollout is Progressing", approve(undefined), running],
  ["stage canary has started already", approve("canary"), running],
  ['no stage "x": there are canary, prod', approve("x"), awaiting],
  ["no cluster blocks the rollout", skip(undefined), running],
  ["nothing to skip: the rollout is RolledBack", skip(["east"]), rolledBack],
  ['no cluster "x"', skip(["east", "x"]), blocked],
  ["no earlier good revision", undo("r", undefined), { ...complete, history: [entry(3, "Complete")] }],
  ["no revision 9: the history has 1, 2, 3", undo("r", 9), running],
  ["every cluster is on revision 2", undo("r", 2), rolledBack],
  ["it is being rolled out", undo("r", 3), running],
])("refused: %s", (message, steer, status) => {
  expect(() => steer(status, {})).toThrow(message);
});

test("only a pause outlives its revision", () => {
  const spec = { paused: true, approved: ["prod"], skipped: ["west"], request: retry };
  expect(patchFor(currentControls({ ...spec, revision: 2 }, running))).toEqual({
    revision: 3,
    paused: true,
    approved: null,
    approvedBy: null,
    skipped: null,
    request: null,
  });
  expect(patchFor(currentControls({ ...spec, revision: 3 }, running))).toEqual({
    ...spec,
    approvedBy: null,
    revision: 3,
    request: { ...retry, toRevision: null },
  });
});

const confirmed = { pending: false, blockers: [], rollout: {} };

test.each([
  ["complete", complete, {}, confirmed, "complete"],
  ["rolled back", rolledBack, {}, confirmed, "failed"],
  ["past the deadline", expired, {}, confirmed, "failed"],
  ["paused on request", { ...running, phase: "Paused" }, {}, confirmed, undefined],
  ["complete for an older template", complete, {}, { ...confirmed, pending: true }, undefined],
  ["rolled back for an older template", rolledBack, {}, { ...confirmed, pending: true }, undefined],
  ["complete, with a change that cannot start", complete, {}, { ...confirmed, rollout: undefined }, undefined],
  ["about to be retried", rolledBack, { revision: 3, request: retry }, confirmed, undefined],
  ["failed again", { ...rolledBack, handled: "r" }, { revision: 3, request: retry }, confirmed, "failed"],
])("the result of a rollout that is %s", (_, status, spec, explanation, result) => {
  expect(resultOf({ ref, rollout: { spec, status }, explanation })).toBe(result);
});

test("the stages are shown with their clusters", () => {
  const view = { ref, rollout: { spec: { revision: 3, skipped: ["north"] }, status: blocked } };
  expect(ROLLOUT_LAYOUT.tree(view, PLAIN)).toEqual([
    "Deployment shop/web  Blocked  It goes on.",
    "└─ RolloutPolicy shop/careful  revision 3, stable 2",
    "   ├─ canary  Running  1/1 updated, 0 healthy",
    "   │  └─ east  revision 3",
    "   └─ prod  Waiting  0/2 updated, 0 healthy",
    "      ├─ north  revision 2  skipped",
    "      └─ west  revision 2  blocks it",
  ]);
  expect(ROLLOUT_LAYOUT.facts(view)[0]).toBe("Revision 3, stage canary  Running  1/1 updated, 0 healthy");
});

test("an earlier result is not shown while the hub has yet to act", () => {
  const view = { ref, rollout: { spec: {}, status: complete }, explanation: { ...confirmed, pending: true } };
  expect(ROLLOUT_LAYOUT.facts(view)).toEqual(["Deployment shop/web  Pending"]);
});

test("the history marks the stable revision and the template's", () => {
  expect(historyLines(running, Date.parse("2026-01-01T00:05:00Z"))).toEqual([
    "REVISION   OUTCOME    ROLE       AGE   IMAGES",
    "1          Complete   <none>     5m    web:1",
    "2          Complete   stable     5m    web:2",
    "3          Running    template   5m    web:3",
  ]);
});

test("an undo to a revision that was never approved is refused", () => {
  const guard = { policies: ["shop/guard"], clusters: [{ name: "west", gate: "prod" }] };
  const history = complete.history.map((each) => ({ ...each, outcome: "Superseded", approvals: [] }));
  expect(() => undo("r", 1)({ ...complete, guard, history }, {})).toThrow("revision 1: it was never approved");
});
