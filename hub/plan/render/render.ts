import type { BindingSpec, TargetCluster } from "../../../kube/api/binding.ts";
import { Annotation, Label } from "../../../kube/api/keys.ts";
import type { OverridePolicy } from "../../../kube/api/override-policy.ts";
import { causeOf, TerminalError } from "../../../kube/errors.ts";
import { hashJson } from "../../../kube/json.ts";
import { identityOf, type ObjectName, type StringMap } from "../../../kube/objects.ts";
import { isSuspended } from "../../model/binding.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import { manifestOf, type Template } from "../../model/template.ts";
import type { WorkDraft } from "../../model/work.ts";
import { setReplicas } from "../replicas.ts";
import { applyOverrides } from "./override/apply.ts";
import { type OverrideRule, rulesForCluster, selectOverrides } from "./override/select.ts";

/** One cluster's Work with the identities that it needs, or why there can be none. */
export type Rendering = (WorkDraft & { readonly dependencies: readonly string[] }) | { readonly blocked: string };

/** A Namespace that goes everywhere has none. */
export interface BindingDraft extends ObjectName {
  readonly spec: BindingSpec;
}

function trackingKeys(binding: BindingDraft | undefined): StringMap {
  if (!binding) return {};
  const { namespace, name } = binding;
  if (!namespace) return { [Annotation.clusterBindingName]: name };
  return { [Annotation.bindingNamespace]: namespace, [Annotation.bindingName]: name };
}

function sharesOf(
  binding: BindingDraft | undefined,
  targets: readonly TargetCluster[],
): Map<string, number> | undefined {
  const strategy = binding?.spec.placement?.replicaScheduling;
  if (!strategy || strategy.replicaSchedulingType === "Duplicated") return undefined;
  return new Map(targets.map(({ name, replicas = 0 }) => [name, replicas]));
}

/** For an earlier revision: the overrides that were selected then, and the count that each cluster must have now. */
export interface Past {
  readonly overrides: readonly OverridePolicy[];
  readonly replicasIn: (cluster: string) => number | undefined;
}

/** Each target's Work, always from the untouched template: replicas, then overrides, then tracking keys. */
export function render(
  hub: HubSnapshot,
  template: Template,
  binding: BindingDraft | undefined,
  targets: readonly TargetCluster[],
  past?: Past,
): Map<string, Rendering> {
  const rules = hub.rulesOf(template);
  const shares = rules.divide && sharesOf(binding, targets);
  const tracking = trackingKeys(binding);
  const overrides = past?.overrides ?? selectOverrides(template, hub.overrides(template.metadata.namespace));
  const clusters = new Map(overrides.length > 0 ? hub.clusters().map((each) => [each.metadata.name, each]) : []);

  const renderOne = (target: TargetCluster, applicable: readonly OverrideRule[], suspended: boolean): Rendering => {
    const base = manifestOf(template);
    if (rules.replicasPath && target.replicas !== undefined) setReplicas(base, rules.replicasPath, target.replicas);
    if (shares) rules.divide?.(base, target.name, shares);
    const { manifest, annotations } = applyOverrides(base, applicable);
    const replicas = past?.replicasIn(target.name);
    if (rules.replicasPath && replicas !== undefined) setReplicas(manifest, rules.replicasPath, replicas);
    if (binding) manifest.metadata.annotations = { ...manifest.metadata.annotations, ...tracking };
    const spec = {
      workload: { manifests: [manifest] },
      preserveResourcesOnDeletion: binding?.spec.preserveResourcesOnDeletion || undefined,
      suspendDispatching: suspended || undefined,
    };
    return {
      spec,
      specHash: hashJson(spec),
      labels: { [Label.managed]: "true" },
      annotations: {
        ...annotations,
        ...tracking,
        [Annotation.template]: template.identity,
        [Annotation.conflictResolution]: binding?.spec.conflictResolution === "Overwrite" ? "overwrite" : undefined,
      },
      dependencies: (binding?.spec.propagateDeps && rules.dependencies?.(manifest).map(identityOf)) || [],
    };
  };

  // In a large fleet, most clusters get the very same Work.
  const variants = new Map<string, Rendering>();
  const renderings = new Map<string, Rendering>();
  for (const target of targets) {
    const cluster = clusters.get(target.name);
    const applicable = cluster ? rulesForCluster(overrides, cluster) : [];
    const suspended = binding !== undefined && isSuspended(binding.spec, target.name);
    const variant = [
      shares && target.name,
      target.replicas,
      past?.replicasIn(target.name),
      suspended,
      ...applicable.map(({ id }) => id),
    ].join(" ");
    try {
      if (!variants.has(variant)) variants.set(variant, renderOne(target, applicable, suspended));
    } catch (error) {
      const failure = causeOf(error, TerminalError);
      if (!failure) throw error;
      variants.set(variant, { blocked: failure.message });
    }
    renderings.set(target.name, variants.get(variant) as Rendering);
  }
  return renderings;
}
