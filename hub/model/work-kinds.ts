import { manifestsIn } from "../../kube/api/work.ts";
import { groupKind, splitIdentity } from "../../kube/meta/objects.ts";
import { lruCache } from "../../kube/runtime/cache.ts";
import { specOf, templateOf, type WorkEntry } from "./work.ts";

const MAX_REMEMBERED = 10_000;

/** By the hash of a spec, since this is asked at each change to a Work's status. */
const remembered = lruCache<readonly string[]>(MAX_REMEMBERED);

/** The kinds of a Work's objects, as in `Rollout.argoproj.io`. Empty while the content that it names is missing. */
export function kindsIn(work: WorkEntry): readonly string[] {
  const template = templateOf(work);
  if (template && work.content === undefined) return [splitIdentity(template).groupKind];
  const known = remembered.get(work.specHash);
  if (known) return known;
  const objects = work.content === undefined ? manifestsIn(specOf(work)) : work.objects;
  if (!objects) return [];
  const kinds = [...new Set(objects.map(groupKind))];
  remembered.set(work.specHash, kinds);
  return kinds;
}
