import type { TargetCluster } from "../../kube/api/binding.ts";
import type { ReplicaSchedulingPolicy } from "../../kube/api/replica-scheduling-policy.ts";
import { manifestIn } from "../../kube/api/work.ts";
import type { FieldPath, KindRules } from "../../kube/kinds/rules.ts";
import { type ConditionDraft, condition } from "../../kube/meta/conditions.ts";
import { dig, isObject, type JsonObject } from "../../kube/meta/json.ts";
import { compareText } from "../../kube/meta/objects.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import type { Template } from "../model/template.ts";
import { specOf, templateOf, type WorkEntry } from "../model/work.ts";
import { enforcerOf } from "./enforced.ts";
import { selects } from "./match.ts";
import { divideByPolicy } from "./schedule/replica-policy.ts";
import { fitsWildcard } from "./wildcard.ts";

export function replicasOf(manifest: unknown, { replicasPath, fixedReplicas }: KindRules): number | undefined {
  const replicas = replicasPath ? dig(manifest, ...replicasPath) : fixedReplicas;
  return typeof replicas === "number" && Number.isInteger(replicas) && replicas >= 0 ? replicas : undefined;
}

export function replicasInWork(work: WorkEntry, rules: KindRules): number | undefined {
  return replicasOf(manifestIn(specOf(work), templateOf(work) ?? ""), rules);
}

export function setReplicas(manifest: JsonObject, path: FieldPath, replicas: number): void {
  const parent = dig(manifest, ...path.slice(0, -1));
  if (isObject(parent)) parent[path.at(-1) as string] = replicas;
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
