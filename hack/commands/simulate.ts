import { Argument, Command, Option } from "commander";
import { reportFailure } from "../bootstrap/progress.mjs";
import { wholeNumber } from "../flags.ts";
import { describeFailure, SCENARIOS, type Scenario, simulate } from "../simulation/simulate.ts";

const MAX_TRACES = 3;
const number = wholeNumber(1, 2 ** 31 - 1);

async function runOne(scenario: Scenario, seed: number): Promise<void> {
  const { lines, violation } = await simulate(scenario, seed);
  console.log(lines.join("\n"));
  if (violation) throw new Error(`seed ${seed}: ${violation}`);
  console.log(`Seed ${seed} passed`);
}

async function runMany(scenario: Scenario, from: number, count: number): Promise<void> {
  const startedMs = performance.now();
  let failures = 0;
  for (let seed = from; seed < from + count; seed++) {
    const trace = await simulate(scenario, seed);
    if (!trace.violation) continue;
    console.log(
      ++failures <= MAX_TRACES ? `${describeFailure(scenario, seed, trace)}\n` : `Seed ${seed}: ${trace.violation}`,
    );
  }
  const seconds = ((performance.now() - startedMs) / 1_000).toFixed(1);
  if (failures > 0) throw new Error(`${failures} of ${count} seeds failed, in ${seconds} s`);
  console.log(`${count} seeds passed in ${seconds} s`);
}

await new Command("npm run simulate --")
  .description("Run hub and agents in memory, under random edits and faults.")
  .addArgument(
    new Argument(
      "<scenario>",
      "hand-made Works, templates and policies, those with Bundles, a quota, stuck replicas, or shared Services",
    ).choices(Object.keys(SCENARIOS)),
  )
  .option("--seeds <count>", "how many seeds to run", number, 300)
  .option("--from <seed>", "the first of them", number, 1)
  .addOption(
    new Option("--seed <seed>", "run one seed, and print its trace").argParser(number).conflicts(["seeds", "from"]),
  )
  .action((scenario: Scenario, { seed, seeds, from }: { seed?: number; seeds: number; from: number }) =>
    seed === undefined ? runMany(scenario, from, seeds) : runOne(scenario, seed),
  )
  .parseAsync()
  .catch(reportFailure);
