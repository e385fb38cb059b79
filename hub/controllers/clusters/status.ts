import { CLUSTERS, type Cluster, type ClusterFacts, type ClusterStatus } from "../../../kube/api/cluster.ts";
import type { LinkTimings } from "../../../kube/api/link-timings.ts";
import {
  type ConditionDraft,
  condition,
  findCondition,
  isTrue,
  mergeConditions,
} from "../../../kube/meta/conditions.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import type { Uses } from "../../state/state.ts";

/** What a connected agent last said of its cluster. */
export interface MemberReport {
  readonly agentVersion: string;
  readonly healthy: boolean;
  readonly message: string;
  readonly facts: ClusterFacts;
  readonly orphans: { count: number; names: string[] };
  readonly retained?: ClusterStatus["retained"];
}

/** The replica that holds a stream, where its peers reach it, and the agent process at the other end. */
export interface Holder extends Partial<LinkTimings> {
  readonly replica: string;
  readonly address: string | undefined;
  readonly instance?: string | undefined;
}

/** The condition that is there, and true, while the contender is known to be a copy of the connected agent. */
export const DUPLICATE = "Duplicate";

/** Names a contender, or none. The verdict on another goes with it. */
export function contendedStatus(
  previous: ClusterStatus | undefined,
  contender: ClusterStatus["contender"],
): ClusterStatus {
  const isSame = contender !== undefined && contender.instance === previous?.contender?.instance;
  return {
    ...previous,
    contender,
    conditions: previous?.conditions?.filter(({ type }) => isSame || type !== DUPLICATE),
  };
}

export function duplicateStatus(previous: ClusterStatus | undefined): ClusterStatus {
  const message = `A second agent, ${previous?.contender?.instance}, has this cluster's credentials and is served nothing. Was the cluster cloned?`;
  const duplicate = condition(DUPLICATE, true, "DuplicateAgent", message);
  return { ...previous, conditions: mergeConditions([duplicate], previous?.conditions) };
}

export function connectedStatus(
  previous: ClusterStatus | undefined,
  holder: Holder,
  report: MemberReport,
): ClusterStatus {
  const { staleApis = [], ...facts } = report.facts;
  const ready = report.healthy
    ? condition("Ready", true, "ClusterReady", "The agent is connected and its API server is healthy.")
    : condition("Ready", false, "ClusterNotReady", report.message);
  const complete =
    staleApis.length === 0
      ? condition("CompleteAPIEnablements", true, "Complete", "Every API answers.")
      : condition("CompleteAPIEnablements", false, "Partial", `These APIs do not answer: ${staleApis.join(", ")}`);
  const hasWon = previous?.contender?.instance === holder.instance;
  const { contender, conditions } = contendedStatus(previous, hasWon ? undefined : previous?.contender);
  return {
    // A fact that the agent does not have at present keeps its last value.
    kubernetesVersion: facts.kubernetesVersion ?? previous?.kubernetesVersion,
    apiEnablements: facts.apiEnablements ?? previous?.apiEnablements,
    nodeSummary: facts.nodeSummary ?? previous?.nodeSummary,
    resourceSummary: facts.resourceSummary ?? previous?.resourceSummary,
    conditions: mergeConditions([ready, complete], conditions),
    contender,
    connection: { ...holder, agentVersion: report.agentVersion },
    retained: report.retained?.count ? report.retained : undefined,
    orphanedWorks: report.orphans.count > 0 ? report.orphans : undefined,
  };
}

export const UNREACHABLE: ConditionDraft = {
  type: "Ready",
  status: "Unknown",
  reason: "ClusterNotReachable",
  message: "The agent is not connected. Its workloads are left as they are.",
};

export function disconnectedStatus(previous: ClusterStatus | undefined, ready: ConditionDraft): ClusterStatus {
  return { ...previous, connection: undefined, conditions: mergeConditions([ready], previous?.conditions) };
}

/** Compare-and-swap, and only if something changed. New readiness or a duplicate gets an event. */
export async function writeClusterStatus(
  hub: Uses<"clusters">,
  cluster: Cluster,
  status: ClusterStatus,
): Promise<void> {
  if (jsonEqual(status, cluster.status)) return;
  hub.clusters.absorb(await hub.client.replace(CLUSTERS, { metadata: cluster.metadata, status }, "status"));
  const ready = findCondition(status.conditions, "Ready");
  if (ready && ready.reason !== findCondition(cluster.status?.conditions, "Ready")?.reason) {
    const { reason, message } = ready;
    hub.log.info({ cluster: cluster.metadata.name, reason }, "cluster readiness changed");
    hub.events.record(cluster, { type: ready.status === "True" ? "Normal" : "Warning", reason, message });
  }
  const duplicate = findCondition(status.conditions, DUPLICATE);
  if (duplicate && !isTrue(cluster.status?.conditions, DUPLICATE)) {
    const { reason, message } = duplicate;
    hub.log.warn({ cluster: cluster.metadata.name, instance: status.contender?.instance }, "duplicate agent");
    hub.events.record(cluster, { type: "Warning", reason, message });
  }
}
