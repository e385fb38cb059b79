import { RESOURCE_BINDINGS } from "../../../kube/api/binding.ts";
import { CLAIMS, CONFIG_MAPS, NAMESPACES } from "../../../kube/client/builtin.ts";
import { dig, type JsonObject } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { nameOf, stamped } from "../manifests.ts";
import { BROKEN_IMAGE } from "../memory/deployments.ts";
import { DEPLOYMENTS } from "../memory/kinds.ts";
import { targetOf } from "../memory/objects.ts";
import type { Random } from "../random.ts";
import { find } from "./members.ts";
import {
  APP_NAMES,
  BUNDLED_NAMES,
  isApp,
  kindOf,
  mountsOf,
  NAMESPACE,
  RETAIN,
  randomVolumes,
  TEMPLATE_NAMES,
} from "./templates.ts";
import type { World } from "./world.ts";

/** What people do to templates and bindings on the hub. Whatever licenses a removal is told to the oracle. */

export const OPERATOR = "kubectl";

/** Undefined where the template has gone, or is going by itself or with its Namespace. */
export function liveTemplate({ hubObjects }: World, name: string): Manifest | undefined {
  const template = find(hubObjects, name);
  return [template, find(hubObjects, NAMESPACE)].some((each) => each?.metadata.deletionTimestamp)
    ? undefined
    : template;
}

function pickLive(world: World, names: readonly string[]): Manifest | undefined {
  return world.random.pick(names.flatMap((name) => liveTemplate(world, name) ?? []));
}

function containers(stamp: number, isBroken: boolean): JsonObject[] {
  return [{ name: "app", image: isBroken ? BROKEN_IMAGE : `app:v${stamp}` }];
}

function randomTemplate(random: Random, name: string, stamp: number): Manifest {
  const kind = kindOf(name);
  const annotations = stamped(stamp);
  // A few claims are scratch space, and so is all of a few Namespaces.
  if (kind !== DEPLOYMENTS.kind && kind !== CONFIG_MAPS.kind && random.chance(0.1)) annotations[RETAIN] = "false";
  if (kind === NAMESPACES.kind) return { apiVersion: "v1", kind, metadata: { name, annotations } };
  const metadata = { namespace: NAMESPACE, name, annotations };
  if (kind === CONFIG_MAPS.kind) return { apiVersion: "v1", kind, metadata, data: { value: `v${stamp}` } };
  if (kind === CLAIMS.kind) return { apiVersion: "v1", kind, metadata, spec: { accessModes: ["ReadWriteOnce"] } };
  const template = { spec: { containers: containers(stamp, false), volumes: randomVolumes(random) } };
  const spec = { replicas: random.between(1, 3), template };
  return { apiVersion: DEPLOYMENTS.apiVersion, kind, metadata: { ...metadata, labels: { team: "a" } }, spec };
}

export function createTemplate(world: World, name: string): void {
  const { random, hubObjects, oracle, trace } = world;
  if (find(hubObjects, name) || (name !== NAMESPACE && !liveTemplate(world, NAMESPACE))) return;
  const stamp = oracle.instructions.nextStamp();
  const template = randomTemplate(random, name, stamp);
  const remark = isApp(template) ? `[${mountsOf(template)}]` : template.metadata.annotations?.[RETAIN] && "as scratch";
  trace.note("operator creates", `${name}@${stamp} ${remark ?? ""}`);
  // It may be placed elsewhere than the copies of its predecessor, which have not gone yet.
  if (isApp(template) && world.everWritten.has(name)) oracle.allowWithdrawals();
  world.everWritten.add(name);
  hubObjects.create(template, OPERATOR);
}

export function createMissing(world: World): void {
  const missing = TEMPLATE_NAMES.filter((name) => !find(world.hubObjects, name));
  createTemplate(world, world.random.pick(missing) ?? NAMESPACE);
}

export function release(world: World, app: Manifest, isBroken: boolean): void {
  const stamp = world.oracle.instructions.nextStamp();
  const spec = { containers: containers(stamp, isBroken), volumes: randomVolumes(world.random) };
  const changes = { metadata: { annotations: stamped(stamp) }, spec: { template: { spec } } };
  const mounts = mountsOf({ ...app, spec: changes.spec });
  world.trace.note(`operator releases${isBroken ? " a broken image" : ""}`, `${nameOf(app)}@${stamp} [${mounts}]`);
  world.hubObjects.patch(targetOf(app), changes, OPERATOR);
}

export function releaseApp(world: World): void {
  const app = pickLive(world, APP_NAMES);
  if (app) release(world, app, world.random.chance(0.4));
}

export function scaleApp(world: World): void {
  const app = pickLive(world, APP_NAMES);
  if (!app) return;
  const replicas = world.random.pick([0, 1, 1, 1, 2, 3]);
  world.trace.note("operator scales", `${nameOf(app)} to ${replicas}`);
  if (replicas === 0) world.oracle.instructions.give("stop", nameOf(app));
  // Scaling is routine, and never held.
  world.oracle.allowWithdrawals(world.members.length);
  world.hubObjects.patch(targetOf(app), { spec: { replicas } }, OPERATOR);
}

/** Takes it from one policy to the other. */
export function relabelApp(world: World): void {
  const app = pickLive(world, APP_NAMES);
  if (!app) return;
  const team = app.metadata.labels?.team === "a" ? "b" : "a";
  world.trace.note("operator relabels", `${nameOf(app)} team=${team}`);
  world.oracle.allowWithdrawals();
  world.hubObjects.patch(targetOf(app), { metadata: { labels: { team } } }, OPERATOR);
}

export function deleteTemplate(world: World): void {
  const template = pickLive(world, TEMPLATE_NAMES);
  if (!template) return;
  world.trace.note("operator deletes", nameOf(template));
  world.oracle.instructions.give("delete", nameOf(template));
  world.hubObjects.delete(targetOf(template), OPERATOR);
}

export function orphanTemplate(world: World): void {
  const template = pickLive(world, world.random.chance(0.7) ? APP_NAMES : TEMPLATE_NAMES);
  if (!template) return;
  world.trace.note("operator orphans", nameOf(template));
  const mounts = TEMPLATE_NAMES.filter((name) => world.everMounted.has(`${nameOf(template)}/${name}`));
  for (const name of [nameOf(template), ...mounts]) world.oracle.instructions.give("orphan", name);
  world.hubObjects.delete(targetOf(template), OPERATOR, { propagationPolicy: "Orphan" });
}

export function deleteNamespace(world: World): void {
  const { oracle, trace, hubObjects } = world;
  const namespace = liveTemplate(world, NAMESPACE);
  if (!namespace) return;
  trace.note("operator deletes the Namespace");
  oracle.instructions.give("delete", NAMESPACE);
  const isScratch = namespace.metadata.annotations?.[RETAIN] === "false";
  for (const name of [...TEMPLATE_NAMES, ...BUNDLED_NAMES])
    oracle.instructions.give(isScratch ? "delete" : "stop", name);
  oracle.allowWithdrawals();
  hubObjects.delete(targetOf(namespace), OPERATOR);
}

export function deleteBinding(world: World): void {
  const binding = world.random.pick(world.hubObjects.list(RESOURCE_BINDINGS.kind));
  if (!binding) return;
  world.trace.note("operator deletes a binding", nameOf(binding));
  world.lately.unbound.add(String(dig(binding, "spec", "resource", "name")));
  world.hubObjects.delete(targetOf(binding), OPERATOR);
}
