import { isReady } from "../../../kube/api/cluster.ts";
import { WITHDRAWAL } from "../../../kube/api/scheduling.ts";
import { type Amounts, maxAmounts } from "../../../kube/kinds/requests.ts";
import { compareText } from "../../../kube/meta/objects.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import { clusterOf, type WorkEntry } from "../../model/work.ts";
import type { PlannedBinding } from "../model.ts";
import type { Rendering } from "../render/render.ts";
import { costOfDraft, isCharged, isStaying, totalOf, usageOfWork, usageOfWorks } from "./cost.ts";

/** What a plan would change in each cluster, in amounts. */

export interface Proposal {
  readonly hub: HubSnapshot;
  readonly template: Template;
  readonly binding: PlannedBinding | undefined;
  /** What each cluster is to be sent: after overrides, and at the revision that is its turn. */
  readonly works: ReadonlyMap<string, Rendering>;
}

/** A cluster that is to have a copy. */
export interface Copy {
  readonly cluster: string;
  /** What its Work takes. Nothing, if there is none or it is on its way out. */
  readonly now: Amounts;
  readonly next: Amounts;
  /** Its Work is on its way out, and is wanted again. */
  readonly isReturning: boolean;
}

export interface Copies {
  readonly wanted: readonly Copy[];
  /** What the old copies take. */
  readonly leaving: Amounts;
  /** The part of that which waits for a replacement because someone chose to move it, and not after a failure. */
  readonly moved: Amounts;
  /** The charge may fall with no edit: when an old copy goes, or a run ends. */
  readonly mayFall: boolean;
}

const NOTHING: Amounts = new Map();

export function copiesOf({ hub, template, binding, works }: Proposal): Copies {
  const { identity, inline } = template;
  // A Bundle's inline content is stored only once it has been planned.
  const sources: Pick<HubSnapshot, "interpreter" | "content"> = {
    interpreter: hub.interpreter,
    content: (owner, hash) => (hash === inline?.hash ? inline : hub.content(owner, hash)),
  };
  const existing = hub.worksOf(identity);
  let hasRuns = false;
  const wanted = Array.from(works, ([cluster, draft]): Copy => {
    const work = existing.get(cluster)?.metadata.deletionTimestamp ? undefined : existing.get(cluster);
    const present = work ? usageOfWork(sources, work) : NOTHING;
    const cost = "blocked" in draft ? undefined : costOfDraft(sources, identity, draft);
    hasRuns ||= Boolean(cost?.runs.length);
    const isAlike = "specHash" in draft && draft.specHash === work?.specHash;
    const next = cost && !isAlike ? totalOf(cost) : present;
    // A later stage may take it back as it is, and put off the change.
    if (work && !isStaying(work))
      return { cluster, now: NOTHING, next: maxAmounts([present, next]), isReturning: true };
    return { cluster, now: present, next, isReturning: false };
  });

  const old = [...existing.values()].filter(
    (work) => (work.metadata.deletionTimestamp || !works.has(clusterOf(work))) && isCharged(hub, work),
  );
  const tasks = binding?.spec.gracefulEvictionTasks ?? [];
  const evicted = new Set(tasks.flatMap(({ producer, fromCluster }) => (producer === WITHDRAWAL ? [] : fromCluster)));
  const isMoved = (work: WorkEntry): boolean =>
    !work.metadata.deletionTimestamp && !evicted.has(clusterOf(work)) && isReady(hub.cluster(clusterOf(work)));
  return {
    wanted: wanted.sort((a, b) => Number(b.isReturning) - Number(a.isReturning) || compareText(a.cluster, b.cluster)),
    leaving: usageOfWorks(sources, old),
    moved: usageOfWorks(sources, old.filter(isMoved)),
    mayFall: hasRuns || old.length > 0 || wanted.some(({ isReturning }) => isReturning),
  };
}
