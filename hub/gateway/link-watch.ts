import type { Cluster } from "../../kube/api/cluster.ts";
import type { Line } from "../../kube/api/line.ts";
import { completeTimings, DEFAULT_TIMINGS, type LinkTimings } from "../../kube/api/link-timings.ts";
import { isTrue } from "../../kube/meta/conditions.ts";
import { countTraffic } from "../../kube/telemetry/link-metrics.ts";
import { DUPLICATE } from "../controllers/clusters/status.ts";
import { RECONNECT_GRACE_MS, REDIAL } from "../timings.ts";
import type { Session } from "./session.ts";

interface Ending {
  readonly timedOut: boolean;
  readonly roundTripMs?: number | undefined;
}

/**
 * How long a cluster stays Ready after its stream has ended. A stream that was closed gets the part of its timeout that
 * exceeds the default, and one that timed out has had that. Both get the time that it takes to dial over their link.
 */
export function graceMs({ timeoutSeconds }: LinkTimings, { timedOut, roundTripMs = 0 }: Ending): number {
  const redialMs = Math.min(Math.floor((REDIAL.roundTrips * roundTripMs) / 1_000) * 1_000, REDIAL.maxMs);
  if (timedOut) return redialMs;
  return redialMs + RECONNECT_GRACE_MS + Math.max(timeoutSeconds - DEFAULT_TIMINGS.timeoutSeconds, 0) * 1_000;
}

/** Keeps the connection of one agent's stream to its cluster's timings. A simulated stream has no connection. */
export class LinkWatch {
  timings: LinkTimings = DEFAULT_TIMINGS;
  readonly #line: Line | undefined;
  readonly #session: Session;

  constructor(line: Line | undefined, session: Session) {
    this.#line = line;
    this.#session = session;
    if (line) line.onTraffic = countTraffic;
  }

  get graceMs(): number {
    return graceMs(this.timings, this.#line ?? { timedOut: false });
  }

  /** The Cluster's timings win over those that its agent asks for. */
  follow(cluster: Cluster | undefined): void {
    const { contender, conditions } = cluster?.status ?? {};
    this.timings = completeTimings(cluster?.spec?.link ?? this.#session.askedTimings);
    if (!this.#line) return;
    this.#session.tellTimings(this.timings);
    if (this.#session.isPaced) this.#line.widen();
    // A contender is called a duplicate once the incumbent has outlived it by a few seconds, so it must prove alive in those.
    const isContested = this.#session.claimed && contender !== undefined && !isTrue(conditions, DUPLICATE);
    const isSlower = this.timings.timeoutSeconds > DEFAULT_TIMINGS.timeoutSeconds;
    const { heartbeatSeconds, timeoutSeconds } = isContested && isSlower ? DEFAULT_TIMINGS : this.timings;
    this.#line.watch({ pingMs: heartbeatSeconds * 1_000, silenceMs: timeoutSeconds * 1_000 });
  }
}
