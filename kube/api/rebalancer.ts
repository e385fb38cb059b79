import type { Static } from "@sinclair/typebox";
import { defineKind } from "./crd.ts";
import { int32, int64, list, type ObjectOf, oneOf, opt, struct, text, time } from "./schema.ts";

/** How many workloads one rebalancer names. Its status also keeps as many that it no longer names. */
export const MAX_REBALANCED = 500;

const workload = struct({
  apiVersion: text({ minLength: 1, maxLength: 317 }),
  kind: text({ minLength: 1, maxLength: 63 }),
  name: text({ minLength: 1, maxLength: 253 }),
  namespace: opt(text({ maxLength: 63 }), "Absent for a cluster-scoped object."),
});

const observedWorkload = struct({
  workload,
  result: opt(oneOf(["Successful", "Failed"]), "Successful means that its binding has been told to rebalance."),
  reason: opt(text(), "ReferencedBindingNotFound, or NotScheduledByTowline."),
});
export type ObservedWorkload = Static<typeof observedWorkload>;

const schema = struct(
  {
    spec: struct({
      workloads: list(workload, { minItems: 1, maxItems: MAX_REBALANCED }),
      ttlSecondsAfterFinished: opt(int32({ minimum: 0 }), "It is deleted this long after it has finished."),
    }),
    status: opt(
      struct({
        observedWorkloads: opt(list(observedWorkload)),
        observedGeneration: opt(int64()),
        finishTime: opt(time),
      }),
    ),
  },
  { description: "Has each of the workloads that it names scheduled afresh, once." },
);
export type Rebalancer = ObjectOf<typeof schema>;

export const REBALANCERS = defineKind({
  apiVersion: "apps.karmada.io/v1alpha1",
  kind: "WorkloadRebalancer",
  plural: "workloadrebalancers",
  namespaced: false,
  schema,
  columns: [{ name: "Finished", jsonPath: ".status.finishTime", type: "date" }],
});
