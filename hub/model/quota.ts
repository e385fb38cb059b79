import type { FederatedResourceQuota } from "../../kube/api/quota.ts";
import type { Amounts } from "../../kube/kinds/requests.ts";

/** What a plan may know of quotas. A template's *charge* is the room that it holds in its namespace. */
export interface QuotaLedger {
  quotasIn(namespace: string): readonly FederatedResourceQuota[];
  /** The sum of the charges in a namespace that has a quota. */
  usedIn(namespace: string): Amounts;
  chargeOf(identity: string): Amounts;
}

/** One entry of a quota's `overall`. */
export interface Limit {
  /** The quota's name. */
  readonly quota: string;
  /** As the quota spells it. */
  readonly key: string;
  readonly resource: string;
  readonly hard: bigint;
}

/** A limit that keeps a template waiting, with the charge that the template needs. */
export interface Shortfall extends Limit {
  readonly needed: bigint;
  /** The part of its present charge that it may use again only within the limit. */
  readonly unpaid?: bigint;
}

/** What a plan asks of its namespace's quotas. */
export interface QuotaClaim {
  /** The template's charge from now on, for each resource that is limited. */
  readonly charge: Amounts;
  /** Empty unless it waits. */
  readonly shortfalls: readonly Shortfall[];
}

export function amountOf(amounts: Amounts, resource: string): bigint {
  return amounts.get(resource) ?? 0n;
}

export function negated(amounts: Amounts): Amounts {
  return new Map(Array.from(amounts, ([resource, millis]) => [resource, -millis]));
}

/** Whether a template may have this charge. It may always keep what it holds, even above a limit that was lowered. */
export function fits({ resource, hard, needed, unpaid = 0n }: Shortfall, held: Amounts, used: Amounts): boolean {
  const growth = needed - amountOf(held, resource);
  return growth + unpaid <= 0n || amountOf(used, resource) + growth <= hard;
}
