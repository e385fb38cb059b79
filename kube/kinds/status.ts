import type { Health } from "../api/schema.ts";
import { dig, digCount, digObjects, type JsonObject } from "../json.ts";
import type { Manifest } from "../objects.ts";
import type { MemberStatus, StatusInput } from "./rules.ts";

/** Pieces from which the kinds build their health and their sums. */

export function healthyIf(holds: boolean): Health {
  return holds ? "Healthy" : "Unhealthy";
}

export function hasObserved(live: Manifest): boolean {
  return digCount(live, "status", "observedGeneration") >= (live.metadata.generation ?? 0);
}

export function conditionOf(status: unknown, type: string): JsonObject | undefined {
  return digObjects(status, "conditions").find((each) => each.type === type);
}

/** The sum of each counter. Zeros are left out, as the API server leaves them out. */
export function sumCounters(members: readonly MemberStatus[], fields: readonly string[]): JsonObject {
  const sums = fields.map((field) => [field, members.reduce((sum, { status }) => sum + digCount(status, field), 0)]);
  return Object.fromEntries(sums.filter(([, sum]) => sum !== 0));
}

/** Gives a condition its transition time: the previous one, unless its status changed. */
export function timed({ previous, now }: StatusInput, draft: JsonObject): JsonObject {
  const before = conditionOf(previous, String(draft.type));
  return { ...draft, lastTransitionTime: (before?.status === draft.status && before?.lastTransitionTime) || now };
}

/**
 * One condition for the fleet: True when it is True in every target, and otherwise the word of the first target where
 * it is not. None while no target reports it.
 */
export function everywhere(input: StatusInput, type: string): JsonObject[] {
  const reports = input.members.map(({ cluster, status }) => ({ cluster, said: conditionOf(status, type) }));
  if (!reports.some(({ said }) => said)) return [];
  const dissent =
    reports.find(({ said }) => said?.status === "False") ?? reports.find(({ said }) => said?.status !== "True");
  if (!dissent) {
    const reasons = new Set(reports.map(({ said }) => said?.reason));
    const reason = reasons.size === 1 ? dig(reports, 0, "said", "reason") : "MixedReasons";
    return [timed(input, { type, status: "True", reason, message: "True in every cluster" })];
  }
  const { cluster, said = { status: "Unknown", reason: "NotReported", message: "not reported yet" } } = dissent;
  const message = `${cluster}: ${said.message ?? said.status}`;
  return [timed(input, { type, status: said.status, reason: said.reason, message })];
}

/** A list for a status, where an empty one is left out. */
export function unlessEmpty<T>(items: readonly T[]): readonly T[] | undefined {
  return items.length > 0 ? items : undefined;
}
