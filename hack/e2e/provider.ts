import { outputOf } from "../bootstrap/child.mjs";

/** A program, then its arguments. */
export type Command = readonly [string, ...string[]];

export const CLUSTER_NAMES = ["east", "west"] as const;
export type ClusterName = (typeof CLUSTER_NAMES)[number];

/** No range of one cluster overlaps another's, so that pods can be routed between them. */
export const RANGES = {
  east: { pods: "10.244.0.0/16", services: "10.96.0.0/16" },
  west: { pods: "10.245.0.0/16", services: "10.97.0.0/16" },
} as const satisfies Record<ClusterName, object>;

/** A running one-node cluster with DNS and a default StorageClass. */
export interface ProvidedCluster {
  readonly name: ClusterName;
  /** The path of its admin kubeconfig, which works for commands that went through `beside`. */
  readonly kubeconfig: string;
  /** Where pods of either cluster reach its NodePorts. */
  readonly nodeAddress: string;
  /** Wraps a command of this machine so that it can reach the API server. All such commands share a loopback. */
  beside(command: Command): Command;
  /** Wraps a command so that it runs on the node, and sees the files of its volumes. */
  onNode(command: Command): Command;
}

/** References that both clusters can run. An absent one means the chart's default. */
export interface Images {
  readonly towline: string;
  /** BusyBox, which has `httpd` to serve and `wget` to fetch. */
  readonly workload: string;
  readonly etcd?: string;
  readonly apiServer?: string;
  readonly controllerManager?: string;
}

/** Two clusters. A pod in one reaches a pod in the other by its address, and is seen with its own. */
export interface Testbed {
  readonly clusters: Readonly<Record<ClusterName, ProvidedCluster>>;
  readonly images: Images;
  /** A directory that goes with the clusters. */
  readonly scratchDir: string;
  /** The ends of the nodes' own logs. */
  nodeLogs(): Promise<string>;
  stop(): Promise<void>;
}

export interface Provider {
  /** What this machine lacks, as advice to its user. Empty if the provider can run. */
  missing(): Promise<string[]>;
  /** Installs and caches whatever may take long the first time. */
  prepare(): Promise<void>;
  /** Starts the clusters, and loads an image of what is in dist/. If it fails, nothing is left running. */
  start(): Promise<Testbed>;
}

export function run([file, ...args]: Command, input?: string): Promise<string> {
  return outputOf(file, args, { input });
}
