import { MAX_CONTENT_OBJECTS } from "../../../kube/api/content.ts";
import { isOurKind } from "../../../kube/kinds/custom-resource-definition.ts";
import { INTERPRETER_FAILED } from "../../../kube/kinds/failure.ts";
import { truncate } from "../../../kube/meta/errors.ts";
import { describe, groupKind, refOf } from "../../../kube/meta/objects.ts";
import type { OutlinedObject } from "../../model/outline.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import type { Refused } from "../admit.ts";
import { contentMissing, type OpenBundle, openBundle } from "./contents.ts";

/** A Bundle is one unit, so one bad manifest holds all of it. A typo can then prune nothing. */

const MAX_NAMED = 5;
const MAX_TITLE_LENGTH = 400;

const titleOf = (object: OutlinedObject): string => truncate(describe(refOf(object)), MAX_TITLE_LENGTH);

function refusal(reason: Refused["reason"], problems: readonly string[]): Refused | undefined {
  if (problems.length === 0) return undefined;
  const more = problems.length > MAX_NAMED ? `; and ${problems.length - MAX_NAMED} more` : "";
  const message = `Nothing is sent or removed, because ${problems.slice(0, MAX_NAMED).join("; ")}${more}.`;
  return { action: "hold", reason, message };
}

/** Helm makes a hook's object anew for each event, so hooks for different events may share a name. */
function duplicatesIn(objects: readonly OutlinedObject[]): string[] {
  const byIdentity = Map.groupBy(
    objects,
    ({ identity, metadata }) => `${identity} ${metadata.annotations?.["helm.sh/hook"] ?? ""}`,
  );
  return [...byIdentity.values()].flatMap(([first, second]) =>
    first && second ? `manifests[${first.ordinal}] and manifests[${second.ordinal}] are both ${titleOf(first)}` : [],
  );
}

function mistakesIn({ content, malformed, objects }: OpenBundle): string[] {
  const count = content.manifests.length;
  if (count > MAX_CONTENT_OBJECTS) return [`it has ${count} manifests, and the limit is ${MAX_CONTENT_OBJECTS}`];
  return [...malformed.map(({ ordinal, problem }) => `manifests[${ordinal}] ${problem}`), ...duplicatesIn(objects)];
}

/** The hub's admission never sees the manifests, so these are the bounds that it would have set on templates. */
function trespassesOf(
  hub: Pick<HubSnapshot, "interpreter" | "isEditable">,
  namespace: string,
  { terms, objects }: OpenBundle,
): string[] {
  if (terms.defaultNamespace !== namespace)
    return [`its defaultNamespace is not ${namespace}, and only a ClusterBundle reaches other namespaces`];
  // Admission has checked that the Bundle's writer may write these.
  const named = new Set(terms.kinds?.map(({ group, kind }) => (group ? `${kind}.${group}` : kind)));
  const whyNot = (object: OutlinedObject): string | undefined => {
    const { metadata } = object;
    if (!metadata.namespace) return "is cluster-scoped, which needs a ClusterBundle";
    if (metadata.namespace !== namespace) return `is not in ${namespace}, which needs a ClusterBundle`;
    if (isOurKind(groupKind(object))) return "is of one of Towline's own kinds";
    if (hub.interpreter.rulesOf(object).isReserved?.(metadata)) return "is one that every cluster has its own of";
    if (hub.isEditable(object) || named.has(groupKind(object))) return undefined;
    return "is of a kind that the edit role cannot write, and that spec.kinds does not name (see --kinds)";
  };
  return objects.flatMap((object) => {
    const why = whyNot(object);
    return why ? `${titleOf(object)} ${why}` : [];
  });
}

/** Why the Bundle cannot be sent anywhere as it is, if it cannot. */
export function checkBundle(
  hub: Pick<HubSnapshot, "content" | "interpreter" | "isEditable">,
  template: Template,
): Refused | undefined {
  const bundle = openBundle(hub, template);
  if (!bundle) return refusal("ContentMissing", [contentMissing(template)]);
  const { namespace } = template.metadata;
  return (
    refusal("InvalidBundle", mistakesIn(bundle)) ??
    refusal("NotPermitted", namespace ? trespassesOf(hub, namespace, bundle) : []) ??
    refusal(
      INTERPRETER_FAILED,
      bundle.objects.flatMap((each) => (each.failure ? `${titleOf(each)} fails in ${each.failure.message}` : [])),
    )
  );
}
