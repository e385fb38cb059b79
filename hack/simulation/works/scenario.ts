import { expectQuiet, play, settle, weighted } from "../phases.ts";
import type { Random } from "../random.ts";
import type { Trace } from "../trace.ts";
import type { Advance } from "../virtual-time.ts";
import * as admin from "./admin.ts";
import * as backups from "./backups.ts";
import { checkConverged, checkOrphans } from "./convergence.ts";
import * as operator from "./operator.ts";
import { World } from "./world.ts";

type Action = (world: World) => void;

const STEPS = 24;

const eitherSide = ({ random, hub, agent }: World): World["hub"] => random.pick([hub, agent, agent]);

/** Each with its weight. */
const EDITS: [number, Action][] = [
  [5, operator.createWork],
  [5, operator.putManifest],
  [3, operator.removeManifest],
  [3, operator.moveManifest],
  [3, operator.deleteWork],
  [2, backups.backUp],
];
const FAULTS: [number, Action][] = [
  [2, admin.editObject],
  [1, admin.unlabelObject],
  [1, admin.addFinalizer],
  [1, admin.pauseRepair],
  [1, admin.letGo],
  [2, admin.deleteObject],
  [1, admin.createForeign],
  // Chance alone would seldom replace an object just as the agent sets out to delete it.
  [2, (world) => admin.createForeign(world, operator.removeManifest(world))],
  [2, (world) => world.changeWeather()],
  [3, ({ network }) => network.cut()],
  [1, (world) => eitherSide(world).resetConnection()],
  [2, (world) => eitherSide(world).crash()],
  [3, (world) => eitherSide(world).crashInSteps(world.random.between(0, 12))],
  [2, backups.restoreSnapshot],
  [1, backups.restoreWithNewUids],
  [1, backups.restoreEmpty],
  [1, operator.release],
  [1, operator.prune],
];

async function storm(world: World, advance: Advance): Promise<void> {
  const { random, trace } = world;
  const actions = weighted(random, EDITS, FAULTS);
  const longestGapMs = random.pick([500, 3_000, 10_000]);
  world.changeWeather();
  for (let step = 0; step < STEPS && !trace.violation; step++) {
    random.pick(actions)?.(world);
    await advance(random.delayMs(longestGapMs));
  }
}

async function recover(world: World, advance: Advance): Promise<void> {
  const { trace } = world;
  world.calm();
  admin.letGo(world);
  await settle(trace, advance);
  for (const objection of checkOrphans(world)) trace.violate(objection);
  operator.release(world);
  void operator.prune(world);
  await settle(trace, advance);
  for (const objection of checkConverged(world)) trace.violate(objection);
  await expectQuiet(trace, advance);
}

/** Hand-made Works on their way to one member, through crashes and restores. */
export function simulateWorks(random: Random, advance: Advance): Promise<Trace> {
  return play(new World(random), advance, async (world) => {
    await storm(world, advance);
    await recover(world, advance);
  });
}
