import { BUNDLES } from "../../kube/api/bundle.ts";
import type { ResourceSelector } from "../../kube/api/propagation-policy.ts";
import { isOurKind } from "../../kube/kinds/custom-resource-definition.ts";
import { groupKind, type KubeObject } from "../../kube/meta/objects.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import type { Maker, Template } from "../model/template.ts";

/**
 * What a selector with `apiVersion: "*"` and `kind: "*"` stands for. Any editor may write one, so it takes only the
 * kinds that an editor can write. Of those it takes what people declared, and nothing that was made for them.
 */

export type WildcardScope = Pick<HubSnapshot, "interpreter" | "isEditable">;

type Type = Pick<KubeObject, "apiVersion" | "kind">;
type Candidate = KubeObject & Pick<Template, "madeBy">;

const MADE_BY: Readonly<Partial<Record<Maker, string>>> = {
  Controller: "a controller owns it",
  Helm: "it is Helm's record of a release",
};

export function isWildcard({ apiVersion, kind }: Type): boolean {
  return apiVersion === "*" && kind === "*";
}

function whyKindLeftOut(hub: WildcardScope, type: Type): string | undefined {
  if (!hub.isEditable(type)) return "the edit role cannot write its kind";
  const { isDisposable, isLocal } = hub.interpreter.rulesOf(type);
  if (isDisposable || isLocal) return "every cluster makes its own objects of that kind";
  const kind = groupKind(type);
  return isOurKind(kind) && kind !== groupKind(BUNDLES) ? "it belongs to the hub" : undefined;
}

/** Why no wildcard takes the object, whatever its labels. A selector that names its kind still may. */
export function whyLeftOut(hub: WildcardScope, object: Candidate): string | undefined {
  const made = object.madeBy && MADE_BY[object.madeBy];
  if (made) return made;
  const { isAutomatic, isReserved } = hub.interpreter.rulesOf(object);
  if (isAutomatic?.(object.metadata) || isReserved?.(object.metadata)) return "every cluster has its own";
  return whyKindLeftOut(hub, object);
}

export function fitsWildcard(hub: WildcardScope, object: Candidate): boolean {
  return whyLeftOut(hub, object) === undefined;
}

/** The kinds that some selectors reach, each with its selectors. */
export function kindsReached(
  hub: WildcardScope,
  selectors: readonly ResourceSelector[],
  served: ReadonlyMap<string, readonly Type[]>,
): Map<string, ResourceSelector[]> {
  const wildcards = selectors.filter(isWildcard);
  const kinds = Map.groupBy(
    selectors.filter((selector) => !isWildcard(selector)),
    groupKind,
  );
  if (wildcards.length === 0) return kinds;
  const taken = [...served.values()].flat().filter((type) => !whyKindLeftOut(hub, type));
  for (const kind of new Set(taken.map(groupKind))) kinds.set(kind, [...(kinds.get(kind) ?? []), ...wildcards]);
  return kinds;
}
