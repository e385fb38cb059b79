import type { Binding } from "../../kube/api/binding.ts";
import { isEnforced } from "../../kube/api/enforce.ts";
import { Annotation } from "../../kube/api/keys.ts";
import type { PropagationPolicy } from "../../kube/api/propagation-policy.ts";
import { ownerOf } from "../../kube/api/scheduling.ts";
import { type KubeObject, keyOf, nameOfKey } from "../../kube/meta/objects.ts";
import { isNewer } from "../../kube/runtime/informer.ts";
import { SUCCESSION_WAIT_MS } from "../timings.ts";
import { byPrecedence, choosePolicy, type Match, matchesOf, type Rank, rankOf } from "./match.ts";

export interface MatchInput {
  readonly template: KubeObject;
  /** Those that reach the template's namespace. */
  readonly policies: readonly PropagationPolicy[];
  /** Whether a wildcard may take the template. */
  readonly isWild?: boolean;
  readonly binding: Binding | undefined;
  readonly nowMs: number;
  /** Where the hub saw a policy go: the newest version among the others then. */
  readonly goneAfter: (policy: string) => string | undefined;
}

export interface Matched {
  readonly match: Match | undefined;
  /** For the binding, while its policy has gone and no other has taken over. */
  readonly vacancy?: string | undefined;
  /** When a policy that waits will take the template. */
  readonly successionAtMs?: number | undefined;
}

export function newestVersion(objects: readonly KubeObject[]): string {
  return objects.reduce(
    (newest, { metadata: { resourceVersion = "0" } }) => (isNewer(resourceVersion, newest) ? resourceVersion : newest),
    "0",
  );
}

/** When the policy was found gone, and the newest resource version among the others then. */
function vacancyOf(
  { policies, binding, nowMs, goneAfter }: MatchInput,
  owner: string,
): { since: string; version: string } {
  const [since = "", version = ""] = binding?.metadata.annotations?.[Annotation.policyGone]?.split(" ") ?? [];
  if (Date.parse(since) > 0 && version) return { since, version };
  return { since: new Date(nowMs).toISOString(), version: goneAfter(owner) ?? newestVersion(policies) };
}

const USUAL_RANK = "0 3";
const ENFORCED = " enforced";

/** Whether a binding with these annotations is placed by an enforced policy. */
export function isRankEnforced(annotations: Readonly<Record<string, string | undefined>> | undefined): boolean {
  return annotations?.[Annotation.policyRank]?.endsWith(ENFORCED) ?? false;
}

/** For the binding, which must still know whom its policy beats once that has gone. */
export function rankAnnotation(match: Match): string | undefined {
  const { priority, specificity } = rankOf(match);
  const text = `${priority} ${specificity}${isEnforced(match.policy) ? ENFORCED : ""}`;
  return text === USUAL_RANK ? undefined : text;
}

function storedRank(binding: Binding, owner: string): Rank {
  const text = binding.metadata.annotations?.[Annotation.policyRank] ?? USUAL_RANK;
  const [priority = 0, specificity = 0] = text.split(" ").map((part) => Number(part) || 0);
  return { ...nameOfKey(owner), isEnforced: isRankEnforced(binding.metadata.annotations), priority, specificity };
}

/**
 * The policy that places a template now. One that is written after the last one went need not wait, unless that one
 * would beat it: a folder of policies is deleted and made again in any order.
 */
export function matchPolicy(input: MatchInput): Matched {
  const { template, policies, binding, nowMs, isWild } = input;
  const owner = binding && ownerOf(binding);
  const isThere = ({ metadata }: PropagationPolicy): boolean =>
    keyOf(metadata) === owner && !metadata.deletionTimestamp;
  if (!binding || !owner || policies.some(isThere)) return { match: choosePolicy(template, policies, owner, isWild) };

  const { since, version } = vacancyOf(input, owner);
  const dueMs = Date.parse(since) + SUCCESSION_WAIT_MS;
  const gone = storedRank(binding, owner);
  const matches = matchesOf(template, policies, isWild);
  // Names only break ties. A policy that is as good, under another name, is the old one renamed.
  const isAsGood = (each: Match): boolean => byPrecedence({ ...rankOf(each), name: gone.name }, gone) <= 0;
  const match = matches.find(
    (each) =>
      nowMs >= dueMs ||
      (isEnforced(each.policy) && !gone.isEnforced) ||
      (isNewer(each.policy.metadata.resourceVersion, version) && isAsGood(each)),
  );
  if (match) return { match };
  return { match, vacancy: `${since} ${version}`, successionAtMs: matches.length > 0 ? dueMs : undefined };
}
