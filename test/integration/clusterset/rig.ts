import { onClusters, policyFor } from "../../support/manifests.ts";
import { runToEnd } from "../../support/programs.ts";
import type { Json } from "../../support/server.ts";
import { TestFleet } from "../../support/test-fleet.ts";

/** Two members without controllers, so the cases write the slices themselves. */
export const t = new TestFleet({ hubFlags: ["--service-imports", "automatic"] });

/** Runs `towline` as the hub's admin. Resolves with `code`, `stdout` and `stderr`. */
export const towline = (...args: string[]) =>
  runToEnd(t.fleet.plane.programs, "towline", { kubeconfig: t.hub.cluster.kubeconfig }, ...args);

export const HTTP = { name: "http", port: 80, protocol: "TCP" };

export function service(namespace: string, name: string, spec: Json = {}) {
  return { apiVersion: "v1", kind: "Service", metadata: { namespace, name }, spec: { ports: [HTTP], ...spec } };
}

export function serviceExport(namespace: string, name: string, spec?: Json) {
  return { apiVersion: "multicluster.x-k8s.io/v1beta1", kind: "ServiceExport", metadata: { namespace, name }, spec };
}

export function slice(namespace: string, owner: string, name: string, addresses: string[], rest: Json = {}) {
  return {
    apiVersion: "discovery.k8s.io/v1",
    kind: "EndpointSlice",
    metadata: { namespace, name, labels: { "kubernetes.io/service-name": owner } },
    addressType: "IPv4",
    ports: [{ ...HTTP, port: 8080 }],
    endpoints: addresses.map((address) => ({ addresses: [address] })),
    ...rest,
  };
}

/** Creates the object on the hub, with a policy `<name>-<kind>` that sends it to these members. */
export async function propagate(object: Json, ...members: number[]) {
  const placement = onClusters(...members.map((number) => `member${number}`));
  await t.hub.create(object, policyFor(object, placement, `${object.metadata.name}-${object.kind.toLowerCase()}`));
}

/** Exports `web` from member1 in a new namespace, with one slice for each address. Resolves with the namespace. */
export async function exported(...addresses: string[]) {
  const ns = await t.namespace();
  const slices = addresses.map((each, index) => slice(ns, "web", `web-${index}`, [each]));
  await t.member(1).create(service(ns, "web"), ...slices);
  await propagate(serviceExport(ns, "web"), 1);
  return ns;
}

/** The slices that we gave a Service in a member. */
export async function importedSlices(member: number, namespace: string, owner = "derived-web"): Promise<Json[]> {
  const slices = await t.member(member).list("EndpointSlice", namespace);
  return slices.filter(
    ({ metadata: { labels } }: Json) =>
      labels["kubernetes.io/service-name"] === owner && labels["multicluster.kubernetes.io/source-cluster"],
  );
}

export async function importedAddresses(member: number, namespace: string, owner?: string): Promise<string[]> {
  const slices = await importedSlices(member, namespace, owner);
  return slices.flatMap(({ endpoints }) => (endpoints ?? []).flatMap(({ addresses }: Json) => addresses)).sort();
}
