import type { Binding, BindingSpec } from "../../kube/api/binding.ts";
import type { Cluster } from "../../kube/api/cluster.ts";
import { Annotation } from "../../kube/api/keys.ts";
import type { PropagationPolicy } from "../../kube/api/propagation-policy.ts";
import { type ConditionDraft, condition } from "../../kube/conditions.ts";
import { dig } from "../../kube/json.ts";
import { rulesFor } from "../../kube/kinds/table.ts";
import { compareText, identityOf, keyOf, refOf, type StringMap } from "../../kube/objects.ts";
import { schedule } from "./schedule/schedule.ts";
import { manifestOf, type Template } from "./template.ts";

export interface BindingPlan {
  readonly spec: BindingSpec;
  readonly annotations: StringMap;
  readonly scheduled: ConditionDraft;
}

/** The template that a binding places. It is always in the binding's own namespace, whatever the spec says. */
export function boundIdentity({ metadata, spec }: Binding): string {
  return identityOf({ ...spec.resource, namespace: metadata.namespace });
}

/** The key of the policy that last placed the binding. A hand-written binding has none. */
export function ownerOf({ metadata: { annotations } }: Binding): string | undefined {
  const name = annotations?.[Annotation.policyName];
  return name && keyOf({ namespace: annotations?.[Annotation.policyNamespace], name });
}

function replicasOf(template: Template): number | undefined {
  const path = rulesFor(template).replicasPath;
  const replicas = path && dig(manifestOf(template), ...path);
  return typeof replicas === "number" ? replicas : undefined;
}

function whyNowhere(passedOver: ReadonlyMap<string, string>): string {
  if (passedOver.size === 0) return "No cluster has joined.";
  const reasons = [...passedOver].sort(([a], [b]) => compareText(a, b)).map(([name, why]) => `${name}: ${why}`);
  return `No cluster fits. ${reasons.join("; ")}.`;
}

/** The binding that a policy asks for, scheduled, so that it is written once. */
export function planBinding(
  template: Template,
  policy: PropagationPolicy,
  clusters: readonly Cluster[],
  current: BindingSpec | undefined,
): BindingPlan {
  const { placement, conflictResolution, preserveResourcesOnDeletion } = policy.spec;
  const { apiVersion, kind, metadata } = template;
  const replicas = replicasOf(template);
  const { targets, passedOver } = schedule({
    workload: { apiVersion, kind, uid: metadata.uid ?? "", replicas },
    placement: placement ?? {},
    clusters,
    previous: current?.clusters ?? [],
  });
  return {
    spec: {
      resource: { ...refOf(template), uid: metadata.uid },
      replicas,
      clusters: targets ?? current?.clusters,
      placement,
      conflictResolution,
      preserveResourcesOnDeletion,
    },
    annotations: {
      [Annotation.policyNamespace]: policy.metadata.namespace ?? "",
      [Annotation.policyName]: policy.metadata.name,
    },
    scheduled: targets
      ? condition("Scheduled", true, "Success", "The binding is scheduled.")
      : condition("Scheduled", false, "NoClusterFit", whyNowhere(passedOver)),
  };
}
