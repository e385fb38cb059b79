import { Annotation } from "../../kube/api/keys.ts";
import { canonicalJson, isObject } from "../../kube/meta/json.ts";
import { jsonAnnotation, keyOf } from "../../kube/meta/objects.ts";
import { byNamespace } from "../../kube/runtime/cache.ts";
import { isSelection } from "../model/uses.ts";
import { allUses, isAmong, isApplied, type WorkEntry } from "../model/work.ts";
import { byTemplate } from "./work-cache.ts";
import { annotateWork, type WorkStore } from "./work-writer.ts";

/**
 * A workload that stays in its cluster when its Work goes still needs its dependencies. The hub forgets the workload,
 * so it notes that on the dependencies' own Works first, and they stay in the same way when their turn comes.
 */

/** How an object stays: unmanaged, or retained and listed. */
export type Staying = "preserved" | "retained";

/** By the name of the user's Work. */
type LeftBehind = Record<string, { readonly uid: string | undefined; readonly how: Staying }>;

function leftBehindIn({ metadata }: WorkEntry): LeftBehind {
  const stored = jsonAnnotation(metadata, Annotation.usersLeftBehind);
  return isObject(stored) && Object.values(stored).every(isObject) ? (stored as LeftBehind) : {};
}

/** How a dependency must stay for the sake of the users that were left behind, if it must. */
export function stayingFor(dependency: WorkEntry): Staying | undefined {
  const ways = Object.values(leftBehindIn(dependency)).map(({ how }) => how);
  return ways.includes("preserved") ? "preserved" : ways[0];
}

export async function leaveBehind(hub: WorkStore, user: WorkEntry, how: Staying): Promise<void> {
  const { name, uid, namespace } = user.metadata;
  const uses = allUses(user);
  const used = uses.some(isSelection)
    ? hub.works
        .find(byNamespace, namespace ?? "")
        .filter((work) => work.metadata.name !== name)
        .filter(isAmong(uses))
    : uses.flatMap((identity) => hub.works.find(byTemplate, identity));
  const dependencies = used.filter(({ metadata }) => metadata.namespace === namespace && !metadata.deletionTimestamp);
  for (const work of dependencies) {
    const noted = canonicalJson({ ...leftBehindIn(work), [name]: { uid, how } });
    // At this very version, since other users may be leaving too.
    const { resourceVersion } = work.metadata;
    await annotateWork(hub, work, { [Annotation.usersLeftBehind]: noted }, { resourceVersion });
  }
}

/** The annotation without the users that have a Work again. */
export function stillLeftBehind({ works }: WorkStore, dependency: WorkEntry): string | undefined {
  const remaining = Object.entries(leftBehindIn(dependency)).filter(([name, { uid }]) => {
    const user = works.get(keyOf({ namespace: dependency.metadata.namespace, name }));
    return !user || user.metadata.uid === uid || !isApplied(user);
  });
  return remaining.length > 0 ? canonicalJson(Object.fromEntries(remaining)) : undefined;
}
