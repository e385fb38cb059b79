import { isQuantity, parseMillis } from "../../../kube/meta/quantity.ts";
import type { Quota, ResourceUse, Tenant } from "../../index.ts";
import { describeUse } from "../clusters/facts.ts";
import type { State } from "../components/index.ts";

export const tenantPath = (name: string): string => `/tenants/${encodeURIComponent(name)}`;

/** The part of its limit that is used, where 1 is all. Undefined until the use is known. */
export function shareOf({ used, limit }: ResourceUse): number | undefined {
  if (!isQuantity(used) || !isQuantity(limit)) return undefined;
  const [part, whole] = [Number(parseMillis(used)), Number(parseMillis(limit))];
  return whole > 0 ? part / whole : Number(part > 0);
}

export function amountText({ resource, used, limit }: ResourceUse): string {
  if (!isQuantity(used)) return `? of ${limit}`;
  const amountOf = (quantity: string): number => Number(parseMillis(quantity)) / 1000;
  return describeUse(resource.replace(/^(requests|limits)\./, ""), { used: amountOf(used), total: amountOf(limit) });
}

/** The resource that is nearest to its limit. Quotas limit one namespace each, so they are never summed. */
export function fullest(quotas: readonly Quota[]): ResourceUse | undefined {
  return quotas.flatMap(({ overall }) => overall).toSorted((a, b) => (shareOf(b) ?? -1) - (shareOf(a) ?? -1))[0];
}

export function tenantState({ deleted, conditions, quotas }: Tenant): State {
  if (deleted) return { tone: "warn", word: "Deleted" };
  const ready = conditions.find(({ type }) => type === "Ready");
  if (ready?.status !== "True")
    return ready ? { tone: "bad", word: "Not Ready" } : { tone: "unknown", word: "Unknown" };
  return quotas.some(({ waiting }) => waiting > 0)
    ? { tone: "warn", word: "Out of room" }
    : { tone: "good", word: "Ready" };
}

/** For sorting: the share of the fullest resource. */
export function fullness(quotas: readonly Quota[]): number {
  const use = fullest(quotas);
  return (use && shareOf(use)) ?? -1;
}
