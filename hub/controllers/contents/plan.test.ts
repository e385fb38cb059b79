import { expect, test } from "vitest";
import { toContent } from "../../../kube/api/content.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { pack } from "../../model/revision.ts";
import { CONTENT_GRACE_MS } from "../../timings.ts";
import { contentsOfRevision, planCollection } from "./plan.ts";

const CHUNKS = { v1: ["shared", "only1"], v2: ["shared", "only2"] };
const [OLD, NEW] = [0, 1];

test.each([
  { name: "leaves what is named", named: ["v1", "v2"] },
  { name: "marks a version, but not what it shares", named: ["v2"], mark: ["only1", "v1"] },
  { name: "waits out the grace", named: ["v2"], marks: { v1: NEW, only1: NEW } },
  { name: "then removes the head first", named: ["v2"], marks: { v1: OLD, only1: OLD }, remove: ["v1", "only1"] },
  { name: "keeps the chunks of a head in its grace", named: ["v2"], marks: { v1: NEW, only1: OLD } },
  { name: "unmarks what is named again", named: ["v1", "v2"], marks: { v1: OLD, only1: OLD }, unmark: ["only1", "v1"] },
])("the collector $name", ({ named, marks = {}, mark = [], unmark = [], remove = [] }) => {
  const secrets = ["shared", "only1", "only2", "v1", "v2"].map((name) => ({
    metadata: {
      name,
      annotations: name in marks ? { [Annotation.unusedSince]: new Date(marks[name]).toISOString() } : {},
    },
    head: CHUNKS[name] && { hash: name, chunks: CHUNKS[name] },
  }));

  const plan = planCollection(secrets, new Set(named), CONTENT_GRACE_MS);

  const names = Object.entries(plan).map(([step, list]) => [step, list.map(({ metadata }) => metadata.name)]);
  expect(Object.fromEntries(names)).toEqual({ mark, unmark, remove });
});

const bundle = (spec) => ({ manifestJson: JSON.stringify({ spec }) });

test.each([
  ["a named content", bundle({ content: "a" }), ["a"]],
  ["inline manifests", bundle({ manifests: [{ kind: "A" }] }), [toContent([{ kind: "A" }]).hash]],
  ["what the clusters ran", { found: [bundle({ content: "a" }), bundle({ content: "b" })] }, ["a", "b"]],
])("a revision keeps %s", (_, source, hashes) => {
  expect(contentsOfRevision(pack(1, "h", source))).toEqual(hashes);
});
