import { expect, test } from "vitest";
import { Annotation } from "../../kube/api/keys.ts";
import { MAX_LINEAGE } from "../../kube/api/work.ts";
import { extendLineage, isRestored, lineageOf } from "./provenance.ts";

const work = (placedBy) => ({ annotations: { [Annotation.clusterUid]: "c", [Annotation.placedBy]: placedBy } });
const placer = { era: "e", bindingUid: "b" };

test.each([
  ["as it was written", work("e/b"), "c", placer, false],
  ["without stamps", {}, "c", placer, false],
  ["of a Namespace that has got a binding since", work("e"), "c", placer, false],
  ["under another Cluster", work("e/b"), "d", placer, true],
  ["before its Cluster", work(), undefined, undefined, true],
  ["under another binding", work("e/a"), "c", placer, true],
  ["before its binding", work("e/b"), "c", { era: "e" }, true],
  ["under new policy CRDs", work("d/b"), "c", placer, true],
])("a Work %s", (_, metadata, clusterUid, now, expected) => {
  expect(isRestored(metadata, clusterUid, now)).toBe(expected);
});

test("a lineage keeps its last ids, each of them new", () => {
  const ids = [];
  let lineage = [];
  for (let count = 0; count < MAX_LINEAGE + 5; count++) {
    lineage = lineageOf({ annotations: { [Annotation.lineage]: extendLineage(lineage) } });
    ids.push(lineage.at(-1));
  }
  expect([lineage, new Set(ids).size]).toEqual([ids.slice(5), ids.length]);
});
