import type { WorkSpec } from "../../../kube/api/work.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import { settleNulls } from "../../../kube/kinds/nulls.ts";
import { type Manifest, splitApiVersion } from "../../../kube/meta/objects.ts";
import type { Failure } from "../failure.ts";

/** A Bundle's manifests come raw from a chart. No API server has given them a namespace, or tidied them. */

export type BundleTerms = NonNullable<WorkSpec["bundle"]>;

/** Gives the manifest, in place, the namespace and the form that it would have under `helm install`. */
export function settle(manifest: Manifest, { defaultNamespace }: BundleTerms, hasCrd: boolean): void {
  const { group } = splitApiVersion(manifest.apiVersion);
  const isBuiltIn = !group.includes(".") || (group.endsWith(".k8s.io") && !hasCrd);
  // A custom kind's schema may give a null a meaning.
  settleNulls(isBuiltIn ? manifest : manifest.metadata);
  manifest.metadata.namespace ||= defaultNamespace;
}

/** Why a confined Bundle may not hold this object, if it may not. */
export function trespass(
  { metadata }: Manifest,
  { namespaced }: Resource,
  { confined, defaultNamespace }: BundleTerms,
): Failure | undefined {
  if (!confined || (namespaced && defaultNamespace && metadata.namespace === defaultNamespace)) return undefined;
  const where = namespaced ? `in the namespace ${metadata.namespace || "default"}` : "cluster-scoped";
  const message = `it is ${where}, and a Bundle holds only objects of its own namespace; use a ClusterBundle`;
  return { reason: "OutsideNamespace", message, retry: false };
}
