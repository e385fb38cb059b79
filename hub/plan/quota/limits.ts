import type { FederatedResourceQuota } from "../../../kube/api/quota.ts";
import type { Amounts } from "../../../kube/kinds/requests.ts";
import { MANDATORY, resourceOf, unstated } from "../../../kube/kinds/usage.ts";
import { compareText } from "../../../kube/meta/objects.ts";
import { formatMillis, parseMillis } from "../../../kube/meta/quantity.ts";
import { amountOf, type Limit, type Shortfall } from "../../model/quota.ts";

/** What a namespace's quotas allow, and how to tell someone that it is not enough. */

const QUOTA_EXCEEDED = "QuotaExceeded";
const QUOTA_UNSTATED = "QuotaNeedsResources";

const MAX_DESCRIBED = 4;

/** Whether a `Scheduled` condition is False only for want of room. The clusters have then been chosen as usual. */
export function isQuotaReason(reason: string | undefined): boolean {
  return reason === QUOTA_EXCEEDED || reason === QUOTA_UNSTATED;
}

/** A limit on CPU or memory brings a second one: it allows no pods that leave that resource unstated. */
export function limitsOf(quotas: readonly FederatedResourceQuota[]): Limit[] {
  return quotas
    .toSorted((a, b) => compareText(a.metadata.name, b.metadata.name))
    .flatMap(({ metadata, spec }) =>
      Object.entries(spec.overall).flatMap(([key, quantity]) => {
        const limit = { quota: metadata.name, key, resource: resourceOf(key), hard: parseMillis(quantity) };
        return MANDATORY.includes(limit.resource)
          ? [limit, { ...limit, resource: unstated(limit.resource), hard: 0n }]
          : [limit];
      }),
    );
}

/** Bytes get a binary suffix, and cores and counts none. */
export function formatAmount(key: string, millis: bigint): string {
  const isBytes = /(memory|storage)$|hugepages-/.test(key);
  return isBytes || millis % 1_000n !== 0n ? formatMillis(millis) : String(millis / 1_000n);
}

function isUnstated({ key, resource }: Limit): boolean {
  return resource !== resourceOf(key);
}

export function describeShortfalls(
  shortfalls: readonly Shortfall[],
  held: Amounts,
  used: Amounts,
): { reason: string; message: string } {
  const clauses = shortfalls.slice(0, MAX_DESCRIBED).map((each) => {
    const { quota, key, resource, hard, needed, unpaid = 0n } = each;
    const title = `FederatedResourceQuota ${quota}`;
    if (isUnstated(each)) return `${title} limits ${key}, so every container must set resources.${resourceOf(key)}`;
    const [more, inUse, limit] = [needed + unpaid - amountOf(held, resource), amountOf(used, resource), hard].map(
      (millis) => formatAmount(key, millis),
    );
    return `${title} has no room for ${key}: requested ${more} more, used ${inUse}, limited to ${limit}`;
  });
  const rest = shortfalls.length > MAX_DESCRIBED ? [`and ${shortfalls.length - MAX_DESCRIBED} more`] : [];
  const reason = shortfalls.every(isUnstated) ? QUOTA_UNSTATED : QUOTA_EXCEEDED;
  return { reason, message: [...clauses, ...rest].join("; ") };
}
