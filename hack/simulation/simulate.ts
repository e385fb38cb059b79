import { simulateQuota } from "./planner/quota.ts";
import { simulateBundles, simulatePlanner } from "./planner/scenario.ts";
import { simulateServices } from "./planner/services.ts";
import { simulateStuck } from "./planner/stuck.ts";
import { Random } from "./random.ts";
import type { Trace } from "./trace.ts";
import { type Advance, onVirtualTime } from "./virtual-time.ts";
import { simulateWorks } from "./works/scenario.ts";

export type Scenario = "works" | "planner" | "bundles" | "quota" | "stuck" | "services";

export const SCENARIOS: Record<Scenario, (random: Random, advance: Advance) => Promise<Trace>> = {
  works: simulateWorks,
  planner: simulatePlanner,
  bundles: simulateBundles,
  quota: simulateQuota,
  stuck: simulateStuck,
  services: simulateServices,
};

const TAIL_LINES = 40;

/** Runs one seed. The same seed gives the same trace, as long as the code is the same. */
export function simulate(scenario: Scenario, seed: number): Promise<Trace> {
  const random = new Random(seed);
  return onVirtualTime(random, (advance) => SCENARIOS[scenario](random, advance));
}

export function describeFailure(scenario: Scenario, seed: number, { violation, lines }: Trace): string {
  const rerun = `For the whole trace: npm run simulate -- ${scenario} --seed ${seed}`;
  return [`Seed ${seed}: ${violation}`, ...lines.slice(-TAIL_LINES), rerun].join("\n");
}
