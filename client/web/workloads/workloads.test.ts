import { describe, expect, test } from "vitest";
import type { Json } from "../../../test/support/server.ts";
import { appended, MOST_LINES } from "./log-tail.ts";
import { matrixOf, moved, NAME_COLUMN, rowsOf, worstFirst } from "./matrix-model.ts";
import { mayHavePods, podTone, shortened } from "./values.ts";

function workload(kind: string, key: string, clusters: string[], ready = true): Json {
  const [name, namespace = ""] = key.split("/").reverse();
  const placements = clusters.map((cluster) => ({ cluster, applied: true, observed: true, health: ready ? 1 : 2 }));
  return { ref: { apiVersion: "v1", kind, namespace, name }, labels: { app: name }, conditions: [], ready, placements };
}

const CLUSTERS: Json[] = [
  { name: "c2", labels: { env: "prod" } },
  { name: "c10", labels: { env: "prod" } },
  { name: "c1", labels: { env: "test" } },
  { name: "idle", labels: {} },
];
const ROWS = rowsOf([
  workload("Deployment", "shop/web", ["c10", "c1"], false),
  workload("Bundle", "shop/app", ["c2"]),
  workload("ClusterBundle", "ingress", ["c1", "c2", "c10"]),
  workload("Deployment", "zoo/waiting", [], false),
]);
const NONE = { search: "", namespace: "", kind: "", health: "", clusters: "" };
const names = (items: Json[]): string => items.map(({ name }) => name).join(" ");

describe("the matrix", () => {
  test.each([
    [{}, "ingress shop/app shop/web zoo/waiting", "c1 c2 c10 idle"],
    [{ namespace: "shop" }, "shop/app shop/web", "c1 c2 c10"],
    [{ kind: "bundles" }, "ingress shop/app", "c1 c2 c10"],
    [{ kind: "Deployment", health: "unwell" }, "shop/web zoo/waiting", "c1 c10"],
    [{ search: "APP=web" }, "shop/web", "c1 c10"],
    [{ clusters: "env=test" }, "ingress shop/web", "c1"],
    [{ clusters: "env=prod", health: "healthy" }, "ingress shop/app", "c2 c10"],
    [{ search: "typo" }, "", ""],
  ])("%j leaves the rows %j and the columns %j", (filters, rows, columns) => {
    const matrix = matrixOf(ROWS, CLUSTERS, { ...NONE, ...filters });
    expect([names(matrix.rows), names(matrix.columns)]).toEqual([rows, columns]);
  });

  test("someone who may list no clusters gets those that the workloads name", () => {
    expect(names(matrixOf(ROWS, [], NONE).columns)).toBe("c1 c2 c10");
  });

  test("the worst rows come first, and the rest stay in order of name", () => {
    expect(names(worstFirst(ROWS))).toBe("shop/web zoo/waiting ingress shop/app");
  });

  const places = new Map(["c1", "c2", "c10"].map((name, at) => [name, at]));
  test.each([
    [[2, 0], "ArrowRight", [2, 2]],
    [[2, 2], "ArrowRight", [2, 2]],
    [[2, 0], "ArrowLeft", [2, NAME_COLUMN]],
    [[0, 2], "ArrowDown", [1, 1]],
    [[0, 0], "ArrowDown", [1, NAME_COLUMN]],
    [[0, 1], "ArrowUp", [0, 1]],
    [[0, 1], "PageDown", [3, NAME_COLUMN]],
    [[0, NAME_COLUMN], "End", [0, 2]],
    [[0, 2], "Home", [0, NAME_COLUMN]],
    [[0, 0], "Tab", undefined],
  ])("from %j, %s leads to %j", ([row, column], key, to) => {
    expect(moved({ row, column }, key, ROWS, places)).toEqual(to && { row: to[0], column: to[1] });
  });
});

test("a log keeps its last lines, and marks where some were skipped", () => {
  const line = { cluster: "east", pod: "web", text: "line" };
  const full = appended(undefined, { lines: Array(MOST_LINES).fill(line), skipped: 0 });
  const next = appended(full, { lines: [line], skipped: 7 });
  expect([next.length, next[0].number]).toEqual([MOST_LINES, 3]);
  expect(next.at(-2)).toMatchObject({ text: expect.stringContaining("7 lines"), isError: true });
});

test.each([
  ["Running", true, "good"],
  ["Running", false, "busy"],
  ["Completed", false, "good"],
  ["Init:0/2", false, "busy"],
  ["Init:CrashLoopBackOff", false, "bad"],
  ["OOMKilled", false, "bad"],
])("a pod that is %s, with readiness %s, is %s", (status, isReady, tone) => {
  expect(podTone({ status, isReady })).toBe(tone);
});

test("a long name keeps both its ends", () => {
  expect(["store-eu-west-12", "east"].map((name) => shortened(name, 10))).toEqual(["stor…st-12", "east"]);
});

test.each([
  ["apps/v1", "Deployment", "shop", true],
  ["example.com/v1", "Database", "shop", true],
  ["towline.dev/v1", "ClusterBundle", "", true],
  ["v1", "ConfigMap", "shop", false],
  ["example.com/v1", "Widget", "", false],
])("whether %s %s in %j may have pods is %s", (apiVersion, kind, namespace, may) => {
  expect(mayHavePods({ apiVersion, kind, namespace, name: "any" })).toBe(may);
});
