import { CLUSTERS } from "../../../kube/api/cluster.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { OVERRIDE_POLICIES } from "../../../kube/api/override-policy.ts";
import type { ClusterAffinity } from "../../../kube/api/placement.ts";
import { PROPAGATION_POLICIES } from "../../../kube/api/propagation-policy.ts";
import { ROLLOUT_POLICIES } from "../../../kube/api/rollout.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import { dig, type JsonObject } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { nameOf } from "../manifests.ts";
import { BROKEN_IMAGE } from "../memory/deployments.ts";
import { merge } from "../memory/fields.ts";
import { DEPLOYMENTS } from "../memory/kinds.ts";
import { targetOf } from "../memory/objects.ts";
import { liveTemplate, OPERATOR } from "./template-edits.ts";
import { APP_NAMES, CLAIM_NAMES, kindOf, MAP_NAMES, NAMESPACE, namesIn, randomVolumes } from "./templates.ts";
import type { World } from "./world.ts";

/**
 * The policies that people write, and what they do to them and to Clusters. None of it is an order.
 *
 * `main` places the Deployments of team a, and preempts `fallback`, which places all.
 * `storage` gives one ConfigMap and one claim a placement of their own.
 * Each may select the same objects with wildcards.
 */

const POLICY_NAMES = ["main", "fallback", "storage"] as const;
export type PolicyName = (typeof POLICY_NAMES)[number];
export const STORED_NAMES: readonly string[] = [MAP_NAMES[0], CLAIM_NAMES[0]];

const APPS = { apiVersion: DEPLOYMENTS.apiVersion, kind: DEPLOYMENTS.kind };
const SELECTION: Record<PolicyName, JsonObject> = {
  main: { resourceSelectors: [{ ...APPS, labelSelector: { matchLabels: { team: "a" } } }], preemption: "Always" },
  fallback: { resourceSelectors: [APPS], priority: -1 },
  storage: { resourceSelectors: STORED_NAMES.map(selectorOf) },
};
const ANY = { apiVersion: "*", kind: "*" };
const WILDCARDS = {
  main: [{ ...ANY, labelSelector: { matchLabels: { team: "a" } } }],
  fallback: [{ ...ANY, labelSelector: { matchExpressions: [{ key: "team", operator: "Exists" }] } }],
  storage: STORED_NAMES.map((name) => ({ ...ANY, name })),
};
/** What the hub's API server would fill in. */
export const DEFAULTS = {
  priority: 0,
  preemption: "Never",
  conflictResolution: "Abort",
  schedulerName: "default-scheduler",
};

export const SUBSTITUTING = { [Annotation.substitute]: "true" };
/** The variable for the label that `relabelCluster` gives and takes. */
// biome-ignore lint/suspicious/noTemplateCurlyInString: the hub replaces it
export const TIER = "${cluster.labels.tier}";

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
function describePolicy({ metadata, spec }: Manifest): string {
  const terms = Object.entries(spec as JsonObject).filter(([key]) => !(key in DEFAULTS));
  const isUsual = metadata.name in SELECTION && dig(spec, "resourceSelectors", 0, "kind") !== ANY.kind;
  const shown = terms.filter(([key]) => key !== "resourceSelectors" || !isUsual);
  return `${metadata.name} ${JSON.stringify(Object.fromEntries(shown)).replaceAll('"', "")}`;
}

function randomAffinity({ random, clusters }: World): ClusterAffinity {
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
    ...(random.chance(0.3) && { resourceSelectors: WILDCARDS[name] }),
    placement: { clusterAffinity: randomAffinity(world), replicaScheduling },
    ...(name !== "storage" && { propagateDeps: random.chance(0.85) }),
    ...(name !== "storage" && purgesDirectly && { failover: { cluster: { purgeMode: "Directly" } } }),
  });
}

/** Creates or replaces a policy, as `kubectl apply` does. */
function apply(world: World, what: string, { metadata: { namespace, name, annotations }, ...rest }: Manifest): void {
  const { hubObjects, oracle, trace } = world;
  if (!liveTemplate(world, NAMESPACE)) return;
  const policy: Manifest = { ...rest, metadata: { namespace, name, annotations } };
  trace.note(`operator ${what}`, describePolicy(policy));
  if (policy.kind === PROPAGATION_POLICIES.kind && name !== "storage") oracle.allowWithdrawals();
  world.everWritten.add(name);
  hubObjects.put(policy, OPERATOR);
}

function remove(world: World, kind: string): Manifest | undefined {
  const policy = world.random.pick(world.hubObjects.list(kind));
  if (!policy) return undefined;
  world.trace.note(`operator deletes a ${kind}`, nameOf(policy));
  if (kind === PROPAGATION_POLICIES.kind) world.oracle.allowWithdrawals();
  return world.hubObjects.delete(targetOf(policy), OPERATOR);
}

/** Returns the policy as it was. */
function edit(world: World, what: string, changes: (policy: Manifest) => JsonObject): Manifest | undefined {
  const policy = world.random.pick(world.hubObjects.list(PROPAGATION_POLICIES.kind));
  if (policy) apply(world, what, merge(policy, { spec: changes(policy) }) as Manifest);
  return policy;
}

/** Lets `undo` bring back this version of a policy. */
function undoLater(world: World, policy: Manifest | undefined): void {
  if (policy) world.undos.push(() => apply(world, "undoes", policy));
}

export function writePolicy(world: World, name: PolicyName = world.random.pick(POLICY_NAMES)): void {
  apply(world, "writes", randomPolicy(world, name));
}

export function movePolicy(world: World): void {
  const clusterAffinity = { clusterNames: null, labelSelector: null, ...randomAffinity(world) };
  const move = (): JsonObject => ({ placement: { clusterAffinity } });
  undoLater(world, edit(world, "moves", move));
}

export function mistypeCluster(world: World): void {
  const mistype = (policy: Manifest): JsonObject => {
    const names = (dig(policy, "spec", "placement", "clusterAffinity", "clusterNames") ?? world.clusters) as string[];
    const victim = world.random.pick(names);
    const clusterNames = names.map((name) => (name === victim ? `${name}x` : name));
    return { placement: { clusterAffinity: { clusterNames, labelSelector: null } } };
  };
  undoLater(world, edit(world, "mistypes", mistype));
}

export function togglePropagateDeps(world: World): void {
  edit(world, "toggles propagateDeps", (policy) => ({ propagateDeps: !dig(policy, "spec", "propagateDeps") }));
}

export function deletePolicy(world: World): void {
  undoLater(world, remove(world, PROPAGATION_POLICIES.kind));
}

/** Takes back the last move, typo or deletion of a policy. */
export function undo(world: World): void {
  world.undos.pop()?.();
}

export function relabelCluster(world: World, name: string = world.random.pick(world.clusters)): void {
  const { hubObjects, oracle, trace } = world;
  const target = { kind: CLUSTERS.kind, name };
  const tier = hubObjects.require(target).metadata.labels?.tier ? null : "prod";
  trace.note("operator relabels a cluster", `${name} tier=${tier}`);
  oracle.allowWithdrawals();
  hubObjects.patch(target, { metadata: { labels: { tier } } }, OPERATOR);
}

export function writeOverride(world: World): void {
  const { random, clusters } = world;
  const volumes = "/spec/template/spec/volumes";
  const [effect, path, value] = random.pick<[string, string, unknown]>([
    ["mounts others", volumes, randomVolumes(random)],
    ["is rejected", volumes, { name: "conf" }],
    ["stalls", "/spec/template/spec/containers/0/image", BROKEN_IMAGE],
    ["cannot be applied", "/spec/absent/field", 1],
    ["reads a label", "/spec/template/spec/containers/0/image", `app:${TIER}`],
  ]);
  const rules = replacing([random.pick(clusters)], path, value);
  const resourceSelectors = [random.chance(0.5) ? APPS : { ...APPS, name: random.pick(APP_NAMES) }];
  const mounts = Array.isArray(value) ? namesIn(value) : [];
  for (const app of APP_NAMES) for (const name of mounts) world.everMounted.add(`${app}/${name}`);
  const policy = manifest(OVERRIDE_POLICIES, "override", { resourceSelectors, ...rules });
  const metadata = { ...policy.metadata, annotations: SUBSTITUTING };
  apply(world, `writes an override that ${effect}`, { ...policy, metadata });
}

export function deleteOverride(world: World): void {
  remove(world, OVERRIDE_POLICIES.kind);
}

export function writeRolloutPolicy(world: World): void {
  const { random, clusters } = world;
  const canary = { clusterNames: [random.pick(clusters)] };
  const policy = manifest(ROLLOUT_POLICIES, "staged", {
    resourceSelectors: [APPS],
    stages: [{ name: "canary", clusters: canary, soakSeconds: random.pick([0, 3]), approval: "Automatic" }],
    progressDeadlineSeconds: 15,
    onFailure: random.pick(["Pause", "Rollback"]),
  });
  apply(world, "stages", policy);
}

export function deleteRolloutPolicy(world: World): void {
  remove(world, ROLLOUT_POLICIES.kind);
}
