import { manifestIn } from "../../../kube/api/work.ts";
import { hashJson } from "../../../kube/meta/json.ts";
import type { Found, Source } from "../../model/revision.ts";
import { manifestOf, type Template } from "../../model/template.ts";
import { specOf, type WorkEntry } from "../../model/work.ts";
import type { Rendering } from "../render/render.ts";
import { enforcedOn, stampsIn } from "./enforced.ts";
import type { Subject } from "./renderer.ts";

/** What the clusters ran before a policy selected the workload is known only from their Works. */

/** A Bundle's manifests stay named by their hash, beside the edits that the cluster had. */
function foundIn(template: Template, work: WorkEntry): Omit<Found, "clusters"> {
  const spec = specOf(work);
  const content = spec.workload?.content;
  const manifest = manifestOf(template);
  if (!content) return { manifestJson: JSON.stringify(manifestIn(spec, template.identity) ?? manifest) };
  const { namespace, name } = manifest.metadata;
  const terms = {
    ...(manifest.spec as object),
    content: content.hash,
    defaultNamespace: spec.bundle?.defaultNamespace,
  };
  // Without its annotations it has no variables replaced. The edits hold their values.
  const manifestJson = JSON.stringify({ ...manifest, metadata: { namespace, name }, spec: terms });
  return { manifestJson, edited: content.edits && { edits: content.edits, uses: work.uses } };
}

export function foundInWorks({ hub, template }: Subject): Source {
  const variants = new Map<string, Found & { clusters: string[] }>();
  const enforced = enforcedOn(hub, template);
  for (const [cluster, work] of hub.worksOf(template.identity)) {
    if (work.metadata.deletionTimestamp) continue;
    const found = { ...foundIn(template, work), enforced: stampsIn(enforced, work) };
    const key = found.manifestJson + JSON.stringify([found.edited, found.enforced]);
    if (!variants.has(key)) variants.set(key, { ...found, clusters: [] });
    variants.get(key)?.clusters.push(cluster);
  }
  return { found: [...variants.values()] };
}

/** Gives a Bundle's Work, which was rendered without any, the edits that it was found with. */
export function asFound(rendering: Rendering, { edited }: Found): Rendering {
  const content = "spec" in rendering && rendering.spec.workload?.content;
  if (!content || !edited) return rendering;
  const spec = { ...rendering.spec, workload: { content: { ...content, edits: edited.edits } } };
  return { ...rendering, spec, specHash: hashJson(spec), dependencies: edited.uses };
}
