import { compareText, identityOf, keyOf, refOf } from "../../../kube/meta/objects.ts";
import { forEachOrThrow } from "../../../kube/meta/timing.ts";
import { type LookQuestion, Subject } from "../../../proto/towline/v1/look.ts";
import { isBundleIdentity } from "../../model/bundle.ts";
import { clusterOf, isSuppressed, objectsIn, templateOf, type WorkEntry } from "../../model/work.ts";
import type { Attributes, Callers, User } from "../../server/callers.ts";
import type { Uses } from "../../state/state.ts";
import { byFoo, byHolder, byTemplate } from "../../state/work-cache.ts";
import { notFound } from "../inspect/lookup.ts";
import { type SightSources, sightOf } from "../sight.ts";
import { isFoo } from "../status/foos.ts";
import { holdsObjects, type Look, logsRight } from "./request.ts";

/** Whom to ask what, for one caller. */
export interface Targets {
  /** By cluster, in order of name. */
  readonly questions: ReadonlyMap<string, LookQuestion>;
  /** The rights that this rests on. */
  readonly rights: readonly Attributes[];
  /** Whether the caller may know that there is such a cluster. */
  shows(cluster: string): boolean;
}

type Sources = Uses<"works" | "interpreter">;

const NAMESPACE_PREFIX = "Namespace/";
const PARALLEL_REVIEWS = 8;

function namespacesOf({ livesIn }: WorkEntry): string[] {
  return livesIn.flatMap((each) => (each.startsWith(NAMESPACE_PREFIX) ? each.slice(NAMESPACE_PREFIX.length) : []));
}

/** The Works that may have delivered what is asked for. Only their clusters are asked. */
function worksInQuestion({ works, interpreter }: Sources, { namespace, ref }: Look): WorkEntry[] {
  if (ref && holdsObjects(ref)) {
    return isFoo(ref) ? works.find(byFoo, keyOf(ref)) : works.find(byTemplate, identityOf(ref));
  }
  const near = namespace ? works.find(byHolder, NAMESPACE_PREFIX + namespace) : works.list();
  if (!ref) return near;
  const identity = identityOf(ref);
  const holders = near.filter((work) => {
    const template = templateOf(work);
    if (template && !isBundleIdentity(template)) return template === identity;
    return objectsIn(interpreter, work)?.some((object) => identityOf(refOf(object)) === identity);
  });
  // What no Work holds may be a pod, say, that a member has made for one.
  return holders.length > 0 || !namespace ? holders : near;
}

/** Rejects with PERMISSION_DENIED unless the caller may see at least one of the namespaces in question. */
export async function findTargets(
  hub: Sources & SightSources & { callers: Callers },
  user: User,
  look: Look,
): Promise<Targets> {
  const { callers } = hub;
  const { subject, namespace, ref, labelSelector, fieldSelector } = look;
  const maySee = async (each: string): Promise<boolean> =>
    (await Promise.all(look.rightsIn(each).map((right) => callers.may(user, right)))).every(Boolean);
  const seesAll = await maySee(namespace);
  const works = worksInQuestion(hub, look).filter((work) => !isSuppressed(work));
  const candidates = namespace ? [namespace] : [...new Set(works.flatMap(namespacesOf))];
  const visible = new Set(seesAll ? candidates : []);
  if (!seesAll) {
    await forEachOrThrow(candidates, PARALLEL_REVIEWS, async (each) => (await maySee(each)) && visible.add(each));
    if (visible.size === 0) for (const right of look.rightsIn(namespace)) await callers.require(user, right);
  }
  const withOutput = await callers.may(user, logsRight(namespace));
  const sight = await sightOf(hub, callers, user);
  const shows = (cluster: string): boolean =>
    (seesAll ? [namespace] : [...visible]).some((each) => sight.shows(each, cluster));

  const wanted = new Set(look.clusters);
  const isWhole = ref !== undefined && holdsObjects(ref);
  // A watch waits for it instead.
  if (isWhole && works.length === 0 && !look.watch) throw notFound(hub, ref, "is not placed in any cluster");
  const questions = new Map<string, LookQuestion>();
  for (const [cluster, own] of [...Map.groupBy(works, clusterOf)].sort(([a], [b]) => compareText(a, b))) {
    const namespaces = [...new Set(own.flatMap(namespacesOf))]
      .filter((each) => visible.has(each) && sight.shows(each, cluster))
      .sort();
    const isVisible = namespaces.length > 0 || (seesAll && subject === Subject.SUBJECT_OBJECT && shows(cluster));
    if (!isVisible || (wanted.size > 0 && !wanted.has(cluster))) continue;
    const workNames = isWhole ? own.map(({ metadata }) => metadata.name).sort() : [];
    const identity = ref && !isWhole ? identityOf(ref) : "";
    questions.set(cluster, { subject, namespaces, workNames, identity, labelSelector, fieldSelector, withOutput });
  }
  const rights = [...(seesAll ? [namespace] : [...visible]).flatMap(look.rightsIn), ...sight.rights];
  return { questions, shows, rights: withOutput ? [...rights, logsRight(namespace)] : rights };
}
