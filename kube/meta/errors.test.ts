import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ApiError, causeOf, hasStatus, ignoring, isRejection, messageOf, TerminalError, truncate } from "./errors.ts";

const wrapped = (cause) => new Error("outer", { cause });

test("an error is found under any wrapping", () => {
  const missing = wrapped(wrapped(new ApiError(404, {})));
  expect(causeOf(missing, ApiError).status).toBe(404);
  expect(causeOf(missing, TerminalError)).toBeUndefined();
  expect([hasStatus(missing, 409, 404), hasStatus(missing, 409), hasStatus("404", 404)]).toEqual([true, false, false]);
  expect(ignoring(404)(missing)).toBeUndefined();
  expect(() => ignoring(409)(missing)).toThrow(missing);
});

test.each([
  [400, "", true],
  [413, "", true],
  [422, "", true],
  [500, "etcdserver: request is too large", true],
  [500, "failed to create typed patch object", true],
  [500, "failed calling webhook", false],
  [403, "exceeded quota", false],
  [404, "", false],
  [504, "Too large resource version", false],
])("isRejection of %i %s is %s", (status, message, permanent) => {
  expect(isRejection(wrapped(new ApiError(status, { message })))).toBe(permanent);
});

test.each([
  ["text", "text"],
  [new ApiError(503, {}), "HTTP 503"],
  [wrapped(new Error("two\r\n  lines")), "outer: two lines"],
  [new Error("get: refused", { cause: new Error("refused") }), "get: refused"],
  [wrapped(new AggregateError([new Error("first"), new Error("second")])), "outer: first"],
])("messageOf case %#", (error, message) => expect(messageOf(error)).toBe(message));

test("truncating keeps to the limit and never leaves half a character", () => {
  const property = fc.property(fc.string({ unit: "binary" }), fc.integer({ min: 1, max: 20 }), (text, limit) => {
    const short = truncate(text, limit);
    expect(short.length).toBeLessThanOrEqual(limit);
    expect(short.isWellFormed()).toBe(true);
    expect(short === text).toBe(text.length <= limit);
  });
  return fc.assert(property, { seed: 1 });
});
