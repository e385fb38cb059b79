import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { KIND_RULES } from "../../api/kind-rule.ts";
import { dig } from "../../meta/json.ts";
import { Interpreter } from "../interpreter.ts";
import { formatAmounts, podRequests } from "../requests.ts";
import { compileRule } from "./compile.ts";
import { SHIPPED } from "./shipped.ts";

/**
 * Each rule has a file of cases, about an object at generation 2. `spec` is the object's spec, and `gives` what the
 * hub must make of it. Each of `health` is a verdict, a status, and optionally fields that replace those of `spec`.
 */

const folder = new URL("shipped/", import.meta.url);
const interpreter = new Interpreter();

test("each file in shipped/ belongs to a listed rule", () => {
  const files = Object.keys(SHIPPED).flatMap((name) => [`${name}.cases.yaml`, `${name}.ts`]);
  expect(readdirSync(folder).sort()).toEqual(files.sort());
});

test("the reference lists each shipped kind", () => {
  const page = readFileSync(new URL("../../../docs/reference/shipped-rules.md", import.meta.url), "utf8");
  const kinds = Object.values(SHIPPED).map(({ target }) => `${target.kind}.${target.group}`);
  expect(page.match(/(?<=^\| `)[^`]+/gm).sort()).toEqual(kinds.sort());
});

describe.each(Object.entries(SHIPPED))("%s", (name, rule) => {
  const { apiVersion, spec, gives, health } = parse(readFileSync(new URL(`${name}.cases.yaml`, folder), "utf8"));
  const object = {
    apiVersion,
    kind: rule.target.kind,
    metadata: { name: "a", namespace: "shop", generation: 2 },
    spec,
  };
  const rules = interpreter.rulesOf(object);

  test("would be accepted as a KindRule", async () => {
    expect(await compileRule(name, JSON.parse(JSON.stringify(rule)))).toHaveProperty("rules");
    const { references } = KIND_RULES.schema.properties.spec.properties;
    expect(rule.references?.length ?? 0).toBeLessThanOrEqual(references.maxItems);
  });

  test("reads the spec", () => {
    const components = rules.components?.(object).map(({ name, replicas, replicaRequirements, podSpec = [] }) => {
      const needs = replicaRequirements?.resourceRequest ?? formatAmounts(podRequests(dig(object, ...podSpec)));
      return [name, { replicas, ...needs }];
    });
    expect({
      replicas: rules.replicas?.(object),
      podSpecs: rules.podSpecs?.(object).map((path) => path.join(".")),
      components: components && Object.fromEntries(components),
      dependencies: rules
        .dependencies?.(object)
        .map(({ kind, name }) => `${kind}/${name}`)
        .sort(),
    }).toEqual(gives);
  });

  test("has cases for each verdict", () => {
    expect(new Set(health.map(([verdict]) => verdict))).toEqual(new Set(["Healthy", "Progressing", "Unhealthy"]));
  });

  test.each([["Progressing", undefined], ["Progressing", {}], ...health])("is %s with %j", async (...row) => {
    const [verdict, status, changes] = row;
    await rules.prepare();
    expect(rules.health({ ...object, spec: { ...spec, ...changes }, status })).toBe(verdict);
  });

  test("copes with a spec of another shape", () => {
    for (const odd of [undefined, null, "text", [1], {}]) {
      const other = { ...object, spec: odd };
      expect([rules.replicas?.(other), rules.podSpecs?.(other) ?? [], rules.dependencies?.(other) ?? []]).toEqual([
        undefined,
        [],
        [],
      ]);
    }
  });
});

const said = (type, status) => ({ conditions: [{ type, status }] });

test.each([
  ["argo-workflow", { phase: "Error" }, { phase: "Running" }],
  ["spark-application", { applicationState: { state: "COMPLETED" } }, { applicationState: { state: "FAILING" } }],
  ["ray-job", { jobDeploymentStatus: "Complete" }, { jobDeploymentStatus: "Retrying", jobStatus: "FAILED" }],
  ["pytorch-job", said("Succeeded", "True"), said("Failed", "False")],
  ["volcano-job", { state: { phase: "Completed" } }, { state: { phase: "Aborted" } }],
])("%s has finished with %j, and not with %j", (name, ended, going) => {
  const { group, kind } = SHIPPED[name].target;
  const { hasRun } = interpreter.rulesOf({ apiVersion: `${group}/v1`, kind });
  expect([ended, going, {}].map((status) => hasRun(status))).toEqual([true, false, false]);
});
