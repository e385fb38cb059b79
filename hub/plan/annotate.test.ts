import { expect, test } from "vitest";
import { Annotation } from "../../kube/api/keys.ts";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { annotateWorks, retainOnLeaving } from "./annotate.ts";

const interpreter = new Interpreter();

const draft = { specHash: "new", annotations: { other: "kept" }, dependencies: ["conf-2"] };
const saying = (retain) => ({ annotations: { [Annotation.retain]: retain } });

function annotate({ work, retain, binding, current, fallback, rendering = draft }) {
  const hub = { interpreter, worksOf: () => new Map(work ? [["a", work]] : []) };
  const rollout = fallback && { fallbackUses: () => fallback };
  const input = {
    hub,
    template: { apiVersion: "apps/v1", kind: "Deployment", retain },
    binding,
    renderings: new Map([["a", rendering]]),
    rollout,
  };
  const { works, recheck } = annotateWorks(input, current);
  return { ...works.get("a"), ...recheck };
}

test.each([
  ["nothing by default", {}, undefined],
  ["its template's word", { retain: "true", binding: saying("false") }, "true"],
  ["its policy's word", { binding: saying("false") }, "false"],
  [
    "the last word of a policy that has gone",
    { binding: { annotations: {} }, current: { metadata: saying("true") } },
    "true",
  ],
  [
    "no word that the policy has taken back",
    { binding: saying(undefined), current: { metadata: saying("false") } },
    undefined,
  ],
])("of retaining, a Work carries %s", (_name, given, retain) => {
  expect(annotate(given).annotations).toEqual({ other: "kept", [Annotation.retain]: retain });
});

const work = (specHash, uses, health, earlier?) => ({
  specHash,
  uses,
  metadata: { generation: 1, annotations: { [Annotation.stillUses]: JSON.stringify(earlier) } },
  status: { conditions: [{ type: "Applied", status: "True", observedGeneration: 1 }], manifestStatuses: [{ health }] },
});
const rolling = (health) => work("new", ["conf-2"], health, ["conf-1"]);

test.each([
  ["nothing when it is new", {}, undefined, false],
  ["what its old spec named", { work: work("old", ["conf-1", "conf-2"], "Healthy") }, ["conf-1"], true],
  ["that, while its rollout stalls", { work: rolling("Unhealthy") }, ["conf-1"], true],
  [
    "what every unfinished spec named",
    { work: work("old", ["conf-1"], "Unhealthy", ["conf-0"]) },
    ["conf-0", "conf-1"],
    true,
  ],
  ["nothing once it is healthy", { work: rolling("Healthy") }, undefined, false],
  ["what a rollback would need", { work: rolling("Healthy"), fallback: ["conf-1", "conf-2"] }, ["conf-1"], false],
])("a Work still uses %s", (_name, given, uses, onHealth) => {
  const result = annotate(given);
  expect([result.annotations[Annotation.stillUses], result.onHealth]).toEqual([JSON.stringify(uses), onHealth]);
});

test("a Work that cannot be rendered is left as it is", () => {
  const result = annotate({ rendering: { blocked: "why" }, retain: "true", work: rolling("Unhealthy") });
  expect(result).toEqual({ blocked: "why", onHealth: false });
});

test.each([
  ["PersistentVolumeClaim", undefined, "true"],
  ["PersistentVolumeClaim", "false", "false"],
  ["ConfigMap", undefined, "default"],
])("a leaving %s whose template now says %s overrules what its Work was written with", (kind, said, expected) => {
  expect(retainOnLeaving(interpreter, { apiVersion: "v1", kind }, said)).toBe(expected);
});
