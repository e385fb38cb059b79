import type { Content } from "../../../kube/api/content.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import type { OverridePolicy } from "../../../kube/api/override-policy.ts";
import type { ClusterAffinity } from "../../../kube/api/placement.ts";
import { SECRETS } from "../../../kube/client/builtin.ts";
import type { Interpreter } from "../../../kube/kinds/interpreter.ts";
import { parseJson } from "../../../kube/meta/json.ts";
import { isBundle } from "../../model/bundle.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import { manifestOf, type Template } from "../../model/template.ts";
import { type OpenBundle, openBundle } from "../bundle/contents.ts";
import { Budget, OverBudget } from "./budget.ts";
import { rulesIn } from "./override/select.ts";
import { slotsInManifest, slotsInOverriders } from "./variable-slots.ts";
import { substitutes } from "./variables.ts";

/** What a render reads of a Cluster. Each trait goes by the name of its variable, as in `cluster.labels.env`. */

function readByAffinity({ labelSelector, fieldSelector }: ClusterAffinity = {}): string[] {
  const keys = [
    ...Object.keys(labelSelector?.matchLabels ?? {}),
    ...(labelSelector?.matchExpressions ?? []).map(({ key }) => key),
  ];
  const fields = (fieldSelector?.matchExpressions ?? []).map(({ key }) => `cluster.${key}`);
  return [...keys.map((key) => `cluster.labels.${key}`), ...fields];
}

/** What is too large to search cannot be rendered either, so it reads nothing. */
function withinBudget(search: (budget: Budget) => readonly string[]): readonly string[] {
  try {
    return search(new Budget());
  } catch (error) {
    if (error instanceof OverBudget) return [];
    throw error;
  }
}

const variablesByContent = new WeakMap<Content, readonly string[]>();

function variablesOfBundle(interpreter: Interpreter, { content, objects }: OpenBundle): readonly string[] {
  const search = (budget: Budget): string[] =>
    objects.flatMap((object) => {
      const [text, kind] = [
        content.blobs.get(content.manifests[object.ordinal] ?? "") ?? "",
        interpreter.rulesOf(object),
      ];
      return kind.isSecret || text.includes("${") ? slotsInManifest(parseJson(text), kind, budget).names : [];
    });
  const names = variablesByContent.get(content) ?? [...new Set(withinBudget(search))];
  variablesByContent.set(content, names);
  return names;
}

/** The variables that a template holds, whether or not it asks for them to be replaced. */
export function variablesOfTemplate(hub: HubSnapshot, template: Template): readonly string[] {
  const { interpreter } = hub;
  if (isBundle(template)) {
    const bundle = openBundle(hub, template);
    return bundle ? variablesOfBundle(interpreter, bundle) : [];
  }
  return withinBudget((budget) => slotsInManifest(manifestOf(template), interpreter.rulesOf(template), budget).names);
}

/** Likewise for an override policy that reaches the template. */
export function variablesOfPolicy(hub: HubSnapshot, template: Template, policy: OverridePolicy): readonly string[] {
  // Any manifest of a Bundle may be a Secret, in whose data there is more to find.
  const kind = hub.interpreter.rulesOf(isBundle(template) ? SECRETS : template);
  return withinBudget((budget) =>
    rulesIn(policy).flatMap(({ overriders = {} }) => slotsInOverriders(overriders, kind, budget).names),
  );
}

/** The traits that an override policy's targets and variables read. */
export function traitsOfPolicy(hub: HubSnapshot, template: Template, policy: OverridePolicy): string[] {
  return [
    ...rulesIn(policy).flatMap(({ targetCluster }) => readByAffinity(targetCluster)),
    ...(substitutes(policy) ? variablesOfPolicy(hub, template, policy) : []),
  ];
}

/** The traits that a template's variables, and its overrides' variables and targets, read. A name never changes. */
export function traitsReadBy(hub: HubSnapshot, template: Template, overrides: readonly OverridePolicy[]): string[] {
  // Most templates need not be parsed to tell.
  const isAnnotated = template.manifestJson.includes(Annotation.substitute) && substitutes(manifestOf(template));
  const names = [
    ...(isAnnotated ? variablesOfTemplate(hub, template) : []),
    ...overrides.flatMap((policy) => traitsOfPolicy(hub, template, policy)),
  ];
  return [...new Set(names)].filter((name) => name !== "cluster.name");
}
