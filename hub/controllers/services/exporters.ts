import { type ExportFacts, toExportFacts, type Verdict } from "../../../kube/api/export-facts.ts";
import { Annotation, Label } from "../../../kube/api/keys.ts";
import { hashedName } from "../../../kube/api/names.ts";
import { SERVICE_EXPORTS } from "../../../kube/api/services.ts";
import type { ConditionDraft } from "../../../kube/meta/conditions.ts";
import { dig, hashJson } from "../../../kube/meta/json.ts";
import { compareText, nameOfKey } from "../../../kube/meta/objects.ts";
import type { Indexer } from "../../../kube/runtime/cache.ts";
import { isSystemNamespace } from "../../model/template.ts";
import { clusterRefusal, kindRefusal, UNBOUND } from "../../model/tenancy.ts";
import { clusterOf, isSuppressed, specOf, type WorkDraft, type WorkEntry } from "../../model/work.ts";
import { annotateWork, type WorkStore } from "../../state/work-writer.ts";

/**
 * What each cluster exports. A suppressed Work records one cluster's ServiceExport and Service, as its agent reported
 * them. The leader writes the export's conditions on that Work, and whichever replica holds the stream passes them on.
 */

export interface Exporter extends ExportFacts {
  readonly cluster: string;
  /** Why the export does not count, as a clause. */
  readonly refusal?: string | undefined;
  readonly work: WorkEntry;
}

/** Records, by the key of their Service. */
export const byExporter: Indexer<WorkEntry> = (work) => {
  const service = work.metadata.annotations?.[Annotation.exportOf];
  return service && isSuppressed(work) && !work.metadata.deletionTimestamp ? [service] : [];
};

export function recordName(service: string): string {
  return hashedName(`export-${service}`, `export/${service}`);
}

export function recordDraft(service: string, facts: ExportFacts): WorkDraft {
  const manifest = { apiVersion: "towline.dev/v1alpha1", kind: "ExportRecord", metadata: nameOfKey(service), facts };
  const spec = { workload: { manifests: [manifest] } };
  const labels = { [Label.instruction]: "suppressed" };
  return { spec, specHash: hashJson(spec), labels, annotations: { [Annotation.exportOf]: service } };
}

/** They are checked again, since anyone who can write Works could have written this one. */
export function factsIn(work: WorkEntry): ExportFacts | undefined {
  return byExporter(work).length > 0
    ? toExportFacts(dig(specOf(work), "workload", "manifests", 0, "facts"))
    : undefined;
}

/** The records of exports that were made in their members, by Service. */
export const byMemberExport: Indexer<WorkEntry> = (work) => (factsIn(work)?.isMemberMade ? byExporter(work) : []);

/** Why this cluster may not export the Service by itself. It gets no more than a user of that namespace on the hub. */
export function memberRefusal({ clusters, catalog }: WorkStore, cluster: string, service: string): string | undefined {
  const { namespace = "" } = nameOfKey(service);
  if (isSystemNamespace(namespace)) return `nothing is exported from the system namespace ${namespace}`;
  const [tenancy, traits] = [catalog?.tenants.tenancyOf(namespace) ?? UNBOUND, clusters.get(cluster)];
  return (tenancy.refusal ?? (traits && clusterRefusal(tenancy, traits)) ?? kindRefusal(tenancy, SERVICE_EXPORTS))
    ?.message;
}

/** The recorded exports of a Service, oldest first. An agent that is too old to report its exports has no record. */
export function exportersOf(hub: WorkStore, service: string): Exporter[] {
  const exporters = hub.works.find(byExporter, service).flatMap((work) => {
    const [facts, cluster] = [factsIn(work), clusterOf(work)];
    const known = hub.clusters.get(cluster);
    if (!facts || !known || known.metadata.deletionTimestamp) return [];
    const refusal = (facts.isMemberMade ? memberRefusal(hub, cluster, service) : undefined) ?? facts.problem;
    return { ...facts, cluster, refusal, work };
  });
  return exporters.sort((a, b) => compareText(a.createdAt, b.createdAt) || compareText(a.cluster, b.cluster));
}

export function verdictOn({ uid, generation }: ExportFacts, drafts: readonly ConditionDraft[]): string {
  const conditions = drafts.map(({ type, status, reason, message }) => ({
    type,
    status,
    reason,
    message,
    observedGeneration: generation,
  }));
  return JSON.stringify({ uid, conditions } satisfies Verdict);
}

/** Has these conditions shown on the exporter's ServiceExport, in its member. It writes only if they have changed. */
export async function tellExporter(
  hub: WorkStore,
  exporter: Exporter,
  conditions: readonly ConditionDraft[],
): Promise<void> {
  await annotateWork(hub, exporter.work, { [Annotation.exportConditions]: verdictOn(exporter, conditions) });
}
