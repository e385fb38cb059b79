import { type CustomizationSpec, SCRIPT_FUNCTIONS, type ScriptField } from "../../api/customization.ts";
import { canonicalJson } from "../../meta/json.ts";
import type { InterpreterError } from "../failure.ts";
import { type Answers, describeOrigin, type Layer } from "../layers.ts";
import { OPERATIONS } from "./operations.ts";
import { Runner } from "./runner.ts";
import { Sandbox } from "./sandbox.ts";
import { loadWasm } from "./wasm.ts";

export interface ScriptSource {
  readonly metadata: { readonly name: string };
  readonly spec: Pick<CustomizationSpec, "customizations">;
}

export interface Compiled {
  /** A script that is among the `errors` answers by throwing its error, so that its workloads are held. */
  readonly rules: Answers;
  readonly errors: readonly InterpreterError[];
}

/** A script that is never run, because the customization `by` has one for the same operation. */
export interface Shadowed {
  readonly name: string;
  readonly field: ScriptField;
  readonly by: string;
}

export interface Merged extends Compiled {
  /** One for each customization, with only those of its answers that count. */
  readonly layers: readonly Layer[];
  readonly shadowed: readonly Shadowed[];
}

/** An empty script is none, as in Karmada. */
function scriptsOf({ spec }: ScriptSource): [ScriptField, string][] {
  return (Object.keys(SCRIPT_FUNCTIONS) as ScriptField[]).flatMap((field) => {
    const script = spec.customizations[field]?.luaScript;
    return script ? [[field, script]] : [];
  });
}

/** Every dependency that any of them gives, once and in a fixed order. */
function united(all: readonly Answers[]): Answers["dependencies"] {
  return (manifest) => {
    const found = all.flatMap(({ dependencies }) => dependencies?.(manifest) ?? []);
    const byKey = new Map(found.map((each) => [canonicalJson(each), each]));
    return [...byKey].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, each]) => each);
  };
}

/** Turns ResourceInterpreterCustomizations into answers about a kind. Keep a result: it holds its scripts' breakers. */
export class Scripts {
  readonly #runner: Runner;

  constructor(sandbox: Sandbox) {
    this.#runner = new Runner(sandbox);
  }

  compile(customization: ScriptSource): Compiled {
    return this.compileAll([customization]);
  }

  /** For the customizations of one kind. Of each operation the first by name counts, but dependencies add up. */
  compileAll(customizations: readonly ScriptSource[]): Merged {
    const errors: InterpreterError[] = [];
    const shadowed: Shadowed[] = [];
    const takenBy = new Map<ScriptField, string>();
    const byName = customizations.toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
    const own = byName.map((customization): Layer => {
      const origin = { type: "script", name: customization.metadata.name } as const;
      const answers: Answers = {};
      for (const [field, script] of scriptsOf(customization)) {
        const { ask, error } = this.#runner.prepare(describeOrigin(origin), SCRIPT_FUNCTIONS[field], script);
        if (error) errors.push(error);
        const by = field === "dependencyInterpretation" ? undefined : takenBy.get(field);
        if (by !== undefined) shadowed.push({ name: origin.name, field, by });
        else {
          takenBy.set(field, origin.name);
          Object.assign(answers, OPERATIONS[field](ask, script));
        }
      }
      return { origin, answers };
    });
    const dependencies = united(own.map(({ answers }) => answers));
    const layers = own.map(({ origin, answers }) => ({
      origin,
      answers: answers.dependencies ? { ...answers, dependencies } : answers,
    }));
    return { layers, rules: Object.assign({}, ...layers.map(({ answers }) => answers)), errors, shadowed };
  }
}

export async function startScripts(): Promise<Scripts> {
  return new Scripts(new Sandbox(await loadWasm()));
}
