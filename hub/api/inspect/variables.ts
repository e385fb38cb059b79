import { Annotation } from "../../../kube/api/keys.ts";
import { describe, refOf } from "../../../kube/meta/objects.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import { manifestOf, type Template } from "../../model/template.ts";
import { overridesFor } from "../../plan/render/override/select.ts";
import { variablesOfPolicy, variablesOfTemplate } from "../../plan/render/reads.ts";
import { entryOf, variableIn } from "../../plan/render/variable-text.ts";
import { substitutes } from "../../plan/render/variables.ts";

/** What `explain` says of cluster variables. */

const MAX_SHOWN = 20;

/**
 * Gives a cluster's present values of the variables in a template and its overrides, as in `cluster.region=eu`. Viewers
 * may ask too, so a value that may be confidential is left out: an annotation's, and any that a Secret template takes.
 */
export function variableLister(hub: HubSnapshot, template: Template): (cluster: string) => string[] {
  const inOverrides = overridesFor(hub, template).flatMap((policy) =>
    substitutes(policy) ? variablesOfPolicy(hub, template, policy) : [],
  );
  const inTemplate = substitutes(manifestOf(template)) ? variablesOfTemplate(hub, template) : [];
  const names = [...new Set([...inTemplate, ...inOverrides])].slice(0, MAX_SHOWN);
  const { isSecret } = hub.interpreter.rulesOf(template);
  return (clusterName) =>
    names.map((name) => {
      const cluster = hub.cluster(clusterName);
      const value = cluster && variableIn(cluster, name);
      if (value === undefined) return `${name} has no value`;
      return isSecret || entryOf(name)?.map === "annotations" ? `${name} has a value` : `${name}=${value}`;
    });
}

/** Warns of variables that are delivered as they are written, because nothing asks for them to be replaced. */
export function* idleVariables(hub: HubSnapshot, template: Template): Generator<string> {
  const warning = (title: string, name: string): string =>
    `${title} holds \${${name}}, which stays as it is without the annotation ${Annotation.substitute}: "true".`;
  const [own] = substitutes(manifestOf(template)) ? [] : variablesOfTemplate(hub, template);
  if (own) yield warning("It", own);
  for (const policy of overridesFor(hub, template)) {
    const [name] = substitutes(policy) ? [] : variablesOfPolicy(hub, template, policy);
    if (name) yield warning(describe(refOf(policy)), name);
  }
}
