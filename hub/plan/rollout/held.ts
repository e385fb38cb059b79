import type { RolloutStatus } from "../../../kube/api/rollout.ts";
import { type ConditionDraft, condition } from "../../../kube/meta/conditions.ts";
import { named } from "../model.ts";
import { conditionOf, isRoutine, ROLLED_OUT } from "./outcome.ts";

/** How to tell people that a cluster keeps an older version of a staged ConfigMap or Secret. */

/** The staged workload on whose account it does. */
export interface Holder {
  /** As in "Deployment shop/web". */
  readonly title: string;
  /** That of the workload's own condition `RolledOut`. */
  readonly reason: string;
}

/** A rollout that has yet to hear of the newest version is about to start again, however it ended. */
export function holderOf(title: string, status: RolloutStatus, hasNewest: boolean): Holder {
  return { title, reason: hasNewest || status.policyGone ? conditionOf(status).reason : "Progressing" };
}

export function isMoving({ reason }: Holder): boolean {
  return isRoutine(condition(ROLLED_OUT, false, reason, ""));
}

export function waitsFor({ title, reason }: Holder): string {
  return `waits for the rollout of ${title} (${reason})`;
}

/** It has the reason of a rollout that has stopped, if there is one. `held` is by cluster. */
export function heldCondition(held: ReadonlyMap<string, Holder>): ConditionDraft | undefined {
  const holders = [...held.values()];
  const worst = holders.find((each) => !isMoving(each)) ?? holders[0];
  const sentences = Array.from(
    Map.groupBy(held, ([, holder]) => waitsFor(holder)),
    ([why, alike]) => `It is held at an older version in ${named(alike.map(([cluster]) => cluster))}, and ${why}.`,
  );
  return worst && condition(ROLLED_OUT, false, worst.reason, sentences.join(" "));
}
