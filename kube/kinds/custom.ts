import { cloneJson, dig, digCount, digObjects, isObject, type JsonObject, jsonEqual } from "../meta/json.ts";
import type { Manifest } from "../meta/objects.ts";
import { TROUBLE } from "./generic.ts";
import type { Answers } from "./layers.ts";
import { replicasAt } from "./paths.ts";
import type { FieldPath, StatusInput } from "./rules.ts";
import { conditionOf, generationIn, total } from "./status.ts";

/** Beside a summed count of replicas, one member's count of ready ones would mislead. */
const REPLICA_COUNTERS = ["readyReplicas", "availableReplicas", "updatedReplicas", "unavailableReplicas"];

/** `.spec.replicas`, as a scale subresource writes it. */
function parsePath(text: unknown): FieldPath | undefined {
  return typeof text === "string" ? text.split(".").slice(1) : undefined;
}

/**
 * What all the reports agree on, at any depth. A field that the schema requires, or would fill with a default, cannot
 * be left out, so it comes from the first report that has it, or else from `fallback`.
 */
function commonPart(schema: unknown, reports: readonly JsonObject[], fallback: unknown): JsonObject {
  const required = dig(schema, "required");
  const sources = isObject(fallback) ? [...reports, fallback] : reports;
  const fields = [...new Set(sources.flatMap(Object.keys))].flatMap((key) => {
    const field = dig(schema, "properties", key) ?? dig(schema, "additionalProperties");
    const values = reports.map((report) => dig(report, key));
    const [first] = values;
    if (first !== undefined && values.every((value) => jsonEqual(value, first))) return [[key, first]];
    const isNeeded = (Array.isArray(required) && required.includes(key)) || dig(field, "default") !== undefined;
    if (first !== undefined && values.every(isObject)) {
      const part = commonPart(field, values, undefined);
      return isNeeded || Object.keys(part).length > 0 ? [[key, part]] : [];
    }
    return isNeeded ? [[key, sources.map((each) => dig(each, key)).find((value) => value !== undefined)]] : [];
  });
  return Object.fromEntries(fields);
}

/**
 * For each type, the least favourable of the members' own condition objects, which the schema is known to accept. Good
 * news is left out until every target gives it.
 */
function combineConditions({ members, previous, current, observedGeneration }: StatusInput): JsonObject[] {
  const types = new Set(
    members.flatMap(({ status }) => digObjects(status, "conditions").map(({ type }) => String(type))),
  );
  return [...types].sort().flatMap<JsonObject>((type) => {
    const [good, bad] = TROUBLE.includes(type) ? ["False", "True"] : ["True", "False"];
    const said = members.map(({ status }) => conditionOf(status, type));
    const dissent = said.find((each) => each?.status === bad) ?? said.find((each) => each && each.status !== good);
    const chosen = dissent ?? (said.every(Boolean) ? said[0] : undefined);
    if (!chosen || typeof chosen.observedGeneration !== "number") return chosen ?? [];
    // `kubectl wait` compares this with the hub's generation. An unhealthy member's Ready may be about an older spec.
    const isDoubtful =
      !dissent && ["Ready", "Available"].includes(type) && members.some(({ health }) => health !== "Healthy");
    const before = digCount(conditionOf(previous, type), "observedGeneration");
    return { ...chosen, observedGeneration: current && !isDoubtful ? observedGeneration : before };
  });
}

function sumStatus(schema: unknown, counters: readonly FieldPath[], input: StatusInput): JsonObject {
  const { members, previous } = input;
  // Where one member has to speak for all, it is one that is not well.
  const worstFirst = members.toSorted((a, b) => Number(a.health === "Healthy") - Number(b.health === "Healthy"));
  const reports = worstFirst.map(({ status }) => status);
  const status = cloneJson(commonPart(schema, reports, previous));
  const isReported = (...path: FieldPath): boolean => reports.some((each) => typeof dig(each, ...path) === "number");

  for (const path of counters.filter((each) => isReported(...each))) {
    let parent = status;
    for (const [depth, key] of path.slice(0, -1).entries()) {
      parent[key] ??= cloneJson(reports.map((each) => dig(each, ...path.slice(0, depth + 1))).find(isObject));
      parent = parent[key] as JsonObject;
    }
    parent[path.at(-1) as string] = total(input.counted ?? members, ...path);
  }
  const sample = reports.find((each) => generationIn(each) !== undefined);
  if (sample) {
    // A member that has said nothing has not seen this generation either.
    const isAwaited = members.some((each) => each.health === "Progressing" && generationIn(each.status) === undefined);
    const seen = Math.max((input.observedGeneration ?? 0) - Number(isAwaited && input.current), 0);
    status.observedGeneration = typeof sample.observedGeneration === "string" ? String(seen) : seen;
  }
  const conditions = combineConditions(input);
  if (conditions.length > 0 || digObjects(status, "conditions").length > 0) status.conditions = conditions;
  return status;
}

/** What a CRD says about one version of its kind. Without a status subresource, a status would count as spec. */
export function customRules(crd: Manifest, version: string): Answers {
  const served = digObjects(crd, "spec", "versions").find(({ name }) => name === version);
  const scale = dig(served, "subresources", "scale");
  const schema = dig(served, "schema", "openAPIV3Schema", "properties", "status");
  const replicas = parsePath(dig(scale, "statusReplicasPath"))?.slice(1);
  const counters = replicas ? [replicas, ...REPLICA_COUNTERS.map((name) => [name])] : [];
  const replicasPath = parsePath(dig(scale, "specReplicasPath"));
  return {
    ...(replicasPath && replicasAt(replicasPath)),
    sumStatus: dig(served, "subresources", "status")
      ? (input) => sumStatus(schema, input.counters ?? counters, input)
      : undefined,
  };
}
