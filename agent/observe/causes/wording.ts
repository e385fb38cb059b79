import type { CauseReason } from "../../../kube/api/causes.ts";

/**
 * Turns Kubernetes' messages into causes. It gives these facts only as prose, so this is the one place that reads any.
 *
 * A cause must read the same for every pod, every retry and every cluster, so names of pods, counts of nodes and amounts
 * in use are dropped. The scheduler and admission see only a pod's spec, and may be quoted. A kubelet, a runtime or a
 * probe has seen Secrets' values, so of their messages only fixed phrases and the names of objects are passed on.
 */

export interface Finding {
  readonly reason: CauseReason;
  readonly message: string;
}

/** Longer text is cut before any pattern sees it. */
const MAX_READ = 2_048;

export const textOf = (value: unknown): string => (typeof value === "string" ? value.slice(0, MAX_READ) : "");

type Phrases = readonly (readonly [RegExp, string])[];

function phraseFor(phrases: Phrases, text: string): string | undefined {
  return phrases.find(([pattern]) => pattern.test(text))?.[1];
}

const PULL_FAILURES: Phrases = [
  [/toomanyrequests|too many requests|rate limit/i, "the registry limits the rate of pulls"],
  [/no match for platform|no matching manifest/i, "it is not built for the node's platform"],
  [/repository does not exist or may require/i, "it does not exist, or needs credentials"],
  [/unauthorized|denied|forbidden|authoriz(e|ation)|authentication required/i, "the registry denies access"],
  [/not found|manifest unknown|name unknown/i, "it is not found"],
  [/x509|tls:|HTTP response to HTTPS/i, "the registry's certificate is not accepted"],
  [/no such host|dial tcp|timeout|connection re(fused|set)|unreachable/i, "the registry cannot be reached"],
  [/no space left/i, "the node's disk is full"],
];

/** Why a pull fails, from the first of these messages that tells. */
export function whyNoPull(image: string, messages: readonly string[]): string | undefined {
  return messages.map((each) => phraseFor(PULL_FAILURES, each.replaceAll(image, ""))).find(Boolean);
}

const START_FAILURES: Phrases = [
  [/runAsNonRoot/, "runAsNonRoot is set, and its user is root or not numeric"],
  [/executable file not found|exec: .*no such file/, "its command is not found"],
  [/exec: .*permission denied/, "its command is not executable"],
  [/no command specified/, "it has no command"],
];

export const whyNoStart = (message: string): string | undefined => phraseFor(START_FAILURES, message);

const kindOf = (word: string): string => (word.toLowerCase() === "secret" ? "Secret" : "ConfigMap");

/** The ConfigMap, Secret or key that a kubelet's message says is missing. */
export function missingConfig(text: string): Finding | undefined {
  const found = (message: string): Finding => ({ reason: "MissingConfig", message });
  const [, kind, name] = /(?:^|: )(secret|configmap) "([-.a-z0-9]+)" not found$/.exec(text) ?? [];
  if (kind) return found(`${kindOf(kind)} ${name} does not exist`);
  const [, key, holder, its] =
    /^couldn't find key ([-.\w]+) in (Secret|ConfigMap) [-a-z0-9]+\/([-.a-z0-9]+)$/.exec(text) ?? [];
  if (holder) return found(`${holder} ${its} has no key ${key}`);
  const [, source, item] = /references non-existent (secret|config) key: ([-.\w]+)$/.exec(text) ?? [];
  return source ? found(`a mounted ${kindOf(source)} has no key ${item}`) : undefined;
}

/** From `0/3 nodes are available: 1 Insufficient cpu, 2 Too many pods. preemption: …`. */
export function unschedulable(text: string, claims: readonly string[]): Finding {
  const [, missing] = /persistentvolumeclaim "([^"]+)" not found/.exec(text) ?? [];
  if (missing) return { reason: "UnboundClaim", message: `claim ${missing} does not exist` };
  if (/unbound immediate PersistentVolumeClaims|"VolumeBinding"|persistent volumes to bind/.test(text)) {
    const which = claims.length === 1 ? `claim ${claims[0]}` : `one of its claims (${claims.join(", ")})`;
    return { reason: "UnboundClaim", message: `${claims.length > 0 ? which : "a claim"} is not bound` };
  }
  const [, listed] = /^0\/\d+ nodes are available: (.*?)(?:\.? preemption: |\. |\.?$)/.exec(text) ?? [];
  const reasons = listed?.split(/, (?=\d)/).map((each) => each.replace(/^\d+ /, ""));
  const message = reasons ? `no node fits: ${reasons.sort().join(", ")}` : text || "no node fits";
  return { reason: "Unschedulable", message };
}

/** What controllers and the event recorder put before the API server's answer. */
const CREATE_PREFIX = /^(?:\(combined from similar events\): )?(?:Error creating: |create .*? failed error: )?/i;

/** From a controller's `FailedCreate`. */
export function refusedCreation(text: string): Finding {
  const answer = text.replace(CREATE_PREFIX, "");
  const [subject = "", name] = /^\w+ "([^"]+)" is (?:forbidden|invalid): /.exec(answer) ?? [];
  const why = answer.slice(subject.length);
  if (/^(exceeded|failed|insufficient) quota/.test(why))
    return { reason: "QuotaExceeded", message: why.replace(/, used: \S+(?=, limited: )/, "") };
  return { reason: "CreateRefused", message: name ? why.replaceAll(name, "*") : why };
}
