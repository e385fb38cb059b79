// The word and the tone that each state has, on every screen.

import { AWAITING_AGENT, TaintKey } from "../../../kube/api/keys.ts";
import type { Cluster, Health, Placement, Rollout, Workload } from "../../index.ts";

/** `warn` waits for a person, `busy` moves on by itself, and `neutral` is no judgement. */
export type Tone = "good" | "bad" | "warn" | "busy" | "unknown" | "neutral";

export interface State {
  readonly tone: Tone;
  readonly word: string;
  /** The default is the tone's own. */
  readonly icon?: "clock";
}

/** For sorting: the worst comes first. */
export const SEVERITY: Readonly<Record<Tone, number>> = { bad: 0, warn: 1, unknown: 2, busy: 3, neutral: 4, good: 5 };

const HEALTHY: State = { tone: "good", word: "Healthy" };
const UNHEALTHY: State = { tone: "bad", word: "Unhealthy" };
const PROGRESSING: State = { tone: "busy", word: "Progressing" };
const UNKNOWN: State = { tone: "unknown", word: "Unknown" };
const STALE: State = { tone: "unknown", word: "Stale", icon: "clock" };

/** By number, since importing the generated enum would bring gRPC into the page. */
const HEALTHS: Partial<Record<Health, State>> = { 1: HEALTHY, 2: UNHEALTHY, 4: PROGRESSING };

export function healthState(health: Health): State {
  return HEALTHS[health] ?? UNKNOWN;
}

const isRefused = ({ error }: Placement): boolean => error !== "" && error !== AWAITING_AGENT;

/** Green needs the member's word about the Work as it is now. */
export function placementState(placement: Placement): State {
  if (placement.stale) return STALE;
  if (!placement.applied) return isRefused(placement) ? { tone: "bad", word: "Not applied" } : PROGRESSING;
  const state = healthState(placement.health);
  return state === HEALTHY && !placement.observed ? PROGRESSING : state;
}

export function workloadState({ ready, failure, conditions, placements, rollout }: Workload): State {
  if (ready) return HEALTHY;
  if (failure) return { tone: "bad", word: "Failed" };
  if (conditions.some(({ type, status }) => type === "Scheduled" && status === "False")) {
    return { tone: "bad", word: "Not scheduled" };
  }
  let worst = placements.length > 0 ? HEALTHY : UNKNOWN;
  for (const state of placements.map(placementState)) {
    if (SEVERITY[state.tone] < SEVERITY[worst.tone]) worst = state;
  }
  if (worst !== HEALTHY) return worst;
  return rollout && rollout.phase !== "Complete" ? rolloutState(rollout) : PROGRESSING;
}

const PHASES: Readonly<Record<string, State>> = {
  Progressing: PROGRESSING,
  Soaking: { tone: "busy", word: "Soaking" },
  AwaitingApproval: { tone: "warn", word: "Awaiting approval" },
  Blocked: { tone: "warn", word: "Blocked" },
  Paused: { tone: "warn", word: "Paused" },
  RolledBack: { tone: "bad", word: "Rolled back" },
  Complete: { tone: "good", word: "Complete" },
};

type RolloutFacts = Pick<Rollout, "phase"> & { readonly expired?: boolean; readonly deletedAt?: string };

export function rolloutState({ phase, expired, deletedAt }: RolloutFacts): State {
  // The record of a workload that has gone is kept for a while, as Complete.
  if (deletedAt) return { tone: "neutral", word: "Workload gone" };
  if (phase === "Paused" && expired) return { tone: "bad", word: "Timed out" };
  return PHASES[phase] ?? { tone: "unknown", word: phase || "Unknown" };
}

export function hasTaint({ taints }: Cluster, key: string): boolean {
  return taints.some((taint) => taint.key === key);
}

/** `isEmpty` says that no workload is left in it, which ends a drain. */
export function clusterState(cluster: Cluster, isEmpty = false): State {
  if (cluster.unjoining) return { tone: "warn", word: "Unjoining" };
  if (!cluster.ready) return { tone: "bad", word: "Not Ready" };
  if (hasTaint(cluster, TaintKey.drain)) return { tone: "warn", word: isEmpty ? "Drained" : "Draining" };
  return hasTaint(cluster, TaintKey.cordon) ? { tone: "warn", word: "Cordoned" } : { tone: "good", word: "Ready" };
}
