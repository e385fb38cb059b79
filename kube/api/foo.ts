import { type Static, Type } from "@sinclair/typebox";
import { conditionColumn, defineKind } from "./crd.ts";
import { conditions, flag, int32, int64, list, type ObjectOf, opt, struct, text } from "./schema.ts";

/** Unchecked, so that a malformed manifest fails alone. */
const manifest = Type.Unsafe<unknown>({ "x-kubernetes-preserve-unknown-fields": true });

const clusterStatus = struct({
  name: text(),
  applied: flag({ description: "Every well-formed manifest is applied in this cluster." }),
  message: opt(text()),
});
export type FooClusterStatus = Static<typeof clusterStatus>;

const status = struct({
  observedGeneration: opt(int64()),
  conditions: opt(conditions),
  totalClusters: opt(int32(), "How many clusters there are."),
  appliedClusters: opt(int32(), "How many have applied every manifest."),
  clusters: opt(list(clusterStatus), "At most 500, with those that are not applied first."),
});
export type FooStatus = Static<typeof status>;

const schema = struct(
  {
    spec: opt(struct({ manifests: opt(list(manifest), "Each becomes one Work in each cluster.") })),
    status: opt(status),
  },
  { description: "Manifests for every cluster." },
);
export type Foo = ObjectOf<typeof schema>;

export const FOOS = defineKind({
  apiVersion: "toolkit.firefly.io/v1alpha1",
  kind: "Foo",
  plural: "foos",
  namespaced: true,
  schema,
  columns: [
    conditionColumn("Applied"),
    conditionColumn("Ready"),
    { name: "Applied-In", jsonPath: ".status.appliedClusters", type: "integer" },
    { name: "Clusters", jsonPath: ".status.totalClusters", type: "integer" },
    { name: "Message", jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1 },
  ],
});
