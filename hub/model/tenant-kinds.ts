import type { KindRule } from "../../kube/api/tenant.ts";
import { splitApiVersion } from "../../kube/meta/objects.ts";

/**
 * Which kinds a Tenant's rules cover. A slip must never let more through, so a rule in `allow` is read to the letter,
 * and one in `deny` covers all that its author may have meant.
 */

export interface Type {
  readonly apiVersion: string;
  readonly kind: string;
}

export function allows({ group = "", kind }: KindRule, type: Type): boolean {
  return (kind === "*" || kind === type.kind) && (group === "*" || group === splitApiVersion(type.apiVersion).group);
}

function isPluralOf(plural: string, singular: string): boolean {
  if (plural.length <= singular.length) return false;
  return plural === `${singular}s` || plural === `${singular}es` || plural === singular.replace(/y$/, "ies");
}

/** Whether two names of a kind differ at most in letter case and in number. */
export function isSpeltAlike(one: string, other: string): boolean {
  const [a, b] = [one.toLowerCase(), other.toLowerCase()];
  return a === b || isPluralOf(a, b) || isPluralOf(b, a);
}

/** A custom kind's group has a dot, and only Kubernetes's own projects may end one in k8s.io. */
function isKubernetesGroup(group: string): boolean {
  return !group.includes(".") || group.endsWith(".k8s.io");
}

export function denies({ group = "*", kind }: KindRule, type: Type): boolean {
  if (kind !== "*" && !isSpeltAlike(kind, type.kind)) return false;
  const actual = splitApiVersion(type.apiVersion).group;
  if (group === "*" || group === actual) return true;
  // Kubernetes does not give one name to two different things, so the kind tells which of its groups was meant.
  return kind !== "*" && isKubernetesGroup(group) && isKubernetesGroup(actual);
}
