import type { Binding } from "../../kube/api/binding.ts";
import { Annotation, Label } from "../../kube/api/keys.ts";
import { type Retain, retainOf } from "../../kube/api/retain.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { isBundle } from "../model/bundle.ts";
import type { Departure } from "../model/removal.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import type { Template } from "../model/template.ts";
import { MAX_STORED_USES } from "../model/uses.ts";
import { lingeringUses } from "./dependencies.ts";
import type { PlannedBinding, Recheck } from "./model.ts";
import type { Rendering } from "./render/render.ts";
import type { RolloutPlan } from "./rollout/outcome.ts";

export interface AnnotateInput {
  readonly hub: Pick<HubSnapshot, "worksOf" | "interpreter">;
  readonly template: Template;
  readonly binding: PlannedBinding | undefined;
  readonly renderings: ReadonlyMap<string, Rendering>;
  readonly rollout: Pick<RolloutPlan, "fallbackUses"> | undefined;
}

/** What the template, or else its policy, says about retaining it. The binding keeps the word of a policy that has gone. */
export function retainFor(
  template: Template,
  binding: PlannedBinding | undefined,
  current: unknown,
): Retain | undefined {
  const isDecided = binding && Annotation.retain in binding.annotations;
  // Any other template's label is on its manifest, where the gate sees it.
  const isProtected = isBundle(template) && template.metadata.labels?.[Label.deletionProtected] === "Always";
  return template.retain ?? retainOf(isDecided ? { metadata: binding } : current) ?? (isProtected ? "true" : undefined);
}

/** What to tell the gate of a Work that leaves. It holds the template as it was, which may have said otherwise. */
export function retainOnLeaving(
  interpreter: Interpreter,
  template: Template,
  said: Retain | undefined,
): Departure["retain"] {
  return said ?? (interpreter.rulesOf(template).holdsData ? "true" : "default");
}

/** Adds to each Work what must still be known when its template and its binding have gone. */
export function annotateWorks(
  { hub, template, binding, renderings, rollout }: AnnotateInput,
  current: Binding | undefined,
): { works: Map<string, Rendering>; recheck: Recheck } {
  const existing = hub.worksOf(template.identity);
  const retain = retainFor(template, binding, current);
  const works = new Map<string, Rendering>();
  // What a Bundle's content, a rule or a script names must stay in use even if the hub loses that, or it fails.
  const storesUses = isBundle(template) || hub.interpreter.rulesOf(template).origins?.dependencies;
  let onHealth = false;
  for (const [cluster, draft] of renderings) {
    if ("blocked" in draft) {
      works.set(cluster, draft);
      continue;
    }
    const fallback = rollout?.fallbackUses?.(cluster) ?? [];
    const lingering = lingeringUses(draft, existing.get(cluster), fallback);
    onHealth ||= !new Set(lingering).isSubsetOf(new Set(fallback));
    const stored = storesUses ? [...lingering, ...draft.dependencies.slice(0, MAX_STORED_USES)] : lingering;
    const annotations = {
      [Annotation.configVersion]: undefined,
      [Annotation.configHeldBy]: undefined,
      ...draft.annotations,
      [Annotation.retain]: retain,
      [Annotation.stillUses]: stored.length > 0 ? JSON.stringify(stored.toSorted()) : undefined,
    };
    works.set(cluster, { ...draft, annotations });
  }
  return { works, recheck: { onHealth } };
}
