import { expect, test } from "vitest";
import { shareApis } from "./api-lists.ts";

const api = (groupVersion, ...kinds) => ({ groupVersion, resources: kinds.map((kind) => ({ name: "any", kind })) });

test("clusters share the group versions that they serve alike, and no others", () => {
  const facts = (...batch) => ({ apiEnablements: [api("apps/v1", "Deployment"), api("batch/v1", ...batch)] });
  const [east, west] = [facts("Job"), facts("Job", "CronJob")];
  shareApis(east);
  shareApis(west);

  expect(west.apiEnablements[0]).toBe(east.apiEnablements[0]);
  expect([east, west]).toEqual([facts("Job"), facts("Job", "CronJob")]);
});

test.each([
  ["no status", undefined],
  ["no list", {}],
  ["a text for a list", { apiEnablements: "all" }],
  ["entries of any shape", { apiEnablements: [null, 1, []] }],
  ["an entry too large to keep", { apiEnablements: [api("v1", "x".repeat(2 ** 20))] }],
])("leaves %s as it is", (_, facts) => {
  const before = structuredClone(facts);
  shareApis(facts);

  expect(facts).toStrictEqual(before);
});
