import type { Cause } from "../../../kube/api/causes.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import type { Health } from "../../../kube/api/schema.ts";
import { describeOrigin } from "../../../kube/kinds/layers.ts";
import type { KindRules } from "../../../kube/kinds/rules.ts";
import { digObjects, type JsonObject } from "../../../kube/meta/json.ts";
import type { Replicas } from "../../../proto/towline/v1/status.ts";
import { summariseCauses } from "../../model/causes.ts";

/** The conditions that tell why an object is not healthy, the most telling first. */
const SYMPTOMS = [
  ["ReplicaFailure", "True"],
  ["Failed", "True"],
  ["FailureTarget", "True"],
  ["Stalled", "True"],
  ["Degraded", "True"],
  ["Progressing", "False"],
  ["PodScheduled", "False"],
  ["Available", "False"],
  ["Ready", "False"],
  ["Healthy", "False"],
  ["Synced", "False"],
  ["Accepted", "False"],
  ["NamesAccepted", "False"],
  ["Programmed", "False"],
  ["Reconciling", "True"],
  ["Ready", "Unknown"],
];

function symptomIn(status: JsonObject): string | undefined {
  const conditions = digObjects(status, "conditions");
  for (const [type, value] of SYMPTOMS) {
    const found = conditions.find((each) => each.type === type && each.status === value);
    const text = found?.message || found?.reason;
    if (typeof text === "string") return text;
  }
  return undefined;
}

export interface Report {
  readonly health: Health | undefined;
  readonly observed: boolean;
  readonly status: JsonObject;
  readonly replicas: Replicas | undefined;
  readonly causes?: readonly Cause[] | undefined;
  /** Why a script or rule could not judge it. */
  readonly problem?: string | undefined;
}

/** Why an object that is applied is not ready, for people. Empty where there is nothing to say. */
export function whyNotReady({ health, observed, status, replicas, causes, problem }: Report, rules: KindRules): string {
  if (problem) return problem;
  const found = summariseCauses(causes);
  // That a Job has given up matters as much as why.
  if (found) return rules.runState?.(status) === "Failed" ? `${symptomIn(status) ?? "it has failed"}; ${found}` : found;
  if (rules.runState?.(status) === "Unfinished") {
    return health === "Progressing"
      ? "it has yet to complete, and none of its pods is ready"
      : "it has yet to complete";
  }
  if (health !== "Unhealthy" && health !== "Progressing") return "";
  if (health === "Progressing" && !observed) return "the member's controller has not seen the latest change";
  const symptom = symptomIn(status) ?? rules.whyUnwell;
  if (symptom) return symptom;
  if (health === "Progressing" && Object.keys(status).length === 0) {
    return `it has no status yet; if it never reports one, annotate it or its CRD with ${Annotation.health}=Applied`;
  }
  const judge = rules.origins?.health;
  if (judge && replicas && Math.min(replicas.ready, replicas.updated) >= replicas.desired)
    return `its replicas are ready, but ${describeOrigin(judge)} does not find it healthy`;
  if (replicas)
    return `${replicas.ready} of ${replicas.desired} replicas are ready, and ${replicas.updated} up to date`;
  if (typeof status.phase === "string") return `its phase is ${status.phase}`;
  return health === "Unhealthy" ? "the member reports it unhealthy" : "the member has yet to report it healthy";
}
