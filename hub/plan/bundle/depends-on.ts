import { BUNDLES, CLUSTER_BUNDLES } from "../../../kube/api/bundle.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { type ConditionDraft, condition } from "../../../kube/meta/conditions.ts";
import { hashJson, jsonEqual } from "../../../kube/meta/json.ts";
import { identityOf, keyOf } from "../../../kube/meta/objects.ts";
import { targetsOf } from "../../model/binding.ts";
import { type BundleEntry, bundleTermsOf } from "../../model/bundle.ts";
import { removalOf } from "../../model/removal.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import { healthOf, isUpToDate, specOf, type WorkEntry } from "../../model/work.ts";
import { named } from "../model.ts";
import type { RenderedWork, Rendering } from "../render/render.ts";

/** `dependsOn`: in each cluster, new or changed manifests wait until the named Bundles are healthy there. */

export const DEPENDENCIES_READY = "DependenciesReady";

export interface DependencyWait {
  /** Each cluster's Work. One that waits may still get new terms, around the manifests that it has. */
  readonly works: ReadonlyMap<string, Rendering>;
  /** The clusters whose Works must not be written yet, each with what it waits for. */
  readonly deferred: ReadonlyMap<string, string>;
  /** The drafts with every cluster that waits blocked, so that no old copy gives way to one that cannot start. */
  readonly startable: ReadonlyMap<string, Rendering>;
  readonly condition: ConditionDraft;
}

type Node = Pick<BundleEntry, "identity" | "metadata" | "dependsOn">;

const titleOf = ({ metadata }: Node): string =>
  `${(metadata.namespace ? BUNDLES : CLUSTER_BUNDLES).kind} ${keyOf(metadata)}`;

/** A name means the Bundle in the dependent's own namespace, or else the ClusterBundle. */
function resolve(hub: HubSnapshot, { metadata: { namespace } }: Node, name: string): BundleEntry | undefined {
  const own = namespace ? hub.bundle(identityOf({ ...BUNDLES, namespace, name })) : undefined;
  return own ?? hub.bundle(identityOf({ ...CLUSTER_BUNDLES, name }));
}

/** The shortest way from the Bundle back to itself, as titles. */
function cycleThrough(hub: HubSnapshot, start: Node): string[] | undefined {
  const cameFrom = new Map<string, Node>();
  const queue = [start];
  for (const node of queue) {
    for (const next of node.dependsOn.flatMap((name) => resolve(hub, node, name) ?? [])) {
      if (next.identity === start.identity) {
        const way = [start];
        for (let at: Node | undefined = node; at; at = cameFrom.get(at.identity)) way.push(at);
        return way.reverse().map(titleOf);
      }
      if (!cameFrom.has(next.identity)) queue.push(next);
      cameFrom.set(next.identity, cameFrom.get(next.identity) ?? node);
    }
  }
  return undefined;
}

/** Says, for a cluster, why one dependency is not ready there. */
function obstacleOf(hub: HubSnapshot, dependent: Node, name: string): (cluster: string) => string | undefined {
  const dependency = resolve(hub, dependent, name);
  if (!dependency) {
    const kinds = dependent.metadata.namespace ? "Bundle or ClusterBundle" : "ClusterBundle";
    return () => `the ${kinds} ${name}, which does not exist`;
  }
  const binding = hub.bindingOf(dependency.identity);
  const placed = new Set(binding && targetsOf(binding.spec).map((target) => target.name));
  const works = hub.worksOf(dependency.identity);
  // Two Bundles that are edited together are planned in any order, so health alone may be that of the old content.
  const isRolledBack = hub.rollouts?.rolloutOf(dependency.identity)?.status?.phase === "RolledBack";
  const whyNot = (cluster: string): string | undefined => {
    const work = works.get(cluster);
    if (!placed.has(cluster) || (work && removalOf(work))) return "is not placed there";
    const isCurrent = work && (isRolledBack || work.content === dependency.content);
    return isCurrent && healthOf(work) === "Healthy" ? undefined : "is not healthy there yet";
  };
  return (cluster) => {
    const why = whyNot(cluster);
    return why && `${titleOf(dependency)}, which ${why}`;
  };
}

/** The manifests that a cluster has, under the draft's terms. To suspend or to safeguard a Bundle must not wait. */
function withNewTerms(work: WorkEntry, draft: RenderedWork): RenderedWork {
  const { workload, bundle } = specOf(work);
  const spec = { ...draft.spec, workload, bundle };
  const records = [Annotation.appliedOverrides, Annotation.appliedClusterOverrides, Annotation.stillUses];
  const kept = Object.fromEntries(records.map((key) => [key, work.metadata.annotations?.[key]]));
  return { ...draft, spec, specHash: hashJson(spec), annotations: { ...draft.annotations, ...kept } };
}

function hasManifestsOf(work: WorkEntry, { spec, specHash }: RenderedWork): boolean {
  if (work.specHash === specHash) return true;
  const held = specOf(work);
  return jsonEqual([held.workload, held.bundle], [spec.workload, spec.bundle]);
}

function conditionOf(cycle: readonly string[] | undefined, waiting: ReadonlyMap<string, string>): ConditionDraft {
  if (cycle)
    return condition(DEPENDENCIES_READY, false, "DependencyCycle", `It depends on itself: ${cycle.join(" → ")}.`);
  const sentences = Array.from(
    Map.groupBy(waiting, ([, why]) => why),
    ([why, alike]) => `In ${named(alike.map(([cluster]) => cluster))}, ${why}.`,
  );
  return sentences.length > 0
    ? condition(DEPENDENCIES_READY, false, "DependencyNotReady", sentences.join(" "))
    : condition(DEPENDENCIES_READY, true, "NothingWaits", "No cluster waits for another Bundle.");
}

/** Undefined for a Bundle that depends on none. */
export function awaitDependencies(
  hub: HubSnapshot,
  template: Template,
  drafts: ReadonlyMap<string, Rendering>,
): DependencyWait | undefined {
  const { dependsOn = [] } = bundleTermsOf(template);
  if (dependsOn.length === 0) return undefined;
  const self = { identity: template.identity, metadata: template.metadata, dependsOn };
  const cycle = cycleThrough(hub, self);
  const obstacles = [...new Set(dependsOn)].map((name) => obstacleOf(hub, self, name));
  const existing = hub.worksOf(template.identity);

  const [works, startable] = [new Map(drafts), new Map(drafts)];
  const [waiting, deferred] = [new Map<string, string>(), new Map<string, string>()];
  for (const [cluster, draft] of drafts) {
    // The manifests of a Work that is being deleted must not come back in its successor.
    const work = existing.get(cluster)?.metadata.deletionTimestamp ? undefined : existing.get(cluster);
    if ("blocked" in draft || (work && hasManifestsOf(work, draft))) continue;
    const awaited = cycle ? ["its cycle of dependencies to be broken"] : obstacles.flatMap((why) => why(cluster) ?? []);
    if (awaited.length === 0) continue;
    const more = awaited.length > 1 ? `, and for ${awaited.length - 1} more` : "";
    const why = `it waits for ${awaited[0]}${more}`;
    waiting.set(cluster, why);
    startable.set(cluster, { blocked: why });
    const carried = work && withNewTerms(work, draft);
    if (carried && !isUpToDate(work, carried)) works.set(cluster, carried);
    else deferred.set(cluster, why);
  }
  return { works, deferred, startable, condition: conditionOf(cycle, waiting) };
}
