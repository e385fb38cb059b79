// The cases of mcs-api's conformance suite that need API servers, written from KEP-1645.
// hub/controllers/services/contract.test.ts has those about merging.

import { isIPv4 } from "node:net";
import { expect, test } from "vitest";
import { onClusters } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import {
  exported,
  HTTP,
  importedAddresses,
  importedSlices,
  propagate,
  service,
  serviceExport,
  slice,
  t,
  towline,
} from "./rig.ts";

const BOTH = [1, 2];
const untilAddresses = (member: number, ns: string, ...addresses: string[]) =>
  expect.poll(() => importedAddresses(member, ns)).toEqual(addresses);

/** Waits for an export's conditions, each given as its status and reason. */
function untilTold(server: typeof t.hub, key: string, expected: Record<string, string>) {
  const read = async () => {
    const { status } = (await server.get("ServiceExport", key)) ?? {};
    return Object.fromEntries(
      (status?.conditions ?? []).map((each: Json) => [each.type, `${each.status} ${each.reason}`]),
    );
  };
  return expect.poll(read).toMatchObject(expected);
}

/**
 * The addresses that CoreDNS would give for a name under clusterset.local, from the fields that its kubernetes plugin
 * reads: a v1alpha1 ServiceImport's type, ports and ips, and the ready endpoints of the slices with the API's labels.
 * No CoreDNS runs here.
 */
async function resolve(member: number, name: string) {
  const [ns = "", owner, cluster, hostname] = name.split(".").reverse();
  const path = `/apis/multicluster.x-k8s.io/v1alpha1/namespaces/${ns}/serviceimports`;
  const { items } = (await t.member(member).cluster.api.get(path)) as Json;
  const spec = items.find(({ metadata }: Json) => metadata.name === owner)?.spec;
  if (!spec) return [];
  if (spec.type !== "Headless" && !hostname) return spec.ports.length > 0 ? (spec.ips ?? []) : [];
  return (await t.member(member).list("EndpointSlice", ns))
    .filter(({ metadata: { labels } }) => labels["multicluster.kubernetes.io/service-name"] === owner)
    .filter(({ metadata: { labels } }) => !cluster || labels["multicluster.kubernetes.io/source-cluster"] === cluster)
    .flatMap(({ endpoints }) => endpoints ?? [])
    .filter((each) => each.conditions?.ready !== false && (!hostname || each.hostname === hostname))
    .flatMap(({ addresses }) => addresses);
}

export function contract() {
  test("a ServiceExport alone follows its Service, is imported everywhere, and takes all that along when it goes", async () => {
    const ns = await t.namespace();
    const key = `${ns}/web`;
    const traffic = {
      sessionAffinity: "ClientIP",
      sessionAffinityConfig: { clientIP: { timeoutSeconds: 10 } },
      trafficDistribution: "PreferClose",
    };
    const web = service(ns, "web", traffic);
    await propagate({ ...web, metadata: { ...web.metadata, labels: { own: "x" }, annotations: { own: "x" } } }, 1);
    await t.member(1).create(slice(ns, "web", "web-a", [], { endpoints: [{ addresses: ["10.1.0.1"], zone: "z" }] }));
    // The same Service in a cluster that does not export it, and another that nobody exports.
    await t.member(2).create(service(ns, "web"), slice(ns, "web", "web-b", ["10.2.0.1"]), service(ns, "private"));
    await t.hub.create(
      serviceExport(ns, "web", { exportedLabels: { tier: "web" }, exportedAnnotations: { note: "x" } }),
    );

    for (const server of [t.hub, t.member(1)])
      await untilTold(server, key, { Valid: "True Valid", Ready: "True Exported", Conflict: "False NoConflicts" });
    for (const member of BOTH) {
      await untilAddresses(member, ns, "10.1.0.1");
      const { spec: derived } = await t.member(member).until("Service", `${ns}/derived-web`, { spec: traffic });
      expect(isIPv4(derived.clusterIP)).toBe(true);
      const { metadata } = await t.member(member).until("ServiceImport", key, {
        metadata: { labels: { tier: "web" }, annotations: { note: "x" } },
        spec: {
          type: "ClusterSetIP",
          ports: [HTTP],
          ips: [derived.clusterIP],
          ipFamilies: ["IPv4"],
          internalTrafficPolicy: "Cluster",
          ...traffic,
        },
        status: { clusters: [{ cluster: "member1" }] },
      });
      expect([metadata.labels.own, metadata.annotations.own]).toEqual([undefined, undefined]);
      expect(await resolve(member, `web.${ns}`)).toEqual([derived.clusterIP]);
      expect(await resolve(member, `private.${ns}`)).toEqual([]);
      const labels = {
        "multicluster.kubernetes.io/service-name": "web",
        "multicluster.kubernetes.io/source-cluster": "member1",
        "endpointslice.kubernetes.io/managed-by": "import.towline.dev",
      };
      expect(await importedSlices(member, ns)).toMatchObject([
        { metadata: { labels }, endpoints: [{ hints: { forZones: [{ name: "z" }] } }] },
      ]);
    }
    const { stdout } = await towline("explain", "serviceexport/web", "-n", ns);
    expect(stdout).toContain("Exported from member1, where 1 of 1 endpoints are ready.");
    expect(stdout).toContain("Imported into member1, member2.");

    await t.hub.delete("ServiceExport", key);
    for (const member of BOTH) {
      await t.member(member).untilGone("ServiceImport", key);
      await t.member(member).untilGone("Service", `${ns}/derived-web`);
      await untilAddresses(member, ns);
    }
  });

  test("the oldest export wins, and the import lasts while any cluster exports", async () => {
    const ns = await t.namespace();
    const key = `${ns}/web`;
    const endpoints = [
      { addresses: ["10.1.0.1"], hostname: "web-0" },
      { addresses: ["10.1.0.2"], conditions: { ready: false } },
    ];
    await t
      .member(1)
      .create(
        service(ns, "web", { clusterIP: "None", ipFamilyPolicy: "SingleStack" }),
        slice(ns, "web", "web-a", [], { endpoints }),
      );
    await t.member(2).create(service(ns, "web"), slice(ns, "web", "web-b", ["10.2.0.1"]));
    await propagate(serviceExport(ns, "web"), 1);
    const { metadata } = await t.member(2).until("ServiceImport", key, { spec: { type: "Headless" } });
    const exportFrom = (...clusters: string[]) =>
      t.hub.patch("PropagationPolicy", `${ns}/web-serviceexport`, { spec: onClusters(...clusters) });

    await exportFrom("member1", "member2");
    for (const server of [t.hub, t.member(1), t.member(2)])
      await untilTold(server, key, { Conflict: "True TypeConflict" });
    await untilAddresses(2, ns, "10.1.0.1", "10.1.0.2", "10.2.0.1");
    expect(await resolve(2, `web.${ns}`)).toEqual(["10.1.0.1", "10.2.0.1"]);
    expect(await resolve(2, `web-0.member1.web.${ns}`)).toEqual(["10.1.0.1"]);
    expect((await t.member(2).get("ServiceImport", key)).spec.ips ?? []).toEqual([]);
    expect((await towline("get", "services", "-n", ns)).stdout).toContain("The oldest export, in member1, wins.");

    await exportFrom("member2");
    await untilAddresses(2, ns, "10.2.0.1");
    await t.member(2).until("ServiceImport", key, {
      metadata: { uid: metadata.uid },
      spec: { type: "ClusterSetIP", ips: [expect.any(String)] },
    });
    await untilTold(t.hub, key, { Conflict: "False NoConflicts" });
  });

  test("an export without a Service, or of an ExternalName, is not valid and is not imported", async () => {
    const ns = await t.namespace();
    await propagate(serviceExport(ns, "web"), 1);
    await untilTold(t.hub, `${ns}/web`, { Valid: "False NoService", Ready: "False Failed" });
    await t.member(1).create(service(ns, "web", { type: "ExternalName", externalName: "example.com" }));
    for (const server of [t.hub, t.member(1)])
      await untilTold(server, `${ns}/web`, { Valid: "False InvalidServiceType" });
    const works = await t.hub.list("Work", "karmada-es-member1");
    expect(
      works.filter(({ metadata }) => metadata.annotations?.["towline.dev/service-import"] === `${ns}/web`),
    ).toEqual([]);
    expect(await t.member(1).list("ServiceImport", ns)).toEqual([]);
  });

  test("a node-local import has nodes only for its own cluster's endpoints", async () => {
    const ns = await t.namespace();
    const endpoints = [{ addresses: ["10.1.0.1"], nodeName: "node-1" }];
    await t
      .member(1)
      .create(service(ns, "web", { internalTrafficPolicy: "Local" }), slice(ns, "web", "web-a", [], { endpoints }));
    await propagate(serviceExport(ns, "web"), 1);
    const nodesIn = async (member: number) =>
      (await importedSlices(member, ns)).map(({ endpoints }) => endpoints[0].nodeName);
    await expect.poll(() => nodesIn(1)).toEqual(["node-1"]);
    await expect.poll(() => nodesIn(2)).toEqual([undefined]);
  });

  test("a written import takes over without a new address, and a deleted namespace leaves with its imports", async () => {
    const ns = await exported("10.1.0.1");
    const { metadata } = await t.member(2).until("Service", `${ns}/derived-web`);
    const spec = { type: "ClusterSetIP", ports: [{ ...HTTP, port: 81 }] };
    await propagate({ ...serviceExport(ns, "web", spec), kind: "ServiceImport" }, 2);
    await t.member(2).until("ServiceImport", `${ns}/web`, { spec });
    await t
      .member(2)
      .until("Service", `${ns}/derived-web`, { metadata: { uid: metadata.uid }, spec: { ports: spec.ports } });

    await t.hub.delete("Namespace", ns);
    for (const member of BOTH) await t.member(member).untilGone("Service", `${ns}/derived-web`);
    await t.hub.untilGone("Namespace", ns);
  });
}
