// Which namespace each of a Bundle's manifests will lie in, as far as the hub's kinds and its own CRDs tell.

import type { KubeClient } from "../../../kube/client/client.ts";
import { listServed } from "../../../kube/client/served.ts";
import { dig } from "../../../kube/meta/json.ts";
import { groupKind, type Manifest } from "../../../kube/meta/objects.ts";
import { interpreter } from "../conventions.ts";

/** The kinds that the hub stores outside any namespace. */
export async function clusterKindsOf(kube: KubeClient): Promise<ReadonlySet<string>> {
  const resources = (await listServed(kube)).flatMap((version) => version.resources);
  return new Set(resources.filter(({ namespaced }) => !namespaced).map(groupKind));
}

/** Copies with the default namespace where they name none, and without one where they are cluster-scoped. */
export function placed(
  manifests: readonly Manifest[],
  defaultNamespace: string | undefined,
  clusterKinds: ReadonlySet<string>,
): Manifest[] {
  const defined = new Set(
    manifests
      .filter((each) => dig(each, "spec", "scope") === "Cluster")
      .map((each) => interpreter.rulesOf(each).definedKind?.(each)),
  );
  return manifests.map((manifest) => {
    const isClusterScoped = clusterKinds.has(groupKind(manifest)) || defined.has(groupKind(manifest));
    const namespace = isClusterScoped ? undefined : manifest.metadata.namespace || defaultNamespace || "default";
    return { ...manifest, metadata: { ...manifest.metadata, namespace } };
  });
}
