import { gunzipSync, gzipSync } from "node:zlib";
import type { ClusterTraits } from "../../kube/api/cluster.ts";
import type { Edit } from "../../kube/api/edits.ts";
import { HUB_NAMESPACE, Label } from "../../kube/api/keys.ts";
import { shortHash } from "../../kube/api/names.ts";
import type { OverridePolicy } from "../../kube/api/override-policy.ts";
import type { Draft } from "../../kube/client/client.ts";
import { parseJson } from "../../kube/meta/json.ts";
import type { ObjectMeta, Secret } from "../../kube/meta/objects.ts";

/**
 * A revision is all that a workload was rendered from. Every one is kept in a Secret in the hub's own namespace,
 * since any template or override may hold secret data. This is a stored format: add optional fields only.
 */
export type Source =
  | {
      readonly manifestJson: string;
      readonly overrides: readonly OverridePolicy[];
      readonly defaulted?: readonly string[] | undefined;
      readonly config?: Config | undefined;
      readonly clusters?: Traits | undefined;
    }
  /** What the clusters ran when a policy first selected the workload, where that was not the template. */
  | { readonly found: readonly Found[] };

export interface Found {
  readonly manifestJson: string;
  readonly clusters: readonly string[];
  /** A hash of each enforced override that the manifest has had already. */
  readonly enforced?: readonly string[] | undefined;
  /** For a Bundle: how these clusters' manifests differed from its content, and the objects that they used. */
  readonly edited?: { readonly edits: Edit[]; readonly uses: readonly string[] } | undefined;
}

/** The version of each ConfigMap and Secret that a revision brings, by identity. */
export type Config = Readonly<Record<string, string>>;

/** By cluster, as much of its Cluster as a revision's variables and override rules read. */
export type Traits = Readonly<Record<string, ClusterTraits>>;

export interface Revision {
  readonly number: number;
  /** Of its source, without the replica count. */
  readonly hash: string;
  readonly packed: Buffer;
}

export type StoredRevision = Revision & { readonly metadata: ObjectMeta };

/** What a Secret may hold, less room for the other keys. */
export const MAX_PACKED_BYTES = 1024 * 1024 - 256;

export function pack(number: number, hash: string, source: Source): Revision {
  return { number, hash, packed: gzipSync(JSON.stringify(source)) };
}

/** Undefined where it is missing or damaged. */
export function unpack(revision: Revision | undefined): Source | undefined {
  try {
    return revision && parseJson<Source>(gunzipSync(revision.packed).toString());
  } catch {
    return undefined;
  }
}

const configs = new WeakMap<Revision, Config>();

/** Every plan of a dependency asks this of all its users' revisions, so each is unpacked once. */
export function configOf(revision: Revision | undefined): Config {
  if (!revision) return {};
  if (!configs.has(revision)) {
    const source = unpack(revision);
    configs.set(revision, (source && "config" in source && source.config) || {});
  }
  return configs.get(revision) ?? {};
}

export function newestOf<T extends Revision>(revisions: readonly T[]): T | undefined {
  return revisions.toSorted((a, b) => b.number - a.number)[0];
}

export function toSecret(identity: string, { number, hash, packed }: Revision): Draft<Secret> {
  const owner = shortHash(identity);
  return {
    metadata: {
      namespace: HUB_NAMESPACE,
      name: `towline-revision-${owner}-${number}`,
      labels: { [Label.revisionOf]: owner },
    },
    type: "towline.dev/revision",
    data: { hash: btoa(hash), source: packed.toString("base64") },
  };
}

export function fromSecret({
  metadata: { namespace, name, uid, resourceVersion, labels },
  data = {},
}: Secret): StoredRevision {
  return {
    metadata: { namespace, name, uid, resourceVersion, labels },
    number: Number(name.split("-").at(-1)),
    hash: atob(data.hash ?? ""),
    packed: Buffer.from(data.source ?? "", "base64"),
  };
}
