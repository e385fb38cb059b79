import type { ClusterTraits } from "../../../kube/api/cluster.ts";
import type { RolloutStatus } from "../../../kube/api/rollout.ts";
import { dig, jsonEqual } from "../../../kube/meta/json.ts";
import { MAX_PACKED_BYTES, pack, type Revision, type Source, type Traits, unpack } from "../../model/revision.ts";
import { traitsReadBy } from "../render/reads.ts";
import { clustersOf } from "../render/render.ts";
import { entryOf } from "../render/variable-text.ts";
import type { Subject } from "./renderer.ts";

/**
 * A revision keeps what it read of each Cluster. Relabelling one therefore leaves every stored revision as it is, and
 * makes a new one, which takes its turn and can be rolled back like any other change.
 */

type Rendered = Extract<Source, { manifestJson: string }>;

function narrowed({ metadata, spec }: ClusterTraits, names: readonly string[]): ClusterTraits {
  const pick = (map: "labels" | "annotations"): Record<string, string> | undefined => {
    const keys = names.flatMap((name) => (entryOf(name)?.map === map ? (entryOf(name)?.key ?? []) : []));
    const entries = keys.map((key) => [key, dig(metadata, map, key)]).filter(([, value]) => value !== undefined);
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  };
  return {
    metadata: { name: metadata.name, labels: pick("labels"), annotations: pick("annotations") },
    spec: {
      provider: names.includes("cluster.provider") ? spec?.provider : undefined,
      region: names.includes("cluster.region") ? spec?.region : undefined,
      zones: names.includes("cluster.zone") ? spec?.zones : undefined,
    },
  };
}

/** What a source reads of each target now. Undefined where it reads nothing that can change. */
export function presentTraits({ hub, template, targets }: Subject, source: Rendered): Traits | undefined {
  const names = traitsReadBy(hub, { ...template, manifestJson: source.manifestJson }, source.overrides);
  if (names.length === 0) return undefined;
  return Object.fromEntries(Array.from(clustersOf(hub, targets), ([name, each]) => [name, narrowed(each, names)]));
}

/** The clusters as a revision knows them. One that has no copy yet is left out, since a first placement never waits. */
export function pinnedClusters({ hub, template }: Subject, { clusters }: Rendered): Map<string, ClusterTraits> {
  const works = clusters && hub.worksOf(template.identity);
  return new Map(Object.entries(clusters ?? {}).filter(([name]) => works?.has(name)));
}

/** The pinned clusters, but with these traits as they are today. */
export function unpinned(
  { hub }: Subject,
  pinned: ReadonlyMap<string, ClusterTraits>,
  names: readonly string[],
): ReadonlyMap<string, ClusterTraits> {
  if (names.length === 0) return pinned;
  const entries = Array.from(pinned, ([name, then]): [string, ClusterTraits] => {
    const now = narrowed(hub.cluster(name) ?? then, names);
    const merged = (map: "labels" | "annotations"): Record<string, string> => {
      const own = Object.entries(then.metadata[map] ?? {}).filter(([key]) => !names.includes(`cluster.${map}.${key}`));
      return { ...Object.fromEntries(own), ...now.metadata[map] };
    };
    const specFor = (trait: string): ClusterTraits["spec"] => (names.includes(`cluster.${trait}`) ? now : then).spec;
    const spec = {
      provider: specFor("provider")?.provider,
      region: specFor("region")?.region,
      zones: specFor("zone")?.zones,
    };
    return [name, { metadata: { name, labels: merged("labels"), annotations: merged("annotations") }, spec }];
  });
  return new Map(entries);
}

/** The revisions that a cluster is on, or would go back to. */
export function inUse({ stableRevision, clusters = [] }: RolloutStatus, stored: readonly Revision[]): Revision[] {
  const numbers = new Set([stableRevision, ...clusters.map(({ revision }) => revision)]);
  return stored.filter(({ number }) => numbers.has(number));
}

/** Those of these revisions that must be stored again, with what they read of the clusters that are new to them. */
export function pinNewcomers(subject: Subject, revisions: readonly Revision[]): Revision[] {
  return revisions.flatMap((revision) => {
    const source = unpack(revision);
    if (!source || "found" in source) return [];
    const present = presentTraits(subject, source);
    const clusters = present && { ...present, ...Object.fromEntries(pinnedClusters(subject, source)) };
    if (!clusters || jsonEqual(clusters, source.clusters)) return [];
    const amended = pack(revision.number, revision.hash, { ...source, clusters });
    return amended.packed.length > MAX_PACKED_BYTES ? [] : amended;
  });
}
