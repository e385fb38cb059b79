import { expect, test } from "vitest";
import type { Json } from "../../support/server.ts";
import { importedAddresses, propagate, service, serviceExport, slice, t, towline } from "./rig.ts";

const KIND = "MultiClusterService";

function multiClusterService(namespace: string, spec: Json = {}) {
  const clusters = { providerClusters: [{ name: "member1" }], consumerClusters: [{ name: "member2" }] };
  return {
    apiVersion: "networking.karmada.io/v1alpha1",
    kind: KIND,
    metadata: { namespace, name: "web" },
    spec: { types: ["CrossCluster"], ...clusters, ...spec },
  };
}

function untilCondition(ns: string, shape: Json) {
  const conditions = expect.arrayContaining([expect.objectContaining(shape)]);
  return t.hub.until(KIND, `${ns}/web`, { status: { conditions } });
}

const untilAddresses = (ns: string, owner: string, addresses: string[]) =>
  expect.poll(() => importedAddresses(2, ns, owner)).toEqual(addresses);

const moveTo = (ns: string, address: string) =>
  t.member(1).patch("EndpointSlice", `${ns}/web-0`, { endpoints: [{ addresses: [address] }] });

/** For each slice that the hub has recorded in the namespace, who keeps it. */
async function managers(ns: string) {
  const labels = (await t.hub.list("Work", "karmada-es-member1")).map(({ metadata }) => metadata.labels ?? {});
  return labels
    .filter((each) => each["endpointslice.karmada.io/namespace"] === ns)
    .flatMap((each) => each["endpointslice.karmada.io/managed-by"]?.split(".").sort().join(" ") ?? []);
}

/** Shares `web` from member1 with member2, in a new namespace. */
async function shared() {
  const ns = await t.namespace();
  await t.member(1).create(slice(ns, "web", "web-0", ["10.1.0.1"]));
  await t.hub.create(service(ns, "web"), multiClusterService(ns));
  await untilAddresses(ns, "web", ["10.1.0.1"]);
  return ns;
}

export function multiClusterServices() {
  test.each([
    [{ types: ["LoadBalancer"] }, "the type LoadBalancer is not supported"],
    [{ ports: [{ port: 80 }] }, "ports is not supported"],
    [{ range: { clusterNames: ["member1"] } }, "range is not supported"],
    [{ serviceProvisionClusters: ["member1"] }, "serviceProvisionClusters is not supported"],
  ])("%j is refused by name", async (spec, message) => {
    await expect(t.hub.create(multiClusterService("default", spec))).rejects.toThrow(message);
  });

  test("it places its Service, follows the endpoints, and leaves the Service when it is deleted", async () => {
    const ns = await shared();
    await untilCondition(ns, { type: "ServiceApplied", status: "True" });
    await untilCondition(ns, { type: "EndpointSliceDispatched", status: "True" });
    expect((await towline("explain", "service/web", "-n", ns)).stdout).toContain(KIND);
    expect((await towline("get", "services", "-n", ns)).stdout).toMatch(/web .*member1.*member2/);

    await moveTo(ns, "10.1.0.2");
    await untilAddresses(ns, "web", ["10.1.0.2"]);
    expect(await importedAddresses(1, ns, "web")).toEqual([]);

    await t.hub.delete(KIND, `${ns}/web`);
    await untilAddresses(ns, "web", []);
    await expect.poll(() => managers(ns)).toEqual([]);
    expect(await t.member(2).get("Service", `${ns}/web`)).toBeDefined();
  });

  test("a mistyped name takes neither the Service nor its endpoints from the cluster that was meant", async () => {
    const ns = await shared();
    const edit = (provider: string, consumer: string) =>
      t.hub.patch(KIND, `${ns}/web`, {
        spec: { providerClusters: [{ name: provider }], consumerClusters: [{ name: consumer }] },
      });
    const untilNamed = (clusterNames: string[]) =>
      t.hub.until("ResourceBinding", `${ns}/web-service`, {
        spec: { placement: { clusterAffinity: { clusterNames } } },
      });
    const uid = async () => (await t.member(2).get("Service", `${ns}/web`))?.metadata.uid;
    const before = await uid();

    await edit("member1", "membr2");
    await untilCondition(ns, { type: "ServiceApplied", message: expect.stringContaining("membr2: no cluster") });
    await untilNamed(["member1", "member2", "membr2"]);
    await moveTo(ns, "10.1.0.2");
    await untilAddresses(ns, "web", ["10.1.0.2"]);

    await edit("membr1", "member2");
    await untilCondition(ns, { type: "ServiceApplied", message: expect.stringContaining("membr1: no cluster") });
    await moveTo(ns, "10.1.0.3");
    await untilAddresses(ns, "web", ["10.1.0.3"]);
    expect(await uid()).toBe(before);

    await edit("member1", "member1");
    await untilAddresses(ns, "web", []);
    await expect.poll(uid).toBeUndefined();
  });

  test("it shares its slices with a ServiceExport, and removing either leaves the other working", async () => {
    const ns = await shared();
    const both = ["MultiClusterService ServiceExport"];
    await propagate(serviceExport(ns, "web"), 1);
    await untilAddresses(ns, "derived-web", ["10.1.0.1"]);
    await expect.poll(() => managers(ns)).toEqual(both);

    await t.hub.delete(KIND, `${ns}/web`);
    await expect.poll(() => managers(ns)).toEqual(["ServiceExport"]);
    await moveTo(ns, "10.1.0.2");
    await untilAddresses(ns, "derived-web", ["10.1.0.2"]);
    await untilAddresses(ns, "web", []);

    await t.hub.create(multiClusterService(ns));
    await expect.poll(() => managers(ns)).toEqual(both);
    await t.hub.delete("ServiceExport", `${ns}/web`);
    await expect.poll(() => managers(ns)).toEqual([KIND]);
    await moveTo(ns, "10.1.0.3");
    await untilAddresses(ns, "web", ["10.1.0.3"]);
    await untilAddresses(ns, "derived-web", []);
  });

  test("it says that its Service is missing, and adds no endpoints to someone else's", async () => {
    const ns = await t.namespace();
    await t.member(1).create(slice(ns, "web", "web-0", ["10.1.0.1"]));
    await t.member(2).create(service(ns, "web"));
    await t.hub.create(multiClusterService(ns));
    await untilCondition(ns, { reason: "ServiceNotFound" });

    await t.hub.create(service(ns, "web"));
    await untilCondition(ns, { message: expect.stringMatching(/^member2: .*exists already/) });
    await expect.poll(() => managers(ns)).toEqual([KIND]);
    expect((await towline("explain", "service/web", "-n", ns)).stdout).toContain("No consumer has the Service");
    expect(await importedAddresses(2, ns, "web")).toEqual([]);

    const annotations = { "work.karmada.io/conflict-resolution": "overwrite" };
    await t.hub.patch("Service", `${ns}/web`, { metadata: { annotations } });
    await untilAddresses(ns, "web", ["10.1.0.1"]);
  });

  test("a Tenant bounds its kind and its clusters", async () => {
    const ns = await shared();
    const spec = { namespaces: [ns], kinds: { deny: [{ group: "networking.karmada.io", kind: KIND }] } };
    await t.hub.create({ apiVersion: "towline.dev/v1alpha1", kind: "Tenant", metadata: { name: ns }, spec });
    await untilCondition(ns, { reason: "NotPermitted" });
    await untilAddresses(ns, "web", []);

    await t.hub.patch("Tenant", ns, { spec: { kinds: null } });
    await untilAddresses(ns, "web", ["10.1.0.1"]);

    await t.hub.patch("Tenant", ns, { spec: { clusters: { clusterNames: ["member2"] } } });
    await untilAddresses(ns, "web", []);
    await expect.poll(() => managers(ns)).toEqual([]);
  });
}
