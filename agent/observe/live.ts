import { Annotation } from "../../kube/api/keys.ts";
import type { Health } from "../../kube/api/schema.ts";
import type { Expiry, KindRules } from "../../kube/kinds/rules.ts";
import { generationIn, hasObserved } from "../../kube/kinds/status.ts";
import { isObject, type JsonObject } from "../../kube/meta/json.ts";
import type { Manifest, ObjectMeta } from "../../kube/meta/objects.ts";
import { fingerprintOf, hasHandEdits, isPaused } from "../apply/fields.ts";
import { mayHoldSwaps } from "../apply/swaps.ts";
import { parseRevision, type Revision } from "../apply/wanted.ts";

/** What is reported of an object. */
export interface Observation {
  readonly health: Health;
  /** Whether its own controller has seen its latest generation. Undefined where none says. */
  readonly observed: boolean | undefined;
  readonly status: JsonObject | undefined;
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
}

/** Whether a value of `towline.dev/health` marks what never reports. */
export const meansApplied = (value: string | undefined): boolean => value?.toLowerCase() === "applied";

export function toLive(object: Manifest, rules: KindRules): Live {
  const { name, namespace, uid, resourceVersion, deletionTimestamp, annotations } = object.metadata;
  const reportsGeneration = rules.reportsGeneration || generationIn(object.status) !== undefined;
  const needsNoEvidence = meansApplied(annotations?.[Annotation.health]);
  return {
    metadata: { name, namespace, uid, resourceVersion, deletionTimestamp },
    workNamespace: annotations?.[Annotation.workNamespace],
    workName: annotations?.[Annotation.workName],
    revision: parseRevision(annotations?.[Annotation.revision]),
    created: annotations?.[Annotation.created] === "true",
    fingerprint: fingerprintOf(object),
    handEdited: hasHandEdits(object),
    mayHoldSwaps: mayHoldSwaps(object),
    paused: isPaused(object),
    keptByHub: Boolean(rules.holdsOthers && annotations?.[Annotation.foo]),
    expiry: rules.expiry?.(object),
    needsNoEvidence,
    health: rules.health(object),
    observed: reportsGeneration ? hasObserved(object) : undefined,
    status: isObject(object.status) ? object.status : undefined,
  };
}
