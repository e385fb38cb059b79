import { isObject, type JsonObject } from "../../meta/json.ts";
import type { Manifest, StringMap } from "../../meta/objects.ts";
import { isQuantity, parseMillis } from "../../meta/quantity.ts";
import type { LabelSelector } from "../../meta/selectors.ts";
import type { Component, Dependency, Requirements } from "../rules.ts";
import { BadValue } from "./values.ts";

/** Checks of what scripts return. A message names the field and never its value, which may be a Secret's. */

const MAX_REPLICAS = 2 ** 31 - 1;
const MAX_ITEMS = 1_000;
const MAX_NAME_LENGTH = 317;

function refuse(what: string, wanted: string, value: unknown): never {
  const type = Array.isArray(value) ? "list" : isObject(value) ? "table" : typeof value;
  throw new BadValue(`${what} must be ${wanted}, but is ${value === undefined ? "nil" : `a ${type}`}`);
}

export function asBoolean(value: unknown): boolean {
  return typeof value === "boolean" ? value : refuse("the result", "true or false", value);
}

export function asTable(value: unknown, what = "the result"): JsonObject {
  if (Array.isArray(value) && value.length === 0) return {};
  return isObject(value) ? value : refuse(what, "a table of fields", value);
}

function asList(value: unknown, what: string): unknown[] {
  if (isObject(value) && Object.keys(value).length === 0) return [];
  if (!Array.isArray(value)) refuse(what, "a list", value);
  if (value.length > MAX_ITEMS) throw new BadValue(`${what} has more than ${MAX_ITEMS} items`);
  return value;
}

/** An empty string is no value, as in Go. */
function optionalText(value: unknown, what: string): string | undefined {
  if (value === undefined || value === null || value === "") return undefined;
  if (typeof value !== "string") refuse(what, "a string", value);
  if (value.length > MAX_NAME_LENGTH) throw new BadValue(`${what} is longer than ${MAX_NAME_LENGTH} characters`);
  return value;
}

function asText(value: unknown, what: string): string {
  const text = optionalText(value, what);
  if (text === undefined) throw new BadValue(`${what} is missing`);
  return text;
}

function optional<T>(value: unknown, read: (value: unknown) => T): T | undefined {
  return value === undefined || value === null ? undefined : read(value);
}

/** A fraction is cut off, as in Karmada. */
export function asCount(value: unknown, what = "the number of replicas"): number {
  if (typeof value !== "number") refuse(what, "a number", value);
  if (value < 0 || value > MAX_REPLICAS) throw new BadValue(`${what} must lie between 0 and ${MAX_REPLICAS}`);
  return Math.trunc(value);
}

export function asManifest(value: unknown): Manifest {
  const object = asTable(value);
  asText(object.kind, "the result's kind");
  return object as Manifest;
}

function asQuantities(value: unknown): StringMap {
  const entries = Object.entries(asTable(value, "resourceRequest")).map(([name, amount]) => {
    if (!isQuantity(amount) || parseMillis(amount) < 0n)
      throw new BadValue(`resourceRequest.${name} must be a quantity that is not negative, such as 500m or 2Gi`);
    return [name, typeof amount === "string" ? amount : JSON.stringify(amount)];
  });
  return Object.fromEntries(entries);
}

export function asRequirements(value: unknown): Requirements | undefined {
  return optional(value, () => {
    const { resourceRequest, nodeClaim, priorityClassName, namespace } = asTable(value, "the requirements");
    return {
      resourceRequest: optional(resourceRequest, asQuantities),
      nodeClaim: optional(nodeClaim, (claim) => asTable(claim, "nodeClaim")),
      priorityClassName: optionalText(priorityClassName, "priorityClassName"),
      namespace: optionalText(namespace, "namespace"),
    };
  });
}

export function asComponents(value: unknown): Component[] {
  return asList(value ?? [], "the result").map((item, at) => {
    const { name, replicas, replicaRequirements } = asTable(item, `component ${at + 1}`);
    return {
      name: optionalText(name, `the name of component ${at + 1}`) ?? "",
      replicas: asCount(replicas ?? 0, `the replicas of component ${at + 1}`),
      replicaRequirements: asRequirements(replicaRequirements),
    };
  });
}

function asSelector(value: unknown, what: string): LabelSelector {
  const { matchLabels, matchExpressions, ...others } = asTable(value, what);
  // A selector without either field matches everything, which a mistyped one must not.
  if (Object.keys(others).length > 0) throw new BadValue(`${what} may have only matchLabels and matchExpressions`);
  const asValue = (each: unknown): string => optionalText(each, `a value in ${what}`) ?? "";
  const asRequirement = (each: unknown): { key: string; operator: string; values?: string[] } => {
    const fields = asTable(each, `an expression in ${what}`);
    const operator = asText(fields.operator, `an operator in ${what}`);
    const values = optional(fields.values, (list) => asList(list, `the values in ${what}`).map(asValue));
    if (!(values?.length ? ["In", "NotIn"] : ["Exists", "DoesNotExist"]).includes(operator))
      throw new BadValue(`${what} needs In or NotIn with values, or Exists or DoesNotExist without`);
    return { key: asText(fields.key, `a key in ${what}`), operator, values };
  };
  return {
    matchLabels: optional(matchLabels, (labels) =>
      Object.fromEntries(Object.entries(asTable(labels, what)).map(([key, each]) => [key, asValue(each)])),
    ),
    matchExpressions: optional(matchExpressions, (list) => asList(list, what).map(asRequirement)),
  };
}

export function asDependencies(value: unknown): Dependency[] {
  return asList(value, "the result").map((item, at) => {
    const what = `dependency ${at + 1}`;
    const fields = asTable(item, what);
    const name = optionalText(fields.name, `the name of ${what}`);
    if (name === undefined && !fields.labelSelector) throw new BadValue(`${what} needs a name or a labelSelector`);
    return {
      apiVersion: asText(fields.apiVersion, `the apiVersion of ${what}`),
      kind: asText(fields.kind, `the kind of ${what}`),
      namespace: optionalText(fields.namespace, `the namespace of ${what}`),
      ...(name ? { name } : { labelSelector: asSelector(fields.labelSelector, `the labelSelector of ${what}`) }),
    };
  });
}
