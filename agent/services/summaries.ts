import { IMPORTER, type ServicePort, SliceLabel } from "../../kube/api/services.ts";
import { digObjects, hashJson } from "../../kube/meta/json.ts";
import type { Manifest, ObjectMeta } from "../../kube/meta/objects.ts";

/** What the agent keeps of the objects in a namespace that exports something. */

export interface Slice {
  readonly metadata: ObjectMeta;
  /** Undefined for a slice that may never be exported. */
  readonly service: string | undefined;
  readonly json: string;
  readonly hash: string;
}

export interface ServiceSummary {
  readonly metadata: ObjectMeta;
  readonly ports: readonly ServicePort[];
}

export function toBare({ metadata: { name, namespace, uid, resourceVersion, deletionTimestamp } }: Manifest): {
  metadata: ObjectMeta;
} {
  return { metadata: { name, namespace, uid, resourceVersion, deletionTimestamp } };
}

/** Node names, pod references and hints mean nothing in another cluster, so they neither travel nor count as change. */
export function toSlice(slice: Manifest): Slice {
  const labels = slice.metadata.labels ?? {};
  const isImported = labels[SliceLabel.manager] === IMPORTER || SliceLabel.sourceCluster in labels;
  const endpoints = digObjects(slice, "endpoints").map(({ addresses, conditions, hostname, zone }) => ({
    addresses,
    conditions,
    hostname,
    zone,
  }));
  const json = isImported
    ? ""
    : JSON.stringify({ addressType: slice.addressType, ports: slice.ports ?? [], endpoints });
  return { ...toBare(slice), service: isImported ? undefined : labels[SliceLabel.service], json, hash: hashJson(json) };
}

export function toServiceSummary(service: Manifest): ServiceSummary {
  const ports = digObjects(service, "spec", "ports").map(
    ({ name = "", protocol, port }) => ({ name, protocol, port }) as ServicePort,
  );
  return { ...toBare(service), ports };
}
