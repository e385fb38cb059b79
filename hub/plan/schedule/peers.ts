import type { BindingSpec } from "../../../kube/api/binding.ts";
import type { Placement } from "../../../kube/api/placement.ts";
import { compareText } from "../../../kube/meta/objects.ts";
import { groupKey, occupied, type Peer, type Relation } from "../../model/peers.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import { taintCauses } from "../failover/causes.ts";
import { fitCheck } from "./dropped.ts";

/** `workloadAffinity` decides which clusters a workload may enter. It takes none out of a cluster that it is in. */

/** The groups that a template's labels put it in, each as `key=value`. Undefined where there are none. */
export function groupsOf(
  { metadata: { labels = {} } }: Template,
  { workloadAffinity }: Placement = {},
): BindingSpec["workloadAffinityGroups"] {
  if (!workloadAffinity) return undefined;
  const [affinityGroup, antiAffinityGroup] = [workloadAffinity.affinity, workloadAffinity.antiAffinity].map((term) =>
    term && Object.hasOwn(labels, term.groupByLabelKey)
      ? `${term.groupByLabelKey}=${labels[term.groupByLabelKey]}`
      : undefined,
  );
  return affinityGroup || antiAffinityGroup ? { affinityGroup, antiAffinityGroup } : undefined;
}

/** Sorted, since a reason names the first that stands in the way, and goes into a status. */
function peersOf(hub: HubSnapshot, template: Template, spec: BindingSpec, relation: Relation): Peer[] {
  const group = spec.workloadAffinityGroups?.[relation];
  return (group ? hub.peersIn(groupKey(template.metadata.namespace, relation, group)) : [])
    .filter(({ identity }) => identity !== template.identity)
    .sort((a, b) => compareText(a.identity, b.identity));
}

const title = ({ spec: { resource } }: Peer): string => `${resource.kind} ${resource.name}`;

/** Whether the peer's own terms, or a drain, want it out of one of these clusters. */
function mustLeave(hub: HubSnapshot, { spec }: Peer, names: ReadonlySet<string>): boolean {
  const shared = spec.clusters?.filter(({ name }) => names.has(name)) ?? [];
  if (shared.length === 0) return false;
  const [fits, clock] = [fitCheck(spec), hub.clock()];
  return shared.some(({ name }) => {
    const cluster = hub.cluster(name);
    if (!cluster || cluster.metadata.deletionTimestamp || !fits(cluster)) return true;
    return taintCauses(spec, cluster, clock).some(({ dueMs }) => dueMs <= clock.nowMs);
  });
}

/**
 * The peers that the workload must be with. One that has to leave a cluster that the two share does not count, or each
 * would wait for the other to go first. The first to move then leads the rest.
 */
function leaders(hub: HubSnapshot, template: Template, spec: BindingSpec): Peer[] {
  const peers = peersOf(hub, template, spec, "affinityGroup");
  const planned = new Set(peers.filter(({ isPlanned }) => isPlanned).map(({ identity }) => identity));
  const own = new Set(spec.clusters?.map(({ name }) => name));
  return peers.filter(
    (peer) =>
      (peer.isPlanned || !planned.has(peer.identity)) && peer.spec.clusters?.length && !mustLeave(hub, peer, own),
  );
}

/** The clusters that a workload's peers keep it from entering, each with the reason. Undefined without a group. */
export function closedByPeers(
  hub: HubSnapshot,
  template: Template,
  spec: BindingSpec,
): Map<string, string> | undefined {
  if (!spec.workloadAffinityGroups) return undefined;
  const { affinityGroup, antiAffinityGroup } = spec.workloadAffinityGroups;
  const closed = new Map<string, string>();
  for (const peer of peersOf(hub, template, spec, "antiAffinityGroup")) {
    for (const name of occupied(peer.spec).filter((each) => !closed.has(each)))
      closed.set(name, `it has ${title(peer)}, of the anti-affinity group ${antiAffinityGroup}`);
  }
  let open = new Set(hub.clusters().map(({ metadata }) => metadata.name)).difference(closed);
  for (const peer of leaders(hub, template, spec)) {
    const there = new Set(peer.spec.clusters?.map(({ name }) => name));
    for (const name of open.difference(there))
      closed.set(name, `it lacks ${title(peer)}, of the affinity group ${affinityGroup}`);
    open = open.intersection(there);
  }
  return closed;
}

/** For `explain`: where `workloadAffinity` does not hold for a workload, though its policy asks for it. */
export function* peerWarnings(hub: HubSnapshot, template: Template, spec: BindingSpec): Generator<string> {
  for (const [field, term] of Object.entries(spec.placement?.workloadAffinity ?? {})) {
    if (!Object.hasOwn(template.metadata.labels ?? {}, term.groupByLabelKey))
      yield `It has no label ${term.groupByLabelKey}, so workloadAffinity.${field} does not apply to it.`;
  }
  const closed = closedByPeers(hub, template, spec);
  const kept = spec.clusters?.find(({ name }) => closed?.has(name));
  if (kept) yield `It stays in ${kept.name}, which it could not enter now: ${closed?.get(kept.name)}.`;
}
