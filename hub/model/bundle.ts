import { BUNDLE_KINDS, BUNDLES, type BundleSpec, CLUSTER_BUNDLES } from "../../kube/api/bundle.ts";
import { type Content, toContent } from "../../kube/api/content.ts";
import { digObjects, isObject, type JsonObject, parseJson } from "../../kube/meta/json.ts";
import { nameOfKey, type ObjectMeta, type ObjectRef, splitIdentity } from "../../kube/meta/objects.ts";

/** A Bundle is a template whose spec names a content. A ClusterBundle is one without a namespace. */

export { BUNDLE_KINDS, isBundle } from "../../kube/api/bundle.ts";

export function isBundleIdentity(identity: string): boolean {
  return BUNDLE_KINDS.includes(splitIdentity(identity).groupKind);
}

export function bundleRef(identity: string): ObjectRef {
  const name = nameOfKey(splitIdentity(identity).key);
  const { apiVersion, kind } = name.namespace ? BUNDLES : CLUSTER_BUNDLES;
  return { apiVersion, kind, ...name };
}

/** What a plan may know of a Bundle other than its own. */
export interface BundleEntry {
  readonly metadata: ObjectMeta;
  readonly identity: string;
  /** The hash of its content. */
  readonly content: string;
  readonly dependsOn: readonly string[];
}

/** Replaces, in place, a Bundle's inline manifests with the hash of their content, and returns that content. */
export function extractContent(bundle: JsonObject): Content | undefined {
  if (!isObject(bundle.spec) || !Array.isArray(bundle.spec.manifests)) return undefined;
  const content = toContent(digObjects(bundle.spec, "manifests"));
  const { manifests: _, ...rest } = bundle.spec;
  bundle.spec = { ...rest, content: content.hash };
  return content;
}

/** A Bundle's spec as its template has it, where the content is always named. */
export type BundleTerms = Omit<BundleSpec, "manifests"> & { readonly content: string };

/** The default namespace of a namespaced Bundle is its own, unless it says otherwise, which is refused. */
export function bundleTermsOf(template: { readonly manifestJson: string; readonly metadata: ObjectMeta }): BundleTerms {
  const { spec } = parseJson<{ spec?: BundleSpec }>(template.manifestJson);
  const defaultNamespace = spec?.defaultNamespace ?? template.metadata.namespace;
  return { ...spec, defaultNamespace, content: spec?.content ?? "" };
}
