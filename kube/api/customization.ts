import type { Static, TObject, TOptional, TString } from "@sinclair/typebox";
import { conditionColumn, defineKind } from "./crd.ts";
import { conditions, int64, type ObjectOf, opt, struct, text } from "./schema.ts";

/** Each field of `spec.customizations`, and the global function that its script must define. */
export const SCRIPT_FUNCTIONS = {
  replicaResource: "GetReplicas",
  componentResource: "GetComponents",
  replicaRevision: "ReviseReplica",
  dependencyInterpretation: "GetDependencies",
  retention: "Retain",
  statusReflection: "ReflectStatus",
  healthInterpretation: "InterpretHealth",
  statusAggregation: "AggregateStatus",
} as const;
export type ScriptField = keyof typeof SCRIPT_FUNCTIONS;

/** The scripts that need a member's object, and so run in its agent. */
export const AGENT_SCRIPTS: readonly ScriptField[] = ["retention", "statusReflection", "healthInterpretation"];

const MAX_SCRIPT_LENGTH = 65_536;

function script(description: string): TOptional<TObject<{ luaScript: TString }>> {
  return opt(struct({ luaScript: text({ maxLength: MAX_SCRIPT_LENGTH }) }), description);
}

const spec = struct({
  target: struct(
    { apiVersion: text({ minLength: 1, maxLength: 317 }), kind: text({ minLength: 1, maxLength: 63 }) },
    { description: "The kind that the scripts are for, in one version." },
  ),
  customizations: struct({
    replicaResource: script("`GetReplicas(object)` returns the number of replicas, and what one of them needs."),
    componentResource: script("`GetComponents(object)` returns each group of pods, with its replicas and needs."),
    replicaRevision: script("`ReviseReplica(object, replicas)` returns the object with one cluster's share."),
    dependencyInterpretation: script("`GetDependencies(object)` returns the objects that `propagateDeps` brings."),
    retention: script("`Retain(desired, observed)` returns what to apply, with the fields that the member keeps."),
    statusReflection: script("`ReflectStatus(observed)` returns the status that a member reports."),
    healthInterpretation: script("`InterpretHealth(observed)` returns whether a member's object is healthy."),
    statusAggregation: script("`AggregateStatus(object, items)` returns the object with the members' statuses summed."),
  }),
});
export type CustomizationSpec = Static<typeof spec>;

const status = struct({ observedGeneration: opt(int64()), conditions: opt(conditions) });

const schema = struct(
  { spec, status: opt(status) },
  { description: "Lua scripts that say how to read the replicas, dependencies, health and status of one kind." },
);
export type Customization = ObjectOf<typeof schema>;

export const CUSTOMIZATIONS = defineKind({
  apiVersion: "config.karmada.io/v1alpha1",
  kind: "ResourceInterpreterCustomization",
  plural: "resourceinterpretercustomizations",
  namespaced: false,
  shortNames: ["ric"],
  schema,
  columns: [
    { name: "Target-API-Version", jsonPath: ".spec.target.apiVersion" },
    { name: "Target-Kind", jsonPath: ".spec.target.kind" },
    conditionColumn("Ready"),
  ],
});
