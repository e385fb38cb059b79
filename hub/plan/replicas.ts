import type { TargetCluster } from "../../kube/api/binding.ts";
import type { ReplicaSchedulingPolicy } from "../../kube/api/replica-scheduling-policy.ts";
import { manifestIn } from "../../kube/api/work.ts";
import { InterpreterError, unlessFailing } from "../../kube/kinds/failure.ts";
import { describeOrigin } from "../../kube/kinds/layers.ts";
import type { KindRules } from "../../kube/kinds/rules.ts";
import { type ConditionDraft, condition } from "../../kube/meta/conditions.ts";
import { isObject } from "../../kube/meta/json.ts";
import { compareText, type Manifest } from "../../kube/meta/objects.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import type { Template } from "../model/template.ts";
import { specOf, templateOf, type WorkEntry } from "../model/work.ts";
import { enforcerOf } from "./enforced.ts";
import { selects } from "./match.ts";
import { divideByPolicy } from "./schedule/replica-policy.ts";
import { fitsWildcard } from "./wildcard.ts";

/** Undefined also where a script fails. What places or renders a workload asks the rules itself, and so fails with it. */
export function replicasOf(manifest: unknown, { replicas }: KindRules): number | undefined {
  return replicas && isObject(manifest) ? unlessFailing(() => replicas(manifest as Manifest)) : undefined;
}

export function replicasInWork(work: WorkEntry, rules: KindRules): number | undefined {
  return replicasOf(manifestIn(specOf(work), templateOf(work) ?? ""), rules);
}

/** The manifest with this count. It is the very same object where there is nothing to change. */
export function withReplicas(manifest: Manifest, rules: KindRules, count: number | undefined): Manifest {
  const { replicas, reviseReplicas, origins } = rules;
  if (!reviseReplicas || count === undefined || replicas?.(manifest) === count) return manifest;
  const revised = reviseReplicas(manifest, count);
  // A script may count several fields together, of which a scale subresource sets only one.
  const [reader, writer] = [origins?.replicas, origins?.reviseReplicas];
  if (!reader || reader.type === writer?.type || replicas?.(revised) === count) return revised;
  const setter = writer ? describeOrigin(writer) : "its kind";
  const problem = `it does not read the count of ${count} that ${setter} sets, so it must also say how to set one`;
  throw new InterpreterError({ source: describeOrigin(reader), operation: "replicas" }, problem);
}

/** The same for any two manifests that differ only in their count. */
export function withoutCount(manifest: Manifest, { reviseReplicas }: KindRules): Manifest {
  return reviseReplicas?.(manifest, 0) ?? manifest;
}

export function replicaPolicyOf(hub: HubSnapshot, template: Template): ReplicaSchedulingPolicy | undefined {
  if (!hub.interpreter.rulesOf(template).takesReplicaPolicy) return undefined;
  return hub
    .replicaPolicies(template.metadata.namespace)
    .filter(({ spec }) =>
      spec.resourceSelectors.some((selector) => selects(selector, template, fitsWildcard(hub, template))),
    )
    .sort((a, b) => compareText(a.metadata.name, b.metadata.name))[0];
}

/** The targets with the replicas that a ReplicaSchedulingPolicy gives them, where one selects the Deployment. */
export function applyReplicaPolicy(
  hub: HubSnapshot,
  template: Template,
  targets: readonly TargetCluster[],
): { targets: readonly TargetCluster[]; divided?: ConditionDraft } {
  const policy = targets.length > 0 && replicaPolicyOf(hub, template);
  if (!policy || enforcerOf(hub, template)) return { targets };

  const by = `ReplicaSchedulingPolicy ${policy.metadata.name}`;
  const shares = divideByPolicy(policy, targets, hub.clusters());
  if (shares) {
    const divided = targets.map(({ name }) => ({ name, replicas: shares.get(name) ?? 0 }));
    const message = `${by} gives ${divided.map(({ name, replicas }) => `${name} ${replicas}`).join(", ")}.`;
    return { targets: divided, divided: condition("ReplicasDivided", true, "Divided", message) };
  }
  const works = hub.worksOf(template.identity);
  return {
    targets: targets.map(({ name, replicas }) => {
      const work = works.get(name);
      return { name, replicas: (work && replicasInWork(work, hub.interpreter.rulesOf(template))) ?? replicas };
    }),
    divided: condition(
      "ReplicasDivided",
      false,
      "NoWeights",
      `${by} gives no weight to any of the binding's clusters, so replicas stay as they are.`,
    ),
  };
}
