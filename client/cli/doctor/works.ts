// The checks of what is being delivered: Works that are stuck or held back, and withdrawals that wait for someone.

import { truncate } from "../../../kube/meta/errors.ts";
import { type Finding, orPassed } from "../../../kube/program/findings.ts";
import type { Held, Work } from "../../index.ts";
import { counted, titleOf } from "../text.ts";
import { type Case, collect, failure, warning } from "./problems.ts";

const WORKS = {
  Forbidden: failure(
    "Members refuse Works.",
    "Add the kind to rbac.rules in that agent's chart, or change the quota or admission policy that the message names.",
  ),
  Account: failure(
    "Works lack a ServiceAccount, or its rights in a member.",
    "Set serviceAccountName in the Tenant, and bind a role to that account in the member's namespace.",
  ),
  Failing: failure(
    "Works cannot be applied.",
    "Mend what each one names. `towline explain TYPE/NAME` shows more, and docs/reference/conditions.md has each reason.",
  ),
  Stuck: failure(
    "Works have been on their way for too long.",
    "Look in the member at what each one waits for, such as a hook or a finalizer, and read the agent's log.",
  ),
  HeldBack: failure(
    "Agents hold back Works that may be older than what they have.",
    "Apply the newer templates again, or run `towline release`.",
  ),
  Paused: warning(
    "Changes wait because someone has paused them.",
    "End the suspension in the policy or the Work, or remove towline.dev/pause-repair in the member.",
  ),
  Pending: warning(
    "Works are on their way.",
    "Run this again shortly. If the same ones are listed, read the agent's log.",
  ),
};

type Verdict = keyof typeof WORKS;

/** By the reason of `Applied=False`. Any other is a failure. */
const VERDICTS = new Map<string, Verdict>([
  ["Forbidden", "Forbidden"],
  ["AccountDenied", "Account"],
  ["AccountRequired", "Account"],
  ["HeldBack", "HeldBack"],
  ["Suspended", "Paused"],
  ["RepairPaused", "Paused"],
  ["Deleting", "Pending"],
  ["Terminating", "Pending"],
  ["AwaitingHub", "Pending"],
]);
const MAX_MESSAGE_LENGTH = 300;

function caseOf({ cluster, name, conditions, created }: Work, stuckMs: number, nowMs: number): Case<Verdict> {
  const applied = conditions.find(({ type }) => type === "Applied");
  // It is about an earlier spec, and nothing tells when the Work was edited.
  if (applied?.status === "True") return ["Pending", `${cluster}/${name}: the agent has not answered the last change`];
  const why = applied ? `${applied.reason}: ${applied.message}` : "the agent has not answered";
  const verdict = applied?.status === "False" ? (VERDICTS.get(applied.reason) ?? "Failing") : "Pending";
  const isOverdue = nowMs - Number(applied?.lastTransitionTime ?? created) >= stuckMs;
  return [
    verdict === "Pending" && isOverdue ? "Stuck" : verdict,
    `${cluster}/${name}: ${truncate(why, MAX_MESSAGE_LENGTH)}`,
  ];
}

/** `unapplied` are the Works that are not applied. Those of a cluster that is not Ready only repeat its fault. */
export function checkWorks(unapplied: readonly Work[], stuckMs: number, nowMs: number): Finding[] {
  const cases = unapplied.filter(({ stale }) => !stale).map((work) => caseOf(work, stuckMs, nowMs));
  return orPassed(collect("works", WORKS, cases), "works", "Every Work of a Ready cluster is applied.");
}

const HOLDS = {
  WithdrawalHeld: failure(
    "Changes wait for confirmation.",
    "See them with `towline confirm --dry-run`. Then confirm them, or undo the edit.",
  ),
};

export function checkHolds(held: readonly Held[]): Finding[] {
  const byCause = Map.groupBy(held, ({ cause, reason }) => `${titleOf(cause)}: ${reason}`);
  const cases = Array.from(
    byCause,
    ([cause, { length }]): Case<"WithdrawalHeld"> => ["WithdrawalHeld", `${cause}, ${counted(length, "hold")}`],
  );
  return orPassed(collect("holds", HOLDS, cases), "holds", "Nothing waits for confirmation.");
}
