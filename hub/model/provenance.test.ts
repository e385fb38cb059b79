import { expect, test } from "vitest";
import { Annotation } from "../../kube/api/keys.ts";
import { MAX_LINEAGE } from "../../kube/api/work.ts";
import { extendLineage, isRestored, lineageOf } from "./provenance.ts";

const work = (placedBy) => ({ annotations: { [Annotation.clusterUid]: "c", [Annotation.placedBy]: placedBy } });

test.each([
  ["as it was written", work("e"), "c", "e", false],
  ["that also names a binding", work("e/b"), "c", "e", false],
  ["without stamps", {}, "c", "e", false],
  ["under another Cluster", work("e"), "d", "e", true],
  ["before its Cluster", work(), undefined, undefined, true],
  ["under new policy CRDs", work("d/b"), "c", "e", true],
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
