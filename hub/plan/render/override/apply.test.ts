import { expect, test } from "vitest";
import { Annotation } from "../../../../kube/api/keys.ts";
import { Interpreter } from "../../../../kube/kinds/interpreter.ts";
import { parseJson } from "../../../../kube/meta/json.ts";
import { Budget } from "../budget.ts";
import { Draft } from "../draft.ts";
import { Serialiser } from "../serialiser.ts";
import { Overrider } from "./apply.ts";
import { MAX_RECORD_BYTES } from "./record.ts";

const interpreter = new Interpreter();

function applyOverrides(manifest, rules) {
  const [budget, before] = [new Budget(), JSON.stringify([manifest, rules])];
  const draft = new Draft(manifest, interpreter.rulesOf(manifest), budget);
  const annotations = new Overrider(budget, new Serialiser(budget)).apply(draft, rules);
  expect(JSON.stringify([manifest, rules]), "the template and the policies").toBe(before);
  return { manifest: draft.manifest, annotations };
}

const metadata = () => ({ namespace: "shop", name: "web" });
const deployment = () => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: metadata(),
  spec: {
    template: {
      spec: {
        initContainers: [{ name: "init", image: "busybox:1" }],
        containers: [{ name: "web", image: "web:1", args: ["z", "-v", "a", "-v"] }],
      },
    },
  },
});
const rule = (overriders, policy = { namespace: "shop", name: "p" }) => ({ id: "", policy, overriders });
const run = (overriders, manifest = deployment()) => applyOverrides(manifest, [rule(overriders)]).manifest;
const op = (operator, path, value?) => ({ operator, path, value });
const newTag = { component: "Tag", operator: "replace", value: "2" };

test("an image overrider reaches an init container only by predicate", () => {
  const predicate = { path: "/spec/template/spec/initContainers/0/image" };
  const images = (overrider) => JSON.stringify(run({ imageOverrider: [overrider] })).match(/\w+:\d/g);

  expect(images(newTag)).toEqual(["busybox:1", "web:2"]);
  expect(images({ ...newTag, predicate })).toEqual(["busybox:2", "web:1"]);
});

test("command and args keep their order, in the named container alone", () => {
  const { spec } = run({
    commandOverrider: [
      { containerName: "init", operator: "add", value: ["sh"] },
      { containerName: "web", operator: "remove", value: ["sh"] },
    ],
    argsOverrider: [
      { containerName: "web", operator: "remove", value: ["-v"] },
      { containerName: "web", operator: "add", value: ["b"] },
      { containerName: "absent", operator: "add", value: ["c"] },
    ],
  });

  expect(spec.template.spec).toEqual({
    initContainers: [{ name: "init", image: "busybox:1", command: ["sh"] }],
    containers: [{ name: "web", image: "web:1", args: ["z", "a", "b"] }],
  });
});

test("a kind without a pod spec is left alone", () => {
  const other = () => ({ ...deployment(), apiVersion: "example.com/v1" });
  expect(run({ imageOverrider: [newTag] }, other())).toEqual(other());
});

test("labels are replaced and removed by key, where they exist", () => {
  const labelsOverrider = [
    { operator: "add", value: { "a.io/x": "1", gone: "1" } },
    { operator: "replace", value: { "a.io/x": "2", constructor: "2" } },
    { operator: "remove", value: { gone: "other", absent: "" } },
  ];
  const annotationsOverrider = labelsOverrider.slice(1);

  expect(run({ labelsOverrider, annotationsOverrider }).metadata).toEqual({ ...metadata(), labels: { "a.io/x": "2" } });
});

test("a rule's overriders run in a fixed order", () => {
  const result = run({
    plaintext: [op("remove", "/metadata/labels/a")],
    fieldOverrider: [{ fieldPath: "/metadata/annotations/c", json: [{ operator: "add", subPath: "/-", value: 1 }] }],
    annotationsOverrider: [{ operator: "add", value: { c: "[]" } }],
    labelsOverrider: [{ operator: "add", value: { a: "1" } }],
  });
  expect(result.metadata).toEqual({ ...metadata(), annotations: { c: "[1]" } });
});

test("plaintext can annotate a template that has no annotations", () => {
  expect(run({ plaintext: [op("add", "/metadata/annotations/a.io~1b", "1")] }).metadata.annotations).toEqual({
    "a.io/b": "1",
  });
});

test("plaintext keeps every key and digit, and leaves the policy's values alone", () => {
  const value = parseJson('{"big":12345678901234567890}');
  const plaintext = [op("add", "/spec", value), op("add", "/spec/__proto__", {}), op("add", "/spec/__proto__/x", null)];

  expect(JSON.stringify(run({ plaintext }).spec)).toBe('{"big":12345678901234567890,"__proto__":{"x":null}}');
  expect(JSON.stringify(plaintext.map((each) => each.value))).toBe('[{"big":12345678901234567890},{},null]');
});

test("the root may be replaced by the same object", () => {
  const value = { ...deployment(), spec: {} };
  expect(run({ plaintext: [op("replace", "", value)] })).toEqual(value);
});

test.each([
  [op("replace", "/kind", "Secret"), "an override may not change kind"],
  [op("replace", "", null), "an override may not change apiVersion"],
  [op("remove", "/metadata"), "an override may not change metadata.name"],
  [op("replace", "/metadata", { name: "web" }), "an override may not change metadata.namespace"],
  [op("replace", "/metadata", { ...metadata(), labels: [] }), "the result is not valid metadata"],
  [op("add", "/metadata/labels/a", 1), "the result is not valid metadata"],
  [op("add", "/metadata/uid", "1"), "the result is not valid metadata"],
  [op("add", "/__proto__/x", 1), "the path does not exist"],
  [op("remove", "/constructor"), "the path does not exist"],
  [op("replace", "/spec/paused", true), "the path does not exist"],
  [op("add", "/spec/template/spec/containers/2", {}), "the list has no such index"],
])("%j fails", (operation, why) => {
  const message = `OverridePolicy shop/p: plaintext at "${operation.path}": ${why}`;
  expect(() => run({ plaintext: [operation] })).toThrow(expect.objectContaining({ reason: "OverrideFailed", message }));
});

test.each([
  [{ imageOverrider: [{ ...newTag, predicate: { path: "/metadata/name" } }] }, "may not change metadata.name"],
  [
    { fieldOverrider: [{ fieldPath: "/kind", yaml: [{ subPath: "", operator: "add", value: "X" }] }] },
    "may not change kind",
  ],
  [
    { fieldOverrider: [{ fieldPath: "/kind", yaml: [{ subPath: "/a", operator: "add" }] }] },
    'at "/a": add needs a value',
  ],
  [{ fieldOverrider: [{ fieldPath: "/spec", json: [] }] }, "not a string"],
  [{ labelsOverrider: [{ operator: "add", value: { "a b": "" } }] }, 'labelsOverrider at "/metadata/labels/a b"'],
])("%j fails", (overriders, message) => {
  expect(() => run(overriders)).toThrow(message);
});

test("a Secret is edited through its base64, and its record holds no values", () => {
  const secret = { apiVersion: "v1", kind: "Secret", metadata: metadata(), data: { c: btoa("key: old\n") } };
  const change = { subPath: "/key", operator: "replace" };
  const overriders = (operation) => ({ fieldOverrider: [{ fieldPath: "/data/c", yaml: [operation] }] });
  const { manifest, annotations } = applyOverrides(secret, [rule(overriders({ ...change, value: "hunter2" }))]);

  expect(atob(manifest.data.c)).toBe("key: hunter2\n");
  expect(JSON.parse(annotations[Annotation.appliedOverrides])).toEqual([
    { policyName: "p", overriders: overriders(change) },
  ]);
});

test("each scope has its own record", () => {
  const { annotations } = applyOverrides(deployment(), [rule({ imageOverrider: [newTag] }, { name: "fleet" })]);

  expect(annotations).toStrictEqual({
    [Annotation.appliedOverrides]: undefined,
    [Annotation.appliedClusterOverrides]:
      '[{"overriders":{"imageOverrider":[{"component":"Tag","operator":"replace","value":"2"}]},"policyName":"fleet"}]',
  });
});

test.each([1, 2_000])("the record of %i large rules is bounded", (count) => {
  const overriders = { plaintext: [op("add", "/x", "é".repeat(20_000 / count))] };
  const rules = Array.from({ length: count }, (_, index) => rule(overriders, { name: `policy-${index}` }));
  const record = applyOverrides(deployment(), rules).annotations[Annotation.appliedClusterOverrides];

  expect(Buffer.byteLength(record)).toBeLessThanOrEqual(MAX_RECORD_BYTES);
  expect(JSON.parse(record)[0].policyName).toBe("policy-0");
});
