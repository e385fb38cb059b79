import { Annotation, clusterOfNamespace, executionNamespace } from "../../kube/api/keys.ts";
import { chooseName } from "../../kube/api/names.ts";
import { keyOf, refOf } from "../../kube/objects.ts";
import { forEachBounded, forEachOrThrow } from "../../kube/timing.ts";
import type { HubContext } from "../context.ts";
import { customaryWorkName } from "../model/names.ts";
import { formatPlacer, type Placer } from "../model/provenance.ts";
import type { Template } from "../model/template.ts";
import { isUpToDate, type WorkEntry } from "../model/work.ts";
import type { Rendering } from "../plan/render/render.ts";
import { byTemplate } from "./work-cache.ts";
import { createWork, deleteWork, isAdopted, orderDeletion, updateWork } from "./work-writer.ts";

/** How far one cluster's Work has got: the generation that holds the present rendering, or why there is none. */
export type Delivery =
  { readonly uid: string; readonly generation: number } | { readonly blocked: string; readonly error?: unknown };

const PARALLEL_WRITES = 16;

/** A template's Works, by cluster. */
export function worksOf({ works }: Pick<HubContext, "works">, identity: string): Map<string, WorkEntry> {
  const found = works.find(byTemplate, identity);
  return new Map(found.map((work) => [clusterOfNamespace(work.metadata.namespace) ?? "", work]));
}

function isLeaving({ clusters }: HubContext, cluster: string): boolean {
  return clusters.get(cluster)?.metadata.deletionTimestamp !== undefined;
}

async function deliver(
  hub: HubContext,
  template: Template,
  { cluster, draft, work }: { cluster: string; draft: Rendering; work: WorkEntry | undefined },
): Promise<Delivery> {
  if ("blocked" in draft) return draft;
  if (!hub.clusters.get(cluster) || isLeaving(hub, cluster)) return { blocked: "the cluster is not in the fleet" };
  if (work?.metadata.deletionTimestamp) return { blocked: "the previous Work is still being deleted" };
  let written = work;
  if (!written) {
    const namespace = executionNamespace(cluster);
    const isTaken = (name: string): boolean => hub.works.get(keyOf({ namespace, name })) !== undefined;
    const name = chooseName(customaryWorkName(refOf(template)), template.identity, isTaken);
    written = await createWork(hub, { namespace, name }, draft);
  } else if (!isUpToDate(written, draft) || !isAdopted(hub, written)) {
    written = await updateWork(hub, written, draft);
  }
  return { uid: written.metadata.uid ?? "", generation: written.metadata.generation ?? 0 };
}

/**
 * Deletes a template's Works outside `keep`. Those of a leaving cluster are the unjoin's to delete. Without a `placer`,
 * someone has deleted the template or its binding, and that is an order for restored Works too.
 */
export async function withdraw(
  hub: HubContext,
  identity: string,
  options: {
    readonly keep?: ReadonlySet<string> | undefined;
    readonly preserve?: boolean;
    readonly placer?: Placer | undefined;
  } = {},
): Promise<void> {
  const going = [...worksOf(hub, identity)].filter(([name]) => !options.keep?.has(name) && !isLeaving(hub, name));
  await forEachOrThrow(going, PARALLEL_WRITES, ([, work]) =>
    options.placer ? deleteWork(hub, work, options) : orderDeletion(hub, work, options.preserve),
  );
}

/** Writes each cluster's Work where it differs from the draft. One cluster's failure stops no other. */
export async function dispatch(
  hub: HubContext,
  template: Template,
  drafts: ReadonlyMap<string, Rendering>,
  placer: Placer,
): Promise<Map<string, Delivery>> {
  const existing = worksOf(hub, template.identity);
  const deliveries = new Map<string, Delivery>();
  const failures = await forEachBounded([...drafts], PARALLEL_WRITES, async ([cluster, rendering]) => {
    const draft =
      "blocked" in rendering
        ? rendering
        : { ...rendering, annotations: { ...rendering.annotations, [Annotation.placedBy]: formatPlacer(placer) } };
    deliveries.set(cluster, await deliver(hub, template, { cluster, draft, work: existing.get(cluster) }));
  });
  for (const { item, error } of failures) deliveries.set(item[0], { blocked: "the Work cannot be written", error });
  return deliveries;
}
