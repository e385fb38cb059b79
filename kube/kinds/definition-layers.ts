import { type Definition, titleOf } from "../api/definitions.ts";
import { isTargetOf, type KindRuleSpec } from "../api/kind-rule.ts";
import { messageOf } from "../meta/errors.ts";
import type { Manifest } from "../meta/objects.ts";
import { compileRule } from "./declared/compile.ts";
import { InterpreterError } from "./failure.ts";
import type { Answers, Layer } from "./layers.ts";
import { loadScripts } from "./lua/load.ts";
import { QUESTIONS, type Question } from "./rules.ts";

/** Turns the rules and scripts of one kind into layers, and says what is wrong with each. */

type KindName = Pick<Manifest, "apiVersion" | "kind">;

export interface Findings {
  /** Why it does not compile. */
  readonly errors: readonly string[];
  /** The questions that it would answer, and that another answers in its place. */
  readonly shadowed: readonly { readonly question: string; readonly by: string }[];
}

export interface Compiled extends Findings {
  readonly definition: Definition;
  readonly layer: Layer;
  /** On the first script that gives dependencies: a layer that gives those of all the scripts, and outranks them. */
  readonly united?: Layer;
}

type Rule = Extract<Definition, { kind: "KindRule" }>;
type Scripts = Exclude<Definition, Rule>;
type Answered = Pick<Compiled, "errors"> & { readonly answers: Answers };

/** Whether a definition is about objects of this kind and version. */
export function describes(definition: Definition, type: KindName): boolean {
  if (definition.kind === "KindRule") return isTargetOf(definition.spec, type);
  return definition.spec.target.apiVersion === type.apiVersion && definition.spec.target.kind === type.kind;
}

/** Answers that only fail. Their workloads are held, where a weaker layer's answers might move or misjudge them. */
function failing(source: string, questions: readonly Question[], errors: readonly string[]): Answers {
  const fail = (operation: Question) => (): never => {
    throw new InterpreterError({ source, operation }, `it does not compile: ${errors.join("; ")}`);
  };
  return Object.fromEntries(questions.map((question) => [question, fail(question)]));
}

async function answersOfRule(name: string, spec: KindRuleSpec): Promise<Answered> {
  const whole = await compileRule(name, spec);
  if (!("errors" in whole)) return { answers: whole.rules, errors: [] };
  const { errors } = whole;
  const source = titleOf({ kind: "KindRule", name });
  const { health, ...rest } = spec;
  const ofHealth = health && failing(source, ["health"], errors);
  // A mistake in an expression is no reason to stop placing the kind.
  const paths = health && (await compileRule(name, rest));
  if (paths && !("errors" in paths)) return { answers: { ...paths.rules, ...ofHealth }, errors };
  const questions: Question[] = ["replicas", "reviseReplicas", "podSpecs", "dependencies"];
  return { answers: { ...failing(source, questions, errors), ...ofHealth }, errors };
}

/** An engine could not be loaded. The other kinds go on. */
function unloaded(definition: Definition, error: unknown): Compiled {
  const [errors, type] = [[messageOf(error)], definition.kind === "KindRule" ? "rule" : "script"] as const;
  const answers = failing(
    titleOf(definition),
    QUESTIONS.filter((each) => each !== "counters"),
    errors,
  );
  return { definition, layer: { origin: { type, name: definition.name }, answers }, errors, shadowed: [] };
}

/** The customizations of one kind in one version. */
async function compileScripts(definitions: readonly Scripts[]): Promise<Compiled[]> {
  const sources = definitions.map(({ name, spec }) => ({ metadata: { name }, spec }));
  const merged = (await loadScripts()).compileAll(sources);
  const givers = merged.layers.filter(({ answers }) => answers.dependencies);
  // Each of these gives the dependencies of them all, so the origin of that answer names them all.
  const united: Layer = {
    origin: { type: "script", name: givers.map(({ origin }) => origin.name).join(", ") },
    answers: { dependencies: givers[0]?.answers.dependencies },
  };
  return definitions.flatMap((definition) => {
    const layer = merged.layers.find(({ origin }) => origin.name === definition.name);
    const errors = merged.errors.filter(({ source }) => source === titleOf(definition)).map(({ message }) => message);
    const shadowed = merged.shadowed
      .filter(({ name }) => name === definition.name)
      .map(({ field, by }) => ({ question: field, by: titleOf({ ...definition, name: by }) }));
    return layer ? { definition, layer, errors, shadowed, ...(layer === givers[0] && { united }) } : [];
  });
}

/** `stronger` are those of its kind that outrank it. */
async function compileKindRule(definition: Rule, stronger: readonly Compiled[]): Promise<Compiled> {
  const { name, spec } = definition;
  const { answers, errors } = await answersOfRule(name, spec);
  const { versions } = spec.target;
  const rivals = stronger.filter(({ definition: other }) => {
    if (other.kind !== "KindRule") return isTargetOf(spec, other.spec.target);
    return !versions || (other.spec.target.versions?.some((each) => versions.includes(each)) ?? true);
  });
  const shadowed = QUESTIONS.flatMap((question) => {
    const winner = answers[question] && rivals.find(({ layer }) => layer.answers[question]);
    return winner ? { question, by: titleOf(winner.definition) } : [];
  });
  return { definition, layer: { origin: { type: "rule", name }, answers }, errors, shadowed };
}

/** Compiles the definitions of one kind, which are in the order of their names. The strongest comes first. Never rejects. */
export async function compileKind(definitions: readonly Definition[]): Promise<Compiled[]> {
  const all: Compiled[] = [];
  const scripts = definitions.filter((each) => each.kind !== "KindRule");
  for (const ofVersion of Map.groupBy(scripts, ({ spec }) => spec.target.apiVersion).values()) {
    all.push(...(await compileScripts(ofVersion).catch((error) => ofVersion.map((each) => unloaded(each, error)))));
  }
  for (const rule of definitions.filter((each) => each.kind === "KindRule")) {
    all.push(await compileKindRule(rule, all).catch((error) => unloaded(rule, error)));
  }
  return all;
}
