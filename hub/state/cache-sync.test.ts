import { expect, test } from "vitest";
import { hasCaughtUp, isListedSince, sharesOneList } from "./cache-sync.ts";

const snapshot = { version: "100", works: new Map([["es/web", { uid: "u1", resourceVersion: "90" }]]) };
const held = (name, uid, resourceVersion) => ({ metadata: { namespace: "es", name, uid, resourceVersion } });

test.each([
  ["the same", [held("web", "u1", "90")], [], true],
  ["a later edit", [held("web", "u1", "101")], [], true],
  ["a later Work", [held("web", "u1", "90"), held("new", "u2", "101")], [], true],
  ["a later deletion", [], ["u1"], true],
  ["a later namesake", [held("web", "u2", "102")], ["u1"], true],
  ["an older version", [held("web", "u1", "9")], [], false],
  ["an older namesake", [held("web", "u0", "80")], [], false],
  ["a Work that has been deleted", [held("web", "u1", "90"), held("old", "u2", "50")], [], false],
  ["no sign of a Work yet", [], [], false],
  ["the deletion of an older namesake alone", [], ["u0"], false],
])("a cache with %s", (_name, cached, gone, expected) => {
  expect(hasCaughtUp(snapshot, cached, new Set(gone))).toBe(expected);
});

test.each([
  ["one agent of a thousand", [10], 10_000, false],
  ["a tenth of them", Array(100).fill(10), 10_000, false],
  ["all of them", Array(1_000).fill(10), 10_000, false],
  ["all of a fleet without Works", Array(1_000).fill(0), 0, true],
])("one list is shared by %s", (_name, sizes, all, expected) => expect(sharesOneList(sizes, all)).toBe(expected));

test.each([
  ["the agent has been silent since before it", 900, 2_000, true],
  ["another replica has spoken since", 1_001, 2_000, false],
  ["the agent does not say", Number.NaN, 2_000, false],
  ["a large fleet is still returning", 900, 300_000, true],
  ["it is old", 900, 602_000, false],
])("the cache's own list will do, or not, where %s", (_name, heardAtMs, nowMs, willDo) => {
  expect(isListedSince(1_000, heardAtMs, nowMs)).toBe(willDo);
});
