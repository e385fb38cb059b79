import { expect, test } from "vitest";
import { condition, isTrue, MAX_MESSAGE_LENGTH, mergeConditions, stampConditions, timestamp } from "./conditions.ts";

const held = (type) => ({ ...condition(type, true, "Old", ""), lastTransitionTime: "then" });

test.each([
  ["a new reason keeps the time", condition("Ready", true, "New", "other"), "then"],
  ["a new status moves it", condition("Ready", false, "Old", ""), "now"],
  ["a new type starts it", condition("Applied", true, "Old", ""), "now"],
])("%s", (_, draft, lastTransitionTime) => {
  expect(stampConditions([draft], [held("Ready")], "now")).toEqual([{ ...draft, lastTransitionTime }]);
});

test("merging keeps other conditions and their order", () => {
  const merged = mergeConditions([condition("C", true, "", ""), condition("A", false, "", "")], [held("A"), held("B")]);
  expect(merged.map(({ type }) => type)).toEqual(["A", "B", "C"]);
  expect(["A", "B", "C", "D"].map((type) => isTrue(merged, type))).toEqual([false, true, true, false]);
});

test("messages are bounded, and times are whole seconds", () => {
  expect(condition("A", true, "", "x".repeat(9_999)).message).toHaveLength(MAX_MESSAGE_LENGTH);
  expect(timestamp(new Date(1_999))).toBe("1970-01-01T00:00:01Z");
});
