import { Annotation, Label } from "../../kube/api/keys.ts";
import { WORKS, type Work, type WorkSpec, type WorkStatus } from "../../kube/api/work.ts";
import type { Indexer } from "../../kube/cache.ts";
import type { KubeClient } from "../../kube/client.ts";
import { findCondition } from "../../kube/conditions.ts";
import { Informer } from "../../kube/informer.ts";
import { hashJson, parseJson } from "../../kube/json.ts";
import { keyOf, type ObjectMeta } from "../../kube/objects.ts";
import type { Logger } from "../../kube/program/log.ts";

/** A Work as the hub keeps it. The spec stays text: it is small that way, and ready to send. */
export interface WorkEntry {
  readonly metadata: ObjectMeta;
  readonly specJson: string;
  readonly specHash: string;
  readonly status: WorkStatus | undefined;
}

export type WorkCache = Informer<Work, WorkEntry>;

export function watchWorks(client: KubeClient, log: Logger): WorkCache {
  const transform = ({ metadata, spec, status }: Work): WorkEntry => {
    metadata.managedFields = undefined;
    // A hand-written Work would otherwise be held twice.
    delete metadata.annotations?.["kubectl.kubernetes.io/last-applied-configuration"];
    const held = works.get(keyOf(metadata));
    // After a restore a generation can come round again, so it alone does not prove the spec unchanged.
    const specJson = JSON.stringify(spec);
    if (held?.specJson === specJson) return { metadata, specJson: held.specJson, specHash: held.specHash, status };
    return { metadata, specJson, specHash: hashJson(spec), status };
  };
  const works: WorkCache = new Informer(client, WORKS, { log, transform });
  return works;
}

export function specOf(work: WorkEntry): WorkSpec {
  return parseJson(work.specJson);
}

/** The identity of the template that a Work was rendered from. A hand-written Work has none. */
export function templateOf(work: WorkEntry): string | undefined {
  return work.metadata.annotations?.[Annotation.template];
}

export const byTemplate: Indexer<WorkEntry> = (work) => {
  const identity = templateOf(work);
  return identity ? [identity] : [];
};

/** Whether the Work's status speaks of its present spec. */
export function isReported(work: WorkEntry): boolean {
  return findCondition(work.status?.conditions, "Applied")?.observedGeneration === work.metadata.generation;
}

/** Such a Work only records something. It is never sent to its cluster, so nothing waits for its agent. */
export function isSuppressed({ metadata }: WorkEntry): boolean {
  return metadata.labels?.[Label.instruction] === "suppressed";
}
