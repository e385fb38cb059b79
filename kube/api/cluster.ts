import type { Static } from "@sinclair/typebox";
import { isTrue } from "../meta/conditions.ts";
import { conditionColumn, defineKind } from "./crd.ts";
import { HEARTBEAT_SECONDS, TIMEOUT_SECONDS } from "./link-timings.ts";
import { conditions, int32, list, type ObjectOf, oneOf, opt, quantityMap, struct, text, time } from "./schema.ts";

const taint = struct({
  key: text({ minLength: 1 }),
  value: opt(text()),
  effect: oneOf(["NoSchedule", "NoExecute"]),
  timeAdded: opt(time),
});
export type Taint = Static<typeof taint>;

const retainedObject = struct({
  apiVersion: text(),
  kind: text(),
  namespace: opt(text()),
  name: text(),
  reason: text(),
});
export type RetainedObject = Static<typeof retainedObject>;

/** How many retained objects a Cluster's status names. */
export const MAX_RETAINED_NAMED = 100;

const link = struct(
  {
    heartbeatSeconds: int32({ ...HEARTBEAT_SECONDS, default: 2, description: "How often an idle link is pinged." }),
    timeoutSeconds: opt(
      int32(TIMEOUT_SECONDS),
      "After this long without a byte, the cluster is not Ready. The default is two and a half heartbeats.",
    ),
  },
  {
    rules: [
      {
        rule: "!has(self.timeoutSeconds) || self.timeoutSeconds >= 2 * self.heartbeatSeconds",
        message: "timeoutSeconds must be at least twice heartbeatSeconds",
      },
    ],
  },
);

/** What the agent says of its cluster. */
const facts = struct({
  kubernetesVersion: opt(text()),
  apiEnablements: opt(
    list(struct({ groupVersion: text(), resources: opt(list(struct({ name: text(), kind: text() }))) })),
  ),
  nodeSummary: opt(struct({ totalNum: opt(int32()), readyNum: opt(int32()) })),
  resourceSummary: opt(
    struct({ allocatable: opt(quantityMap), allocating: opt(quantityMap), allocated: opt(quantityMap) }),
  ),
});

/** `staleApis` are group versions that are registered in the member but do not answer. */
export type ClusterFacts = Static<typeof facts> & { staleApis?: readonly string[] };

const schema = struct(
  {
    spec: opt(
      struct(
        {
          id: opt(text(), "The UID of the member's kube-system namespace. Set at enrolment."),
          registrationId: opt(text(), "Named by the agent's certificate. Changing it revokes that."),
          syncMode: opt(oneOf(["Pull"], { default: "Pull" })),
          provider: opt(text()),
          region: opt(text()),
          zones: opt(list(text())),
          taints: opt(list(taint), "They keep out the workloads that do not tolerate them."),
          podCIDRs: opt(
            list(text({ format: "cidr", maxLength: 49 }), { minItems: 1, maxItems: 256 }),
            "The ranges of its pods' addresses. Endpoints that it exports outside them are dropped.",
          ),
          link: opt(link, "The timings of the agent's link. They replace those that the agent asks for."),
        },
        { refused: { apiEndpoint: "string", secretRef: "object", proxyURL: "string", resourceModels: "array" } },
      ),
    ),
    status: opt(
      struct({
        ...facts.properties,
        conditions: opt(conditions),
        connection: opt(
          struct(
            {
              replica: text(),
              address: opt(text(), "Where the other replicas reach it."),
              agentVersion: text(),
              instance: opt(text(), "The agent process at the other end."),
              heartbeatSeconds: opt(int32(), "The heartbeat that is in force."),
              timeoutSeconds: opt(int32(), "The timeout that is in force."),
            },
            { description: "The hub replica that holds the stream." },
          ),
        ),
        contender: opt(
          struct({ replica: text(), instance: text() }),
          "Another agent with this cluster's credentials, which waits for the stream.",
        ),
        retained: opt(
          struct({ count: int32(), objects: list(retainedObject) }),
          "Objects that were left in the member when their Works went; the first 100.",
        ),
        orphanedWorks: opt(
          struct({ count: int32(), names: list(text()) }),
          "Works that the agent keeps although the hub does not know them; the first 100 by name.",
        ),
      }),
    ),
  },
  { description: "A member cluster." },
);

export type Cluster = ObjectOf<typeof schema>;
export type ClusterStatus = NonNullable<Cluster["status"]>;

/** What selectors and cluster variables can read of a Cluster. */
export type ClusterTraits = Pick<Cluster, "metadata" | "spec">;

export const CLUSTERS = defineKind({
  apiVersion: "cluster.karmada.io/v1alpha1",
  kind: "Cluster",
  plural: "clusters",
  namespaced: false,
  schema,
  columns: [
    { name: "Version", jsonPath: ".status.kubernetesVersion" },
    { name: "Mode", jsonPath: ".spec.syncMode" },
    conditionColumn("Ready"),
    { name: "Nodes", jsonPath: ".status.nodeSummary.readyNum", type: "integer" },
    { name: "Region", jsonPath: ".spec.region", priority: 1 },
    { name: "Provider", jsonPath: ".spec.provider", priority: 1 },
  ],
});

export function isReady(cluster: Pick<Cluster, "status"> | undefined): boolean {
  return isTrue(cluster?.status?.conditions, "Ready");
}
