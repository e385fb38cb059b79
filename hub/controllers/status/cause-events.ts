import { type CauseGroup, describeGroup } from "../../../kube/api/causes.ts";
import { lruCache } from "../../../kube/runtime/cache.ts";
import type { EventNote } from "../../../kube/runtime/events.ts";
import { keyOfCause } from "../../model/causes.ts";
import { CAUSE_EVENT_GAP_MS } from "../../timings.ts";

const MAX_REMEMBERED = 5_000;

/** Decides which causes get an event on their template. One that spreads, or comes and goes, gets no further one. */
export class CauseEvents {
  readonly #lastSeenMs = lruCache<number>(MAX_REMEMBERED);

  /** `before` and `after` are the causes in the template's binding. */
  notesFor(
    uid: string,
    nowMs: number,
    before: readonly CauseGroup[] = [],
    after: readonly CauseGroup[] = [],
  ): EventNote[] {
    const keyOf = (group: CauseGroup): string => `${uid} ${keyOfCause(group)}`;
    for (const group of before) this.#lastSeenMs.set(keyOf(group), nowMs);
    const news = after.filter(
      (group) => nowMs - (this.#lastSeenMs.get(keyOf(group)) ?? -Infinity) >= CAUSE_EVENT_GAP_MS,
    );
    return news.map((group) => ({ type: "Warning", reason: group.reason, message: describeGroup(group) }));
  }
}
