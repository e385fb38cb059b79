// Reads a Bundle's manifests from the hub, also for the commands that show a Work's objects.

import { BUNDLES, type Bundle, CLUSTER_BUNDLES } from "../../../kube/api/bundle.ts";
import { applyEdits } from "../../../kube/api/edits.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { manifestsIn, type Work } from "../../../kube/api/work.ts";
import { messageOf } from "../../../kube/meta/errors.ts";
import { cloneJson, type JsonObject } from "../../../kube/meta/json.ts";
import { describe, type Manifest, nameOfKey, splitIdentity } from "../../../kube/meta/objects.ts";
import { explained, type Hub, type HubFlags, openHub } from "../connection.ts";
import { warn } from "../output.ts";
import { clusterKindsOf, placed } from "./scope.ts";

const wellFormed = (manifests: JsonObject[]): Manifest[] => manifestsIn({ workload: { manifests } });

export async function manifestsOf({ api, kube }: Hub, { metadata, spec }: Bundle): Promise<Manifest[]> {
  const { namespace, name } = metadata;
  if (!spec.content) return wellFormed(spec.manifests ?? []);
  return wellFormed(await api.downloadBundle({ namespace, name, hash: spec.content }, { signal: kube.signal }));
}

/** `ClusterBundle ingress`, for a Work that names its content and does not hold it. */
export function bundleOfWork({ metadata, spec }: Work): string | undefined {
  if (!spec.workload?.content) return undefined;
  const owner = nameOfKey(splitIdentity(metadata.annotations?.[Annotation.template] ?? "").key);
  if (!owner.name) return `the content of Work ${metadata.name}`;
  return describe({ ...(owner.namespace ? BUNDLES : CLUSTER_BUNDLES), ...owner });
}

/**
 * The Works, with each Bundle's manifests inline. One whose content cannot be read, as while the hub is down, stays as
 * it is. The gRPC API is dialled only if some Work needs it.
 */
export async function withManifests(works: readonly Work[], flags: HubFlags, signal: AbortSignal): Promise<Work[]> {
  let opening: Promise<[Hub, ReadonlySet<string>]> | undefined;
  const downloads = new Map<string, Promise<JsonObject[]>>();
  const inline = async (work: Work): Promise<Work> => {
    const { content } = work.spec.workload ?? {};
    if (!content) return work;
    opening ??= openHub(flags, signal).then(async (hub) => [hub, await clusterKindsOf(hub.kube)]);
    const [{ api }, clusterKinds] = await opening;
    const { key } = splitIdentity(work.metadata.annotations?.[Annotation.template] ?? "");
    const download =
      downloads.get(`${key} ${content.hash}`) ??
      api.downloadBundle({ ...nameOfKey(key), hash: content.hash }, { signal });
    downloads.set(`${key} ${content.hash}`, download);
    const edits = Map.groupBy(content.edits ?? [], ({ ordinal }) => ordinal);
    const edited = (await download).map((shared, ordinal) => {
      const manifest = edits.has(ordinal) ? cloneJson(shared) : shared;
      applyEdits(manifest, edits.get(ordinal) ?? []);
      return manifest;
    });
    const manifests = placed(wellFormed(edited), work.spec.bundle?.defaultNamespace, clusterKinds);
    return { ...work, spec: { ...work.spec, workload: { manifests } } };
  };
  const result: Work[] = [];
  for (const work of works) {
    result.push(
      await inline(work).catch((error: unknown) => {
        signal.throwIfAborted();
        warn(`the objects of ${bundleOfWork(work)} cannot be listed: ${messageOf(explained(error))}`);
        return work;
      }),
    );
  }
  return result;
}
