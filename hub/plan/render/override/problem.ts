import { OverBudget } from "../budget.ts";

/** Why an overrider cannot be applied. Its message reaches a condition, so it never holds a value. */
export class Problem extends Error {
  override readonly name = "Problem";
}

const MAX_PATH_SHOWN = 256;

/** Runs one step, and puts its path before any problem that it has. */
export function at<T>(path: string, step: () => T): T {
  try {
    return step();
  } catch (error) {
    const shown = path.length > MAX_PATH_SHOWN ? `${path.slice(0, MAX_PATH_SHOWN)}…` : path;
    if (error instanceof Problem) throw new Problem(`at "${shown}": ${error.message}`);
    if (error instanceof OverBudget) throw new OverBudget(`at "${shown}": ${error.message}`);
    if (error instanceof RangeError) throw new Problem(`at "${shown}": it is too large or too deeply nested`);
    throw error;
  }
}
