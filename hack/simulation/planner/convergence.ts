import { BUNDLES, type BundleStatus } from "../../../kube/api/bundle.ts";
import { CLUSTERS } from "../../../kube/api/cluster.ts";
import { clusterOfNamespace } from "../../../kube/api/keys.ts";
import { PROPAGATION_POLICIES, type PropagationPolicy } from "../../../kube/api/propagation-policy.ts";
import { ROLLOUT_POLICIES } from "../../../kube/api/rollout.ts";
import { WORKS, type WorkStatus } from "../../../kube/api/work.ts";
import { CLAIMS } from "../../../kube/client/builtin.ts";
import { findCondition } from "../../../kube/meta/conditions.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { manifestsOf, nameOf, stampOf } from "../manifests.ts";
import { replicasOf } from "../memory/deployments.ts";
import type { MemoryObjects } from "../memory/objects.ts";
import { BUNDLE_POLICY, manifestsInBundle } from "./bundles.ts";
import { find, usersOf } from "./members.ts";
import { type PolicyName, STORED_NAMES } from "./policies.ts";
import {
  APP_NAMES,
  BUNDLE_NAMES,
  BUNDLED,
  type BundleName,
  CLAIM_NAMES,
  isApp,
  MAP_NAMES,
  NAMESPACE,
} from "./templates.ts";
import type { Member, World } from "./world.ts";

/** What must hold once faults have stopped, all that was held is confirmed, and all that was retained is pruned. */

type Terms = PropagationPolicy["spec"];

/** The terms of the policy that places a template. */
export function termsFor({ hubObjects }: World, template: Manifest): Terms | undefined {
  const terms = (name: PolicyName | typeof BUNDLE_POLICY): Terms | undefined =>
    hubObjects.get({ kind: PROPAGATION_POLICIES.kind, namespace: NAMESPACE, name })?.spec as Terms | undefined;
  if (template.kind === BUNDLES.kind) return terms(BUNDLE_POLICY);
  if (!isApp(template)) return STORED_NAMES.includes(nameOf(template)) ? terms("storage") : undefined;
  return (template.metadata.labels?.team === "a" ? terms("main") : undefined) ?? terms("fallback");
}

/** Empty where no policy places the template, or no cluster fits. Its last placement then stands, whatever that was. */
function chosenFor(world: World, template: Manifest | undefined): Member[] {
  const affinity = template && termsFor(world, template)?.placement?.clusterAffinity;
  const isLabelled = (name: string): boolean =>
    world.hubObjects.require({ kind: CLUSTERS.kind, name }).metadata.labels?.tier === "prod";
  return world.members.filter(({ name }) => affinity && (affinity.clusterNames?.includes(name) ?? isLabelled(name)));
}

/** A claim that was rightly deleted lasts for as long as a pod mounts it, and so do its Work and its Namespace. */
function awaitsClaim(objects: MemoryObjects | undefined): boolean {
  return objects?.list(CLAIMS.kind).some(({ metadata }) => metadata.deletionTimestamp) ?? false;
}

/** The template of that name, or else the manifest in a Bundle. */
function declared({ hubObjects }: World, name: string): Manifest | undefined {
  const bundled = BUNDLE_NAMES.flatMap((bundle) => manifestsInBundle(find(hubObjects, bundle)));
  return find(hubObjects, name) ?? bundled.find((each) => nameOf(each) === name);
}

/** What a policy selects to place a Deployment: its template, or its Bundle. */
function placedAs({ hubObjects }: World, app: string): Manifest | undefined {
  return find(hubObjects, BUNDLE_NAMES.find((name) => BUNDLED[name][0] === app) ?? app);
}

/** `isWanted` is undefined where the copy may be there or not. */
function* checkCopy(world: World, member: Member, name: string, isWanted: boolean | undefined): Generator<string> {
  const [template, copy] = [declared(world, name), find(member.objects, name)];
  if (copy && (world.oracle.mayBeUnmanaged(copy) || copy.metadata.deletionTimestamp)) return;
  if (copy && isWanted === false) yield `${name}@${stampOf(copy)} has leaked in ${member.name}`;
  if (!template || !isWanted) return;
  if (!copy) yield `${name} is missing in ${member.name}`;
  else if (stampOf(copy) !== stampOf(template)) yield `${name}@${stampOf(copy)} is out of date in ${member.name}`;
}

function* checkApp(world: World, name: string): Generator<string> {
  const template = find(world.hubObjects, name);
  const chosen = chosenFor(world, template);
  const copies = world.members.flatMap(({ objects }) => find(objects, name) ?? []);
  // A copy that is nobody's blocks its successor, and so a move to its cluster.
  if (template && (chosen.length === 0 || copies.some((copy) => world.oracle.mayBeUnmanaged(copy)))) return;
  const mode = template && termsFor(world, template)?.placement?.replicaScheduling?.replicaSchedulingType;
  for (const member of world.members) {
    const hasShare = mode === "Duplicated" || find(member.objects, name) !== undefined;
    yield* checkCopy(world, member, name, chosen.includes(member) && hasShare);
  }
  if (!template) return;
  const replicas = copies.reduce((sum, copy) => sum + replicasOf(copy), 0);
  const wanted = replicasOf(template) * (mode === "Duplicated" ? chosen.length : 1);
  if (replicas !== wanted) yield `${name} has ${replicas} replicas, not ${wanted}`;
}

/** Whether a copy that is nobody's may keep the Bundle, or the one that it depends on, from being applied. */
function mayBeBlocked(world: World, name: BundleName): boolean {
  const names = [...BUNDLED[name], ...(world.chainsBundles ? BUNDLED[BUNDLE_NAMES[0]] : [])];
  const copies = world.members.flatMap(({ objects }) => names.flatMap((each) => find(objects, each) ?? []));
  return copies.some((copy) => world.oracle.mayBeUnmanaged(copy) || copy.metadata.deletionTimestamp);
}

/** All of a Bundle is in each of its clusters, whatever the policy says of dividing, and its status says so. */
function* checkBundle(world: World, name: BundleName): Generator<string> {
  const bundle = find(world.hubObjects, name);
  const chosen = chosenFor(world, bundle);
  if (bundle && (chosen.length === 0 || mayBeBlocked(world, name))) return;
  for (const member of world.members) {
    for (const each of BUNDLED[name])
      yield* checkCopy(world, member, each, chosen.includes(member) && declared(world, each) !== undefined);
  }
  const ready = findCondition((bundle?.status as BundleStatus | undefined)?.conditions, "Ready");
  if (bundle && ready?.status !== "True") yield `${name} is not Ready: ${ready?.message}`;
}

/**
 * Whether it may be kept for a revision that does not run: one to go back to, one that an orphaned copy blocks, or that
 * of a workload which lost its policy in the middle of a change, and so stays as it was.
 */
function mayBeAwaited(world: World, { objects }: Member, name: string): boolean {
  const { hubObjects, everMounted, oracle } = world;
  const isStaged = hubObjects.list(ROLLOUT_POLICIES.kind).length > 0;
  return [...APP_NAMES, ...BUNDLE_NAMES.map((bundle) => BUNDLED[bundle][0])].some((app) => {
    const [template, copy] = [placedAs(world, app), find(objects, app)];
    if (!template || !everMounted.has(`${app}/${name}`)) return false;
    if (template.kind === BUNDLES.kind && mayBeBlocked(world, nameOf(template) as BundleName)) return true;
    return !termsFor(world, template) || (copy && (isStaged || oracle.mayBeUnmanaged(copy)));
  });
}

function* checkDependency(world: World, name: string): Generator<string> {
  const template = find(world.hubObjects, name);
  const chosen = chosenFor(world, template);
  const mayStand = template && chosen.length === 0 && STORED_NAMES.includes(name) && world.everWritten.has("storage");
  for (const member of world.members) {
    const users = usersOf(member.objects, name);
    const isBrought = users.some((user) => {
      const [app, manifest] = [placedAs(world, nameOf(user)), declared(world, nameOf(user))];
      const isCurrent =
        app && manifest && stampOf(manifest) === stampOf(user) && chosenFor(world, app).includes(member);
      return isCurrent && termsFor(world, app)?.propagateDeps;
    });
    const isWanted = isBrought || chosen.includes(member);
    const mayStay = users.length > 0 || mayStand || mayBeAwaited(world, member, name);
    yield* checkCopy(world, member, name, isWanted || (mayStay ? undefined : false));
  }
}

function* checkNamespace(world: World): Generator<string> {
  const isWanted = find(world.hubObjects, NAMESPACE) !== undefined;
  for (const { name, objects } of world.members) {
    const copy = find(objects, NAMESPACE);
    if (isWanted && !copy) yield `the Namespace is missing in ${name}`;
    if (!isWanted && copy && !world.oracle.mayBeUnmanaged(copy) && !awaitsClaim(objects))
      yield `the Namespace has leaked in ${name}`;
  }
}

/** Nothing is stuck on the hub, and no Work is in conflict with a copy that should have been its own. */
function* checkHub({ hubObjects, members, oracle }: World): Generator<string> {
  const memberOf = ({ metadata }: Manifest): Member | undefined =>
    members.find(({ name }) => name === clusterOfNamespace(metadata.namespace));
  for (const object of hubObjects.list().filter(({ metadata }) => metadata.deletionTimestamp)) {
    if (!awaitsClaim(memberOf(object)?.objects)) yield `${object.kind} ${nameOf(object)} is deleted, but has not gone`;
  }
  for (const work of hubObjects.list(WORKS.kind)) {
    const member = memberOf(work) as Member;
    const bundle = BUNDLE_NAMES.find((name) => nameOf(work).includes(name));
    const names: readonly string[] = bundle ? BUNDLED[bundle] : manifestsOf(work).map(nameOf);
    const copies = names.flatMap((name) => find(member.objects, name) ?? []);
    const reason = (work.status as WorkStatus | undefined)?.conditions?.find(({ type }) => type === "Applied")?.reason;
    const isConflict = reason === "AlreadyExists" || reason === "OwnedByAnotherWork";
    if (isConflict && !copies.some((copy) => oracle.mayBeUnmanaged(copy)))
      yield `Work ${nameOf(work)} in ${member.name} says ${reason}`;
  }
}

/** A workload that has lost its policy keeps its Work, so a member goes on trying a manifest that it rejects. */
export function isRefusedForGood(world: World): boolean {
  const templates = [...APP_NAMES, ...BUNDLE_NAMES].flatMap((name) => find(world.hubObjects, name) ?? []);
  const unplaced = templates.filter((each) => chosenFor(world, each).length === 0).map(nameOf);
  return world.hubObjects.list(WORKS.kind).some((work) => {
    const applied = findCondition((work.status as WorkStatus | undefined)?.conditions, "Applied");
    return applied?.reason === "InvalidManifest" && unplaced.some((name) => nameOf(work).startsWith(name));
  });
}

export function* checkConverged(world: World): Generator<string> {
  for (const name of APP_NAMES) yield* checkApp(world, name);
  for (const name of BUNDLE_NAMES) yield* checkBundle(world, name);
  for (const name of [...MAP_NAMES, ...CLAIM_NAMES]) yield* checkDependency(world, name);
  yield* checkNamespace(world);
  yield* checkHub(world);
}
