import { jsonEqual } from "../../../kube/meta/json.ts";
import { fullJitterMs, pause } from "../../../kube/meta/timing.ts";
import type { LookResponse } from "../../../proto/towline/v1/inspect.ts";
import type { LookQuestion } from "../../../proto/towline/v1/look.ts";
import { LOOK_RETARGET_MS, LOOK_RETRY } from "../../timings.ts";
import { type Asker, askCluster, inTurns, NOTHING } from "./fan-out.ts";

type Questions = ReadonlyMap<string, LookQuestion>;

/** Watches one cluster until the asker's signal ends. It names a failure once, and goes on trying. */
async function keepAsking(asker: Asker, target: readonly [string, LookQuestion], endTurn: () => void): Promise<void> {
  const { signal } = asker;
  let [failures, lastError]: [number, string | undefined] = [0, undefined];
  const send = async (response: LookResponse): Promise<void> => {
    signal.throwIfAborted();
    if (response.synced) [failures, lastError] = [0, undefined];
    await asker.send(response);
  };
  try {
    while (!signal.aborted) {
      const error = await askCluster({ ...asker, send }, target, endTurn);
      if (error && error !== lastError) await send({ ...NOTHING, cluster: target[0], error });
      lastError = error;
      endTurn();
      await pause(fullJitterMs(LOOK_RETRY, ++failures), signal);
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}

/** Watches the clusters in question, which change as workloads move. `current` gives the same map while they do not. */
export async function watchAll(asker: Asker, current: () => Promise<Questions>): Promise<void> {
  const watched = new Map<string, { readonly question: LookQuestion; readonly stop: AbortController }>();
  const failed = new AbortController();
  const signal = AbortSignal.any([asker.signal, failed.signal]);
  for (let last: Questions | undefined; !signal.aborted; await pause(LOOK_RETARGET_MS, signal)) {
    const questions = await current();
    if (questions === last) continue;
    for (const [cluster, { question, stop }] of watched) {
      if (jsonEqual(question, questions.get(cluster))) continue;
      stop.abort();
      watched.delete(cluster);
    }
    const names = [...questions.keys()];
    if (!last || !jsonEqual(names, [...last.keys()])) await asker.send({ ...NOTHING, cluster: "", watched: names });
    last = questions;
    const added = [...questions]
      .filter(([cluster]) => !watched.has(cluster))
      .map(([cluster, question]) => ({ cluster, question, stop: new AbortController() }));
    for (const each of added) watched.set(each.cluster, each);
    inTurns(added, ({ cluster, question, stop }, endTurn) =>
      keepAsking({ ...asker, signal: AbortSignal.any([signal, stop.signal]) }, [cluster, question], endTurn),
    ).catch((error: unknown) => failed.abort(error));
  }
  failed.signal.throwIfAborted();
}
