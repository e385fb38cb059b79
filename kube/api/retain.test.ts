import { expect, test } from "vitest";
import { Annotation } from "./keys.ts";
import { isRetentionRecord, retainOf, retentionRecordName } from "./retain.ts";

const object = (kind, retain) => ({
  apiVersion: "v1",
  kind,
  metadata: { annotations: { [Annotation.retain]: retain } },
});

test.each([
  [undefined, undefined],
  ["true", "true"],
  ["false", "false"],
  [" False ", "false"],
  ["flase", "true"],
  ["", "true"],
])("the annotation %j means %s", (value, meaning) => {
  expect(retainOf(object("Secret", value))).toBe(meaning);
});

test("each retained object has a record of its own, which is told from a Work by its name", () => {
  expect(retentionRecordName("one")).not.toBe(retentionRecordName("two"));
  expect([retentionRecordName("one"), "web", undefined].map(isRetentionRecord)).toEqual([true, false, false]);
});
