import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { Argument, Command, InvalidArgumentError } from "commander";
import { type BenchOptions, runBench } from "../bench/bench.ts";
import { drawChart } from "../bench/chart.ts";
import { mergeReports, type Report, readReport, SCENARIOS, type ScenarioName } from "../bench/results.ts";
import { formatReport } from "../bench/table.ts";
import { reportFailure } from "../bootstrap/progress.mjs";
import { USER_DIR } from "../checkout.mjs";

const MAX_COUNT = 100_000;

function count(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= MAX_COUNT) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 1 to ${MAX_COUNT}.`);
}

function path(text: string): string {
  if (text === "") throw new InvalidArgumentError("Give a path.");
  return resolve(USER_DIR, text);
}

function print(report: Report, json: boolean | undefined): void {
  console.log(json ? JSON.stringify(report, null, 2) : formatReport(report));
}

const program = new Command("npm run bench --")
  .description("Measure Towline on fresh local fleets, against the floor and the targets. Use a quiet machine.")
  .enablePositionalOptions()
  .addArgument(new Argument("[scenarios...]", "which to run; the default is all").choices(SCENARIOS))
  .option("--workloads <count>", "speed: 500; growth: 5000, against a tenth of that; fleet: 10 for each agent", count)
  .option("--agents <count>", "fleet: how many simulated agents", count, 1_000)
  .option("--runs <count>", "how many runs to take the median of", count, 3)
  .option("--samples <count>", "speed: how many changes to take each median of", count, 40)
  .option("--idle <seconds>", "how long to count idle writes", count, 30)
  .option("--profile <dir>", "write CPU profiles of the hub and the agents there; it slows them", path)
  .option("--json", "print every run's figures as JSON; with `npm run -s`, nothing else is printed to stdout")
  .action((scenarios: ScenarioName[], { json, ...options }: BenchOptions & { json?: boolean }) =>
    runBench(scenarios.length > 0 ? scenarios : SCENARIOS, options, (report) => print(report, json)),
  );

program
  .command("report")
  .description("show results that were saved from --json, taking comparable runs together")
  .argument("<files...>")
  .option("--chart <file>", "also write an SVG chart", path)
  .action((files: string[], { chart }: { chart?: string }) => {
    const report = mergeReports(files.map((file) => readReport(resolve(USER_DIR, file))));
    if (chart) writeFileSync(chart, drawChart(report));
    print(report, false);
  });

await program.parseAsync().catch(reportFailure);
// A measurement that was cut short may still be waiting. A pipe takes its output asynchronously.
process.stdout.write("", () => process.exit());
