import { CLUSTERS } from "../../../kube/api/cluster.ts";
import { OVERRIDE_POLICIES } from "../../../kube/api/override-policy.ts";
import { PROPAGATION_POLICIES } from "../../../kube/api/propagation-policy.ts";
import { ROLLOUT_POLICIES } from "../../../kube/api/rollout.ts";
import { dig, type JsonObject } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { nameOf } from "../manifests.ts";
import { merge } from "../memory/fields.ts";
import { targetOf } from "../memory/objects.ts";
import {
  describePolicy,
  POLICY_NAMES,
  type PolicyName,
  randomAffinity,
  randomOverride,
  randomPolicy,
  randomRolloutPolicy,
} from "./policies.ts";
import { liveTemplate, OPERATOR } from "./template-edits.ts";
import { APP_NAMES, NAMESPACE } from "./templates.ts";
import type { World } from "./world.ts";

/** What people do to policies and Clusters. None of it is an order. */

/** Creates or replaces a policy, as `kubectl apply` does. */
function apply(world: World, what: string, { metadata: { namespace, name }, ...rest }: Manifest): void {
  const { hubObjects, oracle, trace } = world;
  if (!liveTemplate(world, NAMESPACE)) return;
  const policy: Manifest = { ...rest, metadata: { namespace, name } };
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
  const { effect, policy, mounts } = randomOverride(world);
  for (const app of APP_NAMES) for (const name of mounts) world.everMounted.add(`${app}/${name}`);
  apply(world, `writes an override that ${effect}`, policy);
}

export function deleteOverride(world: World): void {
  remove(world, OVERRIDE_POLICIES.kind);
}

export function writeRolloutPolicy(world: World): void {
  apply(world, "stages", randomRolloutPolicy(world));
}

export function deleteRolloutPolicy(world: World): void {
  remove(world, ROLLOUT_POLICIES.kind);
}
