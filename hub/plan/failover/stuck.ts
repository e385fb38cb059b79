import type { TargetCluster } from "../../../kube/api/binding.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import type { Memory } from "../../../kube/api/scheduling.ts";
import { type ConditionDraft, condition, timestamp } from "../../../kube/meta/conditions.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import type { Clock } from "../../model/snapshot.ts";
import { FULL_MEMORY_MS, STUCK_RETRY_MS } from "../../timings.ts";
import { named } from "../model.ts";
import type { Relocation } from "./relocate.ts";

/**
 * Moves the replicas that no node of their cluster will take. A cluster that gives some up is remembered as full, and
 * takes none from another until the workload has long been healthy everywhere. So each move uses up a cluster, or
 * lowers the share of one that is used up, and moving comes to an end.
 */

/** How many of a cluster's replicas cannot be scheduled. "unknown" is a member that has yet to judge the present Work. */
export type Stuck = number | "unknown";

export interface StuckInput {
  readonly previous: readonly TargetCluster[];
  readonly memory: Pick<Memory, "stuck" | "full">;
  readonly clock: Clock;
  /** Undefined where the policy's annotation is neither seconds nor `never`. */
  readonly patienceMs: number | undefined;
  readonly stuckIn: (target: TargetCluster) => Stuck;
  /** Whether the cluster last reported such replicas, even if they do not count now. */
  readonly hasPending: (cluster: string) => boolean;
  readonly isHealthy: (cluster: string) => boolean;
  /** The clusters in which a replica would not start now, whatever their capacity. */
  readonly unavailable: () => readonly string[];
  /** Schedules from these replicas, with nothing more for the full clusters. Each of those has its reason. */
  readonly relocateFrom: (previous: readonly TargetCluster[], full: ReadonlyMap<string, string>) => Relocation;
}

type Counts = ReadonlyMap<string, number>;
type Waiting = ReadonlyMap<string, NonNullable<Memory["stuck"]>[string]>;

const FULL = "replicas could not be scheduled there; a rebalance lets them back";
const fullAmong = (names: Iterable<string>): Map<string, string> => new Map(Array.from(names, (name) => [name, FULL]));
const total = (counts: Counts): number => counts.values().reduce((sum, count) => sum + count, 0);

/** A replica that gets stuck later than the others waits for a round of its own, so a count only falls. */
function stillWaiting({ previous, memory, clock, stuckIn }: StuckInput): Waiting {
  const before = new Map(Object.entries(memory.stuck ?? {}));
  const since = timestamp(new Date(clock.nowMs));
  return new Map(
    previous.flatMap((target) => {
      const [now, known] = [stuckIn(target), before.get(target.name)];
      if (now === "unknown") return known ? [[target.name, known] as const] : [];
      const entry = { since: known?.since ?? since, count: Math.min(now, known?.count ?? now) };
      return now > 0 ? [[target.name, entry] as const] : [];
    }),
  );
}

/** The schedule with `count` of the due replicas elsewhere. Undefined unless they fit with every other one in its place. */
function tryMoving(input: StuckInput, due: Counts, full: Map<string, string>, count: number): Relocation | undefined {
  let left = count;
  const staying = input.previous.flatMap(({ name, replicas = 0 }) => {
    const taken = Math.min(left, due.get(name) ?? 0);
    left -= taken;
    return replicas > taken ? { name, replicas: replicas - taken } : [];
  });
  const result = input.relocateFrom(staying, full);
  const shares = new Map(result.targets?.map(({ name, replicas = 0 }) => [name, replicas]));
  const isSound = result.targets && staying.every(({ name, replicas }) => (shares.get(name) ?? 0) >= replicas);
  return isSound && !jsonEqual(result.targets, input.previous) ? result : undefined;
}

/** Moves all the due replicas, or else as many as fit. */
function moveMost(input: StuckInput, due: Counts, full: Map<string, string>): Relocation | undefined {
  let best = tryMoving(input, due, full, total(due));
  for (let [low, high] = [1, best ? 0 : total(due) - 1]; low <= high; ) {
    const count = Math.ceil((low + high) / 2);
    const result = tryMoving(input, due, full, count);
    if (result) [best, low] = [result, count + 1];
    else high = count - 1;
  }
  return best;
}

function whyWaiting({ patienceMs }: StuckInput, waiting: Waiting, isDue: boolean): ConditionDraft | undefined {
  if (waiting.size === 0) return undefined;
  const what = `Replicas cannot be scheduled in ${named([...waiting.keys()].sort())}.`;
  if (isDue) return condition("Evicted", false, "NoReplacement", `${what} They stay, since they fit nowhere else.`);
  const next =
    patienceMs === undefined
      ? `They stay, since the policy's ${Annotation.unschedulableSeconds} is neither a whole number nor "never".`
      : `They move once that has lasted ${patienceMs / 1000} s.`;
  return condition("Evicted", false, "Unschedulable", `${what} ${next}`);
}

/** `relocateFrom`, and then a move of the replicas that have been stuck for long enough. */
export function moveStuck(input: StuckInput): Relocation {
  const { previous, memory, clock, patienceMs = Infinity, relocateFrom } = input;
  const waiting = stillWaiting(input);
  const forgetAtMs = Math.max(...Object.values(memory.full ?? {}).map(({ at }) => Date.parse(at))) + FULL_MEMORY_MS;
  const isOver = forgetAtMs <= clock.nowMs && waiting.size === 0 && previous.every(({ name }) => input.isHealthy(name));
  const remembered = new Map(isOver ? [] : Object.entries(memory.full ?? {}));
  const full = fullAmong([...remembered.keys(), ...waiting.keys()]);
  const preferred = relocateFrom(previous, full);
  // A cluster that is Ready again repeats no report, so its readiness has to be followed.
  if (full.size === 0 && !previous.some(({ name }) => input.hasPending(name))) return preferred;

  // New replicas, and those of a lost cluster, are better off trying a full cluster than going nowhere.
  const steady = preferred.targets && !preferred.held ? preferred : relocateFrom(previous, new Map());
  const dueAtMs = (since: string): number => Math.max(Date.parse(since) + patienceMs, clock.judgingFromMs);
  const due = new Map(
    (jsonEqual(steady.targets, previous) ? previous : []).flatMap((target) => {
      const entry = waiting.get(target.name);
      const isDue = entry && dueAtMs(entry.since) <= clock.nowMs && input.stuckIn(target) !== "unknown";
      return isDue ? [[target.name, entry.count] as const] : [];
    }),
  );
  const closed = due.size > 0 ? input.unavailable().map((name) => [name, "it takes no replicas now"] as const) : [];
  const moved = due.size > 0 ? moveMost(input, due, new Map([...closed, ...full])) : undefined;

  const result = moved ?? steady;
  const shares = new Map((result.targets ?? previous).map(({ name, replicas = 0 }) => [name, replicas]));
  const [stuck, evicted] = [new Map(waiting.entries().filter(([name]) => shares.has(name))), new Map(result.evicted)];
  for (const { name, replicas = 0 } of moved ? previous : []) {
    const count = replicas - (shares.get(name) ?? 0);
    if (count <= 0) continue;
    stuck.delete(name);
    remembered.set(name, { at: timestamp(new Date(clock.nowMs)), count });
    if (!shares.has(name)) evicted.set(name, "its replicas could not be scheduled there");
  }
  const isBlocked = due.size > 0 && !moved;
  const times = [
    ...stuck.values().map(({ since }) => dueAtMs(since)),
    isBlocked ? clock.nowMs + STUCK_RETRY_MS : Infinity,
    moved ? clock.nowMs + FULL_MEMORY_MS : forgetAtMs,
    result.recheckAtMs ?? Infinity,
  ].filter((atMs) => atMs > clock.nowMs && atMs < Infinity);
  return {
    ...result,
    evicted,
    memory: { ...result.memory, stuck: Object.fromEntries(stuck), full: Object.fromEntries(remembered) },
    held: result.held ?? whyWaiting(input, stuck, isBlocked),
    recheckAtMs: times.length > 0 ? Math.min(...times) : undefined,
    followsHealth: true,
  };
}
