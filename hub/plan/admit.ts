import { AUTOSCALERS } from "../../kube/api/autoscaling.ts";
import type { Binding } from "../../kube/api/binding.ts";
import { MULTI_CLUSTER_SERVICES } from "../../kube/api/multi-cluster-service.ts";
import type { PropagationPolicy } from "../../kube/api/propagation-policy.ts";
import { ownerOf } from "../../kube/api/scheduling.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { type ConditionDraft, condition, timestamp } from "../../kube/meta/conditions.ts";
import { groupKind, splitApiVersion } from "../../kube/meta/objects.ts";
import { isNewer } from "../../kube/runtime/informer.ts";
import { isAttached } from "../model/binding.ts";
import { goesEverywhere, isReserved, type Template } from "../model/template.ts";
import { EXPORT_KIND } from "./exports.ts";
import type { HoldReason } from "./model.ts";
import type { Matched } from "./succession.ts";

export interface AdmitInput {
  readonly interpreter: Interpreter;
  readonly template: Template;
  readonly matched: Matched;
  readonly binding: Binding | undefined;
  /** Whether a workload needs the template. */
  readonly isNeeded: boolean;
  /** The names of the override policies that reach its namespace. */
  readonly overrideNames: () => readonly string[];
  /** The PriorityClass that its policy names, if there is none of that name. */
  readonly absentClass?: string | undefined;
  /** A ServiceExport then needs no policy, but only its Service. */
  readonly automaticImports?: boolean | undefined;
}

/** What places a template. With `binding`, that is a person, or the last word of a policy that has gone. */
export type Source =
  | { readonly by: "everywhere" | "users" }
  | { readonly by: "policy"; readonly policy: PropagationPolicy }
  | { readonly by: "binding"; readonly binding: Binding; readonly scheduled?: ConditionDraft };

export interface Refused {
  readonly action: "hold";
  readonly reason: HoldReason;
  readonly message: string;
}

export type Admission = Refused | ({ readonly action: "admit" } & Source);

const hold = (reason: HoldReason, message: string): Refused => ({ action: "hold", reason, message });

/**
 * Whether a lazy policy is still waiting to place a template for the first time: the template has not been written
 * since the policy was. Both live in one etcd, whose revisions order them.
 */
function awaitsActivation(template: Template, policy: PropagationPolicy, binding: Binding | undefined): boolean {
  if (policy.spec.activationPreference !== "Lazy" || (binding && ownerOf(binding))) return false;
  return !isNewer(template.metadata.resourceVersion, policy.metadata.resourceVersion);
}

function withoutPolicy({ successionAtMs }: Matched): Refused {
  if (successionAtMs === undefined) {
    const until = "until one does, or until it is deleted";
    return hold("NoPolicy", `No policy selects the template any more. Its copies stay as they are ${until}.`);
  }
  const when = timestamp(new Date(successionAtMs));
  return hold("PolicyGone", `Its policy has gone. Unless that is back by ${when}, the next best one takes over.`);
}

function whyReserved(template: Template): string {
  if (splitApiVersion(template.apiVersion).group === splitApiVersion(AUTOSCALERS.apiVersion).group)
    return "An autoscaler stays on the hub. To see what it does, explain the workload that it scales.";
  if (groupKind(template) === groupKind(MULTI_CLUSTER_SERVICES))
    return `A MultiClusterService stays on the hub. To see what it does, explain service/${template.metadata.name}.`;
  return "It belongs to the hub, or every cluster has its own: no policy can select it.";
}

function whyUnplaced({ template, automaticImports }: AdmitInput): string {
  if (!automaticImports || groupKind(template) !== EXPORT_KIND)
    return "No policy selects it, and no workload needs it.";
  return (
    `No policy selects it, so it follows the Service ${template.metadata.name}, which the hub has delivered to no cluster. ` +
    "Place that Service, or select the export with a policy if the Service comes from a Bundle or was made in a member."
  );
}

/** Decides whether the template may be placed at all, and by what. */
export function admit(input: AdmitInput): Admission {
  const { interpreter, template, matched, binding, isNeeded, overrideNames, absentClass } = input;
  if (isReserved(interpreter, template)) return hold("Reserved", whyReserved(template));
  if (goesEverywhere(interpreter, template)) return { action: "admit", by: "everywhere" };

  const policy = matched.match?.policy;
  if (policy && !awaitsActivation(template, policy, binding)) {
    // What runs already must not lose its updates and its failover over a matter of order.
    if (absentClass && !binding?.spec.clusters && !isNeeded)
      return hold("MissingPriorityClass", `Waiting for the PriorityClass ${absentClass} to exist on the hub.`);
    const missing = policy.spec.dependentOverrides?.filter((name) => !overrideNames().includes(name)) ?? [];
    if (missing.length === 0) return { action: "admit", by: "policy", policy };
    return hold("MissingOverrides", `Waiting for these override policies to exist: ${missing.join(", ")}.`);
  }

  if (binding && !isAttached(binding)) {
    if (!ownerOf(binding)) return { action: "admit", by: "binding", binding };
    const refused = withoutPolicy(matched);
    // What a workload needs must stay up to date, whatever became of its own policy.
    if (!isNeeded && !binding.spec.requiredBy) return refused;
    const scheduled = condition("Scheduled", false, refused.reason, refused.message);
    return { action: "admit", by: "binding", binding, scheduled };
  }
  if (isNeeded || binding) return { action: "admit", by: "users" };
  return policy
    ? hold("Lazy", `${policy.kind} ${policy.metadata.name} is lazy: it waits for the object's next change.`)
    : hold("NoPolicy", whyUnplaced(input));
}
