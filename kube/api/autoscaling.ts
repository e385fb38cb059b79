import { type Static, Type } from "@sinclair/typebox";
import { identityOf, type ObjectMeta } from "../meta/objects.ts";
import { conditionColumn, defineKind } from "./crd.ts";
import {
  conditions,
  int32,
  int64,
  labelSelector,
  list,
  type ObjectOf,
  oneOf,
  opt,
  struct,
  text,
  time,
} from "./schema.ts";

/** FederatedHPA has the fields of Kubernetes' HorizontalPodAutoscaler in autoscaling/v2. */

const MAX_METRICS = 16;

const SUFFIX = "([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?";
const quantity = (digits: string, minimum: number) =>
  Type.Unsafe<string | number>({
    "x-kubernetes-int-or-string": true,
    pattern: `^\\+?(${digits})${SUFFIX}$`,
    maxLength: 64,
    minimum,
  });
const positive = quantity("0*[1-9][0-9]*(\\.[0-9]*)?|0*\\.0*[1-9][0-9]*", 1);
const notNegative = quantity("[0-9]+(\\.[0-9]*)?|\\.[0-9]+", 0);

/** Each of these becomes one segment of a path in a member, so it is neither `.` nor `..`. */
const segment = text({ minLength: 1, maxLength: 253, pattern: "^\\.*[^./%][^/%]*$" });
const apiVersion = text({ maxLength: 317, pattern: "^([a-z0-9][a-z0-9.-]*/)?[a-z0-9]+$" });

/** A workload in the autoscaler's namespace. */
export const scaleTargetRef = struct({ apiVersion, kind: segment, name: segment });
export type ScaleTargetRef = Static<typeof scaleTargetRef>;

const describedObject = struct({ apiVersion: opt(apiVersion), kind: segment, name: segment });
const metric = struct({ name: segment, selector: opt(labelSelector, "Narrows the metric by its own labels.") });

const target = (...types: ("Utilization" | "Value" | "AverageValue")[]) =>
  struct(
    {
      type: oneOf(types),
      value: opt(positive),
      averageValue: opt(positive, "For each pod."),
      averageUtilization: opt(int32({ minimum: 1 }), "In percent of what the pods request."),
    },
    {
      rules: [
        {
          rule: "self.type == 'Value' ? has(self.value) : self.type == 'AverageValue' ? has(self.averageValue) : has(self.averageUtilization)",
          message: "a target needs the field that its type names: value, averageValue or averageUtilization",
        },
      ],
    },
  );

const metricType = oneOf(["Resource", "ContainerResource", "Pods", "Object", "External"]);
const ofResource = target("Utilization", "AverageValue");
const ofWhole = target("Value", "AverageValue");

const metricSpec = struct(
  {
    type: metricType,
    resource: opt(struct({ name: segment, target: ofResource }), "The pods' cpu or memory."),
    containerResource: opt(struct({ name: segment, container: segment, target: ofResource }), "That of one container."),
    pods: opt(struct({ metric, target: target("AverageValue") }), "A custom metric of each pod."),
    object: opt(struct({ describedObject, metric, target: ofWhole }), "A custom metric of one object in each cluster."),
    external: opt(struct({ metric, target: ofWhole }), "A metric of something outside the clusters."),
  },
  {
    rules: [
      {
        rule: ["Resource", "ContainerResource", "Pods", "Object", "External"]
          .map((type) => `(self.type == '${type}') == has(self.${type.charAt(0).toLowerCase()}${type.slice(1)})`)
          .join(" && "),
        message: "a metric needs the one field that its type names, and no other",
      },
    ],
  },
);
export type MetricSpec = Static<typeof metricSpec>;
export type MetricTarget = Static<typeof ofWhole>;

const scalingRules = struct({
  stabilizationWindowSeconds: opt(int32({ minimum: 0, maximum: 3_600 }), "0 up and 300 down by default."),
  selectPolicy: opt(oneOf(["Max", "Min", "Disabled"]), "Max, the default, takes the policy that allows most change."),
  policies: opt(
    list(
      struct({
        type: oneOf(["Pods", "Percent"]),
        value: int32({ minimum: 1 }),
        periodSeconds: int32({ minimum: 1, maximum: 1_800 }),
      }),
      { minItems: 1, maxItems: 16 },
    ),
    "How much the count may change within a period.",
  ),
  tolerance: opt(notNegative, "How far a metric may stray from its target, as a fraction. 0.1 by default."),
});
export type ScalingRules = Static<typeof scalingRules>;

const DEFAULT_METRIC = {
  type: "Resource",
  resource: { name: "cpu", target: { type: "Utilization", averageUtilization: 80 } },
} as const satisfies MetricSpec;

const spec = struct(
  {
    scaleTargetRef,
    minReplicas: opt(int32({ minimum: 1, default: 1 })),
    maxReplicas: int32({ minimum: 1 }),
    metrics: opt(
      list(metricSpec, { minItems: 1, maxItems: MAX_METRICS, default: [DEFAULT_METRIC] }),
      "The metric that asks for most replicas decides.",
    ),
    behavior: opt(struct({ scaleUp: opt(scalingRules), scaleDown: opt(scalingRules) })),
  },
  {
    rules: [{ rule: "self.maxReplicas >= self.minReplicas", message: "maxReplicas must not be less than minReplicas" }],
  },
);
export type AutoscalerSpec = Static<typeof spec>;

const current = struct({ value: opt(text()), averageValue: opt(text()), averageUtilization: opt(int32()) });
export type MetricValue = Static<typeof current>;

const metricStatus = struct({
  type: metricType,
  resource: opt(struct({ name: text(), current })),
  containerResource: opt(struct({ name: text(), container: text(), current })),
  pods: opt(struct({ metric, current })),
  object: opt(struct({ describedObject, metric, current })),
  external: opt(struct({ metric, current })),
});
export type MetricStatus = Static<typeof metricStatus>;

const status = struct({
  observedGeneration: opt(int64()),
  lastScaleTime: opt(time),
  currentReplicas: opt(int32(), "The workload's count when it was last looked at."),
  desiredReplicas: opt(int32(), "The count that was then decided on."),
  currentMetrics: opt(list(metricStatus, { maxItems: MAX_METRICS }), "The metrics that could be read."),
  conditions: opt(conditions),
});
export type AutoscalerStatus = Static<typeof status>;

const schema = struct(
  { spec, status: opt(status) },
  { description: "Sets a workload's replicas from the load on its pods in all clusters." },
);
export type FederatedHpa = ObjectOf<typeof schema>;

/** The identity of what an autoscaler scales. */
export function targetOf({
  metadata,
  spec,
}: {
  metadata: ObjectMeta;
  spec: { scaleTargetRef: ScaleTargetRef };
}): string {
  return identityOf({ ...spec.scaleTargetRef, namespace: metadata.namespace });
}

export const AUTOSCALERS = defineKind({
  apiVersion: "autoscaling.karmada.io/v1alpha1",
  kind: "FederatedHPA",
  plural: "federatedhpas",
  namespaced: true,
  shortNames: ["fhpa"],
  schema,
  columns: [
    { name: "Reference-Kind", jsonPath: ".spec.scaleTargetRef.kind" },
    { name: "Reference-Name", jsonPath: ".spec.scaleTargetRef.name" },
    { name: "MinPods", jsonPath: ".spec.minReplicas", type: "integer" },
    { name: "MaxPods", jsonPath: ".spec.maxReplicas", type: "integer" },
    { name: "Replicas", jsonPath: ".status.currentReplicas", type: "integer" },
    { ...conditionColumn("ScalingActive"), name: "Active" },
  ],
});
