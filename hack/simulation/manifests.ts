import { Annotation, executionNamespace, Finalizer } from "../../kube/api/keys.ts";
import { WORKS } from "../../kube/api/work.ts";
import { dig } from "../../kube/meta/json.ts";
import type { Manifest, StringMap } from "../../kube/meta/objects.ts";
import type { Orphan } from "../../proto/towline/v1/agent.ts";

/** How both scenarios mark and read the objects that people write. */

/** Carries a number that is new with each version that anyone writes, so a copy shows where it came from. */
const STAMP = "example.com/stamp";

export const nameOf = ({ metadata }: Manifest): string => metadata.name;
export const stampOf = ({ metadata }: Manifest): number => Number(metadata.annotations?.[STAMP]);
export const stamped = (stamp: number): StringMap => ({ [STAMP]: String(stamp) });
export const manifestsOf = (work: Manifest): Manifest[] =>
  (dig(work, "spec", "workload", "manifests") ?? []) as Manifest[];

/** The Work that `towline prune` makes for an orphan. */
export function standInFor(cluster: string, { name, version }: Orphan): Manifest {
  const annotations = { [Annotation.prune]: version };
  const metadata = { namespace: executionNamespace(cluster), name, annotations, finalizers: [Finalizer.work] };
  return { apiVersion: WORKS.apiVersion, kind: WORKS.kind, metadata, spec: {} };
}
