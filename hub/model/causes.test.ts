import { expect, test } from "vitest";
import { describeGroup } from "../../kube/api/causes.ts";
import { groupCauses, storedCauses, summariseCauses } from "./causes.ts";

const crash = (code, count = 2) => ({ reason: "CrashLoop", message: `code ${code}`, count });
const identifier = { group: "apps", version: "v1", kind: "Deployment", namespace: "shop", name: "web" };
const work = (cluster, causes, { generation = 1, content } = {}) => ({
  metadata: { namespace: `karmada-es-${cluster}`, generation },
  content,
  status: { conditions: [{ type: "Applied", observedGeneration: 1 }], manifestStatuses: [{ identifier, causes }] },
});

test("clusters that say the same are one group, and a report on an earlier spec is left out", () => {
  const works = [work("b", [crash(2, 9), crash(1)]), work("a", [crash(1)]), work("c", [crash(1)], { generation: 2 })];
  expect(groupCauses([...works, undefined]).map(describeGroup)).toEqual([
    "a, b: CrashLoop: code 1 (4 pods)",
    "b: CrashLoop: code 2 (9 pods)",
  ]);
});

test("a Bundle's cause names its object", () => {
  expect(groupCauses([work("a", [crash(1, 1)], { content: "hash" })]).map(describeGroup)).toEqual([
    "a: Deployment shop/web: CrashLoop: code 1 (1 pod)",
  ]);
});

test("what is stored stays small and valid, whatever 1,000 agents send", () => {
  const works = Array.from({ length: 1_000 }, (_, at) =>
    work(`c${at}`, [crash("x".repeat(9_000), 2 ** 30), crash(at)]),
  );
  const stored = storedCauses(works);
  expect(JSON.stringify(stored).length).toBeLessThan(1_000);
  expect(stored[0]).toMatchObject({ clusterCount: 1_000, count: 2 ** 31 - 1 });
  expect(describeGroup(stored[0])).toMatch(/^c0, c1, c10, c100, c101 and 995 more: /);
  expect(storedCauses([work("a")])).toBeUndefined();
});

test("one line has the commonest cause, and counts the others", () => {
  expect(summariseCauses([crash(1), crash(2)])).toBe("CrashLoop: code 1 (2 pods), and 1 more cause");
  expect(summariseCauses(undefined)).toBeUndefined();
});
