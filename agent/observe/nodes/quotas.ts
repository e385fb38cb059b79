import type { PodTerms } from "../../../kube/kinds/pod-sets.ts";
import { type Amounts, parseAmounts } from "../../../kube/kinds/requests.ts";
import { resourceOf } from "../../../kube/kinds/usage.ts";
import { dig, digObjects } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { meets, type Requirement } from "../../../kube/meta/selectors.ts";
import { type Fit, MAX_FITS, type Pods } from "./estimate.ts";

export interface LimitedPods extends Pods {
  readonly limits: Amounts;
}

function isBestEffort({ shape, limits }: LimitedPods): boolean {
  return ["cpu", "memory"].every((resource) => !shape.requests.get(resource) && !limits.get(resource));
}

/** A scope that is not about these traits of a pod is taken not to apply. */
function isInScope(pods: LimitedPods, scope: Requirement): boolean {
  const { hasDeadline, priorityClassName }: PodTerms = pods.shape.terms;
  switch (scope.key) {
    case "Terminating":
      return Boolean(hasDeadline);
    case "NotTerminating":
      return !hasDeadline;
    case "BestEffort":
      return isBestEffort(pods);
    case "NotBestEffort":
      return !isBestEffort(pods);
    case "PriorityClass":
      return meets(scope, priorityClassName ? [priorityClassName] : []);
    default:
      return false;
  }
}

function scopesOf(quota: Manifest): Requirement[] {
  const plain = (dig(quota, "spec", "scopes") ?? []) as string[];
  return [
    ...plain.map((key) => ({ key, operator: "Exists" })),
    ...digObjects(quota, "spec", "scopeSelector", "matchExpressions").map(
      ({ scopeName, ...rest }) => ({ ...rest, key: scopeName }) as Requirement,
    ),
  ];
}

/** What these pods take of one entry of a quota. */
function chargeOf(sets: readonly LimitedPods[], key: string): bigint {
  const [, part, resource = "pods"] = /^(?:(requests|limits)\.(.+)|pods)$/.exec(resourceOf(key)) ?? ["", "other"];
  if (part === "other") return 0n;
  return sets.reduce(
    (total, { count, shape, limits }) =>
      total + BigInt(count) * ((part === "limits" ? limits : shape.requests).get(resource) ?? 0n),
    0n,
  );
}

/** How many more units the namespace's ResourceQuotas admit, after the pods `ahead` in that namespace. */
export function fitInQuotas(
  quotas: readonly Manifest[],
  unit: readonly LimitedPods[],
  ahead: readonly LimitedPods[] = [],
): Fit {
  let least: Fit = { fits: MAX_FITS, ranOut: "nothing ran out" };
  for (const quota of quotas) {
    const scopes = scopesOf(quota);
    const applies = (pods: LimitedPods): boolean => scopes.every((scope) => isInScope(pods, scope));
    const used = parseAmounts(dig(quota, "status", "used"));
    for (const [key, hard] of parseAmounts(dig(quota, "spec", "hard"))) {
      const each = chargeOf(unit.filter(applies), key);
      if (each <= 0n) continue;
      const left = hard - (used.get(key) ?? 0n) - chargeOf(ahead.filter(applies), key);
      const fits = Math.max(0, Number(left / each));
      if (fits < least.fits) least = { fits, ranOut: `${key} ran out in the ResourceQuota ${quota.metadata.name}` };
    }
  }
  return least;
}
