import { Gauge } from "prom-client";
import type { Cluster } from "../../../kube/api/cluster.ts";
import { executionNamespace } from "../../../kube/api/keys.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { byNamespace, latest } from "../../../kube/runtime/cache.ts";
import { clusterOf, type WorkEntry } from "../../model/work.ts";
import type { Uses } from "../../state/state.ts";
import { serviceOf, sliceIn } from "./reported.ts";

/**
 * A Cluster's pod ranges are applied when a stored slice is read, in `sliceIn`, and not when it is stored. So a change
 * to them holds at once in both directions, even while the agent is away. This file tells people what they drop.
 */

type Sources = Uses<"clusters" | "works">;

const ADDRESSES_NAMED = 3;

function outsideOf({ clusters }: Sources, work: WorkEntry | undefined): readonly string[] {
  const isBounded = work && serviceOf(work) && clusters.get(clusterOf(work))?.spec?.podCIDRs;
  return isBounded ? sliceIn(work, clusters).outside : [];
}

function slicesFrom({ works }: Sources, { metadata }: Cluster): WorkEntry[] {
  return works.find(byNamespace, executionNamespace(metadata.name)).filter(serviceOf);
}

/** Those of the replica that leads. */
let counted: Sources | undefined;

new Gauge({
  name: "towline_endpoints_outside_pod_ranges",
  help: "Exported endpoints that are dropped, because their addresses lie outside their Cluster's podCIDRs.",
  collect(): void {
    const hub = counted;
    const bounded = hub?.clusters.list().filter(({ spec }) => spec?.podCIDRs) ?? [];
    const slices = hub ? bounded.flatMap((cluster) => slicesFrom(hub, cluster)) : [];
    this.set(hub ? slices.reduce((sum, work) => sum + outsideOf(hub, work).length, 0) : 0);
  },
});

/** Calls `replan` for each Service whose exporter's ranges have changed. */
export function followPodRanges(
  hub: Sources,
  replan: (service: string) => void,
  signal: AbortSignal = hub.client.signal,
): void {
  hub.clusters.subscribe((after, before) => {
    if (!before || jsonEqual(after?.spec?.podCIDRs, before.spec?.podCIDRs)) return;
    for (const work of slicesFrom(hub, latest(after, before))) replan(serviceOf(work) ?? "");
  }, signal);
}

/** For the leader. An event comes when a slice begins to lose endpoints or the ranges change, not with each report. */
export function reportPodRanges(hub: Sources): void {
  const { client, clusters, works, events } = hub;
  counted = hub;
  client.signal.addEventListener("abort", () => {
    if (counted === hub) counted = undefined;
  });
  const warn = (cluster: Cluster | undefined, service: string | undefined, outside: readonly string[]): void => {
    if (!cluster || outside.length === 0) return;
    const more = outside.length > ADDRESSES_NAMED ? ` and ${outside.length - ADDRESSES_NAMED} more` : "";
    const named = outside.slice(0, ADDRESSES_NAMED).join(", ") + more;
    const message = `Service ${service}: addresses outside the Cluster's podCIDRs are dropped: ${named}`;
    events.record(cluster, { type: "Warning", reason: "EndpointsRefused", message });
  };
  clusters.subscribe((after, before) => {
    if (!after || jsonEqual(after.spec?.podCIDRs, before?.spec?.podCIDRs)) return;
    for (const [service, slices] of Map.groupBy(slicesFrom(hub, after), serviceOf)) {
      const outside = slices.flatMap((work) => outsideOf(hub, work));
      warn(after, service, outside);
    }
  }, client.signal);
  // What is stored already has just been reported, by Service.
  let isLive = false;
  works.subscribe((after, before) => {
    const outside = isLive ? outsideOf(hub, after) : [];
    if (after && outside.length > 0 && outsideOf(hub, before).length === 0)
      warn(clusters.get(clusterOf(after)), serviceOf(after), outside);
  }, client.signal);
  isLive = true;
}
