import type { ClusterFacts } from "../../../kube/api/cluster.ts";
import type { LinkTimings } from "../../../kube/api/link-timings.ts";
import type { Address } from "../../../kube/program/flags.ts";

/** What a process of simulated agents is given, as a JSON file. */
export interface SwarmPlan {
  readonly hub: Address;
  readonly caFingerprint: string;
  /** Where it answers any request with its SwarmState. */
  readonly listen: Address;
  readonly facts: ClusterFacts;
  /** What its agents ask the hub for. Absent means the defaults. */
  readonly timings?: LinkTimings | undefined;
  readonly joiningAtOnce: number;
  readonly members: readonly { readonly cluster: string; readonly token: string }[];
}

export interface SwarmState {
  /** Agents whose stream the hub has taken up. */
  readonly connected: number;
  /** How many streams have been taken up in all, and when the last was. */
  readonly streams: Tally;
  /** Every order that has arrived, also one that changes nothing. */
  readonly orders: number;
  /** The orders that came with the whole of a Bundle's content. */
  readonly contents: Tally;
  /** For each image, the Works that have come to hold it. */
  readonly images: Readonly<Record<string, Tally>>;
  /** The longest time for which a process has not run its agents. A hub takes a few seconds of that for silence. */
  readonly stallMs: number;
}

export interface Tally {
  readonly count: number;
  readonly lastAtMs: number;
}

function addTallies(a: Tally | undefined, b: Tally): Tally {
  return { count: (a?.count ?? 0) + b.count, lastAtMs: Math.max(a?.lastAtMs ?? 0, b.lastAtMs) };
}

/** Two processes' agents, taken together. */
export function addStates(a: SwarmState, b: SwarmState): SwarmState {
  const images = { ...a.images };
  for (const [image, tally] of Object.entries(b.images)) images[image] = addTallies(images[image], tally);
  const [streams, contents] = [addTallies(a.streams, b.streams), addTallies(a.contents, b.contents)];
  const stallMs = Math.max(a.stallMs, b.stallMs);
  return { connected: a.connected + b.connected, streams, orders: a.orders + b.orders, contents, images, stallMs };
}
