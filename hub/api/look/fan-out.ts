import { status } from "@grpc/grpc-js";
import { Counter, Gauge } from "prom-client";
import { forEachBounded } from "../../../kube/meta/timing.ts";
import type { LookResponse } from "../../../proto/towline/v1/inspect.ts";
import type { LookQuestion } from "../../../proto/towline/v1/look.ts";
import type { AgentCalls } from "../../gateway/agent-calls.ts";
import { Refusal, type Responder } from "../../server/handlers.ts";
import { LOOK_TURN_MS } from "../../timings.ts";
import { type Look, SUBJECT_LABELS } from "./request.ts";

/** Clusters whose turn it is, for one request. */
export const MAX_TURNS = 64;
/** Of each kind, at one replica for all callers. Each holds up to eight answers for a reader that is behind. */
const MAX_OPEN_CALLS = 2_000;
export const NOTHING = { first: false, objectsJson: [], deletedJson: [], synced: false, error: "", watched: [] };

const open = { look: 0, watch: 0 };

const looks = new Counter({
  name: "towline_looks_total",
  help: "Clusters asked for pods, events, usage or an object, by subject and result (ok, failed or timeout).",
  labelNames: ["subject", "result"],
});
for (const subject of SUBJECT_LABELS.values()) {
  for (const result of ["ok", "failed", "timeout"]) looks.inc({ subject, result }, 0);
}

new Gauge({
  name: "towline_open_looks",
  help: "Clusters that this replica is asking or watching for its callers, by kind (look or watch).",
  labelNames: ["kind"],
  collect(): void {
    for (const [kind, count] of Object.entries(open)) this.set({ kind }, count);
  },
});

/** One caller's request, as the calls to its clusters need it. */
export interface Asker extends Responder<LookResponse> {
  readonly agents: Pick<AgentCalls, "ask">;
  readonly look: Pick<Look, "label" | "watch" | "timeoutMs">;
}

/**
 * Passes on one cluster's answers, and resolves with why they ended too soon, if they did. It calls `endTurn` once the
 * snapshot is complete or slow to come. Only time spent waiting for the cluster counts, so a slow reader neither times
 * a cluster out nor lets more of them start.
 */
export async function askCluster(
  { agents, look, send, signal }: Asker,
  [cluster, question]: readonly [string, LookQuestion],
  endTurn: () => void,
): Promise<string | undefined> {
  const kind = look.watch ? "watch" : "look";
  const late = new AbortController();
  const giveUp = (): void =>
    late.abort(new Refusal(status.DEADLINE_EXCEEDED, `no complete answer within ${look.timeoutMs / 1000} s`));
  let waitedMs = 0;
  const startWaiting = (): (() => void) => {
    const sinceMs = performance.now();
    const leftOf = (limitMs: number): number => Math.max(limitMs - waitedMs, 0);
    const timers = [setTimeout(endTurn, leftOf(LOOK_TURN_MS)), setTimeout(giveUp, leftOf(look.timeoutMs))];
    return () => {
      timers.forEach(clearTimeout);
      waitedMs += performance.now() - sinceMs;
    };
  };

  let isSynced = false;
  let stopWaiting = startWaiting();
  open[kind]++;
  try {
    if (open[kind] > MAX_OPEN_CALLS) {
      throw new Refusal(status.RESOURCE_EXHAUSTED, `the hub replica is busy with ${MAX_OPEN_CALLS} other clusters`);
    }
    for await (const answer of agents.ask(cluster, kind, question, AbortSignal.any([signal, late.signal]))) {
      stopWaiting();
      await send({ ...NOTHING, ...answer, cluster });
      if (isSynced) continue;
      isSynced = answer.synced;
      if (!isSynced) stopWaiting = startWaiting();
      else {
        looks.inc({ subject: look.label, result: "ok" });
        if (!look.watch) return undefined;
        endTurn();
      }
    }
    throw new Refusal(status.UNAVAILABLE, "the agent ended the call early");
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (!isSynced) looks.inc({ subject: look.label, result: late.signal.aborted ? "timeout" : "failed" });
    return error.message;
  } finally {
    open[kind]--;
    stopWaiting();
  }
}

/** Starts a task for each item, a few at a time. A task goes on after it has ended its turn. Resolves when all have ended. */
export async function inTurns<T>(
  items: readonly T[],
  task: (item: T, endTurn: () => void) => Promise<void>,
): Promise<void> {
  const all = Promise.withResolvers<void>();
  const tasks: Promise<void>[] = [];
  forEachBounded(
    items,
    MAX_TURNS,
    (item) => new Promise<void>((endTurn) => tasks.push(task(item, endTurn).catch(all.reject).finally(endTurn))),
  )
    .then(() => Promise.all(tasks))
    .then(() => all.resolve());
  return all.promise;
}

/** Sends each cluster's snapshot, or why there is none. */
export function askAll(asker: Asker, questions: ReadonlyMap<string, LookQuestion>): Promise<void> {
  return inTurns([...questions], async (target, endTurn) => {
    const error = await askCluster(asker, target, endTurn);
    if (error) await asker.send({ ...NOTHING, cluster: target[0], error });
  });
}
