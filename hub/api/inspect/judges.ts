import { describeOrigin } from "../../../kube/kinds/layers.ts";
import { type KindRules, QUESTIONS, type Question } from "../../../kube/kinds/rules.ts";
import { groupKind } from "../../../kube/meta/objects.ts";
import { isBundle } from "../../model/bundle.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import { openBundle } from "../../plan/bundle/contents.ts";

const MAX_LINES = 50;

const TOPICS: Record<Question, string> = {
  replicas: "replicas",
  reviseReplicas: "division",
  requirements: "resource needs",
  components: "components",
  podSpecs: "pod templates",
  dependencies: "dependencies",
  retain: "retained fields",
  reflectStatus: "reported status",
  health: "health",
  hasRun: "whether it has finished",
  counters: "counters",
  sumStatus: "summed status",
};

function linesFor({ origins = {} }: KindRules): string[] {
  const answered = QUESTIONS.flatMap((question) => {
    const origin = origins[question];
    return origin ? { by: describeOrigin(origin), topic: TOPICS[question] } : [];
  });
  return Array.from(
    Map.groupBy(answered, ({ by }) => by),
    ([by, own]) => `${by}: ${own.map(({ topic }) => topic).join(", ")}`,
  );
}

/** A line for each script, rule or CRD that answers for the template, or for a kind in the Bundle. */
export function judgesOf(hub: Pick<HubSnapshot, "content" | "interpreter">, template: Template): string[] {
  if (!isBundle(template)) return linesFor(hub.interpreter.rulesOf(template));
  const kinds = new Map(openBundle(hub, template)?.objects.map((object) => [groupKind(object), object]));
  return [...kinds]
    .flatMap(([kind, object]) => linesFor(hub.interpreter.rulesOf(object)).map((line) => `${kind}, by ${line}`))
    .slice(0, MAX_LINES);
}
