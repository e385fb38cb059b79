import { ENDPOINT_SLICES, SERVICES } from "../../../kube/client/builtin.ts";
import { dig, digObjects, type JsonObject } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import type { Random } from "../random.ts";
import { KUBERNETES, later } from "./controllers.ts";
import type { MemoryObjects } from "./objects.ts";

/** Stand-ins for what Kubernetes does for a Service. No pod stands behind an endpoint. */

export const SERVICE_NAME = "kubernetes.io/service-name";

const anyAddress = (random: Random): string => [10, 0, 0, 0].map((part) => part || random.between(1, 254)).join(".");

/** Gives a Service that has a selector one slice, with up to three new addresses. */
export function listEndpoints(objects: MemoryObjects, service: Manifest, random: Random): void {
  if (!dig(service, "spec", "selector")) return;
  const { namespace, name, uid = "" } = service.metadata;
  const ownerReferences = [{ apiVersion: service.apiVersion, kind: service.kind, name, uid }];
  const metadata = { namespace, name: `${name}-${uid}`, labels: { [SERVICE_NAME]: name }, ownerReferences };
  const endpoints = Array.from({ length: random.between(0, 3) }, () => ({
    addresses: [anyAddress(random)],
    conditions: { ready: true },
  }));
  const { apiVersion, kind } = ENDPOINT_SLICES;
  const ports = digObjects(service, "spec", "ports");
  objects.put({ apiVersion, kind, metadata, addressType: "IPv4", ports, endpoints }, KUBERNETES);
}

/** Gives each new Service an address at once, and its slice a little later. */
export function runServices(objects: MemoryObjects, random: Random): void {
  objects.admissions.push((object, before) => {
    if (object.kind !== SERVICES.kind) return object;
    const clusterIP = dig(before, "spec", "clusterIP") ?? anyAddress(random);
    return { ...object, spec: { ...(object.spec as JsonObject), clusterIP, clusterIPs: [clusterIP] } };
  });
  objects.listeners.add(({ before, after }) => {
    if (!before && after?.kind === SERVICES.kind)
      later(objects, after, random.delayMs(1_000), (live) => listEndpoints(objects, live, random));
  });
}
