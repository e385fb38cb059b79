import { BUNDLES, type Bundle, CLUSTER_BUNDLES } from "../../kube/api/bundle.ts";
import { type Chunk, fromSecretData, toSecretData } from "../../kube/api/chunks.ts";
import { blobHash } from "../../kube/api/content.ts";
import { Annotation, HUB_NAMESPACE, Label } from "../../kube/api/keys.ts";
import type { Draft } from "../../kube/client/client.ts";
import type { Resource } from "../../kube/client/resources.ts";
import {
  groupKind,
  nameOfKey,
  type ObjectMeta,
  type Secret,
  type StringMap,
  splitIdentity,
} from "../../kube/meta/objects.ts";
import { specOf, templateOf, type WorkEntry } from "./work.ts";

/**
 * How the hub keeps a Bundle's content: in chunks, which the versions of one Bundle share, and for each version a *head*
 * that lists its chunks. Each is a Secret whose name includes its owner. This is a stored format.
 */
export interface ContentSecret {
  readonly metadata: ObjectMeta;
  /** The identity of the Bundle. */
  readonly owner: string;
  readonly bytes: number;
  /** Undefined for a head, and for a chunk that is damaged. */
  readonly chunk?: Chunk | undefined;
  /** The content's hash, and the names of its chunks' Secrets. */
  readonly head?: { readonly hash: string; readonly chunks: readonly string[] };
}

/** Names one content of one Bundle. */
export interface ContentRef {
  readonly owner: string;
  readonly hash: string;
}

export interface BundleTarget {
  readonly resource: Resource<Bundle>;
  readonly namespace: string | undefined;
  readonly name: string;
}

/** Where the Bundle or ClusterBundle with this identity lies, if it exists. */
export function bundleOf(owner: string): BundleTarget | undefined {
  const identity = splitIdentity(owner);
  const resource = [BUNDLES, CLUSTER_BUNDLES].find((each) => groupKind(each) === identity.groupKind);
  const { namespace, name } = nameOfKey(identity.key);
  return resource && { resource, namespace: namespace || undefined, name };
}

const HEAD_PREFIX = "towline-content-";

export function ownerLabel(owner: string): string {
  return blobHash(owner).slice(0, 32);
}

export function headName({ owner, hash }: ContentRef): string {
  return `${HEAD_PREFIX}${ownerLabel(owner)}-${hash}`;
}

export function chunkName(owner: string, id: string): string {
  return `towline-chunk-${ownerLabel(owner)}-${id}`;
}

function draftOf(owner: string, name: string, data: StringMap): Draft<Secret> {
  const labels = { [Label.contentOf]: ownerLabel(owner) };
  const annotations = { [Annotation.contentOwner]: owner, [Annotation.storedAt]: new Date().toISOString() };
  return { metadata: { namespace: HUB_NAMESPACE, name, labels, annotations }, type: "towline.dev/content", data };
}

export function chunkSecret(owner: string, id: string, chunk: Chunk): Draft<Secret> {
  return draftOf(owner, chunkName(owner, id), toSecretData(chunk));
}

export function headSecret(ref: ContentRef, chunkIds: readonly string[]): Draft<Secret> {
  return draftOf(ref.owner, headName(ref), { chunks: btoa(chunkIds.join()) });
}

export function toContentSecret({ metadata: whole, data = {} }: Secret): ContentSecret {
  const { namespace, name, uid, resourceVersion, annotations } = whole;
  const metadata = { namespace, name, uid, resourceVersion, annotations };
  const owner = annotations?.[Annotation.contentOwner] ?? "";
  const bytes = Object.values(data).reduce((sum, base64) => sum + Buffer.byteLength(base64, "base64"), 0);
  if (!name.startsWith(HEAD_PREFIX)) return { metadata, owner, bytes, chunk: fromSecretData(name, data) };
  const chunks = atob(data.chunks ?? "")
    .split(",")
    .map((id) => chunkName(owner, id));
  return { metadata, owner, bytes, head: { hash: name.slice(name.lastIndexOf("-") + 1), chunks } };
}

/** When the collector found that nothing needs this Secret. NaN while something does. */
export function unusedSinceMs({ metadata }: Pick<ContentSecret, "metadata">): number {
  return Date.parse(metadata.annotations?.[Annotation.unusedSince] ?? "");
}

/** The content that a Work names: its template's, or for a hand-written Work that of the Bundle in its annotation. */
export function contentRefOf(work: WorkEntry): ContentRef | undefined {
  // Most Works name none, and are not parsed.
  const hash = work.specJson.includes('"content":{') ? specOf(work).workload?.content?.hash : undefined;
  if (hash === undefined) return undefined;
  return { owner: templateOf(work) ?? work.metadata.annotations?.[Annotation.contentOwner] ?? "", hash };
}
