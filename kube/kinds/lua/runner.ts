import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { parseJson } from "../../meta/json.ts";
import type { Manifest } from "../../meta/objects.ts";
import { InterpreterError } from "../failure.ts";
import { Breaker, Resting } from "./breaker.ts";
import { createLibrary } from "./library.ts";
import { type Sandbox, ScriptFailure } from "./sandbox.ts";
import { BadValue } from "./values.ts";

export interface Question<T> {
  /** The object that is asked about, and then the function's other arguments. */
  readonly args: readonly [Manifest, ...unknown[]];
  readonly results?: number;
  readonly models?: readonly unknown[];
  readonly nowMs?: number;
  /** Checks what the function returned, and throws a BadValue if that is not what its operation asks for. */
  readonly read: (...results: unknown[]) => T;
}

/** Runs one script's function. Throws an InterpreterError. */
export type Ask = <T>(question: Question<T>) => T;

export interface Prepared {
  readonly ask: Ask;
  /** Why the script cannot be used at all. `ask` then throws this. */
  readonly error: InterpreterError | undefined;
}

const REMEMBERED_BYTES = 4 * 2 ** 20;
const BYTES_PER_ANSWER = 200;

/** Runs scripts, and remembers their latest answers: a plan asks the same question many times over. */
export class Runner {
  readonly #sandbox: Sandbox;
  readonly #answers = new LRUCache<string, string | ScriptFailure>({
    maxSize: REMEMBERED_BYTES,
    sizeCalculation: (answer) => BYTES_PER_ANSWER + (typeof answer === "string" ? answer.length : 1_000),
  });

  constructor(sandbox: Sandbox) {
    this.#sandbox = sandbox;
  }

  /** `source` names the customization in errors, and `name` is the function that the script must define. */
  prepare(source: string, name: string, script: string): Prepared {
    const errorOf = (failure: ScriptFailure | BadValue): InterpreterError => {
      const line = failure instanceof ScriptFailure ? failure.line : undefined;
      return new InterpreterError({ source, operation: name, line }, failure.message);
    };
    const loaded = this.#sandbox.run({ script, name, library: createLibrary(Date.now) });
    // A busy machine can make any call late, so lateness is never a lasting answer.
    const error = loaded instanceof ScriptFailure && loaded.limit !== "timeMs" ? errorOf(loaded) : undefined;
    const breaker = new Breaker();
    const scriptKey = hash("sha256", `${name} ${script}`, "base64url");

    const ask: Ask = ({ args, results, models, nowMs, read }) => {
      if (error) throw error;
      const key = hash("sha256", scriptKey + JSON.stringify(args), "base64url");
      let answer = this.#answers.get(key);
      if (answer === undefined) {
        let hasReadClock = false;
        const library = createLibrary(() => {
          hasReadClock = true;
          return nowMs ?? Date.now();
        });
        const outcome = breaker.run(args[0].metadata?.namespace ?? "", () =>
          this.#sandbox.run({ script, name, args, results, models, library }),
        );
        answer = outcome instanceof ScriptFailure ? outcome : JSON.stringify(outcome);
        const mayPass = outcome instanceof Resting || (outcome instanceof ScriptFailure && outcome.limit === "timeMs");
        if (!hasReadClock && !mayPass) this.#answers.set(key, answer);
      }
      if (answer instanceof ScriptFailure) throw errorOf(answer);
      try {
        return read(...parseJson<unknown[]>(answer).map((result) => result ?? undefined));
      } catch (cause) {
        throw cause instanceof BadValue ? errorOf(cause) : cause;
      }
    };
    return { ask, error };
  }
}
