import type { ScenarioName } from "./results.ts";

export interface Row {
  readonly key: string;
  readonly label: string;
  /** The most that is acceptable. A row without one is for information. */
  readonly target?: number;
  readonly aim?: number;
  /** Judged by the worst run, since once is too often. Other rows are judged by the median. */
  readonly always?: boolean;
  readonly charted?: boolean;
}

const never = (key: string, label: string): Row => ({ key, label, target: 0, always: true });

export const ROWS: Readonly<Record<ScenarioName, readonly Row[]>> = {
  speed: [
    { key: "fanOutRatio", label: "fan-out ÷ floor", target: 4, aim: 2.5, charted: true },
    { key: "changeRatio", label: "one change ÷ floor", target: 2.5, aim: 1.8, charted: true },
    { key: "statusRatio", label: "status to template ÷ floor's change", target: 1.5, aim: 1.2, charted: true },
    { key: "repairRatio", label: "repair ÷ floor's change", target: 0.9, aim: 0.7, charted: true },
    { key: "writesPerObject", label: "hub writes per placed object", target: 3.5, aim: 2.7, charted: true },
    never("idleWrites", "idle writes, other than Leases"),
    { key: "hubMiB", label: "peak memory of the hub, MiB", target: 200, aim: 150, charted: true },
    { key: "agentMiB", label: "peak memory of an agent, MiB", target: 110, aim: 85, charted: true },
    { key: "fanOutS", label: "fan-out, s" },
    { key: "floorFanOutS", label: "fan-out of the floor, s" },
    { key: "changeMs", label: "one change, ms" },
    { key: "floorChangeMs", label: "one change of the floor, ms" },
    { key: "statusMs", label: "status to template, ms" },
    { key: "repairMs", label: "repair, ms" },
    { key: "hubCpuS", label: "CPU for the fan-out: hub, s" },
    { key: "agentsCpuS", label: "CPU for the fan-out: agents, s" },
    { key: "serversCpuS", label: "CPU for the fan-out: API servers and etcd, s" },
    { key: "idleLeaseWrites", label: "idle Lease writes a minute, the API server's too" },
  ],
  growth: [
    { key: "timeRatio", label: "time per workload, large ÷ small", target: 1.3, charted: true },
    { key: "hubMemoryRatio", label: "hub's memory per workload, large ÷ small", target: 1 },
    { key: "agentMemoryRatio", label: "agent's memory per workload, large ÷ small", target: 1 },
    { key: "urgentS", label: "urgent change during the burst, s", target: 2, charted: true },
    { key: "hubRestartS", label: "hub restart until idle, s", target: 15, charted: true },
    never("hubRestartWrites", "hub restart: Works and workloads written"),
    { key: "agentRestartS", label: "agent restart until idle, s", target: 15, charted: true },
    never("agentRestartWrites", "agent restart: Works and workloads written"),
    // A workload is looked at for the policy, and again for each write to its binding and its three Works.
    { key: "policyReconciles", label: "policy edit: reconciles per matched workload", target: 5 },
    { key: "smallMsEach", label: "time per workload, small, ms" },
    { key: "largeMsEach", label: "time per workload, large, ms" },
    { key: "smallHubMiB", label: "peak memory of the hub, small, MiB" },
    { key: "largeHubMiB", label: "peak memory of the hub, large, MiB" },
    { key: "smallAgentMiB", label: "peak memory of an agent, small, MiB" },
    { key: "largeAgentMiB", label: "peak memory of an agent, large, MiB" },
  ],
  tenants: [
    { key: "editDelayS", label: "longest delay to another Tenant's edit, s", target: 2, charted: true },
    { key: "createDelayS", label: "longest delay to another Tenant's new template, s", target: 2, charted: true },
    { key: "editS", label: "median edit during the burst, s" },
    { key: "createS", label: "median new template during the burst, s" },
    { key: "burstS", label: "the burst, s" },
    { key: "changes", label: "changes timed during the burst" },
  ],
  fleet: [
    { key: "hubMiB", label: "peak memory of the hub, MiB", target: 1024, charted: true },
    never("leaseLosses", "times that the hub lost its Lease"),
    { key: "returnS", label: "all back after a hub restart, s", target: 30, charted: true },
    never("resent", "Works sent again after the restart"),
    { key: "changeRatio", label: "one change to all ÷ floor", target: 3, charted: true },
    never("idleWrites", "idle writes, other than Leases"),
    { key: "changeS", label: "one change to all, s" },
    { key: "floorS", label: "floor: one Work for each, written directly, s" },
    { key: "joinS", label: "all enrolled and connected, s" },
    { key: "placeS", label: "all Works delivered, s" },
    { key: "settleS", label: "all Works delivered and reported, s" },
    { key: "leaseGapS", label: "longest time between Lease renewals, s" },
    { key: "drops", label: "streams lost while the hub ran" },
    { key: "unready", label: "Clusters that turned unready" },
    { key: "factsKiB", label: "facts of one cluster, KiB" },
    { key: "hubIdleCpu", label: "idle CPU: hub, % of a core" },
    { key: "swarmIdleCpu", label: "idle CPU: simulated agents, % of a core" },
    { key: "hubReturnCpuS", label: "CPU for the return: hub, s" },
    { key: "swarmReturnCpuS", label: "CPU for the return: simulated agents, s" },
    { key: "serversReturnCpuS", label: "CPU for the return: API server and etcd, s" },
    { key: "hubChangeCpuS", label: "CPU for one change: hub, s" },
    { key: "swarmChangeCpuS", label: "CPU for one change: simulated agents, s" },
    { key: "serversChangeCpuS", label: "CPU for one change: API server and etcd, s" },
    { key: "apiServerMiB", label: "peak memory of the API server, MiB" },
  ],
  links: [
    { key: "downSEach", label: "time for 1 MiB towards the agent, s", target: 1 },
    { key: "down", label: "towards the agent, MiB/s" },
    { key: "up", label: "towards the hub, MiB/s" },
    { key: "idle2", label: "idle with a heartbeat of 2 s, MB a day" },
    { key: "idle10", label: "idle with a heartbeat of 10 s, MB a day" },
    { key: "idle60", label: "idle with a heartbeat of 60 s, MB a day" },
  ],
  services: [
    { key: "slowDelayS", label: "exporter to importer, 99th percentile, s", target: 5 },
    { key: "editDelayS", label: "longest delay to a template's edit, s", target: 2 },
    { key: "writesEach", label: "writes of Works per changed slice, the edits' too", target: 3 },
    { key: "largeWrites", label: "writes of Works for one endpoint of the large Service", target: 3 },
    never("outages", "streams and Leases lost"),
    { key: "delayS", label: "exporter to importer, median, s" },
    { key: "editMs", label: "median edit during the restart, ms" },
    { key: "unexportedEditMs", label: "median edit during the same restart with nothing exported, ms" },
    { key: "calmEditMs", label: "median edit on a quiet hub, ms" },
    { key: "restartS", label: "the restart, s" },
    { key: "sliceWrites", label: "slices changed in the exporter" },
    { key: "edits", label: "edits timed during the restart" },
    { key: "hubWrites", label: "all writes to the hub for both" },
    { key: "smallMs", label: "one endpoint of a Service with one slice, ms" },
    { key: "largeMs", label: "one endpoint of the large Service, ms" },
    { key: "smallCpuMs", label: "hub's CPU for one endpoint of a Service with one slice, ms" },
    { key: "largeCpuMs", label: "hub's CPU for one endpoint of the large Service, ms" },
    { key: "hubMiB", label: "peak memory of the hub, MiB" },
    { key: "hubCpuS", label: "CPU for the restart: hub, s" },
    { key: "agentsCpuS", label: "CPU for the restart: agents, s" },
    { key: "serversCpuS", label: "CPU for the restart: API servers and etcd, s" },
    { key: "unexportedCpuS", label: "the same with nothing exported, s" },
  ],
  web: [
    { key: "firstClustersS", label: "the overview's clusters, from a command that has just started, s", target: 2 },
    { key: "firstS", label: "the same with every workload, s", target: 2 },
    { key: "overviewS", label: "the overview, loaded again, s", target: 2 },
    { key: "clustersS", label: "the list of clusters, s", target: 2 },
    { key: "workloadsS", label: "the matrix of workloads, s", target: 2 },
    // A frame lasts 16.7 ms, so these allow one to be missed.
    { key: "clustersSlowFrameMs", label: "scrolling the clusters: frame, 95th percentile, ms", target: 34 },
    { key: "workloadsSlowFrameMs", label: "scrolling the matrix: frame, 95th percentile, ms", target: 34 },
    { key: "clustersFrameMs", label: "scrolling the clusters: median frame, ms" },
    { key: "workloadsFrameMs", label: "scrolling the matrix: median frame, ms" },
    { key: "uiMiB", label: "peak memory of towline ui, MiB" },
  ],
};
