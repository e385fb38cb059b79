import { chooseName } from "../../kube/api/names.ts";
import { CLUSTER_PROPAGATION_POLICIES, PROPAGATION_POLICIES } from "../../kube/api/propagation-policy.ts";
import { drop, isDeclared } from "../../kube/kinds/assigned.ts";
import { cloneJson, dig } from "../../kube/meta/json.ts";
import { describe, type KubeObject, type Manifest, refOf } from "../../kube/meta/objects.ts";
import { customaryBindingName } from "../model/names.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import { isReserved, type Template, toTemplate } from "../model/template.ts";
import { matchesOf } from "./match.ts";
import { overridesFor } from "./render/override/select.ts";
import { fitsWildcard } from "./wildcard.ts";

/** Turns an object that a member already runs into the template and the policy that take it over unchanged. */

/** Keys by which another deliverer knows the object as its own. Flux and Argo CD prune only what still has theirs. */
const DELIVERERS_MARK =
  /^(([a-z]+\.)*karmada\.io\/(managed|name|namespace|permanent-id|uid|managed-\w+|resourcetemplate-generation|conflict-resolution)$|resourcetemplate\.karmada\.io\/generation$|meta\.helm\.sh\/|(kustomize|helm)\.toolkit\.fluxcd\.io\/(name|namespace)$|argocd\.argoproj\.io\/tracking-id$)/;

/** Why the member's object must be left to whoever has it, if it must. */
export function whyNotPromoted(hub: Pick<HubSnapshot, "interpreter">, live: Manifest): string | undefined {
  const { ownerReferences, deletionTimestamp } = live.metadata;
  const controller = ownerReferences?.find((owner) => owner.controller);
  if (controller) return `${controller.kind} ${controller.name} controls it`;
  if (deletionTimestamp) return "it is being deleted";
  if (isReserved(hub.interpreter, toTemplate(hub.interpreter, cloneJson(live)))) return "no policy can select it";
  return undefined;
}

/** The object without what its cluster assigned, and without the marks of whoever delivered it. */
export function promotedTemplate(hub: Pick<HubSnapshot, "interpreter">, live: Manifest): Template {
  const object = cloneJson(live);
  for (const keys of [object.metadata.labels, object.metadata.annotations]) {
    drop(keys, ...Object.keys(keys ?? {}).filter((key) => DELIVERERS_MARK.test(key)));
  }
  const path = hub.interpreter.rulesOf(object).replicasPath;
  // Only a controller has set the count, so it stays the member's.
  if (path && !isDeclared(object, ...path)) drop(dig(object, ...path.slice(0, -1)), ...path.slice(-1));
  return toTemplate(hub.interpreter, object);
}

type PolicyView = Pick<HubSnapshot, "policies" | "overrides" | "content" | "interpreter" | "isEditable">;

/** It outranks every policy that would otherwise send the template elsewhere. */
export function promotingPolicy(
  hub: PolicyView,
  template: Template,
  cluster: string,
  propagateDeps: boolean,
): Manifest {
  const { namespace, ...selector } = refOf(template);
  const { apiVersion, kind } = namespace ? PROPAGATION_POLICIES : CLUSTER_PROPAGATION_POLICIES;
  const peers = hub.policies(namespace).filter(({ metadata }) => metadata.namespace === namespace);
  const name = chooseName(customaryBindingName(refOf(template)), template.identity, (wanted) =>
    peers.some(({ metadata }) => metadata.name === wanted),
  );
  const [rival] = matchesOf(template, peers, fitsWildcard(hub, template));
  const spec = {
    resourceSelectors: [selector],
    placement: { clusterAffinity: { clusterNames: [cluster] } },
    conflictResolution: "Overwrite",
    priority: rival && Math.min((rival.policy.spec.priority ?? 0) + 1, 2 ** 31 - 1),
    propagateDeps: propagateDeps || undefined,
  };
  return { apiVersion, kind, metadata: { namespace, name }, spec };
}

/** What is on the hub already, and would make more of these templates than a takeover. */
export function promotionNotes(hub: PolicyView, templates: readonly Template[]): string[] {
  const note = ({ kind, metadata }: KubeObject, template: Template, effect: string): string =>
    `${kind} ${metadata.name} selects ${describe(refOf(template))}, and ${effect}`;
  const overridden = templates.flatMap((template) =>
    overridesFor(hub, template).map((policy) => note(policy, template, "may change it")),
  );
  // The first is the promoted object, which gets its own policy. The others are its dependencies.
  const spread = templates.slice(1).flatMap((template) => {
    const [match] = matchesOf(template, hub.policies(template.metadata.namespace), fitsWildcard(hub, template));
    return match ? note(match.policy, template, "will place it too") : [];
  });
  return [...overridden, ...spread];
}
