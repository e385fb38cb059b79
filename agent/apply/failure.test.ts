import { expect, test } from "vitest";
import { FailureBackoff } from "./failure.ts";

const attempt = (apiVersion, retry = false) => ({ ref: { apiVersion }, circumstances: "same", failure: { retry } });

test.each([
  ["a built-in kind's rejection", attempt("apps/v1"), [45_000, 45_000, 45_000]],
  ["a custom kind's rejection", attempt("example.test/v1"), [1_000, 2_000, 4_000]],
  ["a failure that a retry may cure", attempt("apps/v1", true), [undefined, undefined, undefined]],
])("how long %s is held", (_, each, holdsMs) => {
  const memory = new FailureBackoff();
  expect(holdsMs.map(() => memory.remember("key", each, 0).notBeforeMs)).toEqual(holdsMs);
});

test("a rejection stands until its time is up or the circumstances change", () => {
  const memory = new FailureBackoff();
  const failure = memory.remember("key", attempt("example.test/v1"), 0);
  expect(memory.currentRejection("key", "same", 999)).toBe(failure);
  expect(memory.currentRejection("key", "same", 1_000)).toBeUndefined();
  expect(memory.currentRejection("key", "other", 0)).toBeUndefined();
});
