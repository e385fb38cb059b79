import { MULTI_CLUSTER_SERVICES } from "../../../kube/api/multi-cluster-service.ts";
import { PROPAGATION_POLICIES } from "../../../kube/api/propagation-policy.ts";
import { SERVICE_EXPORTS, SERVICE_IMPORTS } from "../../../kube/api/services.ts";
import { NAMESPACES, SERVICES } from "../../../kube/client/builtin.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import type { JsonObject } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { type MemoryObjects, targetOf } from "../memory/objects.ts";
import { listEndpoints, runServices } from "../memory/services.ts";
import { expectQuiet, play, settle, weighted } from "../phases.ts";
import type { Random } from "../random.ts";
import type { Trace } from "../trace.ts";
import type { Advance } from "../virtual-time.ts";
import { confirm } from "./commands.ts";
import * as faults from "./faults.ts";
import { ADMIN } from "./oracle.ts";
import { HUB_NAMES, LOCAL_NAME, NAMESPACE, ServiceOracle } from "./service-oracle.ts";
import { type Member, World } from "./world.ts";

/** Exports, imports and MultiClusterServices come and go, on a hub that imports Services by itself. */

type Action = (world: World) => void;

const ROUNDS = 3;
const MAX_STEPS = 6;
/** Longer than any backoff, and than the 30 s for which a policy waits to take over from a deleted one. */
const SETTLED_MS = 35_000;
const PORTS = [{ name: "http", protocol: "TCP", port: 80 }];

const anyName = ({ random }: World): string => random.pick(HUB_NAMES) as string;
const anyMember = ({ random, members }: World): Member => random.pick(members) as Member;

function someClusters({ random, clusters }: World): string[] {
  const one = random.pick(clusters);
  return clusters.filter((each) => each === one || random.chance(0.3));
}

function object({ apiVersion, kind }: Resource, name: string, spec: JsonObject = {}): Manifest {
  return { apiVersion, kind, metadata: { namespace: NAMESPACE, name }, spec };
}

const service = (name: string): Manifest => object(SERVICES, name, { selector: { app: name }, ports: PORTS });

function write({ trace }: World, objects: MemoryObjects, manifest: Manifest): void {
  const spec = JSON.stringify(manifest.spec);
  trace.note(`admin writes a ${manifest.kind}`, `${manifest.metadata.name} in ${objects.name} ${spec}`);
  objects.put(manifest, ADMIN);
}

function toggle(world: World, objects: MemoryObjects, manifest: Manifest): void {
  if (!objects.get(targetOf(manifest))) {
    write(world, objects, manifest);
    return;
  }
  world.trace.note(`admin deletes a ${manifest.kind}`, `${manifest.metadata.name} in ${objects.name}`);
  objects.delete(targetOf(manifest), ADMIN);
}

function place(world: World, { apiVersion, kind }: Resource, name: string): void {
  const placement = { clusterAffinity: { clusterNames: someClusters(world) } };
  const spec = { resourceSelectors: [{ apiVersion, kind, name }], placement };
  write(world, world.hubObjects, object(PROPAGATION_POLICIES, `${name}-${kind.toLowerCase()}`, spec));
}

function multiClusterService(world: World): Manifest {
  const listed = (): JsonObject[] => someClusters(world).map((name) => ({ name }));
  const spec = { types: ["CrossCluster"], providerClusters: listed(), consumerClusters: listed() };
  return object(MULTI_CLUSTER_SERVICES, anyName(world), spec);
}

function toggleImport(world: World): void {
  toggle(world, world.hubObjects, object(SERVICE_IMPORTS, anyName(world), { type: "ClusterSetIP", ports: PORTS }));
}

function restartPods(world: World): void {
  const { objects } = anyMember(world);
  const chosen = world.random.pick(objects.list(SERVICES.kind));
  if (chosen) listEndpoints(objects, chosen, world.random);
}

/** Each with its weight. */
const EDITS: [number, Action][] = [
  [4, (world) => toggle(world, world.hubObjects, object(SERVICE_EXPORTS, anyName(world)))],
  [3, (world) => toggle(world, world.hubObjects, multiClusterService(world))],
  [3, restartPods],
];
const OPTIONAL: [number, Action][] = [
  [3, toggleImport],
  [3, (world) => toggle(world, anyMember(world).objects, object(SERVICE_EXPORTS, LOCAL_NAME))],
  [2, (world) => write(world, world.hubObjects, multiClusterService(world))],
  [2, (world) => place(world, SERVICES, anyName(world))],
  [2, faults.toggleFrozen],
  [2, faults.toggleHub],
  [4, faults.crashSoon],
  [1, faults.cutStream],
  [1, faults.resetConnection],
  [2, (world) => world.changeWeather()],
];

/** Each member has a Service of its own, and some have one whose name the hub uses too. */
function populate(world: World): void {
  const { random, hubObjects, members } = world;
  for (const { objects } of members)
    for (const name of [LOCAL_NAME, ...[...HUB_NAMES, `derived-${LOCAL_NAME}`].filter(() => random.chance(0.15))])
      write(world, objects, service(name));
  for (const name of HUB_NAMES) {
    for (const kind of [SERVICES, SERVICE_IMPORTS]) place(world, kind, name);
    write(world, hubObjects, service(name));
    if (random.chance(0.5)) write(world, hubObjects, object(SERVICE_EXPORTS, name));
  }
  write(world, hubObjects, multiClusterService(world));
  toggleImport(world);
}

async function rest(world: World, advance: Advance, oracle: ServiceOracle): Promise<void> {
  faults.stopFaults(world);
  await settle(world.trace, advance, SETTLED_MS, () => world.changedAtMs);
  confirm(world);
  await settle(world.trace, advance, SETTLED_MS, () => world.changedAtMs);
  oracle.rest();
}

async function share(world: World, advance: Advance): Promise<void> {
  const { random, trace, members } = world;
  const oracle = new ServiceOracle(world);
  for (const { objects } of members) runServices(objects, random);
  world.hubObjects.install(NAMESPACES, NAMESPACE);
  // The Namespace must reach the members before their admins can use it.
  await advance(5_000);
  populate(world);
  await rest(world, advance, oracle);
  const actions = weighted(random, EDITS, OPTIONAL);
  for (let round = 0; round < ROUNDS; round++) {
    const longestGapMs = random.pick([500, 5_000, 20_000]);
    for (let steps = random.between(1, MAX_STEPS); steps > 0 && !trace.violation; steps--) {
      random.pick(actions)?.(world);
      oracle.review();
      await advance(random.delayMs(longestGapMs));
    }
    await rest(world, advance, oracle);
  }
  // An agent goes on trying to apply a Service whose name is taken.
  if (!oracle.hasConflict()) await expectQuiet(trace, advance);
}

export function simulateServices(random: Random, advance: Advance): Promise<Trace> {
  return play(new World(random, undefined, { hasServices: true }), advance, share);
}
