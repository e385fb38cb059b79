import { expect, test } from "vitest";
import { summarise } from "./summary.ts";

function standing(ordinal, health, part = {}) {
  const wanted = { resource: { apiVersion: "v1", plural: "things" }, ref: { kind: "Thing", name: `t${ordinal}` } };
  return { part: { ordinal, wanted, phase: "rest", ...part }, seen: { health }, isApplied: true };
}
const none = { healthy: 0, progressing: 0, unhealthy: 0, unknown: 0 };
const listed = (standings) => summarise(standings, undefined).statuses.map(({ identifier }) => identifier.ordinal);

test.each([
  ["healthy", {}, "healthy"],
  ["of unknown health", { seen: { health: "Unknown" } }, "unknown"],
  ["healthy on the last revision", { isApplied: false }, "progressing"],
  ["healthy by a status that is behind", { seen: { health: "Healthy", observed: false } }, "progressing"],
  ["not made yet", { seen: undefined }, "progressing"],
  ["waiting for a webhook", { failure: { isWaiting: true } }, "progressing"],
  ["suspended", { failure: { reason: "Suspended" } }, "progressing"],
  ["refused", { failure: { reason: "Forbidden" } }, "unhealthy"],
])("an object that is %s", (_, state, counted) => {
  expect(summarise([{ ...standing(0, "Healthy"), ...state }], undefined).tally).toEqual({ ...none, [counted]: 1 });
});

test("a hook that runs or has failed counts as an object, and the default namespace does not", () => {
  const standings = [standing(-1, "Healthy")];
  expect(summarise(standings, { isWaiting: true }).tally).toEqual({ ...none, progressing: 1 });
  expect(summarise(standings, { reason: "HookFailed" }).tally).toEqual({ ...none, unhealthy: 1 });
});

test("of the healthy objects, only workloads and data are listed", () => {
  const parts = [{}, { phase: "workloads" }, { isData: true }];
  expect(listed(parts.map((part, at) => standing(at, "Healthy", part)))).toEqual([1, 2]);
});

test("an unhealthy object is listed, however many progressing ones come before it", () => {
  const slow = Array.from({ length: 500 }, (_, at) => standing(at, "Progressing"));
  const ordinals = listed([...slow, standing(500, "Unhealthy")]);
  expect([ordinals.length, ordinals[0]]).toEqual([20, 500]);
});
