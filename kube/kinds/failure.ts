import { truncate } from "../meta/errors.ts";

const MAX_PROBLEM_LENGTH = 500;

/** The reason of every condition that tells of an InterpreterError. */
export const INTERPRETER_FAILED = "InterpreterFailed";

/** A script may only have run out of time on a busy machine, so a failed answer is asked for again after this long. */
export const INTERPRETER_RETRY_MS = 60_000;

export interface FailedAnswer {
  /** The script or rule, as in `ResourceInterpreterCustomization flink`. */
  readonly source: string;
  /** What it was asked, in its own words, as in `GetReplicas` or `healthy`. */
  readonly operation: string;
  readonly line?: number | undefined;
}

/** A script or a rule gave no usable answer. Only the object that was asked about fails. */
export class InterpreterError extends Error implements FailedAnswer {
  override readonly name = "InterpreterError";
  readonly source: string;
  readonly operation: string;
  readonly line: number | undefined;

  constructor({ source, operation, line }: FailedAnswer, problem: string, options?: ErrorOptions) {
    const where = line === undefined ? operation : `${operation}, line ${line}`;
    super(`${source}: ${where}: ${truncate(problem, MAX_PROBLEM_LENGTH)}`, options);
    this.source = source;
    this.operation = operation;
    this.line = line;
  }
}

/** The answer, or the failure as a value, for a caller that must go on. Any other error is thrown. */
export function attempt<T>(ask: () => T): T | InterpreterError {
  try {
    return ask();
  } catch (error) {
    if (error instanceof InterpreterError) return error;
    throw error;
  }
}

/** The answer, or undefined if it fails. For a caller that only displays it, where the plan tells of the failure. */
export function unlessFailing<T>(ask: () => T): T | undefined {
  const answer = attempt(ask);
  return answer instanceof InterpreterError ? undefined : answer;
}
