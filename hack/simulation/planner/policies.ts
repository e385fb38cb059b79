import { OVERRIDE_POLICIES } from "../../../kube/api/override-policy.ts";
import type { ClusterAffinity } from "../../../kube/api/placement.ts";
import { PROPAGATION_POLICIES } from "../../../kube/api/propagation-policy.ts";
import { ROLLOUT_POLICIES } from "../../../kube/api/rollout.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import type { JsonObject } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { BROKEN_IMAGE } from "../memory/deployments.ts";
import { DEPLOYMENTS } from "../memory/kinds.ts";
import { APP_NAMES, CLAIM_NAMES, kindOf, MAP_NAMES, NAMESPACE, namesIn, randomVolumes } from "./templates.ts";
import type { World } from "./world.ts";

/**
 * The policies that people write. `main` places the Deployments of team a, and preempts `fallback`, which places all.
 * `storage` gives one ConfigMap and one claim a placement of their own.
 */

export const POLICY_NAMES = ["main", "fallback", "storage"] as const;
export type PolicyName = (typeof POLICY_NAMES)[number];
export const STORED_NAMES: readonly string[] = [MAP_NAMES[0], CLAIM_NAMES[0]];

const APPS = { apiVersion: DEPLOYMENTS.apiVersion, kind: DEPLOYMENTS.kind };
const SELECTION: Record<PolicyName, JsonObject> = {
  main: { resourceSelectors: [{ ...APPS, labelSelector: { matchLabels: { team: "a" } } }], preemption: "Always" },
  fallback: { resourceSelectors: [APPS], priority: -1 },
  storage: { resourceSelectors: STORED_NAMES.map(selectorOf) },
};
/** What the hub's API server would fill in. */
export const DEFAULTS = {
  priority: 0,
  preemption: "Never",
  conflictResolution: "Abort",
  schedulerName: "default-scheduler",
};

export function manifest({ apiVersion, kind }: Resource, name: string, spec: JsonObject): Manifest {
  return { apiVersion, kind, metadata: { namespace: NAMESPACE, name }, spec };
}

export function selectorOf(name: string): JsonObject {
  return kindOf(name) === APPS.kind ? { ...APPS, name } : { apiVersion: "v1", kind: kindOf(name), name };
}

/** The rules of an override that replaces one field in these clusters. */
export function replacing(clusterNames: readonly string[], path: string, value: unknown): JsonObject {
  const overriders = { plaintext: [{ path, operator: "replace", value }] };
  return { overrideRules: [{ targetCluster: { clusterNames }, overriders }] };
}

/** For the trace: what sets this version of a policy apart from the others of its name. */
export function describePolicy({ metadata, spec }: Manifest): string {
  const terms = Object.entries(spec as JsonObject).filter(([key]) => !(key in DEFAULTS));
  const shown = terms.filter(([key]) => key !== "resourceSelectors" || !(metadata.name in SELECTION));
  return `${metadata.name} ${JSON.stringify(Object.fromEntries(shown)).replaceAll('"', "")}`;
}

export function randomAffinity({ random, clusters }: World): ClusterAffinity {
  if (random.chance(0.25)) return { labelSelector: { matchLabels: { tier: "prod" } } };
  const first = random.pick(clusters);
  return { clusterNames: clusters.filter((name) => name === first || random.chance(0.35)) };
}

export function randomPolicy(world: World, name: PolicyName): Manifest {
  const { random, purgesDirectly } = world;
  const replicaScheduling = { replicaSchedulingType: random.chance(0.3) ? "Divided" : "Duplicated" };
  return manifest(PROPAGATION_POLICIES, name, {
    ...DEFAULTS,
    ...SELECTION[name],
    placement: { clusterAffinity: randomAffinity(world), replicaScheduling },
    ...(name !== "storage" && { propagateDeps: random.chance(0.85) }),
    ...(name !== "storage" && purgesDirectly && { failover: { cluster: { purgeMode: "Directly" } } }),
  });
}

export function randomOverride({ random, clusters }: World): { effect: string; policy: Manifest; mounts: string[] } {
  const volumes = "/spec/template/spec/volumes";
  const [effect, path, value] = random.pick<[string, string, unknown]>([
    ["mounts others", volumes, randomVolumes(random)],
    ["is rejected", volumes, { name: "conf" }],
    ["stalls", "/spec/template/spec/containers/0/image", BROKEN_IMAGE],
    ["cannot be applied", "/spec/absent/field", 1],
  ]);
  const rules = replacing([random.pick(clusters)], path, value);
  const resourceSelectors = [random.chance(0.5) ? APPS : { ...APPS, name: random.pick(APP_NAMES) }];
  const policy = manifest(OVERRIDE_POLICIES, "override", { resourceSelectors, ...rules });
  return { effect, policy, mounts: Array.isArray(value) ? namesIn(value) : [] };
}

export function randomRolloutPolicy({ random, clusters }: World): Manifest {
  const canary = { clusterNames: [random.pick(clusters)] };
  return manifest(ROLLOUT_POLICIES, "staged", {
    resourceSelectors: [APPS],
    stages: [{ name: "canary", clusters: canary, soakSeconds: random.pick([0, 3]), approval: "Automatic" }],
    progressDeadlineSeconds: 15,
    onFailure: random.pick(["Pause", "Rollback"]),
  });
}
