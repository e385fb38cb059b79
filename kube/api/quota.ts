import { type Static, Type } from "@sinclair/typebox";
import { defineKind } from "./crd.ts";
import { conditions, int32, int64, list, type ObjectOf, opt, quantityMap, struct, text } from "./schema.ts";

/** A quantity as Kubernetes writes one, and not negative. */
const QUANTITY = "^\\+?([0-9]+(\\.[0-9]*)?|\\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$";

const limits = Type.Unsafe<Record<string, string | number>>({
  type: "object",
  maxProperties: 64,
  additionalProperties: { "x-kubernetes-int-or-string": true, pattern: QUANTITY, maxLength: 64, minimum: 0 },
});

/** What the hub can count from manifests. Other resources can be limited only in a member. */
const COUNTED = [
  "(requests[.]|limits[.])?(cpu|memory|ephemeral-storage|hugepages-[0-9A-Za-z]+)",
  "(requests[.])?storage",
  "(count/)?(pods|persistentvolumeclaims)",
  "[a-z0-9.-]+[.]storageclass[.]storage[.]k8s[.]io/(requests[.]storage|persistentvolumeclaims)",
].join("|");
/** An extended resource, such as `requests.nvidia.com/gpu`. */
const EXTENDED = "[a-z0-9-]+([.][a-z0-9-]+)+/[A-Za-z0-9._-]+";
const IS_COUNTED = `k.matches('^(${COUNTED})$') || (k.matches('^${EXTENDED}$') && !k.contains('.k8s.io/'))`;
const UNCOUNTED =
  "is not a resource that the hub counts: use cpu, memory, storage, pods, persistentvolumeclaims or an extended resource, or limit it in staticAssignments only";

const overall = {
  ...limits,
  description: "The most that the namespace may send to all clusters together.",
  "x-kubernetes-validations": [
    {
      rule: `self.all(k, ${IS_COUNTED})`,
      messageExpression: `'%s ${UNCOUNTED}'.format([self.filter(k, !(${IS_COUNTED}))[0]])`,
    },
  ],
};

const assignment = struct({
  clusterName: text({ minLength: 1, maxLength: 63 }),
  hard: { ...limits, description: "The limits of the ResourceQuota in that cluster." },
});

const spec = struct({
  overall,
  staticAssignments: opt(
    list(assignment, {
      maxItems: 2_000,
      "x-kubernetes-list-type": "map",
      "x-kubernetes-list-map-keys": ["clusterName"],
    }),
    "Each of these clusters gets a ResourceQuota of the same name.",
  ),
});

const clusterStatus = struct({ clusterName: text(), hard: opt(quantityMap), used: opt(quantityMap) });

const status = struct({
  observedGeneration: opt(int64()),
  overall: opt(quantityMap, "The limits that are enforced."),
  overallUsed: opt(quantityMap, "What the clusters are sent, or the sum of what they report if that is more."),
  waiting: opt(int32(), "How many workloads wait for this quota."),
  aggregatedStatus: opt(list(clusterStatus), "What the ResourceQuota of each assigned cluster reports."),
  conditions: opt(conditions),
});
export type QuotaStatus = Static<typeof status>;

const schema = struct(
  { spec, status: opt(status) },
  { description: "Limits what one namespace uses across all clusters." },
);
export type FederatedResourceQuota = ObjectOf<typeof schema>;

export const QUOTAS = defineKind({
  apiVersion: "policy.karmada.io/v1alpha1",
  kind: "FederatedResourceQuota",
  plural: "federatedresourcequotas",
  namespaced: true,
  shortNames: ["frq"],
  schema,
  columns: [
    { name: "Overall", jsonPath: ".status.overall" },
    { name: "Overall_Used", jsonPath: ".status.overallUsed" },
    { name: "Waiting", jsonPath: ".status.waiting", type: "integer" },
  ],
});
