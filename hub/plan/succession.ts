import type { Binding } from "../../kube/api/binding.ts";
import { Annotation } from "../../kube/api/keys.ts";
import type { PropagationPolicy } from "../../kube/api/propagation-policy.ts";
import { isNewer } from "../../kube/informer.ts";
import { type KubeObject, keyOf } from "../../kube/objects.ts";
import { ownerOf } from "../model/binding.ts";
import { choosePolicy, type Match } from "./match.ts";

/** A policy that is deleted is often made again a moment later. Those that it was beating wait this long. */
export const SUCCESSION_WAIT_MS = 30_000;

export interface MatchInput {
  readonly template: KubeObject;
  /** Those that reach the template's namespace. */
  readonly policies: readonly PropagationPolicy[];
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

/** The policy that places a template now. One that is written after the last one went need not wait. */
export function matchPolicy(input: MatchInput): Matched {
  const { template, policies, binding, nowMs } = input;
  const owner = binding && ownerOf(binding);
  const isThere = ({ metadata }: PropagationPolicy): boolean =>
    keyOf(metadata) === owner && !metadata.deletionTimestamp;
  if (!owner || policies.some(isThere)) return { match: choosePolicy(template, policies, owner) };

  const { since, version } = vacancyOf(input, owner);
  const dueMs = Date.parse(since) + SUCCESSION_WAIT_MS;
  const eligible = policies.filter(({ metadata }) => nowMs >= dueMs || isNewer(metadata.resourceVersion, version));
  const match = choosePolicy(template, eligible, undefined);
  if (match) return { match };
  const isAwaited = choosePolicy(template, policies, undefined) !== undefined;
  return { match, vacancy: `${since} ${version}`, successionAtMs: isAwaited ? dueMs : undefined };
}
