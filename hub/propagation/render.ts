import type { Binding, TargetCluster } from "../../kube/api/binding.ts";
import { Annotation, Label } from "../../kube/api/keys.ts";
import { dig, hashJson, isObject } from "../../kube/json.ts";
import type { FieldPath } from "../../kube/kinds/rules.ts";
import { rulesFor } from "../../kube/kinds/table.ts";
import type { Manifest, StringMap } from "../../kube/objects.ts";
import type { WorkDraft } from "../works/writer.ts";
import { manifestOf, type Template } from "./template.ts";

function setReplicas(manifest: Manifest, path: FieldPath, replicas: number): void {
  const parent = dig(manifest, ...path.slice(0, -1));
  if (isObject(parent)) parent[path.at(-1) as string] = replicas;
}

function trackingKeys(binding: Binding | undefined): StringMap {
  if (!binding) return {};
  const { namespace = "", name } = binding.metadata;
  return { [Annotation.bindingNamespace]: namespace, [Annotation.bindingName]: name };
}

/** One cluster's Work, always from the untouched template. A Namespace that goes everywhere has no binding. */
export function render(template: Template, binding: Binding | undefined, target: TargetCluster): WorkDraft {
  const manifest = manifestOf(template);
  const { replicasPath } = rulesFor(template);
  if (replicasPath && target.replicas !== undefined) setReplicas(manifest, replicasPath, target.replicas);
  const tracking = trackingKeys(binding);
  if (binding) manifest.metadata.annotations = { ...manifest.metadata.annotations, ...tracking };

  const spec = {
    workload: { manifests: [manifest] },
    preserveResourcesOnDeletion: binding?.spec.preserveResourcesOnDeletion || undefined,
  };
  return {
    spec,
    specHash: hashJson(spec),
    labels: { [Label.managed]: "true" },
    annotations: {
      ...tracking,
      [Annotation.template]: template.identity,
      [Annotation.conflictResolution]: binding?.spec.conflictResolution === "Overwrite" ? "overwrite" : undefined,
    },
  };
}
