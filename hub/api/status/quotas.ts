import type { FederatedResourceQuota } from "../../../kube/api/quota.ts";
import { compareText, keyOf } from "../../../kube/meta/objects.ts";
import { byNamespace, latest } from "../../../kube/runtime/cache.ts";
import { type ListQuotasRequest, Quota, type ResourceUse } from "../../../proto/towline/v1/status.ts";
import type { Catalog } from "../../state/catalog.ts";
import { followSight, type Sight, type SightSources } from "../sight.ts";
import { joinKey, type Listing, labelFilter, splitKey } from "./listing.ts";
import { blank, conditionViews, dateOf, uint32 } from "./parts.ts";

type Amounts = Readonly<Record<string, string | number>>;

function usesOf(limits: Amounts = {}, used: Amounts = {}): ResourceUse[] {
  return Object.entries(limits)
    .map(([resource, limit]) => ({ resource, limit: String(limit), used: String(used[resource] ?? "") }))
    .sort((a, b) => compareText(a.resource, b.resource));
}

export function quotaView({ metadata, spec, status }: FederatedResourceQuota, sight: Pick<Sight, "shows">): Quota {
  const { namespace = "", name } = metadata;
  const reported = new Map(status?.aggregatedStatus?.map(({ clusterName, used }) => [clusterName, used]));
  return {
    namespace,
    name,
    labels: metadata.labels ?? {},
    overall: usesOf(spec.overall, status?.overallUsed),
    assignments: (spec.staticAssignments ?? [])
      .filter(({ clusterName }) => sight.shows(namespace, clusterName))
      .map(({ clusterName, hard }) => ({ cluster: clusterName, resources: usesOf(hard, reported.get(clusterName)) })),
    waiting: uint32(status?.waiting),
    conditions: conditionViews(status?.conditions),
    created: dateOf(metadata.creationTimestamp),
  };
}

export function quotaListing(
  hub: SightSources,
  { quotas }: Catalog,
  { namespace, labelSelector }: ListQuotasRequest,
  sight: Sight,
): Listing<Quota> {
  const hasLabels = labelFilter(labelSelector);
  const keyFor = ({ metadata }: FederatedResourceQuota): string => joinKey(metadata.namespace ?? "", metadata.name);
  const nameFor = (key: string): { namespace: string; name: string } => {
    const [own = "", name = ""] = splitKey(key);
    return { namespace: own, name };
  };
  const keys = (): string[] => (namespace ? quotas.find(byNamespace, namespace) : quotas.list()).map(keyFor);
  return {
    keys,
    get(key) {
      const quota = quotas.get(keyOf(nameFor(key)));
      return quota && hasLabels(quota.metadata.labels) ? quotaView(quota, sight) : undefined;
    },
    tombstone: (key) => ({ ...blank(Quota), ...nameFor(key) }),
    follow(changed, signal) {
      quotas.subscribe((after, before) => {
        const quota = latest(after, before);
        if (!namespace || quota.metadata.namespace === namespace) changed(keyFor(quota));
      }, signal);
      followSight(hub, () => keys().forEach(changed), signal);
    },
  };
}
