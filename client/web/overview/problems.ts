// What the overview picks out of the fleet.

import type { Workload } from "../../index.ts";
import type { Member } from "../clusters/members.ts";
import { placementState, rolloutState, type State, workloadState } from "../components/health.ts";
import { compareNames, formatCount, listed } from "../components/text.ts";

/** A rollout that was rolled back has left a healthy workload, and is listed among the rollouts alone. */
export function isUnhealthy(workload: Workload): boolean {
  return !workload.ready && workloadState({ ...workload, rollout: undefined }).tone === "bad";
}

/** Whether its rollout goes no further until someone acts. */
export function waitsForSomeone({ rollout }: Workload): boolean {
  return rollout !== undefined && ["warn", "bad"].includes(rolloutState(rollout).tone);
}

export interface Trouble {
  readonly message: string;
  /** The clusters that it is about. Empty where it is about none. */
  readonly where: string;
}

/** The most telling reason why a workload is unhealthy. */
export function troubleOf({ conditions, causes: [cause], placements, failure }: Workload): Trouble {
  const unscheduled = conditions.find(({ type, status }) => type === "Scheduled" && status === "False");
  if (unscheduled) return { message: unscheduled.message || unscheduled.reason, where: "" };
  if (cause) {
    const message = [cause.object, cause.reason, cause.message].filter(Boolean).join(": ");
    return { message, where: listed(cause.clusters, 3, cause.clusterCount) };
  }
  const failing = placements.filter((each) => placementState(each).tone === "bad");
  const message = failing[0]?.error ?? failure;
  return { message, where: listed(failing.filter(({ error }) => error === message).map(({ cluster }) => cluster)) };
}

/** The clusters that are not Ready. Those with the most workloads come first, since only the first few are shown. */
export function lostOf(fleet: readonly Member[]): Member[] {
  const lost = fleet.filter(({ ready }) => !ready);
  return lost.sort((a, b) => (b.workloads ?? 0) - (a.workloads ?? 0) || compareNames(a.name, b.name));
}

/** A cluster is green in the grid only if nothing fails in it. */
export function tileState({ state, failing }: Member): State {
  if (state.tone === "bad" || failing === 0) return state;
  return { tone: "warn", word: `${state.word}, ${formatCount(failing)} unhealthy` };
}

export interface Group {
  /** Undefined for the clusters that lack the label. They come last. */
  readonly value: string | undefined;
  readonly members: readonly Member[];
}

export function groupByLabel(fleet: readonly Member[], key: string): Group[] {
  const sorted = fleet.toSorted((a, b) => compareNames(a.name, b.name));
  const isLast = ({ value }: Group): number => Number(value === undefined);
  return [...Map.groupBy(sorted, ({ labels }) => (Object.hasOwn(labels, key) ? labels[key] : undefined))]
    .map(([value, members]) => ({ value, members }))
    .sort((a, b) => isLast(a) - isLast(b) || compareNames(a.value ?? "", b.value ?? ""));
}
