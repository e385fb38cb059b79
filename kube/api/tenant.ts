import type { Static } from "@sinclair/typebox";
import { conditionColumn, defineKind } from "./crd.ts";
import { DNS_LABEL, DNS_NAME } from "./names.ts";
import { clusterAffinity } from "./placement.ts";
import { conditions, int32, int64, labelSelector, list, type ObjectOf, oneOf, opt, struct, text } from "./schema.ts";

const kindRule = struct(
  {
    group: opt(
      text({ maxLength: 253, pattern: `^(\\*|${DNS_NAME})?$` }),
      "The API group, without a version. Empty means the core group, and * every group. Absent means the core group in allow, and every group in deny.",
    ),
    kind: text({
      maxLength: 63,
      pattern: "^(\\*|[A-Z][-A-Za-z0-9]*)$",
      description: "The kind, as in Ingress, or * for every kind of the group.",
    }),
  },
  {
    rules: [
      {
        // Every custom kind's group has a dot.
        rule: "!has(self.group) || self.group.contains('.') || self.group in ['', '*', 'apps', 'autoscaling', 'batch', 'policy']",
        message: 'there is no such API group: write it in full, as in networking.k8s.io, or "" for the core group',
        fieldPath: ".group",
      },
    ],
  },
);
export type KindRule = Static<typeof kindRule>;

const taintRule = struct({
  key: text({ minLength: 1, maxLength: 317, description: "The taint's key, or * for every taint." }),
  value: opt(text({ maxLength: 63 }), "Absent matches every value."),
  effect: opt(oneOf(["NoSchedule", "NoExecute"]), "Absent matches every effect."),
});

const spec = struct(
  {
    namespaces: opt(
      list(text({ maxLength: 63, pattern: `^${DNS_LABEL}$` }), { maxItems: 2_000 }),
      "The hub's namespaces that belong to it, by name.",
    ),
    namespaceSelector: opt(labelSelector, "The namespaces with these labels belong to it too."),
    clusters: opt(clusterAffinity, "Where its workloads may go. Absent means every cluster."),
    kinds: opt(
      struct({
        allow: opt(list(kindRule, { maxItems: 256 }), "Only these kinds. An empty list allows none."),
        deny: opt(
          list(kindRule, { maxItems: 256 }),
          "Never these kinds, in any letter case or number, even if allow names them.",
        ),
      }),
      "What it may send. Absent means every kind.",
    ),
    serviceAccountName: opt(
      text({ maxLength: 253, pattern: `^${DNS_NAME}$` }),
      "The agent acts as this account, in each object's namespace.",
    ),
    tolerations: opt(
      list(taintRule, { maxItems: 64 }),
      "The taints that its policies may tolerate. Absent means none but those of ill health.",
    ),
  },
  {
    rules: [
      {
        rule: "has(self.namespaces) || has(self.namespaceSelector)",
        message: "a Tenant needs namespaces or a namespaceSelector",
      },
      {
        rule: "!has(self.clusters) || !has(self.clusters.clusterNames) || size(self.clusters.clusterNames) > 0",
        message: "an empty clusterNames would allow every cluster: name one, or leave the field out",
      },
    ],
  },
);
export type TenantSpec = Static<typeof spec>;

const status = struct({
  observedGeneration: opt(int64()),
  conditions: opt(conditions),
  namespaces: opt(int32(), "How many of the hub's namespaces it binds."),
  clusters: opt(int32(), "How many clusters it allows."),
});
export type TenantStatus = Static<typeof status>;

const schema = struct(
  { spec, status: opt(status) },
  { description: "A team's namespaces, with the clusters, the kinds and the account that their workloads may use." },
);
export type Tenant = ObjectOf<typeof schema>;

export const TENANTS = defineKind({
  apiVersion: "towline.dev/v1alpha1",
  kind: "Tenant",
  plural: "tenants",
  namespaced: false,
  schema,
  columns: [
    conditionColumn("Ready"),
    { name: "Namespaces", jsonPath: ".status.namespaces", type: "integer" },
    { name: "Clusters", jsonPath: ".status.clusters", type: "integer" },
    { name: "Account", jsonPath: ".spec.serviceAccountName" },
    { name: "Message", jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1 },
  ],
});
