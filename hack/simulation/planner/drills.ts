import { heldWithdrawals } from "../../../hub/state/held.ts";
import { CLUSTERS, type Cluster, isReady } from "../../../kube/api/cluster.ts";
import { TaintKey } from "../../../kube/api/keys.ts";
import { OVERRIDE_POLICIES } from "../../../kube/api/override-policy.ts";
import { PROPAGATION_POLICIES } from "../../../kube/api/propagation-policy.ts";
import { ROLLOUT_POLICIES } from "../../../kube/api/rollout.ts";
import { TENANTS } from "../../../kube/api/tenant.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import { dig, type JsonObject } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { nameOf } from "../manifests.ts";
import { BROKEN_IMAGE } from "../memory/deployments.ts";
import { targetOf } from "../memory/objects.ts";
import { confirm } from "./commands.ts";
import { find } from "./members.ts";
import { DEFAULTS, manifest, replacing, SUBSTITUTING, selectorOf, TIER } from "./policies.ts";
import { createTemplate, OPERATOR } from "./template-edits.ts";
import { NAMESPACE, RETAIN } from "./templates.ts";
import type { Member, World } from "./world.ts";

/**
 * Amid careless edits, no oracle can say in which order things must happen. A drill therefore makes one change to a
 * fleet at rest, with faults but no other edits, and watches the members for what that change must never bring about.
 */

/** Lets faults happen for a while, and then the fleet come to rest. */
export type Endure = () => Promise<void>;
/** What it returns is a violation. */
type Objector = (member: Member, copy: Manifest | undefined) => string | false;
type Drill = (world: World, endure: Endure) => Promise<void>;

const [APP, MOUNTED, UNMOUNTED, CLAIM] = ["app1", "conf1", "conf2", "data1"];
/** The soak of a revision that changes only configuration, less the second that a stored time may be rounded by. */
const CONFIG_SOAK_MS = 29_000;

function write({ hubObjects, trace }: World, resource: Resource, names: string[], terms: JsonObject): Manifest {
  const policy = manifest(resource, names.join("-"), { resourceSelectors: names.map(selectorOf), ...terms });
  trace.note(`operator writes a ${policy.kind}`, `${names} ${JSON.stringify(terms)}`);
  return hubObjects.put(policy, OPERATOR);
}

function place(world: World, names: string[], clusterNames: readonly string[], terms: JsonObject = {}): void {
  const placement = { clusterAffinity: { clusterNames } };
  write(world, PROPAGATION_POLICIES, names, { ...DEFAULTS, placement, ...terms });
}

function overrideIn(world: World, clusterNames: readonly string[], path: string, value: unknown): Manifest {
  return write(world, OVERRIDE_POLICIES, [APP], replacing(clusterNames, path, value));
}

function populate(world: World): void {
  for (const name of [NAMESPACE, MOUNTED, UNMOUNTED, CLAIM, APP]) createTemplate(world, name);
  const volumes = [{ name: "conf", configMap: { name: MOUNTED } }];
  const app = targetOf(find(world.hubObjects, APP) as Manifest);
  world.hubObjects.patch(app, { spec: { template: { spec: { volumes } } } }, OPERATOR);
}

/** Calls `object` after each change to a copy of that name. */
function watch(world: World, name: string, object: Objector): void {
  for (const member of world.members) {
    member.objects.listeners.add(({ before, after }) => {
      const objection = nameOf((after ?? before) as Manifest) === name && object(member, after);
      if (objection) world.trace.violate(objection);
    });
  }
}

function expectIn(world: World, name: string, clusters: readonly string[]): void {
  const actual = world.members.flatMap((member) => (find(member.objects, name) ? member.name : []));
  if (String(actual) !== String(clusters)) world.trace.violate(`${name} is in [${actual}], not in [${clusters}]`);
}

/** Duplicated objects leave a drained cluster, unless a workload has to stay there. They come back afterwards. */
const drain: Drill = async (world, endure) => {
  const { clusters, random, hubObjects, trace } = world;
  const [drained, ...others] = clusters;
  const app = random.pick(["runs elsewhere", "is pinned", "is broken elsewhere"] as const);
  const stays = app !== "runs elsewhere";
  const placement = app === "is pinned" ? [drained] : clusters;
  if (app === "is broken elsewhere") overrideIn(world, others, "/spec/template/spec/containers/0/image", BROKEN_IMAGE);
  place(world, [UNMOUNTED, CLAIM], clusters);
  place(world, [APP], placement, { propagateDeps: true });
  await endure();

  for (const name of stays ? [APP, UNMOUNTED] : [])
    watch(world, name, (member, copy) => !copy && `${member.name} lost ${name}, though ${APP} ${app}`);
  const taint = (taints: JsonObject[] | null): unknown =>
    hubObjects.patch({ kind: CLUSTERS.kind, name: drained }, { spec: { taints } }, OPERATOR);
  trace.note("operator drains", drained);
  world.oracle.allowWithdrawals(1);
  taint([
    { key: TaintKey.cordon, effect: "NoSchedule" },
    { key: TaintKey.drain, effect: "NoExecute" },
  ]);
  await endure();
  expectIn(world, APP, stays ? placement : others);
  expectIn(world, UNMOUNTED, stays ? clusters : others);

  trace.note("operator uncordons", drained);
  taint(null);
  await endure();
  expectIn(world, APP, placement);
  for (const name of [UNMOUNTED, CLAIM]) expectIn(world, name, clusters);
};

/** Under `purgeMode: Directly` there are never two copies, and the old one stays while the new one is blocked. */
const moveDirectly: Drill = async (world, endure) => {
  const [from, to] = world.members as [Member, Member];
  const terms = { propagateDeps: true, failover: { cluster: { purgeMode: "Directly" } } };
  world.oracle.instructions.give("stop", APP);
  place(world, [APP], [from.name], terms);
  const obstacle = world.random.chance(0.5) && overrideIn(world, [to.name], "/spec/absent/field", 1);
  await endure();

  // The hub waits only for a cluster that is Ready. One that is away deletes its copy when it returns.
  let wasAway = false;
  world.hubObjects.listeners.add(({ after }) => {
    wasAway ||= after?.kind === CLUSTERS.kind && after.metadata.name === from.name && !isReady(after as Cluster);
  });
  const hasTwo = (): boolean => [from, to].every(({ objects }) => find(objects, APP));
  watch(world, APP, () => !wasAway && hasTwo() && `${APP} has two copies at once`);
  world.oracle.allowWithdrawals(1);
  place(world, [APP], [to.name], terms);
  if (obstacle) {
    await endure();
    expectIn(world, APP, [from.name]);
    world.trace.note("operator deletes the override");
    world.hubObjects.delete(targetOf(obstacle), OPERATOR);
  }
  await endure();
  expectIn(world, APP, [to.name]);
};

/** A cluster behind a stage that has not been passed never gets a ConfigMap's new data. */
const stageConfig: Drill = async (world, endure) => {
  const { clusters, random, hubObjects, trace } = world;
  const canary = random.pick(clusters);
  const approval = random.pick(["Automatic", "Manual"] as const);
  place(world, [APP], clusters, { propagateDeps: true });
  await endure();
  const stages = [
    { name: "canary", clusters: { clusterNames: [canary] }, soakSeconds: 0, approval: "Automatic" },
    { name: "others", clusters: { clusterNames: clusters }, soakSeconds: 0, approval },
  ];
  write(world, ROLLOUT_POLICIES, [APP], { stages, progressDeadlineSeconds: 3_600, onFailure: "Pause" });
  await endure();

  const isNew = (copy: Manifest | undefined): boolean => dig(copy, "data", "value") === "new";
  let canaryMs = Infinity;
  watch(world, MOUNTED, ({ name }, copy) => {
    if (name === canary && isNew(copy)) canaryMs = Math.min(canaryMs, Date.now());
    const isPassed = approval === "Automatic" && Date.now() - canaryMs >= CONFIG_SOAK_MS;
    return name !== canary && isNew(copy) && !isPassed && `${name} got the new ${MOUNTED} before its stage`;
  });
  trace.note("operator edits", MOUNTED);
  hubObjects.patch(targetOf(find(hubObjects, MOUNTED) as Manifest), { data: { value: "new" } }, OPERATOR);
  await endure();
  for (const { name, objects } of world.members) {
    const isDue = name === canary || approval === "Automatic";
    if (isDue && !isNew(find(objects, MOUNTED))) trace.violate(`the new ${MOUNTED} has not reached ${name}`);
  }
};

/** A new value of a label goes through the stages. A cluster that loses the label keeps what it has. */
const relabel: Drill = async (world, endure) => {
  const { clusters, random, hubObjects, trace } = world;
  const canary = random.pick(clusters);
  const mode = random.pick(["unstaged", "Automatic", "Manual"] as const);
  const name = random.pick([APP, MOUNTED] as const);
  const label = (cluster: string, tier: string | null): unknown =>
    hubObjects.patch({ kind: CLUSTERS.kind, name: cluster }, { metadata: { labels: { tier } } }, OPERATOR);
  for (const cluster of clusters) label(cluster, "old");
  const metadata = { annotations: { ...SUBSTITUTING, tier: TIER } };
  hubObjects.patch(targetOf(find(hubObjects, name) as Manifest), { metadata }, OPERATOR);
  place(world, [APP], clusters, { propagateDeps: true });
  await endure();
  const stages = [
    { name: "canary", clusters: { clusterNames: [canary] }, soakSeconds: 0, approval: "Automatic" },
    { name: "others", soakSeconds: 0, approval: mode },
  ];
  if (mode !== "unstaged")
    write(world, ROLLOUT_POLICIES, [APP], { stages, progressDeadlineSeconds: 3_600, onFailure: "Pause" });
  await endure();

  const tierIn = ({ objects }: Member): unknown => find(objects, name)?.metadata.annotations?.tier;
  const first = world.members.find((member) => member.name === canary) as Member;
  const unlabelled = random.chance(0.4) ? random.pick(clusters.filter((each) => each !== canary)) : undefined;
  watch(world, name, (member, copy) => {
    if (!copy) return `${member.name} lost ${name} to a label`;
    const isDue = member === first || mode === "unstaged" || (mode === "Automatic" && tierIn(first) === "new");
    return !isDue && tierIn(member) !== "old" && `${member.name} got its new label before its stage`;
  });
  trace.note("operator changes a variable's label", `${name} ${mode}, and takes it from ${unlabelled ?? "none"}`);
  label(canary, "new");
  for (const cluster of clusters) if (cluster !== canary) label(cluster, cluster === unlabelled ? null : "new");
  await endure();
  for (const member of world.members) {
    const expected = member === first || (mode !== "Manual" && member.name !== unlabelled) ? "new" : "old";
    if (tierIn(member) !== expected)
      trace.violate(`${name} has the tier ${tierIn(member)} in ${member.name}, not ${expected}`);
  }
};

/** Nothing reaches a cluster that the Tenant does not allow, whether that is moved or deleted, until that is confirmed. */
const changeTenant: Drill = async (world, endure) => {
  const { clusters, random, hubObjects, trace } = world;
  const [first, second] = clusters as readonly string[] as [string, string];
  let allowed: readonly string[] = [];
  const allow = (cluster: string): Manifest => {
    trace.note("operator writes a Tenant", cluster);
    allowed = [...allowed, cluster];
    const spec = { namespaces: [NAMESPACE], clusters: { clusterNames: [cluster] } };
    const { apiVersion, kind } = TENANTS;
    return hubObjects.put({ apiVersion, kind, metadata: { name: "team" }, spec }, OPERATOR);
  };
  const confirmAll = async (): Promise<void> => {
    // A fault may swallow a confirmation, and many in a row. The bound only ends a hold that never clears.
    for (let tries = 0; tries < 20 && world.leader && heldWithdrawals(world.leader, world.leader.catalog)[0]; tries++) {
      confirm(world);
      await endure();
    }
  };
  const tenant = allow(first);
  await endure();
  for (const name of [APP, MOUNTED, UNMOUNTED, CLAIM])
    watch(world, name, (member) => !allowed.includes(member.name) && `${member.name} got ${name} against its Tenant`);
  place(world, [UNMOUNTED, CLAIM], clusters);
  place(world, [APP], clusters, { propagateDeps: true });
  await endure();

  const isDeleted = random.chance(0.5);
  if (isDeleted) {
    trace.note("operator deletes the Tenant");
    hubObjects.delete(targetOf(tenant), OPERATOR);
  } else {
    // Three copies leave for the Tenant's sake. The mounted ConfigMap only follows its workload.
    world.oracle.allowWithdrawals(world.withdrawalLimit >= 3 ? 1 : 0);
    allow(second);
  }
  await endure();
  if (isDeleted) allowed = clusters;
  await confirmAll();
  for (const name of [APP, MOUNTED, UNMOUNTED]) expectIn(world, name, isDeleted ? clusters : [second]);
  const isScratch = find(hubObjects, CLAIM)?.metadata.annotations?.[RETAIN] === "false";
  expectIn(world, CLAIM, isScratch && !isDeleted ? [second] : allowed);
};

/** Runs one drill, chosen at random, in a fleet that is still empty. */
export function runDrill(world: World, endure: Endure): Promise<void> {
  populate(world);
  return world.random.pick([drain, moveDirectly, stageConfig, relabel, changeTenant] as const)(world, endure);
}
