import { type Static, type TUnsafe, Type } from "@sinclair/typebox";
import type { JsonObject } from "../meta/json.ts";
import type { StringMap } from "../meta/objects.ts";
import { defineKind } from "./crd.ts";
import { clusterAffinity } from "./placement.ts";
import { resourceSelector } from "./propagation-policy.ts";
import { list, type ObjectOf, oneOf, opt, stringMap, struct, text } from "./schema.ts";

export const LABEL_VALUE = /^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$/;

const operator = oneOf(["add", "remove", "replace"]);
export type Operator = Static<typeof operator>;

const pointer = text({ pattern: "^(/([^~]|~[01])*)?$", description: "A JSON pointer, such as /spec/replicas." });
const anyValue = Type.Unsafe<unknown>({ "x-kubernetes-preserve-unknown-fields": true, nullable: true });

const imageOverrider = struct({
  predicate: opt(struct({ path: pointer }), "Changes only the image at this path."),
  component: oneOf(["Registry", "Repository", "Tag"]),
  operator,
  value: opt(text()),
});
export type ImageOverrider = Static<typeof imageOverrider>;

const wordsOverrider = struct({ containerName: text(), operator: oneOf(["add", "remove"]), value: opt(list(text())) });
export type WordsOverrider = Static<typeof wordsOverrider>;

function mapOf(values: JsonObject): TUnsafe<StringMap> {
  return Type.Unsafe<StringMap>({ type: "object", additionalProperties: values });
}

// Keys are checked when a Work is rendered: a CEL rule over every key of every rule is beyond the cost budget.
// So is a value that holds a cluster variable.
const labelsOverrider = struct({ operator, value: mapOf(text({ pattern: `${LABEL_VALUE.source}|[$][{]cluster[.]` })) });
const annotationsOverrider = struct({ operator, value: stringMap });
export type MapOverrider = Static<typeof annotationsOverrider>;

const fieldOperations = list(struct({ subPath: pointer, operator, value: opt(anyValue) }));
const fieldOverrider = struct(
  { fieldPath: pointer, json: opt(fieldOperations), yaml: opt(fieldOperations) },
  {
    rules: [
      {
        rule: "(has(self.json) && size(self.json) > 0) != (has(self.yaml) && size(self.yaml) > 0)",
        message: "exactly one of json and yaml must be set",
      },
    ],
  },
);
export type FieldOverrider = Static<typeof fieldOverrider>;

const plaintextOverrider = struct({ path: pointer, operator, value: opt(anyValue) });
export type PlaintextOverrider = Static<typeof plaintextOverrider>;

const overriders = struct(
  {
    imageOverrider: opt(list(imageOverrider), "Changes each container's image."),
    commandOverrider: opt(list(wordsOverrider), "Changes one container's command."),
    argsOverrider: opt(list(wordsOverrider), "Changes one container's arguments."),
    labelsOverrider: opt(list(labelsOverrider), "Changes the object's own labels, not its pods'."),
    annotationsOverrider: opt(list(annotationsOverrider), "Changes the object's own annotations."),
    fieldOverrider: opt(list(fieldOverrider), "Edits JSON or YAML inside a string."),
    plaintext: opt(list(plaintextOverrider), "Changes any field, as a JSON patch does."),
  },
  { description: "Applied in the order image, command, args, labels, annotations, field, plaintext." },
);
export type Overriders = Static<typeof overriders>;

// Karmada stores `overriders: {}` beside overrideRules, so a policy exported from it has both.
const noOverriders = Object.keys(overriders.properties)
  .map((name) => `(!has(self.overriders.${name}) || size(self.overriders.${name}) == 0)`)
  .join(" && ");

const spec = struct(
  {
    resourceSelectors: opt(
      list(resourceSelector, { maxItems: 2_000, description: "If empty: all that the policy may reach." }),
    ),
    overrideRules: opt(
      list(struct({ targetCluster: opt(clusterAffinity), overriders: opt(overriders) }), { maxItems: 2_000 }),
    ),
    targetCluster: opt(clusterAffinity, "With overriders, the older form of a single rule."),
    overriders: opt(overriders),
  },
  {
    rules: [
      {
        rule: "!has(self.overrideRules) || !has(self.targetCluster)",
        message: "targetCluster cannot be set beside overrideRules; move it into a rule",
        fieldPath: ".targetCluster",
      },
      {
        rule: `!has(self.overrideRules) || !has(self.overriders) || (${noOverriders})`,
        message: "overriders cannot be set beside overrideRules; move them into a rule",
        fieldPath: ".overriders",
      },
    ],
  },
);

const schema = struct({ spec }, { description: "How templates differ from one cluster to another." });

/** An OverridePolicy, or a ClusterOverridePolicy: the latter has no namespace. */
export type OverridePolicy = ObjectOf<typeof schema>;

export const OVERRIDE_POLICIES = defineKind({
  apiVersion: "policy.karmada.io/v1alpha1",
  kind: "OverridePolicy",
  plural: "overridepolicies",
  namespaced: true,
  shortNames: ["op"],
  schema,
});

export const CLUSTER_OVERRIDE_POLICIES = defineKind({
  apiVersion: "policy.karmada.io/v1alpha1",
  kind: "ClusterOverridePolicy",
  plural: "clusteroverridepolicies",
  namespaced: false,
  shortNames: ["cop"],
  schema,
});
