import type { Binding } from "../../kube/api/binding.ts";
import { Annotation } from "../../kube/api/keys.ts";
import { describeOrigin } from "../../kube/kinds/layers.ts";
import type { Origin, Question } from "../../kube/kinds/rules.ts";
import { isObject } from "../../kube/meta/json.ts";
import { groupKind, jsonAnnotation, type KubeObject } from "../../kube/meta/objects.ts";
import { bundleTermsOf, isBundle } from "../model/bundle.ts";
import { outlineOf } from "../model/outline.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import type { Template } from "../model/template.ts";
import { allUses } from "../model/work.ts";
import type { Refused } from "./admit.ts";
import type { Sync } from "./model.ts";
import { isStaying } from "./quota/cost.ts";

/**
 * Without its rule or script, a divided workload would run in full everywhere, lose its image overrides, and give up
 * its dependencies. So a binding records who answered for it, and is held if their loss would change any copy.
 */

/** The answers that shape a Work. */
const SHAPING: readonly Question[] = ["replicas", "reviseReplicas", "podSpecs", "dependencies"];

/** By kind and question, as in `Widget.example.com replicas`, the titles of the rules or scripts that answer. */
type Judges = Record<string, readonly string[]>;

/** Several scripts answer together for dependencies, and their origin lists them. */
function titlesOf(origin: Origin | undefined): string[] {
  if (origin?.type !== "script" && origin?.type !== "rule") return [];
  return origin.name.split(", ").map((name) => describeOrigin({ type: origin.type, name }));
}

function typesIn(hub: HubSnapshot, template: Template): readonly KubeObject[] {
  if (!isBundle(template)) return [template];
  const terms = bundleTermsOf(template);
  const content = template.inline ?? hub.content(template.identity, terms.content);
  const objects = content ? outlineOf(hub.interpreter, content, terms.defaultNamespace).objects : [];
  return [...new Map(objects.map((object) => [groupKind(object), object])).values()];
}

/** It has an entry for each of the template's kinds and questions, even where nobody answers. */
function judgesOf(hub: HubSnapshot, template: Template): Judges {
  // A Bundle is never divided, and brings no dependencies.
  const questions: readonly Question[] = isBundle(template) ? ["podSpecs"] : SHAPING;
  const entries = typesIn(hub, template).flatMap((type) => {
    const { origins } = hub.interpreter.rulesOf(type);
    return questions.map((question) => [`${groupKind(type)} ${question}`, titlesOf(origins?.[question])]);
  });
  return Object.fromEntries(entries);
}

/** A script outranks a rule, and among equals the first by name wins. */
function outranks(title: string, other: string): boolean {
  const rank = (each: string): string => `${each.startsWith("KindRule") ? 1 : 0} ${each}`;
  return rank(title) < rank(other);
}

/** Those that answered and no longer do, unless a stronger newcomer has taken their place. */
function lostJudges(recorded: unknown, now: Judges): string[] {
  const lost = Object.entries(now).flatMap(([key, titles]) => {
    const listed = isObject(recorded) ? recorded[key] : undefined;
    const before = Array.isArray(listed) ? listed.map(String) : [];
    const newcomers = titles.filter((title) => !before.includes(title));
    return before.filter((old) => !titles.includes(old) && !newcomers.some((title) => outranks(title, old)));
  });
  return [...new Set(lost)];
}

function changesCopies(hub: HubSnapshot, template: Template, { works, binding }: Sync): boolean {
  const staying = [...hub.worksOf(template.identity)].filter(([, work]) => isStaying(work));
  if (staying.length === 0) return false;
  return (
    staying.length !== works.size ||
    staying.some(([cluster, work]) => {
      const draft = works.get(cluster);
      if (!draft || "blocked" in draft) return !draft;
      const dropsUse = binding?.spec.propagateDeps && allUses(work).some((each) => !draft.dependencies.includes(each));
      return draft.specHash !== work.specHash || dropsUse;
    })
  );
}

/** The plan with the record of who has answered for it, or else why it must not be carried out. */
export function guardAgainstLostRules(
  hub: HubSnapshot,
  template: Template,
  current: Binding | undefined,
  plan: Sync,
): Sync | Refused {
  const recorded = current && jsonAnnotation(current.metadata, Annotation.judgedBy);
  if (!plan.binding || (!recorded && hub.interpreter.revision === 0)) return plan;
  const judges = judgesOf(hub, template);
  const lost = lostJudges(recorded, judges);
  if (lost.length > 0 && changesCopies(hub, template, plan)) {
    const message =
      `It was placed by ${lost.join(" and ")}, without which its copies or their dependencies would change, so they ` +
      "stay as they are. Bring that back, write a rule that gives the same result, or accept the change by removing " +
      `the annotation ${Annotation.judgedBy} from the binding.`;
    return { action: "hold", reason: "RulesGone", message };
  }
  const answered = Object.entries(judges).filter(([, titles]) => titles.length > 0);
  const record = answered.length > 0 ? JSON.stringify(Object.fromEntries(answered)) : undefined;
  return {
    ...plan,
    binding: { ...plan.binding, annotations: { ...plan.binding.annotations, [Annotation.judgedBy]: record } },
  };
}
