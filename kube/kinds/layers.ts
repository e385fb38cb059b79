import { messageOf } from "../meta/errors.ts";
import type { JsonObject } from "../meta/json.ts";
import { identityOf, type Manifest, refOf } from "../meta/objects.ts";
import { dependenciesOfPods } from "./dependencies.ts";
import { InterpreterError } from "./failure.ts";
import { type KindRules, type Origin, QUESTIONS, type Question, type StatusInput } from "./rules.ts";
import { countReplicas } from "./workload.ts";

/** Scripts, rules and CRDs each answer some questions about a kind. This file makes one KindRules of them. */

/** What one script, rule or CRD says. A question that it leaves out goes to the next layer. */
export type Answers = Partial<Pick<KindRules, Question | "replicasPath" | "hasObserved" | "prepare">>;

export interface Layer {
  readonly origin: Origin;
  readonly answers: Answers;
}

/** The strongest first. What is built in ranks with the shipped rules, and no kind has both. */
const RANKS: readonly Origin["type"][] = ["script", "rule", "shipped", "crd"];

function rankOf(origin: Origin | undefined): number {
  return origin ? RANKS.indexOf(origin.type) : RANKS.length;
}

export function describeOrigin({ type, name }: Origin): string {
  if (type === "script") return `ResourceInterpreterCustomization ${name}`;
  if (type === "rule") return `KindRule ${name}`;
  return type === "shipped" ? `the shipped rule ${name}` : `CustomResourceDefinition ${name}`;
}

function nameOf(manifest: Manifest): string {
  const isObject = typeof manifest?.apiVersion === "string" && manifest.metadata;
  return isObject ? `${manifest.apiVersion} ${identityOf(refOf(manifest))}` : "";
}

/** The same answer, but whatever goes wrong in it is an InterpreterError, and the object stays the same object. */
function guarded(origin: Origin, question: Question, answer: unknown): unknown {
  if (typeof answer !== "function") return answer;
  const asked = { source: describeOrigin(origin), operation: question };
  const rewrites = question === "reviseReplicas" || question === "retain";
  return (manifest: Manifest, other: unknown) => {
    try {
      const before = rewrites && nameOf(manifest);
      const result = answer(manifest, other);
      if (rewrites && nameOf(question === "retain" ? manifest : result) !== before)
        throw new InterpreterError(asked, "it may not change the object's apiVersion, kind, namespace or name");
      return result;
    } catch (error) {
      throw error instanceof InterpreterError ? error : new InterpreterError(asked, messageOf(error));
    }
  };
}

type Sum = NonNullable<KindRules["sumStatus"]>;

/** Where one member has to speak for all, it is one that still runs. A finished status outlasts the copies. */
function sumOfRun(sum: Sum, hasRun: (status: JsonObject) => boolean, input: StatusInput): JsonObject {
  if (input.members.length === 0 && hasRun(input.previous)) return input.previous;
  const members = input.members.toSorted((a, b) => Number(hasRun(a.status)) - Number(hasRun(b.status)));
  return sum({ ...input, members });
}

/** `base` with each question answered by the strongest layer that has an answer. */
export function layered(base: KindRules, layers: readonly Layer[]): KindRules {
  const ranked = layers.toSorted((a, b) => rankOf(a.origin) - rankOf(b.origin));
  const origins: { [Q in Question]?: Origin } = {};
  const rules: { -readonly [Q in keyof KindRules]: KindRules[Q] } = { ...base, origins, unlayered: base };
  for (const question of QUESTIONS) {
    const layer = ranked.find(({ answers }) => answers[question] !== undefined);
    if (!layer) continue;
    const { origin, answers } = layer;
    origins[question] = origin;
    if (question === "health") Object.assign(rules, { hasObserved: answers.hasObserved, prepare: answers.prepare });
    Object.assign(rules, {
      [question]: origin.type === "crd" ? answers[question] : guarded(origin, question, answers[question]),
    });
  }

  // A weaker layer's components would hide what a stronger one says of the pods.
  if ([origins.requirements, origins.podSpecs].some((origin) => rankOf(origin) < rankOf(origins.components))) {
    delete rules.components;
    delete origins.components;
  }
  const { podSpecs, dependencies, counters, sumStatus } = rules;
  rules.replicasPath = ranked.find(({ answers }) => answers.replicasPath)?.answers.replicasPath ?? base.replicasPath;
  rules.hasPods = Boolean(podSpecs ?? rules.components ?? rules.requirements);
  if (origins.health) rules.isGeneric = false;
  if (counters && sumStatus) rules.sumStatus = (input) => sumStatus({ ...input, counters });
  const { hasRun, sumStatus: sum } = rules;
  if (hasRun && sum && origins.sumStatus?.type === "crd") rules.sumStatus = (input) => sumOfRun(sum, hasRun, input);
  // A user's kind need not count its updated replicas, and then none is known to be behind.
  const isUsers = base.isGeneric && ["script", "rule"].includes(origins.replicas?.type ?? "");
  if (isUsers && !counters?.some(([name]) => name === "updatedReplicas")) {
    rules.countReplicas = (status, desired) => countReplicas({ updatedReplicas: desired, ...status }, desired);
  }
  // A script lists every dependency. A rule lists those that lie outside its pod templates.
  if (podSpecs && (origins.podSpecs ?? origins.dependencies) && origins.dependencies?.type !== "script") {
    origins.dependencies ??= origins.podSpecs;
    rules.dependencies = (manifest) => dependenciesOfPods(manifest, podSpecs(manifest), dependencies?.(manifest));
  }
  // What Kubernetes itself needs for a built-in kind is needed whatever a layer says.
  const [own, added] = [base.dependencies, origins.dependencies && rules.dependencies];
  if (own && added) rules.dependencies = (each) => dependenciesOfPods(each, [], [...own(each), ...added(each)]);
  return rules;
}
