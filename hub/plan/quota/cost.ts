import { isReady } from "../../../kube/api/cluster.ts";
import type { Content } from "../../../kube/api/content.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { manifestsIn, type WorkSpec } from "../../../kube/api/work.ts";
import { unlessFailing } from "../../../kube/kinds/failure.ts";
import { type Amounts, maxAmounts, parseAmounts, sumAmounts } from "../../../kube/kinds/requests.ts";
import type { KindRules } from "../../../kube/kinds/rules.ts";
import { takesQuota, usageOf } from "../../../kube/kinds/usage.ts";
import { identityOf, jsonAnnotation, type Manifest, refOf } from "../../../kube/meta/objects.ts";
import { lruCache } from "../../../kube/runtime/cache.ts";
import { manifestAt, outlineOf } from "../../model/outline.ts";
import { removalOf } from "../../model/removal.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import {
  clusterOf,
  isReported,
  specOf,
  statusIn,
  templateOf,
  type WorkDraft,
  type WorkEntry,
} from "../../model/work.ts";

/** What a Work takes from its namespace's quotas, and what a template is charged for all of its Works. */

type Sources = Pick<HubSnapshot, "interpreter" | "content">;

export interface Cost {
  /** Of the objects that run until they are removed. */
  readonly lasting: Amounts;
  /** The Jobs and Pods, which give their room back when they end. */
  readonly runs: readonly {
    readonly identity: string;
    readonly usage: Amounts;
    readonly outcome: NonNullable<KindRules["hookOutcome"]>;
  }[];
}

const MAX_REMEMBERED = 20_000;

/** By the hash of a spec, and the interpreter's revision. Most Works of a template share one. */
const costs = lruCache<Cost>(MAX_REMEMBERED);

/** The manifests that take quota, by identity. The rest of a Bundle is not parsed. */
function takersIn({ interpreter }: Sources, spec: WorkSpec, content: Content | undefined): [string, Manifest][] {
  if (!content) return manifestsIn(spec).map((manifest) => [identityOf(refOf(manifest)), manifest]);
  const edits = Map.groupBy(spec.workload?.content?.edits ?? [], ({ ordinal }) => ordinal);
  const edited = (ordinal: number): Manifest => {
    try {
      return manifestAt(content, ordinal, edits.get(ordinal));
    } catch {
      // Someone has changed the Work by hand, which must not stop the whole namespace.
      return manifestAt(content, ordinal);
    }
  };
  return outlineOf(interpreter, content, spec.bundle?.defaultNamespace)
    .objects.filter((object) => takesQuota(object, interpreter.rulesOf(object)))
    .map(({ identity, ordinal }) => [identity, edited(ordinal)]);
}

/** Content that is missing costs nothing here. The charge that the binding stores goes on covering it. */
function costOf(hub: Sources, owner: string, specHash: string, read: () => WorkSpec): Cost {
  const key = `${specHash}/${hub.interpreter.revision}`;
  const known = costs.get(key);
  if (known) return known;
  const spec = read();
  const hash = spec.workload?.content?.hash;
  const content = hash === undefined ? undefined : hub.content(owner, hash);
  const parts = takersIn(hub, spec, content).map(([identity, manifest]) => {
    const rules = hub.interpreter.rulesOf(manifest);
    return { identity, usage: usageOf(manifest, rules), outcome: rules.hookOutcome };
  });
  const cost = {
    lasting: sumAmounts(parts.flatMap(({ usage, outcome }) => (outcome ? [] : usage))),
    runs: parts.flatMap(({ outcome, ...part }) => (outcome ? { ...part, outcome } : [])),
  };
  if (hash === undefined || content) costs.set(key, cost);
  return cost;
}

export function costOfDraft(hub: Sources, owner: string, { specHash, spec }: WorkDraft): Cost {
  return costOf(hub, owner, specHash, () => spec);
}

export function totalOf({ lasting, runs }: Cost): Amounts {
  return runs.length === 0 ? lasting : sumAmounts([lasting, ...runs.map(({ usage }) => usage)]);
}

/** What a Work takes, without the runs that have ended. While its script fails, the stored charge covers it. */
export function usageOfWork(hub: Sources, work: WorkEntry): Amounts {
  const cost = unlessFailing(() => costOf(hub, templateOf(work) ?? "", work.specHash, () => specOf(work)));
  if (!cost) return new Map();
  const { lasting, runs } = cost;
  const going = runs.filter(({ identity, outcome }) => !isReported(work) || !outcome(statusIn(work, identity)?.status));
  return totalOf({ lasting, runs: going });
}

export function isStaying(work: WorkEntry): boolean {
  return !work.metadata.deletionTimestamp && !removalOf(work);
}

/** A Work that is being deleted counts until it has gone, unless its cluster is away and may never say so. */
export function isCharged(hub: Pick<HubSnapshot, "cluster">, work: WorkEntry): boolean {
  return !work.metadata.deletionTimestamp || isReady(hub.cluster(clusterOf(work)));
}

export function usageOfWorks(hub: Sources, works: readonly WorkEntry[]): Amounts {
  return sumAmounts(works.map((work) => usageOfWork(hub, work)));
}

/**
 * The room that a template holds, by what is stored. Its binding records the charge before any Work is written, so that
 * a new leader knows of room that is promised but not yet used, and of old copies that the new ones have paid for.
 * Where the binding says nothing of a resource, every copy counts.
 */
export function storedCharge(
  hub: Sources & Pick<HubSnapshot, "cluster" | "bindingOf" | "worksOf">,
  identity: string,
): Amounts {
  const works = [...hub.worksOf(identity).values()].filter((work) => isCharged(hub, work));
  const metadata = hub.bindingOf(identity)?.metadata;
  const recorded = parseAmounts(metadata && !metadata.deletionTimestamp && jsonAnnotation(metadata, Annotation.charge));
  return maxAmounts([new Map([...usageOfWorks(hub, works), ...recorded]), usageOfWorks(hub, works.filter(isStaying))]);
}
