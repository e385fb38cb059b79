import { Annotation } from "../../kube/api/keys.ts";
import { isRetentionRecord } from "../../kube/api/retain.ts";
import type { Health } from "../../kube/api/schema.ts";
import type { Resource } from "../../kube/client/resources.ts";
import { attempt, InterpreterError, unlessFailing } from "../../kube/kinds/failure.ts";
import { asksToBeKept } from "../../kube/kinds/helm.ts";
import type { Expiry, KindRules } from "../../kube/kinds/rules.ts";
import { generationIn, hasObserved } from "../../kube/kinds/status.ts";
import { dig, digCount, isObject, type JsonObject } from "../../kube/meta/json.ts";
import { type Manifest, mayBeCustom, type ObjectMeta, splitApiVersion } from "../../kube/meta/objects.ts";
import type { Discovery } from "../../kube/runtime/discovery.ts";
import { fingerprintOf, hasHandEdits, isPaused, mayHoldSwaps } from "./managed-fields.ts";

/** Which Work, at which generation, last changed an object, and to what. */
export interface Revision {
  readonly workUid: string;
  readonly generation: number;
  readonly hash: string;
}

export function formatRevision({ workUid, generation, hash }: Revision): string {
  return `${workUid}/${generation}/${hash}`;
}

export function parseRevision(text: string | undefined): Revision | undefined {
  const [workUid, generation, hash] = text?.split("/") ?? [];
  return workUid && hash ? { workUid, generation: Number(generation), hash } : undefined;
}

/** What is reported of an object. */
export interface Observation {
  readonly health: Health;
  /** Whether its own controller has seen its latest generation. Undefined where none says. */
  readonly observed: boolean | undefined;
  readonly status: JsonObject | undefined;
  /** Why a script or rule could not judge it. */
  readonly problem?: string | undefined;
}

/** What the agent keeps of an object in its cluster: a summary, without the spec, and so without a Secret's data. */
export interface Live extends Observation {
  readonly metadata: Pick<ObjectMeta, "name" | "namespace" | "uid" | "resourceVersion" | "deletionTimestamp">;
  /** The Work that the object's annotations name. */
  readonly workNamespace: string | undefined;
  readonly workName: string | undefined;
  readonly revision: Revision | undefined;
  readonly created: boolean;
  readonly fingerprint: string;
  readonly handEdited: boolean;
  readonly mayHoldSwaps: boolean;
  /** The member's admin has told us to leave it as it is. */
  readonly paused: boolean;
  /** A Foo's CRD, in a member that is also the hub's API server. */
  readonly keptByHub: boolean;
  readonly expiry: Expiry | undefined;
  /** It is annotated as healthy once applied. */
  readonly needsNoEvidence: boolean;
  /** It bears the resource policy by which Helm would leave it behind. */
  readonly asksToBeKept: boolean;
  /** Only for a workload that is not healthy: a label selector that narrows its pods, and how many it should have. */
  readonly pods?: { readonly selector: string; readonly wanted: number } | undefined;
}

function podsOf(object: Manifest, { replicas, isPod, usableReplicas }: KindRules): Live["pods"] {
  // A custom kind's selector may mean anything.
  const labels = !mayBeCustom(object) ? dig(object, "spec", "selector", "matchLabels") : undefined;
  const terms = Object.entries(isObject(labels) ? labels : {}).map(([key, value]) => `${key}=${value}`);
  const declared = isPod ? 0 : unlessFailing(() => replicas?.(object));
  const count = declared ?? digCount(object, "status", "desiredNumberScheduled");
  return { selector: terms.join(","), wanted: Math.min(count, usableReplicas?.(object) ?? count) };
}

/** It runs as an informer takes the object in, so a failing script or rule must not throw. */
function judge(object: Manifest, rules: KindRules): Pick<Observation, "health" | "status" | "problem"> {
  const whole = isObject(object.status) ? object.status : undefined;
  // What a script makes of an empty status must not pass for evidence where health goes by convention.
  const isReflected = rules.reflectStatus && !(rules.isGeneric && Object.keys(whole ?? {}).length === 0);
  const status = isReflected ? attempt(() => rules.reflectStatus?.(object)) : whole;
  if (status instanceof InterpreterError) return { health: "Unknown", status: undefined, problem: status.message };
  const health = attempt(() => rules.health(object));
  return health instanceof InterpreterError
    ? { health: "Unknown", status, problem: health.message }
    : { health, status };
}

/** Whether a value of `towline.dev/health` marks what never reports. */
const meansApplied = (value: string | undefined): boolean => value?.toLowerCase() === "applied";

export function toLive(object: Manifest, rules: KindRules): Live {
  const { name, namespace, uid, resourceVersion, deletionTimestamp, annotations } = object.metadata;
  const reportsGeneration = rules.reportsGeneration || generationIn(object.status) !== undefined;
  const needsNoEvidence = meansApplied(annotations?.[Annotation.health]);
  const judged = judge(object, rules);
  const workName = annotations?.[Annotation.workName];
  // Karmada names its Works as we do, in the same annotations. Only ours come with a revision.
  const isOurMark = annotations?.[Annotation.revision] !== undefined || isRetentionRecord(workName);
  return {
    metadata: { name, namespace, uid, resourceVersion, deletionTimestamp },
    workNamespace: annotations?.[Annotation.workNamespace],
    workName: isOurMark ? workName : undefined,
    revision: parseRevision(annotations?.[Annotation.revision]),
    created: annotations?.[Annotation.created] === "true",
    fingerprint: fingerprintOf(object),
    handEdited: hasHandEdits(object),
    mayHoldSwaps: mayHoldSwaps(object),
    paused: isPaused(object),
    keptByHub: Boolean(rules.holdsOthers && annotations?.[Annotation.foo]),
    expiry: rules.expiry?.(object),
    needsNoEvidence,
    asksToBeKept: asksToBeKept(object),
    pods: rules.hasPods && judged.health !== "Healthy" ? podsOf(object, rules) : undefined,
    ...judged,
    observed: rules.hasObserved?.(object) ?? (reportsGeneration ? hasObserved(object) : undefined),
  };
}

type Kinds = Pick<Discovery, "find" | "definitionOf">;

/** Whether the kind is a custom one whose controller is meant to write a status. */
function promisesStatus(kinds: Kinds, resource: Resource): boolean {
  const { group } = splitApiVersion(resource.apiVersion);
  // Only its CRD tells a custom kind in a k8s.io group, such as a Gateway, from a built-in one.
  const isCustom = group.includes(".") && (!group.endsWith(".k8s.io") || kinds.definitionOf(resource) !== undefined);
  return isCustom && Boolean(kinds.find(resource)?.subresources.includes("status"));
}

/**
 * What to report of an object. An empty status is no evidence of health, unless the object or its CRD says that none
 * will come. A CRD may change at any time, so this is worked out on each pass and not kept in the cache.
 */
export function observe(
  kinds: Kinds,
  { resource, rules }: { resource: Resource; rules: KindRules },
  live: Live,
): Observation {
  const { status } = live;
  if (live.needsNoEvidence || meansApplied(kinds.definitionOf(resource)?.annotation)) {
    return { health: "Healthy", observed: undefined, status };
  }
  const isSilent = Object.keys(status ?? {}).length === 0;
  return isSilent && rules.isGeneric && !rules.mayStaySilent && promisesStatus(kinds, resource)
    ? { health: "Progressing", observed: undefined, status }
    : live;
}
