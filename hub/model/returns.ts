import { AGENTS_RETURNING_MS } from "../timings.ts";

/**
 * Until when the other agents are waited for, when one has returned at `nowMs` from a fault at `faultMs`. A return that
 * has been slow so far shows a large fleet or a busy hub, and there the gaps between two agents are long too.
 */
export function awaitedUntilMs(faultMs: number, nowMs: number): number {
  return nowMs + Math.min(nowMs - faultMs, AGENTS_RETURNING_MS);
}
