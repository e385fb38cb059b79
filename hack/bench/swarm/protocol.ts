import type { ClusterFacts } from "../../../kube/api/cluster.ts";
import type { Address } from "../../../kube/program/flags.ts";

/** What the process of simulated agents is given, as a JSON file. */
export interface SwarmPlan {
  readonly hub: Address;
  readonly caFingerprint: string;
  /** Where it answers any request with its SwarmState. */
  readonly listen: Address;
  readonly facts: ClusterFacts;
  readonly members: readonly { readonly cluster: string; readonly token: string }[];
}

export interface SwarmState {
  /** Agents whose stream the hub has taken up. */
  readonly connected: number;
  /** How many streams have been taken up in all, and when the last was. */
  readonly streams: Tally;
  /** Every order that has arrived, also one that changes nothing. */
  readonly orders: number;
  /** For each image, the Works that have come to hold it. */
  readonly images: Readonly<Record<string, Tally>>;
}

export interface Tally {
  readonly count: number;
  readonly lastAtMs: number;
}
