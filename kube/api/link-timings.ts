/** How often a cluster's link is checked, and how long it may be silent. The Cluster and its agent can each set them. */

export interface LinkTimings {
  readonly heartbeatSeconds: number;
  readonly timeoutSeconds: number;
}

export const HEARTBEAT_SECONDS = { minimum: 1, maximum: 300 } as const;
export const TIMEOUT_SECONDS = { minimum: 3, maximum: 900 } as const;
export const DEFAULT_TIMINGS: LinkTimings = { heartbeatSeconds: 2, timeoutSeconds: 5 };

function clamp(value: number, { minimum, maximum }: { minimum: number; maximum: number }): number {
  return Math.min(Math.max(value, minimum), maximum);
}

/** Fills in what is absent or zero, and brings the rest within the limits. A timeout spans at least two heartbeats. */
export function completeTimings(given: Partial<LinkTimings> | undefined): LinkTimings {
  const heartbeatSeconds = clamp(given?.heartbeatSeconds || DEFAULT_TIMINGS.heartbeatSeconds, HEARTBEAT_SECONDS);
  const timeoutSeconds = Math.max(given?.timeoutSeconds || Math.ceil(2.5 * heartbeatSeconds), 2 * heartbeatSeconds);
  return { heartbeatSeconds, timeoutSeconds: clamp(timeoutSeconds, TIMEOUT_SECONDS) };
}
