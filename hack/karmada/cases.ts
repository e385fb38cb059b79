import { SCRIPT_FUNCTIONS, type ScriptField } from "../../kube/api/customization.ts";
import type { Answers } from "../../kube/kinds/layers.ts";
import { asBoolean, asManifest } from "../../kube/kinds/lua/results.ts";
import type { Runner } from "../../kube/kinds/lua/runner.ts";
import { canonicalJson, cloneJson, dig, isObject, type JsonObject } from "../../kube/meta/json.ts";
import type { Manifest } from "../../kube/meta/objects.ts";
import { parseMillis } from "../../kube/meta/quantity.ts";

/** One case of the test data beside Karmada's bundled customizations. */
export interface Case {
  readonly name: string;
  readonly operation: string;
  readonly desiredObj?: Manifest;
  readonly observedObj?: Manifest;
  readonly statusItems?: JsonObject[];
  readonly inputReplicas?: number;
  readonly output?: JsonObject;
}

export interface Subject {
  readonly rules: Answers;
  readonly runner: Runner;
  readonly scripts: Partial<Record<ScriptField, { readonly luaScript: string }>>;
}

/** Stands for a value that the case does not check, such as the time. */
const ANY = "{{EXCLUDE}}";

/**
 * What the operation gives, under the names of the case's `output`. Health and the summed status are taken straight
 * from the script, since a case has no members from which Towline would work out generations.
 */
export function resultsOf({ rules, runner, scripts }: Subject, test: Case): JsonObject {
  const object = (test.desiredObj ?? test.observedObj) as Manifest;
  const ask = (field: ScriptField, read: (result: unknown) => unknown, ...more: unknown[]): unknown =>
    runner
      .prepare(test.name, SCRIPT_FUNCTIONS[field], scripts[field]?.luaScript ?? "")
      .ask({ args: [object, ...more], read });
  switch (test.operation.toLowerCase()) {
    case "interpretreplica":
      return { replica: rules.replicas?.(object), requires: rules.requirements?.(object) };
    case "interpretcomponent":
      return { components: rules.components?.(object) };
    case "revisereplica":
      return { revised: rules.reviseReplicas?.(object, test.inputReplicas ?? 0) };
    case "interpretdependency":
      return { dependencies: rules.dependencies?.(object) };
    case "retain": {
      const retained = cloneJson(object);
      rules.retain?.(retained, test.observedObj as Manifest);
      return { retained };
    }
    case "interpretstatus":
      return { status: rules.reflectStatus?.(object) };
    case "interprethealth":
      return { healthy: ask("healthInterpretation", asBoolean) };
    case "aggregatestatus":
      return { aggregatedStatus: ask("statusAggregation", asManifest, test.statusItems) };
    default:
      throw new Error(`unknown operation ${test.operation}`);
  }
}

/** Karmada compares these as Go structs: amounts by value, an empty list or map as none, and the items in any order. */
function asStruct(value: unknown, key = ""): unknown {
  if (Array.isArray(value)) {
    const items = value.map((item) => asStruct(item));
    if (key === "components" || key === "dependencies") items.sort((a, b) => sortKey(a).localeCompare(sortKey(b)));
    return items.length > 0 ? items : undefined;
  }
  if (!isObject(value)) return value === "" || value === null ? undefined : value;
  const fields = Object.entries(value)
    .map(([name, field]) => [name, key === "resourceRequest" ? `${parseMillis(field)}m` : asStruct(field, name)])
    .filter(([, field]) => field !== undefined);
  return fields.length > 0 ? Object.fromEntries(fields) : undefined;
}

function sortKey(item: unknown): string {
  return canonicalJson(["kind", "namespace", "name"].map((field) => dig(item, field)));
}

function differences(expected: unknown, actual: unknown, path: string): string[] {
  if (expected === ANY) return [];
  if ((isObject(expected) && isObject(actual)) || (Array.isArray(expected) && Array.isArray(actual))) {
    const keys = new Set([...Object.keys(expected), ...Object.keys(actual)]);
    return [...keys].flatMap((key) => differences(dig(expected, key), dig(actual, key), `${path}.${key}`));
  }
  const [theirs, ours] = [expected, actual].map((value) => (value === undefined ? "nothing" : canonicalJson(value)));
  return theirs === ours ? [] : [`${path}: Karmada has ${theirs}, Towline has ${ours}`];
}

/** One line for each field in which the results differ from what the case expects. */
export function compare(test: Case, results: JsonObject): string[] {
  return Object.entries(test.output ?? {}).flatMap(([name, expected]) =>
    ["requires", "components", "dependencies"].includes(name)
      ? differences(asStruct(expected, name), asStruct(results[name], name), name)
      : differences(expected, results[name], name),
  );
}
