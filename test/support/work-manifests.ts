import { manifestAt } from "../../hub/model/outline.ts";
import type { Content } from "../../kube/api/content.ts";
import { manifestsIn, type WorkSpec } from "../../kube/api/work.ts";
import type { Manifest } from "../../kube/meta/objects.ts";

/** A Work's manifests, with its cluster's edits made. Undefined while the content that it names is missing. */
export function manifestsOf(spec: WorkSpec, contentOf: (hash: string) => Content | undefined): Manifest[] | undefined {
  const named = spec.workload?.content;
  if (!named) return manifestsIn(spec);
  const content = contentOf(named.hash);
  const edits = Map.groupBy(named.edits ?? [], ({ ordinal }) => ordinal);
  return content?.manifests.map((_, ordinal) => manifestAt(content, ordinal, edits.get(ordinal)));
}
