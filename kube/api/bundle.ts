import type { Static } from "@sinclair/typebox";
import { groupKind, type KubeObject } from "../meta/objects.ts";
import { clusterTwin, conditionColumn, defineKind } from "./crd.ts";
import { DNS_LABEL } from "./names.ts";
import { anyObject, conditions, int32, int64, list, type ObjectOf, opt, struct, text } from "./schema.ts";

const spec = struct(
  {
    defaultNamespace: opt(
      text({ maxLength: 63, pattern: `^${DNS_LABEL}$` }),
      "For namespaced manifests that name none. It is created where it is missing. A Bundle's is its own namespace.",
    ),
    dependsOn: opt(
      list(text({ maxLength: 253 }), { maxItems: 64 }),
      "In each cluster, these Bundles are healthy before this one is sent.",
    ),
    kinds: opt(
      list(struct({ group: opt(text({ maxLength: 253 })), kind: text({ maxLength: 63 }) }), { maxItems: 64 }),
      "What a namespaced Bundle may hold beyond the kinds that the edit role can write. Naming one needs a right.",
    ),
    manifests: opt(list(anyObject), "The objects, inline. The hub never creates them."),
    content: opt(
      text({ pattern: "^[0-9a-f]{40}$" }),
      "In place of manifests: the hash of the content that towline bundle apply has stored.",
    ),
  },
  {
    rules: [
      {
        rule: "has(self.manifests) != has(self.content)",
        message: "a Bundle needs either manifests or content, and cannot have both",
      },
    ],
  },
);
export type BundleSpec = Static<typeof spec>;

const status = struct({
  observedGeneration: opt(int64()),
  conditions: opt(conditions),
  objects: opt(int32(), "How many manifests it holds."),
  totalClusters: opt(int32(), "How many clusters it is placed in."),
  readyClusters: opt(int32(), "In how many of them every object is applied and healthy."),
});
export type BundleStatus = Static<typeof status>;

const schema = struct(
  // kstatus takes an object without a status for ready, so a new one says that the hub has yet to see it.
  { spec, status: opt({ ...status, default: { observedGeneration: -1 } }) },
  { description: "Manifests that are placed, staged and rolled back as one unit, and are never live on the hub." },
);
export type Bundle = ObjectOf<typeof schema>;

export const BUNDLES = defineKind({
  apiVersion: "towline.dev/v1alpha1",
  kind: "Bundle",
  plural: "bundles",
  namespaced: true,
  schema,
  columns: [
    conditionColumn("Ready"),
    { name: "Ready-In", jsonPath: ".status.readyClusters", type: "integer" },
    { name: "Clusters", jsonPath: ".status.totalClusters", type: "integer" },
    { name: "Objects", jsonPath: ".status.objects", type: "integer" },
    { name: "Message", jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1 },
  ],
});

export const CLUSTER_BUNDLES = clusterTwin(BUNDLES);

export const BUNDLE_KINDS: readonly string[] = [BUNDLES, CLUSTER_BUNDLES].map(groupKind);

export function isBundle(type: Pick<KubeObject, "apiVersion" | "kind">): boolean {
  return type.kind.endsWith(BUNDLES.kind) && BUNDLE_KINDS.includes(groupKind(type));
}
