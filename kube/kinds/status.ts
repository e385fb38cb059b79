import type { Health } from "../api/schema.ts";
import { canonicalJson, dig, digCount, digObjects, type JsonObject, jsonEqual } from "../meta/json.ts";
import type { Manifest } from "../meta/objects.ts";
import type { MemberStatus, StatusInput } from "./rules.ts";

/** Pieces from which the kinds build their health and their sums. */

export function healthyIf(isWell: boolean): Health {
  return isWell ? "Healthy" : "Unhealthy";
}

/** The generation that a status or a condition speaks of. Some controllers, such as Argo Rollouts', write it as text. */
export function generationIn(part: unknown): number | undefined {
  const seen = dig(part, "observedGeneration");
  if (typeof seen === "string") return /^\d+$/.test(seen) ? Number(seen) : undefined;
  return typeof seen === "number" ? seen : undefined;
}

export function hasObserved(live: Manifest): boolean {
  return (generationIn(live.status) ?? 0) >= (live.metadata.generation ?? 0);
}

export function conditionOf(status: unknown, type: string): JsonObject | undefined {
  return digObjects(status, "conditions").find((each) => each.type === type);
}

export function holds(status: unknown, type: string): boolean {
  return conditionOf(status, type)?.status === "True";
}

export function total(members: readonly MemberStatus[], ...path: readonly string[]): number {
  return members.reduce((sum, { status }) => sum + digCount(status, ...path), 0);
}

/**
 * The sum of each counter. A status has to read back as it was written, so zeros are left out where the API server
 * leaves them out, and kept in the fields that it `always` emits.
 */
export function sumCounters(
  members: readonly MemberStatus[],
  fields: readonly string[],
  always: readonly string[] = [],
): JsonObject {
  return Object.fromEntries([
    ...fields.map((field) => [field, total(members, field)]).filter(([, sum]) => sum !== 0),
    ...always.map((field) => [field, total(members, field)]),
  ]);
}

/** A field's value, if every target reports the same. */
export function agreed(members: readonly MemberStatus[], field: string): unknown {
  const [first, ...rest] = members.map(({ status }) => status[field]);
  return rest.every((value) => jsonEqual(value, first)) ? first : undefined;
}

/** The times that targets report in a field, earliest first. The server writes all in UTC, so they sort as text. */
export function timesOf(members: readonly MemberStatus[], field: string): string[] {
  return members
    .map(({ status }) => status[field])
    .filter((time) => typeof time === "string")
    .sort();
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

/** A condition that reports trouble: the word of the first target where it is True, and otherwise none. */
export function anywhere(input: StatusInput, type: string): JsonObject[] {
  const member = input.members.find(({ status }) => holds(status, type));
  if (!member) return [];
  const { reason, message = type } = conditionOf(member.status, type) ?? {};
  return [timed(input, { type, status: "True", reason, message: `${member.cluster}: ${message}` })];
}

/** Fills the second time that some kinds' conditions have, which the server would otherwise emit as null. */
export function alsoTimed(field: string, conditions: readonly JsonObject[]): readonly JsonObject[] | undefined {
  return unlessEmpty(conditions.map((each) => ({ ...each, [field]: each.lastTransitionTime })));
}

/** A list for a status, where an empty one is left out. */
export function unlessEmpty<T>(items: readonly T[]): readonly T[] | undefined {
  return items.length > 0 ? items : undefined;
}

export function addressesOf(status: unknown): JsonObject[] {
  return digObjects(status, "loadBalancer", "ingress").filter(({ ip, hostname }) => ip || hostname);
}

/** The status of a Service or an Ingress that is reached at these addresses, each listed once. */
export function reachedAt(addresses: readonly JsonObject[]): JsonObject {
  const distinct = new Map(addresses.map((address) => [canonicalJson(address), address]));
  return { loadBalancer: { ingress: unlessEmpty([...distinct.values()]) } };
}
