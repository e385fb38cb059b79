import { writeFileSync } from "node:fs";
import { Argument, Command } from "commander";
import { type BenchOptions, runBench } from "../bench/bench.ts";
import { drawChart } from "../bench/chart.ts";
import { mergeReports, type Report, readReport, SCENARIOS, type ScenarioName } from "../bench/results.ts";
import { formatReport } from "../bench/table.ts";
import { reportFailure } from "../bootstrap/progress.mjs";
import { userPath, wholeNumber } from "../flags.ts";

const count = wholeNumber(1, 100_000);

function print(report: Report, json: boolean | undefined): void {
  console.log(json ? JSON.stringify(report, null, 2) : formatReport(report));
}

const program = new Command("npm run bench --")
  .description("Measure Towline on fresh local fleets, against the floor and the targets. Use a quiet machine.")
  .enablePositionalOptions()
  .addArgument(new Argument("[scenarios...]", "which to run; the default is all").choices(SCENARIOS))
  .option(
    "--workloads <count>",
    "speed: 500; growth: 5000, against a tenth of that; tenants: 2000; fleet, replicas: 10 for each agent; services: 200; web: 5000",
    count,
  )
  .option("--agents <count>", "fleet, replicas, bundle, web: how many simulated agents", count, 1_000)
  .option("--runs <count>", "how many runs to take the median of", count, 3)
  .option("--samples <count>", "speed: how many changes to take each median of", count, 40)
  .option("--idle <seconds>", "how long to count idle writes, or idle bytes", count, 30)
  .option("--profile <dir>", "write CPU profiles of the hub and the agents there; it slows them", userPath)
  .option("--json", "print every run's figures as JSON; with `npm run -s`, nothing else is printed to stdout")
  .action((scenarios: ScenarioName[], { json, ...options }: BenchOptions & { json?: boolean }) =>
    runBench(scenarios.length > 0 ? scenarios : SCENARIOS, options, (report) => print(report, json)),
  );

program
  .command("report")
  .description("show results that were saved from --json, taking comparable runs together")
  .argument("<files...>")
  .option("--chart <file>", "also write an SVG chart", userPath)
  .action((files: string[], { chart }: { chart?: string }) => {
    const report = mergeReports(files.map((file) => readReport(userPath(file))));
    if (chart) writeFileSync(chart, drawChart(report));
    print(report, false);
  });

await program.parseAsync().catch(reportFailure);
// A measurement that was cut short may still be waiting. A pipe takes its output asynchronously.
process.stdout.write("", () => process.exit());
