import { byTarget, type Definition, targetOf, titleOf } from "../api/definitions.ts";
import { jsonEqual } from "../meta/json.ts";
import { groupKind } from "../meta/objects.ts";
import { type Compiled, compileKind, describes, type Findings } from "./definition-layers.ts";
import type { Interpreter } from "./interpreter.ts";

interface OfKind {
  readonly definitions: readonly Definition[];
  readonly compiled: readonly Compiled[];
}

const NOTHING: Findings = { errors: [], shadowed: [] };

/**
 * Gives an interpreter a set of KindRules and scripts, in the hub, the agent and the command line alike. Compiling may
 * have to load an engine, so a change takes effect a moment later, and then for each kind at once.
 */
export class Definitions {
  readonly #interpreter: Interpreter;
  readonly #byKind = new Map<string, OfKind>();
  /** What has been set, and not yet begun on. */
  #wanted: ReadonlyMap<string, readonly Definition[]> | undefined;
  #compiling: Promise<void> | undefined;

  constructor(interpreter: Interpreter) {
    this.#interpreter = interpreter;
    interpreter.addSource((type) => {
      const compiled = this.#byKind.size > 0 ? this.#byKind.get(groupKind(type))?.compiled : undefined;
      return compiled?.flatMap(({ definition, united, layer }) =>
        describes(definition, type) ? [united ?? [], layer].flat() : [],
      );
    });
  }

  /** Whether the interpreter answers by what was last set. */
  get isSettled(): boolean {
    return this.#compiling === undefined;
  }

  async settled(): Promise<void> {
    while (this.#compiling) await this.#compiling;
  }

  /** Replaces them all. Only the kinds whose definitions differ are compiled again, and announced by the interpreter. */
  set(definitions: readonly Definition[]): void {
    if (this.isSettled && definitions.length + this.#byKind.size === 0) return;
    this.#wanted = byTarget(definitions);
    this.#compiling ??= Promise.resolve().then(() => this.#compile());
  }

  findingsOf(definition: Definition): Findings {
    const title = titleOf(definition);
    return (
      this.#byKind.get(targetOf(definition))?.compiled.find((each) => titleOf(each.definition) === title) ?? NOTHING
    );
  }

  /** Each definition that is in effect, with what is wrong with it. */
  list(): Compiled[] {
    return [...this.#byKind.values()].flatMap(({ compiled }) => compiled);
  }

  async #compile(): Promise<void> {
    for (let wanted = this.#wanted; wanted; wanted = this.#wanted) {
      this.#wanted = undefined;
      for (const kind of new Set([...this.#byKind.keys(), ...wanted.keys()])) {
        const definitions = wanted.get(kind);
        if (jsonEqual(definitions, this.#byKind.get(kind)?.definitions)) continue;
        if (definitions) this.#byKind.set(kind, { definitions, compiled: await compileKind(definitions) });
        else this.#byKind.delete(kind);
        this.#interpreter.changed(kind);
      }
    }
    this.#compiling = undefined;
  }
}
