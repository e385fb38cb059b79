import * as admin from "./admin.ts";
import * as backups from "./backups.ts";
import { checkConverged, checkOrphans } from "./convergence.ts";
import * as operator from "./operator.ts";
import { Random } from "./random.ts";
import type { Trace } from "./trace.ts";
import { type Advance, onVirtualTime } from "./virtual-time.ts";
import { CALM, randomWeather } from "./weather.ts";
import { World } from "./world.ts";

type Action = (world: World) => void;

const STEPS = 24;
/** Longer than any backoff, so that so much silence means that nothing is pending. */
const SETTLED_MS = 20_000;
const MAX_SETTLING_MS = 300_000;
/** Longer than every periodic task. */
const QUIET_MS = 65_000;
const TAIL_LINES = 40;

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
  [2, (world) => Object.assign(world, { weather: randomWeather(world.random) })],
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

/** Each run goes without some faults, so that the others get far enough to matter. */
async function storm(world: World, advance: Advance): Promise<void> {
  const { random, trace } = world;
  const chosen = [...EDITS, ...FAULTS.filter(() => random.chance(0.6))];
  const actions = chosen.flatMap(([weight, action]) => Array<Action>(weight).fill(action));
  const longestGapMs = random.pick([500, 3_000, 10_000]);
  world.weather = randomWeather(random);
  for (let step = 0; step < STEPS && !trace.violation; step++) {
    random.pick(actions)?.(world);
    await advance(random.delayMs(longestGapMs));
  }
}

async function settle({ trace }: World, advance: Advance): Promise<void> {
  const deadlineMs = Date.now() + MAX_SETTLING_MS;
  for (let waitMs = SETTLED_MS; waitMs > 0 && !trace.violation; waitMs = trace.activeAtMs + SETTLED_MS - Date.now()) {
    if (Date.now() > deadlineMs) trace.violate("hub and agent never stop writing or sending");
    await advance(waitMs);
  }
}

async function recover(world: World, advance: Advance): Promise<void> {
  const { trace } = world;
  trace.note("faults stop");
  world.weather = CALM;
  for (const side of [world.hub, world.agent]) side.crashInSteps(Number.POSITIVE_INFINITY);
  admin.letGo(world);
  await settle(world, advance);
  for (const objection of checkOrphans(world)) trace.violate(objection);
  operator.release(world);
  void operator.prune(world);
  await settle(world, advance);
  for (const objection of checkConverged(world)) trace.violate(objection);

  const { activeAtMs } = trace;
  await advance(Math.max(0, activeAtMs + QUIET_MS - Date.now()));
  if (trace.activeAtMs !== activeAtMs) trace.violate("something was written or sent after convergence");
}

/** Runs one seed. The same seed gives the same trace, as long as the code is the same. */
export function simulate(seed: number): Promise<Trace> {
  const random = new Random(seed);
  return onVirtualTime(random, async (advance) => {
    const world = new World(random);
    try {
      await storm(world, advance);
      await recover(world, advance);
    } finally {
      world.hub.stop();
      world.agent.stop();
      await advance(0);
    }
    return world.trace;
  });
}

export function describeFailure(seed: number, { violation, lines }: Trace): string {
  const rerun = `For the whole trace: npm run simulate -- --seed ${seed}`;
  return [`Seed ${seed}: ${violation}`, ...lines.slice(-TAIL_LINES), rerun].join("\n");
}
