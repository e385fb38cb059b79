/**
 * The price of each kind of step, in units of about a nanosecond on a modest core. Work is counted and never timed,
 * so that the same input has the same result on every hub, however busy it is.
 */
const COST = {
  /** One Work that differs from the others, apart from its size. */
  variant: 12_000,
  /** One overrider, or one edit of a file, apart from what it reads and writes. */
  edit: 2_500,
  /** Testing one cluster against one requirement of a rule. */
  check: 150,
  /** Copying, checking or serialising one value or key. */
  value: 350,
  /** Passing one item in a search. */
  item: 20,
  /** Copying or hashing one character. */
  char: 2,
  /** Reading one character with a parser or a regular expression. */
  parsedChar: 30,
  jsonToken: 300,
  yamlToken: 2_000,
} as const;

export const MAX_RENDER_COST = 700_000_000;

/** Ends a workload's whole render, where a Problem holds back only the clusters that it concerns. */
export class OverBudget extends Error {
  override readonly name = "OverBudget";
}

/** What one workload's render may still spend. Rendering never yields, so this bounds how long the hub stands still. */
export class Budget {
  #left = MAX_RENDER_COST;

  get left(): number {
    return this.#left;
  }

  /** Call it before the work that it pays for, wherever the amount is known by then. */
  spend(step: keyof typeof COST, count = 1): void {
    this.spendUnits(COST[step] * count);
  }

  spendUnits(units: number): void {
    this.#left -= units;
    if (this.#left < 0) throw new OverBudget("rendering this workload takes more work than the hub allows for one");
  }
}
