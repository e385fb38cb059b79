// What an order would do to a rollout, for a page that asks before it acts.

import { isAtRest, type RolloutStatus } from "../../../kube/api/rollout.ts";
import { approve, type Controls, pauseRollout, resume, type Steer, skip, undo } from "./controls.ts";

export type Order =
  | { readonly verb: "approve"; readonly stage: string }
  | { readonly verb: "skip"; readonly clusters: string[] }
  | { readonly verb: "undo"; readonly toRevision?: number }
  | { readonly verb: "pause" | "resume" };

/** All that the user agrees to. An order is carried out only while it would still have this effect. */
export interface Effect {
  /** The template's revision. */
  readonly revision: number;
  /** What the clusters will get, or for a pause will not. */
  readonly toRevision: number;
  readonly clusters: string[];
  /** A resume starts a rollout again that was rolled back, or gives one a new deadline. */
  readonly retry?: "restart" | "deadline" | undefined;
}

export function steerFor(order: Order, user: string, id: string): Steer {
  if (order.verb === "approve") return approve(order.stage, user);
  if (order.verb === "skip") return skip(order.clusters);
  if (order.verb === "undo") return undo(id, order.toRevision);
  return order.verb === "pause" ? pauseRollout : resume(id);
}

/** An approval also opens the stages behind its own, up to the next Manual one. */
function openedBy({ guard, stages }: RolloutStatus, stage: string): string[] {
  const behind = guard?.clusters.flatMap(({ name, gate }) => (gate === stage ? name : [])) ?? [];
  return behind.length > 0 ? behind : (stages?.find(({ name }) => name === stage)?.clusters ?? []);
}

/** Throws, as the command would, where there is nothing to act on. `placed` are the workload's clusters. */
export function effectOf(order: Order, status: RolloutStatus, controls: Controls, placed: readonly string[]): Effect {
  const { request } = steerFor(order, "", "preview")(status, controls).change;
  const { revision, stableRevision, phase } = status;
  const toRevision = request?.toRevision ?? revision;
  const on = new Map(status.clusters?.map((each) => [each.name, each.revision]));
  const changing = (names: readonly string[]): string[] =>
    names.filter((name) => (on.get(name) ?? stableRevision) !== toRevision).sort();
  const effect = { revision, toRevision };

  if (order.verb === "approve") return { ...effect, clusters: changing(openedBy(status, order.stage)) };
  if (order.verb === "skip") return { ...effect, clusters: order.clusters.toSorted() };
  if (order.verb === "resume" && request) {
    return { ...effect, clusters: changing(placed), retry: phase === "RolledBack" ? "restart" : "deadline" };
  }
  return { ...effect, clusters: order.verb !== "undo" && isAtRest(status) ? [] : changing(placed) };
}

/**
 * Whether an order that was agreed to with the effect `shown` may go ahead. A pause and an undo are brakes, which must
 * work while the rollout moves on: a pause always holds, and an undo is about its two revisions, wherever they run.
 */
export function isAsShown(order: Order, now: Effect, shown: Effect): boolean {
  if (order.verb === "pause") return true;
  if (now.revision !== shown.revision || now.toRevision !== shown.toRevision || now.retry !== shown.retry) return false;
  const agreed = new Set(shown.clusters);
  return order.verb === "undo" || now.clusters.every((name) => agreed.has(name));
}
