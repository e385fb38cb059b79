/** Every wait, timeout and interval of the agent, each with its reason. */

import type { Backoff } from "../kube/meta/timing.ts";

// The link to the hub

/** Between attempts to connect. A stream that has lasted for the longest wait was a success, and resets the backoff. */
export const RECONNECT: Backoff = { baseMs: 250, maxMs: 5_000 };
/**
 * Pings begin only once a connection is up, so one that hangs earlier needs a limit of its own. It starts short, as the
 * first attempt often meets the replica that has just gone, and grows for a hub that is merely busy (see link/waits.ts).
 */
export const DIAL_TIMEOUT_MS = { least: 4_000, eachFailure: 2_000, mostToConnect: 15_000, most: 60_000 };
/** The hub pings first, and gives up first. So an idle link carries one ping a heartbeat, and a busy hub gets a moment. */
export const AFTER_THE_HUB = { heartbeats: 4 / 3, silenceMs: 1_000 };
/** For a call that enrols or renews, so that a silent hub does not stop the retries. It doubles each time it runs out. */
export const ENROLMENT_TIMEOUT: Backoff = { baseMs: 10_000, maxMs: 160_000 };
/** Between renewals that fail or follow each other at once. A certificate that outlasts the first wait resets it. */
export const RENEWAL_RETRY: Backoff = { baseMs: 1_000, maxMs: 600_000 };
/** Between a standby's tries of its settings for the hub, until one passes. */
export const PROBATION_RETRY: Backoff = { baseMs: 250, maxMs: 10_000 };

// The store

/** Writes are at least this far apart, and one that nobody waits for is put off as long, so that changes share them. */
export const STORE_GAP_MS = 200;
/** In a burst of orders, a write waits until they have paused, but no longer than the limit after the last write. */
export const STORE_BURST = { pauseMs: 300, limitMs: 1_000 };
/** UIDs, fingerprints and imported endpoints can be found again, so they wait until a burst is well over, but no longer than the limit. */
export const STORE_RECOVERABLE = { calmMs: 3_000, limitMs: 30_000 };
/** The watch can bring a write of ours before its answer does, so an unknown version is judged only this much later. */
export const OWN_WRITE_GRACE_MS = 1_000;

// Applying

/** Between passes over a Work that keeps failing. */
export const WORK_RETRY: Backoff = { baseMs: 50, maxMs: 10_000 };
/** A failure that is usually over in a moment, as when a Namespace is on its way, is retried fast and not yet reported. */
export const TRANSIENT_FAILURE = { retryMs: 100, reportAfterMs: 2_000 };
/** A rejection may depend on the member's state, as when a node port is taken, so the body is offered again this soon. */
export const REJECTION_RETRY_MS = 45_000;
/** A custom kind's schema may be a moment behind the resource that needs it, so its retries start here and double. */
export const FIRST_CUSTOM_REJECTION_RETRY_MS = 1_000;
/** A pass over imported endpoints waits for the updates of other objects that are under way, unless they take longer. */
export const ENDPOINT_PATIENCE_MS = 250;
/** Between two repairs of one object, so that a fight with another controller cannot spin. */
export const REPAIR_GAP_MS = 200;
/** A repair that stands for this long ends a fast fight: a controller undoes one sooner, and a person pauses longer. */
export const FAST_FIGHT_QUIET_MS = 10_000;
/** A repair that stands for this long ends a slow fight, as with a controller that syncs on a timer. */
export const SLOW_FIGHT_QUIET_MS = 60_000;
/** Between repairs in a fast fight, which would otherwise load the API server for nothing. */
export const FIGHT_BACKOFF: Backoff = { baseMs: 5_000, maxMs: 300_000 };
/** A new revision waits this long for a hook of the last one that still runs. It is the time that Helm gives a hook. */
export const SUPERSEDED_HOOK_MS = 300_000;

// Observing

/** The API server's health is checked this often. Two failures in a row make the cluster not Ready. */
export const HEALTH_CHECK = { everyMs: 2_000, timeoutMs: 5_000 };
/** Each new sum of pod requests is a write on the hub, and pods come and go all the time. */
export const POD_REQUESTS_EVERY_MS = 10_000;
/** Nothing announces an upgrade of Kubernetes, and it is rare. */
export const VERSION_EVERY_MS = 60_000;
/** How often a call that follows logs looks for new pods in its cache, and at whether the workload is still ours. */
export const LOG_FOLLOW_POLL_MS = 250;
/** How often a watch for the hub checks whether the delivered objects are still the same. If not, it lists again. */
export const DELIVERED_POLL_MS = 1_000;

// Causes

/** A workload's pods are read only once it has not been healthy for this long, so that a quick start costs nothing. */
export const CAUSE_GRACE_MS = 5_000;
/** A namespace is read ever more rarely while nothing changes. Workloads that fall due within the gap share a reading. */
export const SURVEY = { every: { baseMs: 5_000, maxMs: 20_000 }, gapMs: 1_000, timeoutMs: 30_000 };
/** A sound pod may fail its readiness probe, or its first mounts, for this long. */
export const SLOW_START_MS = 30_000;
/** A container that has run for this long is out of its crash loop. The kubelet resets its back-off then too. */
export const CRASH_MEMORY_MS = 600_000;

/** How long the fields that we fill in on an export or an import stay as someone else set them. It slows any fight. */
export const STATUS_REPAIR_MS = 5_000;
