import { expect, test } from "vitest";
import { nextSuspects } from "./suspects.ts";

const ref = { name: "web" };
const [UNWELL, WELL] = [new Map([["web", ref]]), new Map()];
const [CRASH, QUOTA] = [{ reason: "CrashLoop" }, { reason: "QuotaExceeded" }];
const having = (...causes) => new Map([["web", { ref, causes, dueMs: undefined }]]);

test("the grace runs from the first sight, and a workload that recovers within it is forgotten", () => {
  const first = nextSuspects(new Map(), UNWELL, 0);
  expect(nextSuspects(first, UNWELL, 3_000).get("web")).toEqual({ ref, causes: [], dueMs: 5_000 });
  expect(nextSuspects(first, WELL, 3_000).size).toBe(0);
});

test("a relapse has its crash loop back at once, for ten minutes, and no other cause", () => {
  const well = nextSuspects(having(CRASH, QUOTA), WELL, 0);
  expect(nextSuspects(well, UNWELL, 9_000).get("web")).toEqual({ ref, causes: [CRASH], dueMs: 9_000 });
  expect(nextSuspects(well, UNWELL, 600_000).get("web")).toEqual({ ref, causes: [], dueMs: 605_000 });
  expect(nextSuspects(having(QUOTA), WELL, 0).size).toBe(0);
});
