// The cases of mcs-api's conformance suite that need no API server, written from KEP-1645, and our own beside them.
// test/integration/clusterset/contract.ts has the rest.

import { describe, expect, test } from "vitest";
import { toExportFacts } from "../../../kube/api/export-facts.ts";
import type { Json } from "../../../test/support/server.ts";
import { type Export, importOf, judgeExports, stateOf, summarise } from "./contract.ts";
import { type Exported, planAutomaticImport, planImport } from "./plan.ts";

const port = (name: string, number: number, protocol = "TCP") => ({ name, protocol, port: number });
const HTTP = port("http", 80);
const STICKY = { sessionAffinity: "ClientIP", sessionAffinityConfig: { clientIP: { timeoutSeconds: 10 } } };

function from(cluster: string, spec: Json = {}, rest: Json = {}): Export {
  const service = { ports: [HTTP], ipFamilies: ["IPv4"], ...spec };
  return { cluster, facts: toExportFacts({ uid: cluster, createdAt: "2026-01-01T00:00:00Z", service, ...rest }) };
}

/** One pod, which is named after its cluster, and listens 8000 above each of the Service's ports. */
function sliceOf({ cluster, facts }: Export): Exported {
  const servicePorts = facts?.service?.ports ?? [];
  const endpoints = [{ addresses: ["10.1.0.1"], hostname: "web-0", zone: `${cluster}-1`, nodeName: "node" }];
  const ports = servicePorts.map((each) => ({ ...each, port: each.port + 8000 }));
  return { cluster, name: "web-a", servicePorts, body: { addressType: "IPv4", ports, endpoints }, isNameTaken: false };
}

/** What the cluster `west` gets of these exports, which come oldest first. */
function imported(...exports: Export[]) {
  const { merged, conditions } = judgeExports(exports);
  const drafts =
    merged && planAutomaticImport("shop/web", importOf("shop/web", merged), exports.map(sliceOf), undefined, "west");
  const all: Json[] = JSON.parse(
    JSON.stringify([...(drafts?.values() ?? [])].map(({ spec }) => spec.workload?.manifests?.[0])),
  );
  const ofKind = (kind: string) => all.filter((each) => each.kind === kind);
  const told = (type: string) =>
    [...conditions.values()].flat().flatMap((each) => (each.type === type ? `${each.status} ${each.reason}` : []));
  return {
    serviceImport: ofKind("ServiceImport")[0],
    service: ofKind("Service")[0],
    slices: ofKind("EndpointSlice"),
    told,
  };
}

/** Where kube-proxy sends each port of the derived Service: to the slices' ports of the same name. */
function routes({ service, slices }: ReturnType<typeof imported>) {
  const targets = (name = "") =>
    slices.flatMap(({ metadata, ports }) =>
      ports.flatMap((each: Json) =>
        each.name === name ? `${metadata.labels["multicluster.kubernetes.io/source-cluster"]}:${each.port}` : [],
      ),
    );
  return Object.fromEntries(service.spec.ports.map((each: Json) => [each.port, targets(each.name)]));
}

describe("one exporter", () => {
  test.each(["ClusterIP", "NodePort", "LoadBalancer"])(
    "a %s Service gives a ClusterSetIP import with its ports",
    (type) => {
      const ports = [{ ...HTTP, appProtocol: "kubernetes.io/h2c" }, port("dns", 53, "UDP")];
      const { serviceImport, service, told } = imported(from("west", { type, ports }));
      expect(serviceImport.spec).toMatchObject({ type: "ClusterSetIP", ports });
      expect(service.spec).toMatchObject({ type: "ClusterIP", ports });
      expect(["Valid", "Ready", "Conflict"].flatMap(told)).toEqual([
        "True Valid",
        "True Exported",
        "False NoConflicts",
      ]);
    },
  );

  test("a headless Service gives a Headless import without an address", () => {
    const { serviceImport, service } = imported(from("west", { clusterIP: "None" }));
    expect([serviceImport.spec.type, serviceImport.spec.ips, service.spec.clusterIP]).toEqual([
      "Headless",
      undefined,
      "None",
    ]);
  });

  test.each([
    STICKY,
    { internalTrafficPolicy: "Cluster" },
    { internalTrafficPolicy: "Local" },
    { trafficDistribution: "PreferClose" },
  ])("the import and its Service have the exporter's %j", (spec) => {
    const { serviceImport, service } = imported(from("west", spec));
    expect([serviceImport.spec, service.spec]).toMatchObject([spec, spec]);
  });

  test("the import gets the exported labels and annotations, but none that would steer an agent", () => {
    const exportedAnnotations = { note: "x", "towline.dev/retain": "true", "work.karmada.io/name": "x" };
    const { metadata } = imported(
      from("west", {}, { exportedLabels: { tier: "web" }, exportedAnnotations }),
    ).serviceImport;
    expect(metadata.labels).toEqual({ tier: "web" });
    expect(metadata.annotations).toEqual({
      note: "x",
      "towline.dev/exporters": "west",
      "towline.dev/ip-families": "IPv4",
    });
  });

  test.each([
    ["an ExternalName Service", from("west", { type: "ExternalName" }), "False InvalidServiceType", "failed"],
    ["no Service", from("west", {}, { service: undefined }), "False NoService", "failed"],
    ["an agent that has not reported", { cluster: "west", facts: undefined }, "Unknown Pending", "pending"],
    ["a refusal", { cluster: "west", facts: { ...from("west").facts, refusal: "no" } }, "True Valid", "failed"],
  ])("with %s, nothing is imported", (_name, own, valid, state) => {
    const { serviceImport, told } = imported(own);
    expect([serviceImport, told("Valid")]).toEqual([undefined, [valid]]);
    expect(stateOf(judgeExports([own]).conditions.get("west") ?? [])).toBe(state);
  });
});

describe("two exporters", () => {
  test.each([
    ["PortConflict", { ports: [port("http", 81)] }, {}],
    ["TypeConflict", { clusterIP: "None" }, {}],
    ["SessionAffinityConflict,SessionAffinityConfigConflict", STICKY, {}],
    ["InternalTrafficPolicyConflict", { internalTrafficPolicy: "Local" }, {}],
    ["TrafficDistributionConflict", { trafficDistribution: "PreferClose" }, {}],
    ["LabelsConflict,AnnotationsConflict", {}, { exportedLabels: { a: "b" }, exportedAnnotations: { c: "d" } }],
  ])("the oldest wins a %s, and both are told", (reason, spec, rest) => {
    const pair = [from("west"), from("east", spec, rest)];
    for (const [oldest, other] of [pair, pair.toReversed()]) {
      const [both, alone] = [imported(oldest, other), imported(oldest)];
      alone.serviceImport.metadata.annotations["towline.dev/exporters"] = "east,west";
      expect(both.serviceImport).toEqual(alone.serviceImport);
      expect(both.told("Conflict")).toEqual([`True ${reason}`, `True ${reason}`]);
    }
  });

  test("the order of ports and families is no conflict", () => {
    const [ports, ipFamilies] = [
      [HTTP, port("dns", 53)],
      ["IPv4", "IPv6"],
    ];
    const reversed = { ports: ports.toReversed(), ipFamilies: ipFamilies.toReversed() };
    expect(imported(from("west", { ports, ipFamilies }), from("east", reversed)).told("Conflict")[0]).toBe(
      "False NoConflicts",
    );
  });

  test("different IP families are joined, and are a conflict", () => {
    const { serviceImport, told } = imported(from("west", { ipFamilies: ["IPv6"] }), from("east"));
    expect(serviceImport.metadata.annotations["towline.dev/ip-families"]).toBe("IPv6,IPv4");
    expect(told("Conflict")[0]).toBe("True IPFamilyConflict");
  });

  test.each([
    ["a further port", [HTTP], [HTTP, port("s", 142, "SCTP")], { 80: ["west:8080", "east:8080"], 142: ["east:8142"] }],
    ["one name for two numbers", [HTTP], [port("http", 81)], { 80: ["west:8080"] }],
    ["different names and numbers", [HTTP], [port("web", 81)], { 80: ["west:8080"], 81: ["east:8081"] }],
    ["two names for one number", [HTTP], [port("web", 80)], { 80: ["west:8080", "east:8080"] }],
    ["a port without a name", [port("", 80)], [port("tcp-80", 81)], { 80: ["west:8080"], 81: ["east:8081"] }],
  ])("with %s, each port reaches only the clusters that expose it", (_name, west, east, expected) => {
    const result = imported(from("west", { ports: west }), from("east", { ports: east }));
    expect(routes(result)).toEqual(expected);
    expect(result.serviceImport.spec.ports.map((each: Json) => String(each.port))).toEqual(Object.keys(expected));
    expect(result.told("Conflict")).toEqual(["True PortConflict", "True PortConflict"]);
  });

  test("an export that is not valid neither wins nor conflicts, and a lost one keeps its say", () => {
    expect(imported(from("west", { type: "ExternalName", ports: [] }), from("east")).told("Conflict")).toEqual([
      "False NoConflicts",
      "False NoConflicts",
    ]);
    const { serviceImport, told } = imported({ ...from("west", { clusterIP: "None" }), isLost: true }, from("east"));
    expect([serviceImport.spec.type, told("Ready")]).toEqual(["Headless", ["False Pending", "True Exported"]]);
  });

  test("a traffic distribution gives hints, and a node's name stays in its own cluster", () => {
    const endpoints = (spec: Json) =>
      imported(from("west", spec), from("east", spec)).slices.map(
        ({ endpoints: [{ hints, nodeName }] }) => hints?.forZones[0].name ?? nodeName,
      );
    expect(endpoints({})).toEqual([undefined, undefined]);
    expect(endpoints({ trafficDistribution: "PreferClose" })).toEqual(["west-1", "east-1"]);
    expect(endpoints({ internalTrafficPolicy: "Local" })).toEqual(["node", undefined]);
  });
});

test("the hub's export shows the worst of its copies, in a message of bounded size", () => {
  const clusters = Array.from({ length: 100 }, (_, at) => `c${at}`);
  const judgement = judgeExports([from("west"), ...clusters.map((each) => from(each, {}, { service: undefined }))]);
  expect(summarise(judgement, ["west", ...clusters])[0]).toMatchObject({
    status: "False",
    reason: "NoService",
    message: "c0, c1, c2, c3, c4 and 95 more: The cluster has no Service of this name.",
  });
  expect(summarise(judgement, ["west"]).map(({ status }) => status)).toEqual(["True", "True", "False"]);
  expect(summarise(judgement, []).map(({ status }) => status)).toEqual(["False", "False", "False"]);
});

test("a written import's IP families reach its Service, and another first family replaces that", () => {
  const plan = (ipFamilies?: string[]) => [...planImport("shop/web", { ports: [HTTP], ipFamilies }, [])][0];
  expect(plan(["IPv6"])[1].spec.workload.manifests[0].spec).toMatchObject({
    ipFamilies: ["IPv6"],
    ipFamilyPolicy: "SingleStack",
  });
  expect(plan(["IPv6"])[0]).not.toBe(plan(["IPv4"])[0]);
  expect(plan(["IPv4", "IPv6"])[0]).toBe(plan(["IPv4"])[0]);
});
