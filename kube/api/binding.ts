import type { Static } from "@sinclair/typebox";
import type { Resource } from "../client/resources.ts";
import { identityOf } from "../meta/objects.ts";
import { causeGroup } from "./cause-schema.ts";
import { clusterTwin, conditionColumn, defineKind } from "./crd.ts";
import { AWAITING_AGENT } from "./keys.ts";
import { bindingTerms } from "./propagation-policy.ts";
import {
  anyObject,
  atomic,
  conditions,
  flag,
  health,
  int32,
  int64,
  list,
  type ObjectOf,
  oneOf,
  opt,
  quantityMap,
  struct,
  text,
  time,
} from "./schema.ts";

const targetCluster = struct({ name: text(), replicas: opt(int32({ minimum: 0 })) });
export type TargetCluster = Static<typeof targetCluster>;

const requirer = struct({ name: text(), namespace: opt(text()), clusters: opt(list(targetCluster)) });
export type Requirer = Static<typeof requirer>;

const evictionTask = struct(
  {
    fromCluster: text(),
    reason: text(),
    producer: text(),
    message: opt(text()),
    replicas: opt(int32()),
    purgeMode: opt(oneOf(["Directly", "Gracefully", "Never"])),
    gracePeriodSeconds: opt(int32()),
    suppressDeletion: opt(flag(), "The old copy stays until this is set to false."),
    clustersBeforeFailover: opt(list(text()), "Towline does not write this."),
    creationTimestamp: opt(time),
  },
  { refused: { preservedLabelState: "object" } },
);
export type EvictionTask = Static<typeof evictionTask>;

const spec = struct({
  resource: atomic(
    struct({
      apiVersion: text(),
      kind: text(),
      name: text(),
      namespace: opt(text()),
      uid: opt(text()),
      resourceVersion: opt(text(), "Towline does not write this."),
    }),
  ),
  replicas: opt(int32(), "The template's replica count."),
  clusters: opt(list(targetCluster), "Absent until scheduled. An empty list means nowhere."),
  replicaRequirements: opt(atomic(struct({ resourceRequest: opt(quantityMap) }))),
  requiredBy: opt(list(requirer), "Bindings whose workloads need this object. Each cluster is named once."),
  gracefulEvictionTasks: opt(list(evictionTask), "Old copies that wait for their replacements."),
  rescheduleTriggeredAt: opt(time, "A new value asks for a rebalance."),
  schedulePriority: opt(struct({ priority: opt(int32()) }), "The value of its policy's PriorityClass."),
  workloadAffinityGroups: opt(
    struct({ affinityGroup: opt(text()), antiAffinityGroup: opt(text()) }),
    "Its groups under workloadAffinity, each as key=value.",
  ),
  ...bindingTerms,
  placement: atomic(bindingTerms.placement),
});
export type BindingSpec = Static<typeof spec>;

const clusterStatus = struct({
  clusterName: text(),
  applied: opt(flag()),
  appliedMessage: opt(text()),
  health: opt(health),
  status: opt(anyObject),
});
export type AggregatedStatus = Static<typeof clusterStatus>;

/** Stands for each cluster's own name in a message of `status.blocked`. */
export const CLUSTER_IN_MESSAGE = "<cluster>";

const blockedGroup = struct({
  message: text({ description: `\`${CLUSTER_IN_MESSAGE}\` stands for the cluster's name.` }),
  clusters: list(text()),
});

const failuresByStatus = new WeakMap<BindingStatus, ReadonlyMap<string, string | undefined>>();

function failuresOf({ blocked = [], aggregatedStatus = [] }: BindingStatus): Map<string, string | undefined> {
  const failures = new Map<string, string | undefined>();
  for (const { message, clusters } of blocked) for (const name of clusters) failures.set(name, message);
  for (const { clusterName, appliedMessage } of aggregatedStatus)
    if (appliedMessage !== undefined && appliedMessage !== AWAITING_AGENT) failures.set(clusterName, appliedMessage);
  return failures;
}

/**
 * Why the leader found a cluster's Work not applied. Undefined where it is applied, or only awaited. A wide binding may
 * also leave out a failure that the Work itself tells.
 */
export function failureIn({ status }: Binding, cluster: string): string | undefined {
  if (!status) return undefined;
  const failures = failuresByStatus.get(status) ?? failuresOf(status);
  failuresByStatus.set(status, failures);
  const message = failures.get(cluster);
  return status.blocked ? message?.replaceAll(CLUSTER_IN_MESSAGE, cluster) : message;
}

const status = struct({
  conditions: opt(conditions),
  aggregatedStatus: opt(list(clusterStatus), "Each cluster's status, as far as 512 KiB go."),
  omittedClusters: opt(int32(), "How many clusters aggregatedStatus has no room for. It keeps those that fare worst."),
  blocked: opt(list(blockedGroup), "With omittedClusters: every cluster whose Work the hub cannot bring up to date."),
  causes: opt(list(causeGroup), "Why pods do not run, the most widespread first."),
  schedulerObservedGeneration: opt(int64()),
  schedulerObservingAffinityName: opt(text(), "The group of clusterAffinities that the workload is in."),
});
export type BindingStatus = Static<typeof status>;

const schema = struct(
  { spec, status: opt(status) },
  { description: "Where one template is placed, and how it fares." },
);
export type Binding = ObjectOf<typeof schema>;

export const RESOURCE_BINDINGS = defineKind({
  apiVersion: "work.karmada.io/v1alpha2",
  kind: "ResourceBinding",
  plural: "resourcebindings",
  namespaced: true,
  shortNames: ["rb"],
  schema,
  columns: [
    conditionColumn("Scheduled"),
    conditionColumn("FullyApplied"),
    { name: "Clusters", jsonPath: ".spec.clusters", priority: 1 },
  ],
});

export const CLUSTER_RESOURCE_BINDINGS = clusterTwin(RESOURCE_BINDINGS);

/** The template that a binding places. It is always in the binding's own namespace, whatever the spec says. */
export function boundIdentity({ metadata, spec }: Binding): string {
  return identityOf({ ...spec.resource, namespace: metadata.namespace });
}

export function bindingsIn(namespace: string | undefined): Resource<Binding> {
  return namespace ? RESOURCE_BINDINGS : CLUSTER_RESOURCE_BINDINGS;
}
