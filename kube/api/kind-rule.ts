import type { Static } from "@sinclair/typebox";
import { type Manifest, splitApiVersion } from "../meta/objects.ts";
import { conditionColumn, defineKind } from "./crd.ts";
import { DNS_LABEL } from "./names.ts";
import { conditions, int32, int64, list, type ObjectOf, oneOf, opt, struct, text } from "./schema.ts";

const path = text({ maxLength: 256, pattern: "^[.\\[]" });
const expression = text({ minLength: 1, maxLength: 4_096 });
const kind = text({ maxLength: 63, pattern: "^[A-Z][-A-Za-z0-9]*$" });

const target = struct(
  {
    group: text({
      maxLength: 253,
      pattern: `^${DNS_LABEL}(\\.${DNS_LABEL})+$`,
      description: "The API group, without a version.",
    }),
    kind: { ...kind, description: "The kind, as in Rollout." },
    versions: opt(
      list(text({ maxLength: 63, pattern: `^${DNS_LABEL}$` }), { minItems: 1, maxItems: 16 }),
      "Absent means every version.",
    ),
  },
  { description: "The custom kind that this rule describes." },
);

const request = struct({
  resource: text({ minLength: 1, maxLength: 317, description: "The resource, as in cpu." }),
  paths: list(path, { minItems: 1, maxItems: 4, description: "The first of these that is set gives the amount." }),
  format: opt(oneOf(["Quantity", "Java"]), "Java reads 512m as 512Mi, and 2g as 2Gi. Absent means Quantity."),
});

const pods = struct(
  {
    name: opt(text({ minLength: 1, maxLength: 63 }), "The component's name, as in worker."),
    each: opt(path, "Each match is a component, and the other paths start from it. Absent means the object itself."),
    namePath: opt(path, "Where a match of each has its name. Absent means its key or index."),
    template: opt(path, "The path to the pod template, which has the pod's spec under spec."),
    replicas: opt(path, "The path to this component's own count."),
    defaultReplicas: opt(
      int32({ minimum: 0 }),
      "The count where the object gives none. Absent means 1, or the rule's replicas if this has no path to its own.",
    ),
    requests: opt(list(request, { maxItems: 8 }), "What one pod needs, where the kind says that beside the template."),
  },
  { rules: [{ rule: "has(self.template) || has(self.requests)", message: "pods need a template or requests" }] },
);
export type PodsRule = Static<typeof pods>;

const reference = struct({
  apiVersion: opt(text({ minLength: 1, maxLength: 317 }), "Absent means v1."),
  kind: { ...kind, description: "The kind of the object that is named, as in Secret." },
  name: { ...path, description: "The path to its name. One with another namespace beside it is left out." },
});
export type ReferenceRule = Static<typeof reference>;

const health = struct({
  observedGeneration: opt(path, "Where the controller always says which generation it has seen."),
  progressing: opt(expression, "CEL, asked first. True means Progressing."),
  failed: opt(expression, "CEL, asked second. True means Unhealthy."),
  healthy: { ...expression, description: "CEL, asked last. True means Healthy, and false Progressing." },
});
export type HealthRule = Static<typeof health>;

const finished = struct({
  path: { ...path, description: "The path, under .status, to its phase or state." },
  values: list(text({ minLength: 1, maxLength: 63 }), {
    minItems: 1,
    maxItems: 16,
    description: "It has finished, well or badly, when the path leads to one of these.",
  }),
});
export type FinishedRule = Static<typeof finished>;

const spec = struct({
  target,
  replicas: opt(path, "The path to the count that a policy may divide among clusters."),
  defaultReplicas: opt(int32({ minimum: 0 }), "The count where the object gives none. Absent means that it has none."),
  pods: opt(
    list(pods, { maxItems: 16 }),
    "The pods that it runs. An empty list says that it runs some, but has no template.",
  ),
  references: opt(list(reference, { maxItems: 64 }), "What it needs beside what its pod templates name."),
  counters: opt(list(path, { maxItems: 32 }), "The paths to the numbers in its status that add up over clusters."),
  health: opt(health, "How a member's object is judged."),
  finished: opt(finished, "For a kind that runs to an end. One that has finished starts in no other cluster."),
});
export type KindRuleSpec = Static<typeof spec>;

const status = struct({ observedGeneration: opt(int64()), conditions: opt(conditions) });

const schema = struct(
  { spec, status: opt(status) },
  { description: "Where a custom kind keeps its replicas, pod templates and counters, and when it is healthy." },
);
export type KindRuleObject = ObjectOf<typeof schema>;

export const KIND_RULES = defineKind({
  apiVersion: "towline.dev/v1alpha1",
  kind: "KindRule",
  plural: "kindrules",
  namespaced: false,
  schema,
  columns: [
    { name: "Group", jsonPath: ".spec.target.group" },
    { name: "Kind", jsonPath: ".spec.target.kind" },
    conditionColumn("Ready"),
    { name: "Message", jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1 },
  ],
});

/** Whether a rule is about objects of this kind and version. */
export function isTargetOf({ target }: KindRuleSpec, type: Pick<Manifest, "apiVersion" | "kind">): boolean {
  const { group, version } = splitApiVersion(type.apiVersion);
  return target.kind === type.kind && target.group === group && (target.versions?.includes(version) ?? true);
}
