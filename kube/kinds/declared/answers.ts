import type { FinishedRule, KindRuleSpec, ReferenceRule } from "../../api/kind-rule.ts";
import { dig } from "../../meta/json.ts";
import { isEverywhere } from "../dependencies.ts";
import type { Answers, Layer } from "../layers.ts";
import { describeOrigin } from "../layers.ts";
import { replicasAt } from "../paths.ts";
import type { Dependency, FieldPath, Origin } from "../rules.ts";
import { healthAnswers } from "./health.ts";
import { follow, parseFieldPath, parsePath } from "./path.ts";
import { podAnswers } from "./pods.ts";

/**
 * This folder turns a KindRule, a user's or one that we ship, into answers about its kind. `compile.ts` checks a user's
 * rule, and `shipped.ts` lists ours.
 */

function replicaAnswers({ replicas: text, defaultReplicas }: KindRuleSpec): Answers {
  if (!text) return {};
  const answers = replicasAt(parseFieldPath(text));
  return {
    ...answers,
    replicas(manifest) {
      const found = dig(manifest, ...answers.replicasPath) ?? undefined;
      if (found === undefined) return defaultReplicas;
      const count = answers.replicas(manifest);
      // To pass over it would send the whole workload to every cluster.
      if (count === undefined) throw new Error(`${text} is not a whole number from 0 up`);
      return count;
    },
  };
}

function referenceAnswers(rules: readonly ReferenceRule[]): Answers {
  const references = rules.map(({ apiVersion = "v1", kind, name }) => ({ apiVersion, kind, path: parsePath(name) }));
  return {
    dependencies(manifest) {
      const { namespace } = manifest.metadata;
      return references.flatMap(({ apiVersion, kind, path }) =>
        follow(manifest, path).flatMap<Dependency>(({ value: name, at }) => {
          if (typeof name !== "string" || name === "" || (apiVersion === "v1" && isEverywhere(kind, name))) return [];
          const beside = dig(manifest, ...at.slice(0, -1), "namespace");
          return beside && beside !== namespace ? [] : { apiVersion, kind, namespace, name };
        }),
      );
    },
  };
}

function finishedAnswers({ path: text, values }: FinishedRule): Answers {
  const path = parsePath(text);
  return { hasRun: (status) => follow({ status }, path).some(({ value }) => values.includes(String(value))) };
}

/** The path of a counter, from below `status`. */
export function parseCounter(text: string): FieldPath {
  const [first, ...rest] = parseFieldPath(text);
  if (first !== "status" || rest.length === 0) throw new Error("a counter must lie under .status");
  return rest;
}

/** The rule must be a valid one. What it leaves out is left to the next layer. */
export function layerOf(origin: Origin, spec: KindRuleSpec): Layer {
  const counted = replicaAnswers(spec);
  const answers: Answers = {
    ...counted,
    ...(spec.pods && podAnswers(spec.pods, counted.replicas)),
    ...(spec.references && referenceAnswers(spec.references)),
    ...(spec.health && healthAnswers(describeOrigin(origin), spec.health)),
    ...(spec.finished && finishedAnswers(spec.finished)),
    counters: spec.counters?.map(parseCounter),
  };
  return { origin, answers };
}
