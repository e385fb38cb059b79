import type { Static, TObject, TOptionalWithFlag, TProperties, TSchema, TUnsafe } from "@sinclair/typebox";
import { Type } from "@sinclair/typebox";
import type { JsonObject } from "../meta/json.ts";
import type { KubeObject, StringMap } from "../meta/objects.ts";

/** The vocabulary of our schemas. Each one gives a TypeScript type and a CRD's structural schema. */

export const text: typeof Type.String = Type.String.bind(Type);
export const list: typeof Type.Array = Type.Array.bind(Type);
export const flag: typeof Type.Boolean = Type.Boolean.bind(Type);

/** An optional field. Its description is shown by `kubectl explain`, and in the generated reference. */
export function opt<S extends TSchema>(schema: S, description?: string): TOptionalWithFlag<S, true> {
  return Type.Optional(description ? { ...schema, description } : schema);
}

export function int32(options: JsonObject = {}): TUnsafe<number> {
  return Type.Unsafe<number>({ type: "integer", format: "int32", ...options });
}

export function int64(options: JsonObject = {}): TUnsafe<number> {
  return int32({ format: "int64", ...options });
}

export function oneOf<const T extends string>(values: readonly T[], options: JsonObject = {}): TUnsafe<T> {
  return Type.Unsafe<T>({ type: "string", enum: values, ...options });
}

export const stringMap = Type.Unsafe<StringMap>({ type: "object", additionalProperties: { type: "string" } });
export const anyObject = Type.Unsafe<JsonObject>({ type: "object", "x-kubernetes-preserve-unknown-fields": true });
export const time = text({ format: "date-time" });

export const quantityMap = Type.Unsafe<Record<string, string | number>>({
  type: "object",
  additionalProperties: { "x-kubernetes-int-or-string": true },
});

/** A CEL rule, which the API server checks at apply time. */
export interface Rule {
  readonly rule: string;
  readonly message: string;
  readonly fieldPath?: string;
}

const REFUSED_SHAPES = {
  string: { type: "string" },
  boolean: { type: "boolean" },
  object: anyObject,
  array: { type: "array", items: anyObject },
  strings: { type: "array", items: { type: "string" } },
};

export interface StructOptions {
  readonly description?: string;
  readonly rules?: readonly Rule[];
  /** Karmada's fields that we do not act on. They are in the schema so that they are refused by name, not dropped. */
  readonly refused?: Readonly<Record<string, keyof typeof REFUSED_SHAPES>>;
}

export function struct<P extends TProperties>(properties: P, options: StructOptions = {}): TObject<P> {
  const { description, rules = [], refused = {} } = options;
  const all = [...rules];
  const placeholders: JsonObject = {};
  for (const [name, type] of Object.entries(refused)) {
    placeholders[name] = { ...REFUSED_SHAPES[type], description: "Not supported by Towline." };
    all.push({ rule: `!has(self.${name})`, message: `${name} is not supported by Towline`, fieldPath: `.${name}` });
  }
  const schema = Type.Object(properties, { description, "x-kubernetes-validations": all.length ? all : undefined });
  return { ...schema, properties: { ...schema.properties, ...placeholders } };
}

/**
 * For what only the hub writes. The API server then records one owner for the whole, not one for each field, and it
 * decodes that record several times over in every read and write.
 */
export function atomic<S extends TSchema>(schema: S): S {
  return { ...schema, "x-kubernetes-map-type": "atomic" };
}

export const conditions = list(
  struct({
    type: text(),
    status: oneOf(["True", "False", "Unknown"]),
    reason: text(),
    message: text(),
    observedGeneration: opt(int64()),
    lastTransitionTime: time,
  }),
  { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"] },
);

export const health = oneOf(["Healthy", "Progressing", "Unhealthy", "Unknown"]);
export type Health = Static<typeof health>;

const requirement = struct(
  {
    key: text({ minLength: 1 }),
    operator: oneOf(["In", "NotIn", "Exists", "DoesNotExist"]),
    values: opt(list(text())),
  },
  {
    rules: [
      {
        rule: "(self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)",
        message: "In and NotIn need values; Exists and DoesNotExist take none",
      },
    ],
  },
);

export const labelSelector = struct({
  matchLabels: opt(stringMap),
  matchExpressions: opt(list(requirement, { maxItems: 64 })),
});

/** The type of a whole object, from the schema of its fields beside `metadata`. */
export type ObjectOf<S extends TSchema> = KubeObject & Static<S>;
