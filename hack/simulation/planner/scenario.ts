import { isBroken, podSpecOf } from "../memory/deployments.ts";
import { expectQuiet, play, settle, weighted } from "../phases.ts";
import type { Random } from "../random.ts";
import type { Trace } from "../trace.ts";
import type { Advance } from "../virtual-time.ts";
import { deleteBundle, mendBundles, populateBundles, releaseBundle } from "./bundles.ts";
import { confirm, prune } from "./commands.ts";
import { checkConverged, isRefusedForGood, termsFor } from "./convergence.ts";
import { runDrill } from "./drills.ts";
import * as faults from "./faults.ts";
import * as policies from "./policies.ts";
import * as templates from "./template-edits.ts";
import { APP_NAMES, BUNDLE_NAMES, BUNDLED, NAMESPACE, TEMPLATE_NAMES } from "./templates.ts";
import { World } from "./world.ts";

type Action = (world: World) => void;

const ROUNDS = 2;
const MAX_STEPS = 8;
/** Longer than any backoff, and than the 30 s for which a policy waits to take over from a deleted one. */
const SETTLED_MS = 35_000;
/** A confirmation or a prune can bring more of either to light. */
const CLEAN_UPS = 3;

/** Each with its weight. */
const EDITS: [number, Action][] = [
  [4, policies.movePolicy],
  [4, templates.releaseApp],
  [3, templates.createMissing],
  [3, policies.undo],
  [2, (world) => policies.writePolicy(world)],
];
const OPTIONAL: [number, Action][] = [
  [2, policies.mistypeCluster],
  [2, policies.togglePropagateDeps],
  [2, policies.deletePolicy],
  [2, (world) => policies.relabelCluster(world)],
  [3, policies.writeOverride],
  [1, policies.deleteOverride],
  [1, policies.writeRolloutPolicy],
  [1, policies.deleteRolloutPolicy],
  [3, templates.scaleApp],
  [1, templates.relabelApp],
  [4, templates.deleteTemplate],
  [2, templates.orphanTemplate],
  [2, templates.deleteBinding],
  [2, templates.deleteNamespace],
  [2, confirm],
  [1, prune],
  [1, faults.toggleForeign],
  [4, faults.toggleFrozen],
  [2, faults.toggleHub],
  [3, faults.crashSoon],
  [1, faults.cutStream],
  [1, faults.resetConnection],
  [2, (world) => world.changeWeather()],
];
const BUNDLE_EDITS: [number, Action][] = [
  [7, releaseBundle],
  [3, deleteBundle],
  [4, policies.movePolicy],
];
const FAULTS = [faults.toggleFrozen, faults.toggleHub, faults.crashSoon, faults.cutStream, faults.resetConnection];

/** Tells the oracle what follows from the policies as they are now. */
function review(world: World): void {
  const { lately, oracle } = world;
  const standalone: string[] = [];
  const workloads = [
    ...APP_NAMES.map((name) => ({ name, app: name })),
    ...BUNDLE_NAMES.map((name) => ({ name, app: BUNDLED[name][0] })),
  ];
  for (const { name, app } of workloads) {
    const template = templates.liveTemplate(world, name);
    const terms = template && termsFor(world, template);
    if (template && !terms?.propagateDeps) standalone.push(app);
    if (!terms) lately.unselected.add(name);
    // Deleting the binding of a template that no policy selects is the way to remove its copies and keep the template.
    if (!lately.unselected.has(name) || !lately.unbound.delete(name)) continue;
    oracle.instructions.give("stop", app);
    oracle.allowWithdrawals(world.members.length);
  }
  oracle.review(standalone);
}

/** A refused write may be tried for ever, so only what is stored counts here. */
async function rest(world: World, advance: Advance): Promise<void> {
  faults.stopFaults(world);
  await settle(world.trace, advance, SETTLED_MS, () => world.changedAtMs);
  world.trace.note("the fleet is at rest");
  world.oracle.rest();
  for (const names of Object.values(world.lately)) names.clear();
  review(world);
}

function populate(world: World): void {
  const { random } = world;
  for (const cluster of world.clusters) if (random.chance(0.6)) policies.relabelCluster(world, cluster);
  templates.createTemplate(world, NAMESPACE);
  for (const name of TEMPLATE_NAMES) if (random.chance(0.7)) templates.createTemplate(world, name);
  policies.writePolicy(world, "main");
  if (random.chance(0.3)) policies.writePolicy(world, "fallback");
  if (random.chance(0.25)) policies.writePolicy(world, "storage");
  if (random.chance(0.25)) policies.writeRolloutPolicy(world);
}

async function storm(world: World, actions: readonly Action[], advance: Advance): Promise<void> {
  const { random, trace } = world;
  const longestGapMs = random.pick([500, 5_000, 40_000]);
  if (random.chance(0.5)) world.changeWeather();
  if (random.chance(0.3)) faults.toggleForeign(world);
  for (let steps = random.between(1, MAX_STEPS); steps > 0 && !trace.violation; steps--) {
    random.pick(actions)?.(world);
    review(world);
    await advance(random.delayMs(longestGapMs));
  }
}

/** Takes away whatever would rightly keep a copy from its place for ever. */
function mend(world: World): void {
  policies.deleteOverride(world);
  mendBundles(world);
  for (const app of APP_NAMES.flatMap((name) => templates.liveTemplate(world, name) ?? [])) {
    // A rollout that has passed its deadline waits for the next revision.
    if (isBroken(podSpecOf(app)) || world.everWritten.has("staged")) templates.release(world, app, false);
  }
}

async function recover(world: World, advance: Advance): Promise<void> {
  const { trace } = world;
  mend(world);
  await rest(world, advance);
  for (let round = 0, lastMs = 0; round < CLEAN_UPS && world.changedAtMs !== lastMs; round++) {
    lastMs = world.changedAtMs;
    confirm(world);
    prune(world);
    await settle(trace, advance, SETTLED_MS, () => world.changedAtMs);
  }
  for (const objection of checkConverged(world)) trace.violate(objection);
  if (!isRefusedForGood(world)) await expectQuiet(trace, advance);
}

async function editCarelessly(world: World, advance: Advance, hasBundles = false): Promise<void> {
  const actions = weighted(world.random, hasBundles ? [...EDITS, ...BUNDLE_EDITS] : EDITS, OPTIONAL);
  populate(world);
  if (hasBundles) populateBundles(world);
  await rest(world, advance);
  world.oracle.begin();
  for (let round = 0; round < ROUNDS; round++) {
    await storm(world, actions, advance);
    await rest(world, advance);
  }
  await recover(world, advance);
}

function drill(world: World, advance: Advance): Promise<void> {
  return runDrill(world, async () => {
    await storm(world, FAULTS, advance);
    await rest(world, advance);
  });
}

/** Templates and policies on their way to several members, through careless edits and faults; then one drill. */
export async function simulatePlanner(random: Random, advance: Advance): Promise<Trace> {
  const trace = await play(new World(random), advance, editCarelessly);
  return trace.violation ? trace : play(new World(random, trace), advance, drill);
}

/** The same careless edits and faults, with two Bundles among the templates. */
export function simulateBundles(random: Random, advance: Advance): Promise<Trace> {
  return play(new World(random), advance, (world) => editCarelessly(world, advance, true));
}
