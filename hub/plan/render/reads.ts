import { Annotation } from "../../../kube/api/keys.ts";
import type { OverridePolicy } from "../../../kube/api/override-policy.ts";
import type { ClusterAffinity } from "../../../kube/api/placement.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import { manifestOf, type Template } from "../../model/template.ts";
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

/** A quick test, which is never false of a template that has variables. */
export function maySubstitute({ manifestJson }: Template): boolean {
  return manifestJson.includes(Annotation.substitute);
}

function readByTemplate({ interpreter }: HubSnapshot, template: Template, budget: Budget): readonly string[] {
  const manifest = maySubstitute(template) ? manifestOf(template) : undefined;
  if (!manifest || !substitutes(manifest)) return [];
  return slotsInManifest(manifest, interpreter.rulesOf(template), budget).names;
}

/** The traits that a template's variables, and its overrides' variables and targets, read. A name never changes. */
export function traitsReadBy(hub: HubSnapshot, template: Template, overrides: readonly OverridePolicy[]): string[] {
  const budget = new Budget();
  const kind = hub.interpreter.rulesOf(template);
  const readByPolicy = (policy: OverridePolicy): string[] =>
    rulesIn(policy).flatMap(({ targetCluster, overriders }) => [
      ...readByAffinity(targetCluster),
      ...(overriders && substitutes(policy) ? slotsInOverriders(overriders, kind, budget).names : []),
    ]);
  try {
    const names = new Set([...readByTemplate(hub, template, budget), ...overrides.flatMap(readByPolicy)]);
    return [...names].filter((name) => name !== "cluster.name");
  } catch (error) {
    // Then it cannot be rendered either.
    if (error instanceof OverBudget) return [];
    throw error;
  }
}
