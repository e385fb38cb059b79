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

const LEAST_FOR_TYPO = 5;

export function allows({ group = "", kind }: KindRule, type: Type): boolean {
  return (kind === "*" || kind === type.kind) && (group === "*" || group === splitApiVersion(type.apiVersion).group);
}

function isPluralOf(plural: string, singular: string): boolean {
  if (plural.length <= singular.length) return false;
  return plural === `${singular}s` || plural === `${singular}es` || plural === singular.replace(/y$/, "ies");
}

/** Whether two names of a kind differ at most in letter case and in number. */
function isSpeltAlike(one: string, other: string): boolean {
  const [a, b] = [one.toLowerCase(), other.toLowerCase()];
  return a === b || isPluralOf(a, b) || isPluralOf(b, a);
}

/**
 * Whether one letter is missing, added or wrong, or two are swapped. At the start of a name or in a short one, that
 * mostly makes another kind, as with XDeployment and Rule.
 */
function isTypoOf(written: string, kind: string): boolean {
  const [a, b] = [written.toLowerCase(), kind.toLowerCase()];
  const at = [...a, ""].findIndex((letter, index) => letter !== b.charAt(index));
  if (at < 1 || b.length < LEAST_FOR_TYPO) return false;
  const [left, right] = [a.slice(at), b.slice(at)];
  const swapped = left.charAt(1) + left.charAt(0) + left.slice(2);
  return left.slice(1) === right || left === right.slice(1) || left.slice(1) === right.slice(1) || swapped === right;
}

/** Whether someone who wrote the one name may have meant the other. */
export function resembles(written: string, kind: string): boolean {
  return isSpeltAlike(written, kind) || isTypoOf(written, kind);
}

/** A custom kind's group has a dot, and only Kubernetes's own projects may end one in k8s.io. */
function isKubernetesGroup(group: string): boolean {
  return !group.includes(".") || group.endsWith(".k8s.io");
}

export function denies({ group = "*", kind }: KindRule, type: Type): boolean {
  const actual = splitApiVersion(type.apiVersion).group;
  const isOfGroup = group === "*" || group === actual;
  if (kind === "*") return isOfGroup;
  // Custom kinds of one group can be a letter apart, as VMCluster and VLCluster are.
  if (!isKubernetesGroup(actual)) return isOfGroup && isSpeltAlike(kind, type.kind);
  // Kubernetes does not give like names to two different things, so the kind tells which of its groups was meant.
  return (group === "*" || isKubernetesGroup(group)) && resembles(kind, type.kind);
}
