import { expect, test } from "vitest";
import { onClusters, policyFor } from "../../support/manifests.ts";
import { harbourPods } from "../support/harbour.ts";
import { east, hub, west } from "../support/stage.ts";
import { fetchFrom } from "../support/web.ts";

const metadata = { name: "quay", namespace: "default" };
const KEY = "default/quay";

/** The slices that came from west for one of east's Services. */
const fromWest = (service: string) =>
  east.list(
    "endpointslices",
    "default",
    `kubernetes.io/service-name=${service},multicluster.kubernetes.io/source-cluster=west`,
  );

/** The hub follows the Multi-Cluster Services contract: `install` has switched that on. */
export function services() {
  let caller = "";
  let callee = "";
  /** kube-proxy or DNS may not know the Service yet, and a call that is made too early can hang. So each is brief. */
  const expectAnswer = (host: string) =>
    expect.poll(() => fetchFrom(east, caller, `http://${host}`, 2), { message: host }).toBe(callee);

  test("with only a ServiceExport, a pod in east gets an answer from west at the import's address", async () => {
    const pods = await harbourPods();
    caller = pods.east[0].name;
    callee = pods.west[0].name;
    // East has pods of this workload too. Only west's gets the label, so no answer can come from east.
    await west.kubectl("label", "pod", callee, "--namespace=default", "berth=quay");
    const spec = { selector: { berth: "quay" }, ports: [{ name: "http", port: 80, targetPort: 8080 }] };
    const service = { apiVersion: "v1", kind: "Service", metadata, spec };
    const exported = { apiVersion: "multicluster.x-k8s.io/v1alpha1", kind: "ServiceExport", metadata };
    await hub.apply(service, exported, policyFor(service, onClusters("west"), "quay-service"));

    // This comes first, since east has no ServiceImport CRD until it gets an import.
    await expect.poll(() => fromWest("derived-quay")).toHaveLength(1);
    const address = async () => (await east.get("serviceimports.multicluster.x-k8s.io", KEY))?.spec.ips?.[0];
    await expect.poll(address).toBeDefined();
    await expectAnswer(await address());
  });

  test("with a MultiClusterService, it gets one under the Service's own name", async () => {
    await hub.apply({
      apiVersion: "networking.karmada.io/v1alpha1",
      kind: "MultiClusterService",
      metadata,
      spec: { types: ["CrossCluster"], providerClusters: [{ name: "west" }], consumerClusters: [{ name: "east" }] },
    });

    await hub.untilCondition("multiclusterservice", KEY, "EndpointSliceDispatched");
    await expectAnswer("quay.default.svc.cluster.local");
  });

  test("deleting the export leaves the MultiClusterService working", async () => {
    await hub.delete("serviceexport", KEY);
    await east.untilGone("service", "default/derived-quay");
    await expect.poll(() => fromWest("derived-quay")).toEqual([]);

    expect(await fromWest("quay")).toHaveLength(1);
    await expectAnswer("quay.default.svc.cluster.local");
  });

  test("deleting the MultiClusterService takes its endpoints out of east", async () => {
    await hub.delete("multiclusterservice", KEY);
    await expect.poll(() => fromWest("quay")).toEqual([]);

    await hub.delete("service", KEY);
    await Promise.all([east.untilGone("service", KEY), west.untilGone("service", KEY)]);
    await west.kubectl("label", "pod", callee, "--namespace=default", "berth-");
  });
}
