import { expect, test } from "vitest";
import { onClusters, policyFor } from "../../support/manifests.ts";
import { harbourPods } from "../support/harbour.ts";
import { east, hub, west } from "../support/stage.ts";
import { fetchFrom } from "../support/web.ts";

const MCS = "multicluster.x-k8s.io/v1alpha1";
const metadata = { name: "quay", namespace: "default" };
const ports = [{ name: "http", port: 80, protocol: "TCP" }];

export function services() {
  test("a pod in east gets an answer from a pod in west, through the derived Service", async () => {
    const spec = { selector: { app: "harbour" }, ports: ports.map((port) => ({ ...port, targetPort: 8080 })) };
    const service = { apiVersion: "v1", kind: "Service", metadata, spec };
    const exported = { apiVersion: MCS, kind: "ServiceExport", metadata };
    const imported = { apiVersion: MCS, kind: "ServiceImport", metadata, spec: { type: "ClusterSetIP", ports } };
    await hub.apply(
      service,
      exported,
      imported,
      policyFor(service, onClusters("west"), "quay-service"),
      policyFor(exported, onClusters("west"), "quay-export"),
      policyFor(imported, onClusters("east"), "quay-import"),
    );

    const pods = await harbourPods();
    await east.until("service", "default/derived-quay");
    const ask = () => fetchFrom(east, pods.east[0].name, "http://derived-quay.default.svc.cluster.local");
    await expect.poll(ask).toBe(pods.west[0].name);
  });

  test("deleting the export takes its endpoints out of east, and deleting the import takes the Service", async () => {
    const slices = () => east.list("endpointslices", "default", "kubernetes.io/service-name=derived-quay");
    expect(await slices()).toHaveLength(1);

    await hub.delete("serviceexport", "default/quay");
    await expect.poll(slices).toEqual([]);

    await hub.delete("serviceimport", "default/quay");
    await hub.delete("service", "default/quay");
    await east.untilGone("service", "default/derived-quay");
    await west.untilGone("service", "default/quay");
  });
}
