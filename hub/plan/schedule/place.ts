import type { Binding, BindingSpec, TargetCluster } from "../../../kube/api/binding.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { DEFAULT_SCHEDULER, type PropagationPolicy } from "../../../kube/api/propagation-policy.ts";
import { type ConditionDraft, condition } from "../../../kube/conditions.ts";
import { isNewer } from "../../../kube/informer.ts";
import { dig, jsonEqual } from "../../../kube/json.ts";
import { compareText, refOf } from "../../../kube/objects.ts";
import { formatAmounts, podRequests } from "../../../kube/requests.ts";
import { ownerAnnotations, ownerOf } from "../../model/binding.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import { manifestOf, type Template } from "../../model/template.ts";
import { reportedHealth } from "../../model/work.ts";
import { memoryAnnotation, memoryOf } from "../failover/memory.ts";
import { type Relocation, relocate } from "../failover/relocate.ts";
import { replicasInWork, replicasOf } from "../replicas.ts";

/** What a template's own policy asks for, before any workload's need of it is added. */
export interface BindingPlan {
  readonly spec: BindingSpec;
  /** One that is undefined must be absent. */
  readonly annotations: Readonly<Record<string, string | undefined>>;
  /** Undefined where someone else schedules the binding. */
  readonly scheduled?: ConditionDraft;
  /** Why each cluster that was not chosen was not. */
  readonly passedOver?: ReadonlyMap<string, string>;
  /** The Works must stay as they are. */
  readonly frozen?: boolean;
  readonly failover?: Pick<Relocation, "held" | "recheckAtMs" | "watchful">;
}

type Terms = Omit<BindingSpec, "resource" | "replicas" | "clusters" | "replicaRequirements" | "requiredBy">;

function termsOf(source: Terms & { association?: boolean }): Terms {
  const { placement, conflictResolution, preserveResourcesOnDeletion, schedulerName, suspension, failover } = source;
  const propagateDeps = source.propagateDeps || source.association || undefined;
  return {
    placement,
    conflictResolution,
    preserveResourcesOnDeletion,
    propagateDeps,
    schedulerName,
    suspension,
    failover,
  };
}

/**
 * Whether a lazy policy is still waiting to place a template for the first time: the template has not been written
 * since the policy was. Both live in one etcd, whose revisions order them.
 */
export function awaitsActivation(template: Template, policy: PropagationPolicy, current: Binding | undefined): boolean {
  if (policy.spec.activationPreference !== "Lazy" || (current && ownerOf(current))) return false;
  return !isNewer(template.metadata.resourceVersion, policy.metadata.resourceVersion);
}

/** Under a lazy policy, a binding keeps its terms until its template changes. */
function activeTerms(template: Template, policy: PropagationPolicy, current: Binding | undefined): Terms {
  const isLazy = policy.spec.activationPreference === "Lazy";
  const activatedFor = current?.metadata.annotations?.[Annotation.activatedFor] ?? template.hash;
  return termsOf(isLazy && current && ownerOf(current) && activatedFor === template.hash ? current.spec : policy.spec);
}

/** Where the template is now. Its Works still know if its binding has been deleted. */
function presentPlacement(
  hub: HubSnapshot,
  template: Template,
  current: Binding | undefined,
): TargetCluster[] | undefined {
  if (current) return current.spec.clusters;
  const works = [...hub.worksOf(template.identity)].filter(([, work]) => !work.metadata.deletionTimestamp);
  const targets = works.map(([name, work]) => ({ name, replicas: replicasInWork(work, hub.rulesOf(template)) }));
  return targets.length > 0 ? targets.sort((a, b) => compareText(a.name, b.name)) : undefined;
}

function whyNowhere(problem: string | undefined, passedOver: ReadonlyMap<string, string>): string {
  if (passedOver.size === 0) return problem ?? "No cluster has joined.";
  const reasons = [...passedOver].sort(([a], [b]) => compareText(a, b)).map(([name, why]) => `${name}: ${why}`);
  return `${(problem ?? "No cluster fits").replace(/\.$/, "")}. ${reasons.join("; ")}.`;
}

function missingOverrides(hub: HubSnapshot, template: Template, policy: PropagationPolicy): string[] {
  const isPresent = (name: string): boolean =>
    hub.overrides(template.metadata.namespace).some((each) => each.metadata.name === name);
  return policy.spec.dependentOverrides?.filter((name) => !isPresent(name)) ?? [];
}

/** The binding that a policy asks for, scheduled, so that it is written once. */
export function planBinding(
  hub: HubSnapshot,
  template: Template,
  policy: PropagationPolicy,
  current: Binding | undefined,
): BindingPlan {
  const { apiVersion, kind, metadata } = template;
  const rules = hub.rulesOf(template);
  const manifest = rules.replicasPath || rules.podSpecPath ? manifestOf(template) : undefined;
  const replicas = replicasOf(manifest, rules);
  const requests = podRequests(
    rules.podSpecPath && replicas !== undefined ? dig(manifest, ...rules.podSpecPath) : undefined,
  );
  const terms = activeTerms(template, policy, current);
  const previous = presentPlacement(hub, template, current);
  const spec: BindingSpec = {
    ...terms,
    resource: { ...refOf(template), uid: metadata.uid },
    replicas,
    replicaRequirements: requests.size > 0 ? { resourceRequest: formatAmounts(requests) } : undefined,
    clusters: previous,
    gracefulEvictionTasks: current?.spec.gracefulEvictionTasks,
    rescheduleTriggeredAt: current?.spec.rescheduleTriggeredAt,
  };
  const annotations = {
    ...ownerAnnotations(policy.metadata),
    [Annotation.activatedFor]: policy.spec.activationPreference === "Lazy" ? template.hash : undefined,
  };

  const missing = missingOverrides(hub, template, policy);
  if (missing.length > 0) {
    const message = `Waiting for these override policies to exist: ${missing.join(", ")}.`;
    return { spec, annotations, scheduled: condition("Scheduled", false, "MissingOverrides", message), frozen: true };
  }
  if ((terms.schedulerName || DEFAULT_SCHEDULER) !== DEFAULT_SCHEDULER) return { spec, annotations };

  const previousAffinity = current?.metadata.annotations?.[Annotation.affinity];
  const input = {
    workload: { apiVersion, kind, uid: metadata.uid ?? "", replicas, requests },
    placement: terms.placement ?? {},
    clusters: hub.clusters(),
    previous: previous ?? [],
    previousAffinity,
    placementChanged: current !== undefined && !jsonEqual(terms.placement, current.spec.placement),
  };
  const works = terms.failover?.application && hub.worksOf(template.identity);
  const relocation = relocate(input, {
    spec,
    memory: memoryOf(current),
    clock: hub.clock(),
    isUnhealthy: (cluster) => reportedHealth(works?.get(cluster)) === "Unhealthy",
  });
  const { targets, affinityName, passedOver, problem, tasks } = relocation;
  const gracefulEvictionTasks =
    tasks.length > 0 ? [...(spec.gracefulEvictionTasks ?? []), ...tasks] : spec.gracefulEvictionTasks;
  return {
    spec: { ...spec, clusters: targets ?? previous, gracefulEvictionTasks },
    annotations: {
      ...annotations,
      [Annotation.affinity]: targets ? affinityName : previousAffinity,
      [Annotation.failover]: memoryAnnotation(relocation.memory),
    },
    failover: relocation,
    passedOver,
    scheduled: targets
      ? condition("Scheduled", true, "Success", "The binding is scheduled.")
      : condition("Scheduled", false, "NoClusterFit", whyNowhere(problem, passedOver)),
  };
}
