import { expect, test } from "vitest";
import { drawChart } from "./chart.ts";
import { Display } from "./display.ts";
import { samplesOf } from "./meters.ts";
import { mergeReports, readReport } from "./results.ts";
import { endpointsAt, PODS, progressOf, STEPS } from "./rolling-restart.ts";
import { addStates } from "./swarm/protocol.ts";
import { findingsOf, formatReport } from "./table.ts";

const saved = (figures: Record<string, number>, title = "small") => ({
  machine: "a machine",
  results: [{ scenario: "speed" as const, title, runs: [{ figures, writes: {} }] }],
});
const report = mergeReports([
  saved({ fanOutRatio: 9, changeRatio: 1, repairRatio: 1, idleWrites: 0 }),
  saved({ fanOutRatio: 2, changeRatio: 1, repairRatio: 1, idleWrites: 2 }),
  saved({ fanOutRatio: 1, changeRatio: 9, repairRatio: 0, idleWrites: 0 }),
  saved({ fanOutRatio: 50 }, "<large>"),
]);

test("comparable runs are judged by their median, and what must never happen by the worst", () => {
  expect(
    report.results.map((result) => findingsOf(result).map((each) => [each.key, each.value, each.verdict])),
  ).toEqual([
    [
      ["fanOutRatio", 2, "met"],
      ["changeRatio", 1, "met"],
      ["repairRatio", 1, "MISSED"],
      ["idleWrites", 2, "MISSED"],
    ],
    [["fanOutRatio", 50, "MISSED"]],
  ]);
  expect(formatReport(report)).toMatch(/fan-out ÷ floor +2 +2\.5 +met +9 {2}2 {2}1\n/);
});

test("the chart marks misses, keeps a long bar inside, and escapes text", () => {
  const svg = drawChart(report);
  const bars = [...svg.matchAll(/class="(met|missed)".*? width="(\d+)"/g)].map(
    ([, style, width]) => `${style} ${width}`,
  );
  expect(bars).toEqual(["met 192", "met 133", "missed 267", "missed 300"]);
  expect(svg).toContain("&lt;large>");
});

test("a file that holds no results is refused by name", () => {
  expect(() => readReport("package.json")).toThrow("cannot read results from package.json");
});

test("a metric is not confused with one whose name it begins", () => {
  expect(samplesOf('# HELP a x\na{verb="PUT",sub=""} 1e+06\na_total 5\na 2\n', "a")).toEqual([
    { labels: { verb: "PUT", sub: "" }, value: 1e6 },
    { labels: {}, value: 2 },
  ]);
});

test.each([
  [false, "==> speed: fan-out  0/4\n"],
  [true, "\r\x1b[K==> speed: fan-out  [........\r\x1b[K"],
])("progress, where isTTY is %s", (isTTY, expected) => {
  const written: unknown[] = [];
  const display = new Display({ isTTY, columns: 30, write: (text: unknown) => written.push(text) > 0 });
  display.heading = "speed";
  display.step("fan-out", 4);
  display.end();
  expect(written.join("")).toBe(expected);
});

test("simulated agents in several processes are counted together, and the last of them sets the time", () => {
  const at = (count: number, lastAtMs: number) => ({ count, lastAtMs });
  const first = {
    connected: 2,
    streams: at(3, 90),
    orders: 5,
    stallMs: 30,
    contents: at(1, 20),
    images: { old: at(2, 10), new: at(1, 40) },
  };
  const second = {
    connected: 1,
    streams: at(1, 70),
    orders: 2,
    stallMs: 40,
    contents: at(1, 30),
    images: { new: at(1, 60), newer: at(1, 80) },
  };
  expect(addStates(first, second)).toEqual({
    connected: 3,
    streams: at(4, 90),
    orders: 7,
    stallMs: 40,
    contents: at(2, 30),
    images: { old: at(2, 10), new: at(2, 60), newer: at(1, 80) },
  });
});

test("a rolling restart replaces every pod, keeps as many ready, and shows progress at each step", () => {
  const steps = Array.from({ length: STEPS + 1 }, (_, step) => endpointsAt(7, step));
  expect(steps.map((each) => each.filter(({ conditions }) => conditions.ready).length)).toEqual(steps.map(() => PODS));
  expect(steps.map(progressOf)).toEqual([0, 25, 50, 100, 125, 175, 200, 250, 275, 300]);
  expect(steps.at(-1)?.filter(({ addresses }) => steps[0]?.some((old) => old.addresses[0] === addresses[0]))).toEqual(
    [],
  );
});
