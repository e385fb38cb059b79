import { Annotation } from "../../../kube/api/keys.ts";
import { PROPAGATION_POLICIES } from "../../../kube/api/propagation-policy.ts";
import { NAMESPACES } from "../../../kube/client/builtin.ts";
import { digCount } from "../../../kube/meta/json.ts";
import { stamped } from "../manifests.ts";
import { replicasOf } from "../memory/deployments.ts";
import { expectQuiet, play, settle, weighted } from "../phases.ts";
import type { Random } from "../random.ts";
import type { Trace } from "../trace.ts";
import type { Advance } from "../virtual-time.ts";
import * as faults from "./faults.ts";
import { NAMESPACE } from "./templates.ts";
import { World } from "./world.ts";

/** A Deployment is divided among members that all claim to have room, and whose nodes take only a few of its pods. */

const NAME = "web";
const STEPS = 16;
const PATIENCE_SECONDS = 10;
/** Longer than that, than any backoff, and than the hub's next look for room. */
const SETTLED_MS = 45_000;

const FAULTS: [number, (world: World) => void][] = [
  [2, faults.toggleFrozen],
  [2, faults.toggleHub],
  [1, faults.cutStream],
  [1, faults.resetConnection],
  [2, (world) => world.changeWeather()],
];

function declare({ random, hubObjects }: World, replicas: number): void {
  const metadata = { namespace: NAMESPACE, name: NAME, annotations: stamped(0) };
  const selector = { apiVersion: "apps/v1", kind: "Deployment", name: NAME };
  const template = { spec: { containers: [{ name: NAME, image: "app" }] } };
  hubObjects.put({ apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { replicas, template } }, "kubectl");
  const replicaScheduling = random.chance(0.5)
    ? { replicaDivisionPreference: "Aggregated" }
    : { weightPreference: { dynamicWeight: "AvailableReplicas" } };
  const { apiVersion, kind } = PROPAGATION_POLICIES;
  const annotations = { ...stamped(0), [Annotation.unschedulableSeconds]: String(PATIENCE_SECONDS) };
  const spec = { resourceSelectors: [selector], placement: { replicaScheduling } };
  hubObjects.put({ apiVersion, kind, metadata: { ...metadata, annotations }, spec }, "kubectl");
}

/** Only what happens in the members counts: no running replica is ended, and none returns. */
function watchMembers({ members, trace }: World, slots: ReadonlyMap<string, number>): void {
  for (const { name, objects } of members) {
    let hasGivenUp = false;
    objects.listeners.add(({ before, after }) => {
      if ((after ?? before)?.kind !== "Deployment") return;
      const [had, has] = [before ? replicasOf(before) : 0, after ? replicasOf(after) : 0];
      if (has < Math.min(had, slots.get(name) ?? 0)) trace.violate(`a running replica is ended in ${name}`);
      if (has > had && hasGivenUp) trace.violate(`replicas go back to ${name}`);
      if (has < had) trace.note("stuck replicas leave", name);
      hasGivenUp ||= has < had;
    });
  }
}

async function crowd(world: World, advance: Advance, slots: ReadonlyMap<string, number>): Promise<void> {
  const { random, trace } = world;
  const replicas = random.between(2, 8);
  world.hubObjects.install(NAMESPACES, NAMESPACE);
  // A Work that is deleted in its CRD's first second is taken for an accident.
  await advance(2_000);
  // A member gives up its copy once at the most.
  world.oracle.allowWithdrawals(world.members.length);
  watchMembers(world, slots);
  declare(world, replicas);
  const actions = weighted(random, [[3, faults.crashSoon]], FAULTS);
  for (let step = 0; step < STEPS && !trace.violation; step++) {
    await advance(random.delayMs(PATIENCE_SECONDS * 1000));
    random.pick(actions)?.(world);
  }
  faults.stopFaults(world);
  await settle(trace, advance, SETTLED_MS, () => world.changedAtMs);

  const copies = world.members.flatMap(({ objects }) => objects.list("Deployment"));
  const running = copies.reduce((sum, copy) => sum + digCount(copy, "status", "readyReplicas"), 0);
  const placed = copies.reduce((sum, copy) => sum + replicasOf(copy), 0);
  const room = world.clusters.reduce((sum, name) => sum + (slots.get(name) ?? 0), 0);
  if (running !== Math.min(replicas, room)) trace.violate(`${running} of ${replicas} run, with room for ${room}`);
  if (placed !== replicas) trace.violate(`${placed} replicas are in the members, and ${replicas} are declared`);
  if (room < replicas) trace.note("some fit nowhere", String(replicas - room));
  await expectQuiet(trace, advance);
}

export function simulateStuck(random: Random, advance: Advance): Promise<Trace> {
  const slots = new Map(["east", "west", "north"].map((name) => [name, random.between(0, 5)]));
  return play(new World(random, undefined, { slots }), advance, (world) => crowd(world, advance, slots));
}
