import { KIND_RULES, type KindRuleSpec } from "../../api/kind-rule.ts";
import { messageOf } from "../../meta/errors.ts";
import { dig, isObject, type JsonObject } from "../../meta/json.ts";
import type { Answers } from "../layers.ts";
import { layerOf, parseCounter } from "./answers.ts";
import { CHECKS, loadCel } from "./health.ts";
import { parseFieldPath, parsePath } from "./path.ts";

/** Each error names its field, as in `spec.pods[0].template: ...`. */
export type CompiledRule = { readonly rules: Answers } | { readonly errors: string[] };

/** A rule in a file has passed no API server, so its fields and their types are checked here. */
function misfits(schema: JsonObject, value: unknown, at: string): string[] {
  const { type, properties, required = [], items, enum: choices } = schema;
  if (type === "array") {
    if (!Array.isArray(value)) return [`${at}: must be a list`];
    return value.flatMap((item, index) => misfits(items as JsonObject, item, `${at}[${index}]`));
  }
  if (type === "object") {
    if (!isObject(value)) return [`${at}: must be a map`];
    const missing = (required as string[]).filter((key) => value[key] === undefined);
    return Object.entries(value)
      .flatMap(([key, each]) => {
        const field = dig(properties, key);
        return isObject(field) ? misfits(field, each, `${at}.${key}`) : `${at}.${key}: unknown field`;
      })
      .concat(missing.map((key) => `${at}.${key}: is required`));
  }
  if (type === "integer") return Number.isInteger(value) && Number(value) >= 0 ? [] : [`${at}: must be a count`];
  if (Array.isArray(choices) && !choices.includes(value)) return [`${at}: must be one of ${choices.join(", ")}`];
  return typeof value === "string" && value !== "" ? [] : [`${at}: must be a text that is not empty`];
}

async function mistakesIn(spec: KindRuleSpec): Promise<string[]> {
  const errors: string[] = [];
  const check = (field: string, text: string | undefined, parse: (text: string) => unknown): void => {
    try {
      if (text !== undefined) parse(text);
    } catch (error) {
      errors.push(`spec.${field}: ${messageOf(error)}`);
    }
  };
  check("replicas", spec.replicas, (text) => {
    const [first = ""] = parseFieldPath(text);
    if (["apiVersion", "kind", "metadata", "status"].includes(first)) throw new Error(`cannot lie in .${first}`);
  });
  if (spec.defaultReplicas !== undefined && !spec.replicas) errors.push("spec.defaultReplicas: needs replicas");
  for (const [index, pods] of (spec.pods ?? []).entries()) {
    const at = `pods[${index}]`;
    if (!pods.template && !pods.requests) errors.push(`spec.${at}: needs a template or requests`);
    check(`${at}.each`, pods.each, parsePath);
    for (const key of ["namePath", "template", "replicas"] as const) check(`${at}.${key}`, pods[key], parseFieldPath);
    for (const [request, { paths }] of (pods.requests ?? []).entries()) {
      for (const path of paths) check(`${at}.requests[${request}].paths`, path, parseFieldPath);
    }
  }
  for (const [index, { name }] of (spec.references ?? []).entries())
    check(`references[${index}].name`, name, parsePath);
  for (const [index, path] of (spec.counters ?? []).entries()) check(`counters[${index}]`, path, parseCounter);
  check("finished.path", spec.finished?.path, (text) => {
    parsePath(text);
    if (!/^\.status[.[]/.test(text)) throw new Error("must lie under .status");
  });
  if (spec.health) {
    check("health.observedGeneration", spec.health.observedGeneration, parsePath);
    const { compileExpression } = await loadCel();
    for (const name of CHECKS) check(`health.${name}`, spec.health[name], compileExpression);
  }
  return errors;
}

/** Checks the spec of the KindRule `name`, and gives its answers, which are ready to be asked. */
export async function compileRule(name: string, spec: unknown): Promise<CompiledRule> {
  const misshapen = misfits(KIND_RULES.schema.properties.spec, spec, "spec");
  const errors = misshapen.length > 0 ? misshapen : await mistakesIn(spec as KindRuleSpec);
  return errors.length > 0 ? { errors } : { rules: layerOf({ type: "rule", name }, spec as KindRuleSpec).answers };
}
