import { Annotation, Label } from "../../../kube/api/keys.ts";
import { type MultiClusterService, providerWorkName } from "../../../kube/api/multi-cluster-service.ts";
import { hashedName } from "../../../kube/api/names.ts";
import { IMPORTER, SliceLabel } from "../../../kube/api/services.ts";
import { ENDPOINT_SLICES } from "../../../kube/client/builtin.ts";
import { hashJson } from "../../../kube/meta/json.ts";
import { compareText, keyOf, nameOfKey } from "../../../kube/meta/objects.ts";
import { mayShare, type WorkDraft, type WorkEntry } from "../../model/work.ts";
import type { Exported } from "./plan.ts";
import { sliceSpec } from "./slice-drafts.ts";
import { endpointsFor } from "./traffic.ts";

/** Which clusters take part in a MultiClusterService, and the Works that each gets. Its Service goes as a template. */

export type ClusterList = "providerClusters" | "consumerClusters";

export interface SharingInput {
  readonly service: MultiClusterService;
  /** The Works of its Service, in the clusters that are staying in the fleet and that its Tenants allow. */
  readonly placed: ReadonlyMap<string, WorkEntry>;
  /** The clusters that hold one of its own Works already, as a provider and as a consumer. */
  readonly joined: Readonly<Record<ClusterList, ReadonlySet<string>>>;
  /** Whether a name stands for no cluster that its namespace may use. */
  readonly isUnknown: (cluster: string) => boolean;
  readonly slices: readonly Pick<Exported, "cluster" | "name" | "body">[];
}

export interface SharedWork {
  readonly cluster: string;
  readonly name: string;
  readonly content: WorkDraft;
}

export interface Sharing {
  readonly providers: readonly string[];
  readonly consumers: readonly string[];
  readonly works: readonly SharedWork[];
}

function takesPart({ placed, joined }: SharingInput, cluster: string): boolean {
  const work = placed.get(cluster);
  if (!work || work.metadata.deletionTimestamp) return false;
  return mayShare(work, joined.providerClusters.has(cluster) || joined.consumerClusters.has(cluster));
}

/**
 * The clusters that one of the two lists stands for. An empty one means wherever the Service is. One with an unknown
 * name, which may be a slip, also means those that have its role now.
 */
export function clustersMeant({ service, placed, joined, isUnknown }: SharingInput, list: ClusterList): string[] {
  const named = service.spec[list]?.map(({ name }) => name) ?? [];
  const kept = named.some(isUnknown) ? [...joined[list]].filter((cluster) => placed.has(cluster)) : [];
  return [...new Set(named.length > 0 ? [...named, ...kept] : placed.keys())].sort(compareText);
}

function sliceWork(
  key: string,
  { cluster, name, body }: SharingInput["slices"][number],
): Pick<WorkDraft, "spec" | "specHash"> & { name: string } {
  const { namespace, name: service } = nameOfKey(key);
  // Always hashed, since the consumer's own slices may have any name. A slice's address type cannot change.
  const own = hashedName(`${cluster}-${name}`, `MultiClusterService/${key}/${cluster}/${name}/${body.addressType}`);
  const labels = { [SliceLabel.service]: service, [SliceLabel.manager]: IMPORTER, [SliceLabel.sourceCluster]: cluster };
  const { apiVersion, kind } = ENDPOINT_SLICES;
  // This takes out the names of nodes, which mean nothing in the consumer.
  const endpoints = endpointsFor({}, body.endpoints, false);
  return {
    name: own,
    ...sliceSpec({ apiVersion, kind, metadata: { namespace, name: own, labels }, ...body, endpoints }),
  };
}

export function planSharing(input: SharingInput): Sharing {
  const key = keyOf(input.service.metadata);
  const marks = { labels: { [Label.managed]: "true" }, annotations: { [Annotation.multiClusterService]: key } };
  const providers = clustersMeant(input, "providerClusters").filter((each) => takesPart(input, each));
  const consumers = clustersMeant(input, "consumerClusters").filter((each) => takesPart(input, each));

  const spec = { reportEndpointsOf: key };
  const request = { name: providerWorkName(key), content: { ...marks, spec, specHash: hashJson(spec) } };
  const providing = new Set(providers);
  const slices = input.slices
    .filter(({ cluster }) => providing.has(cluster))
    .flatMap((slice) => {
      const { name, ...hashed } = sliceWork(key, slice);
      const content = { ...marks, ...hashed };
      // A cluster has its own endpoints already.
      return consumers.filter((each) => each !== slice.cluster).map((cluster) => ({ cluster, name, content }));
    });
  return { providers, consumers, works: [...providers.map((cluster) => ({ cluster, ...request })), ...slices] };
}
