import type { Patience } from "../../kube/api/line.ts";
import { DEFAULT_TIMINGS, type LinkTimings } from "../../kube/api/link-timings.ts";
import { AFTER_THE_HUB, DIAL_TIMEOUT_MS } from "../timings.ts";

/** How long one attempt to reach the hub may take. */
export interface DialWaits {
  /** For the TCP connection. */
  readonly connectMs: number;
  /** For each silence in the handshake, and then for the hub's Hello. */
  readonly answerMs: number;
}

/**
 * The waits of an agent's `attempt`th dial in a row. A cluster's long timeout extends them.
 *
 * When a fleet returns, its connections queue at the hub. If each agent gave up before its turn, the hub would spend all
 * its time on handshakes with agents that have left. So one that has a connection comes to wait much longer.
 */
export function dialWaits({ timeoutSeconds }: LinkTimings, attempt: number): DialWaits {
  const { least, eachFailure, mostToConnect, most } = DIAL_TIMEOUT_MS;
  const setMs = timeoutSeconds > DEFAULT_TIMINGS.timeoutSeconds ? Math.min(timeoutSeconds * 1_000, most) : 0;
  const upTo = (limitMs: number): number => Math.max(least, Math.min(attempt * eachFailure, limitMs), setMs);
  return { connectMs: upTo(mostToConnect), answerMs: upTo(most) };
}

/** The same for a connection that is up. */
export function patienceFor({ heartbeatSeconds, timeoutSeconds }: LinkTimings): Patience {
  const { heartbeats, silenceMs } = AFTER_THE_HUB;
  return { pingMs: heartbeatSeconds * 1_000 * heartbeats, silenceMs: timeoutSeconds * 1_000 + silenceMs };
}
