import { Annotation, clusterOfNamespace } from "../../../kube/api/keys.ts";
import { QUOTAS } from "../../../kube/api/quota.ts";
import { NAMESPACES } from "../../../kube/client/builtin.ts";
import { dig, digCount, digObjects, type JsonObject } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { stamped } from "../manifests.ts";
import { targetOf } from "../memory/objects.ts";
import { expectQuiet, play, settle, weighted } from "../phases.ts";
import type { Random } from "../random.ts";
import type { Trace } from "../trace.ts";
import type { Advance } from "../virtual-time.ts";
import { confirm } from "./commands.ts";
import * as faults from "./faults.ts";
import { NAMESPACE } from "./templates.ts";
import { World } from "./world.ts";

/** Workloads compete for one quota, through faults. No order of events may exceed it, or leave its room unused. */

type Action = (world: World) => void;

const APPS = ["one", "two", "three", "four", "five"] as const;
const STEPS = 24;
const SETTLED_MS = 35_000;

const named = ({ hubObjects }: World, kind: string, name: string): Manifest | undefined =>
  hubObjects.list(kind).find(({ metadata }) => metadata.name === name);
const sum = (numbers: readonly number[]): number => numbers.reduce((total, each) => total + each, 0);
const coresOf = (app: unknown): number =>
  Number(dig(digObjects(app, "spec", "template", "spec", "containers")[0], "resources", "requests", "cpu"));
const costOf = (app: unknown): number => digCount(app, "spec", "replicas") * coresOf(app);
const limitOf = (world: World): number => digCount(named(world, QUOTAS.kind, "limits"), "spec", "overall", "cpu");
const targetsOf = (world: World, app: string): JsonObject[] =>
  digObjects(named(world, "ResourceBinding", `${app}-deployment`), "spec", "clusters");

function write(world: World, apiVersion: string, kind: string, name: string, spec: JsonObject): void {
  const metadata = named(world, kind, name)?.metadata ?? { namespace: NAMESPACE, name, annotations: stamped(0) };
  world.trace.note(`someone writes ${kind} ${name}`, JSON.stringify(spec));
  world.hubObjects.put({ apiVersion, kind, metadata, spec }, "kubectl");
}

function writeApp(world: World, name: string = world.random.pick(APPS)): void {
  const { random } = world;
  const containers = [{ name, image: "app", resources: { requests: { cpu: String(random.pick([1, 1, 2])) } } }];
  write(world, "apps/v1", "Deployment", name, { replicas: random.between(1, 4), template: { spec: { containers } } });
}

function deleteApp(world: World): void {
  const app = named(world, "Deployment", world.random.pick(APPS));
  if (!app) return;
  world.trace.note("someone deletes", app.metadata.name);
  world.oracle.instructions.give("delete", app.metadata.name);
  world.hubObjects.delete(targetOf(app), "kubectl");
}

function placeApp(world: World, name: string = world.random.pick(APPS)): void {
  const { random, clusters } = world;
  const clusterNames = [...new Set([random.pick(clusters), random.pick(clusters)])];
  const staticWeightList = clusterNames.map((each) => ({
    targetCluster: { clusterNames: [each] },
    weight: random.between(1, 3),
  }));
  const divided = {
    replicaSchedulingType: "Divided",
    replicaDivisionPreference: "Weighted",
    weightPreference: { staticWeightList },
  };
  const isDirect = random.chance(0.2);
  if (isDirect) world.oracle.instructions.give("stop", name);
  world.oracle.allowWithdrawals(Number.POSITIVE_INFINITY);
  write(world, QUOTAS.apiVersion, "PropagationPolicy", name, {
    resourceSelectors: [{ apiVersion: "apps/v1", kind: "Deployment", name }],
    placement: { clusterAffinity: { clusterNames }, ...(random.chance(0.4) && { replicaScheduling: divided }) },
    ...(isDirect && { failover: { cluster: { purgeMode: "Directly" } } }),
  });
}

function raiseLimit(world: World, by = world.random.between(1, 3)): void {
  write(world, QUOTAS.apiVersion, QUOTAS.kind, "limits", { overall: { cpu: limitOf(world) + by } });
}

/** What the Works hold, without the old copies of a move. It is worked out with none of the hub's code. */
function sent(world: World): number {
  const costs = world.hubObjects.list("Work").map((work) => {
    const [app] = digObjects(work, "spec", "workload", "manifests");
    const { namespace, deletionTimestamp, annotations } = work.metadata;
    if (app?.kind !== "Deployment" || deletionTimestamp || annotations?.[Annotation.removal]) return 0;
    const targets = targetsOf(world, String(dig(app, "metadata", "name")));
    return targets.length === 0 || targets.some(({ name }) => name === clusterOfNamespace(namespace)) ? costOf(app) : 0;
  });
  return sum(costs);
}

/** At rest, a workload is as it was declared, or else it says that it waits and really does not fit. */
function checkAtRest(world: World): void {
  const status = named(world, QUOTAS.kind, "limits")?.status;
  const used = Number(dig(status, "overallUsed", "cpu"));
  const copies = world.members.flatMap(({ objects }) => objects.list("Deployment"));
  let waiting = 0;
  for (const app of world.hubObjects.list("Deployment")) {
    const { name } = app.metadata;
    const wanted = coresOf(app) * sum(targetsOf(world, name).map((target) => digCount(target, "replicas")));
    const running = sum(copies.filter(({ metadata }) => metadata.name === name).map(costOf));
    const conditions = digObjects(named(world, "ResourceBinding", `${name}-deployment`), "status", "conditions");
    const waits = conditions.some(({ reason }) => reason === "QuotaExceeded");
    waiting += Number(waits);
    if (waits) world.trace.note("a workload waits", name);
    if (!waits && running !== wanted)
      world.trace.violate(`${name} runs ${running} of ${wanted} cores, and says nothing`);
    if (waits && used + Math.max(wanted, running) <= limitOf(world)) world.trace.violate(`${name} waits, but fits`);
  }
  const running = sum(copies.map(costOf));
  if (used > limitOf(world) || used < sent(world) || (waiting === 0 && used !== running))
    world.trace.violate(`the status says that ${used} cores are used, and ${running} are`);
  if (dig(status, "waiting") !== waiting) world.trace.violate(`the status does not say that ${waiting} wait`);
}

const EDITS: [number, Action][] = [
  [6, (world) => writeApp(world)],
  [4, (world) => placeApp(world)],
  [2, deleteApp],
  [2, faults.crashSoon],
];
const OPTIONAL: [number, Action][] = [
  [1, (world) => raiseLimit(world)],
  [2, confirm],
  [1, faults.toggleFrozen],
  [1, faults.toggleHub],
  [1, faults.resetConnection],
  [2, (world) => world.changeWeather()],
];

async function rest(world: World, advance: Advance): Promise<void> {
  faults.stopFaults(world);
  await settle(world.trace, advance, SETTLED_MS, () => world.changedAtMs);
  confirm(world);
  await settle(world.trace, advance, SETTLED_MS, () => world.changedAtMs);
  checkAtRest(world);
}

async function compete(world: World, advance: Advance): Promise<void> {
  const { random, trace, hubObjects } = world;
  hubObjects.install(NAMESPACES, NAMESPACE);
  raiseLimit(world, random.between(4, 14));
  // The hub must hear of the quota. Also, a Work that is deleted in its CRD's first second is taken for an accident.
  await advance(2_000);
  hubObjects.listeners.add(() => {
    if (sent(world) > limitOf(world)) trace.violate(`${sent(world)} cores are sent, of ${limitOf(world)}`);
  });
  for (const name of APPS) {
    placeApp(world, name);
    if (random.chance(0.7)) writeApp(world, name);
  }
  const actions = weighted(random, EDITS, OPTIONAL);
  const longestGapMs = random.pick([20, 500, 5_000]);
  for (let step = 0; step < STEPS && !trace.violation; step++) {
    await advance(random.delayMs(longestGapMs));
    random.pick(actions)?.(world);
  }
  await rest(world, advance);
  raiseLimit(world, 1_000);
  await rest(world, advance);
  await expectQuiet(trace, advance);
}

export function simulateQuota(random: Random, advance: Advance): Promise<Trace> {
  return play(new World(random), advance, compete);
}
