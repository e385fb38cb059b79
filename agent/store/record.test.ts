import { expect, test } from "vitest";
import { addsOnlyRecoverable } from "./record.ts";

const listed = { apiVersion: "batch/v1", kind: "Job", namespace: "shop", name: "web" };
const made = { ...listed, uid: "u", fingerprint: "f" };
const other = { ...made, name: "other" };

test.each([
  ["a new object's UID and fingerprint", [other, listed], [other, made], true],
  ["a later fingerprint", [made], [{ ...made, fingerprint: "g" }], false],
  ["an object made again", [made], [{ ...made, uid: "v" }], false],
  ["a run, which must not be repeated", [listed], [{ ...made, run: { specHash: "h" } }], false],
  ["an object that has left", [made, other], [made], false],
  ["another object in its place", [listed], [other], false],
])("whether it is a mere note: %s", (_name, before, after, expected) => {
  expect(addsOnlyRecoverable(before, after)).toBe(expected);
});
