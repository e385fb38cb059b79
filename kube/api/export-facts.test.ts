import { expect, test } from "vitest";
import { toExportFacts, toServiceFacts } from "./export-facts.ts";

const BASE = { uid: "u-1", generation: 2, createdAt: "2026-01-01T00:00:00Z" };
const SPEC = {
  clusterIP: "None",
  ports: [{ name: "http", protocol: "TCP", port: 80, appProtocol: "kubernetes.io/h2c", targetPort: 8080 }],
  sessionAffinity: "ClientIP",
  sessionAffinityConfig: { clientIP: { timeoutSeconds: 10 } },
  ipFamilies: ["IPv6", "IPv4"],
  internalTrafficPolicy: "Local",
  trafficDistribution: "PreferClose",
  selector: { app: "web" },
};

test("a Service's facts hold what the contract reads, and come through a second check unchanged", () => {
  const { clusterIP: _, selector: __, ...kept } = SPEC;
  const service = toServiceFacts(SPEC);
  const ports = [{ name: "http", protocol: "TCP", port: 80, appProtocol: "kubernetes.io/h2c" }];
  expect(service).toEqual({ ...kept, ports, type: "ClusterIP", isHeadless: true });
  const facts = toExportFacts({
    ...BASE,
    service,
    exportedLabels: { "a.io/b": "" },
    exportedAnnotations: { c: "d e" },
  });
  expect(facts).toMatchObject({ service, exportedLabels: { "a.io/b": "" }, exportedAnnotations: { c: "d e" } });
  expect(toExportFacts(JSON.parse(JSON.stringify(facts)))).toEqual(facts);
});

test("what is not valid in a Service is left out", () => {
  const ports = [{ port: 0 }, { port: 80, protocol: "ICMP" }, { name: "A b", port: 80 }, { port: 81 }];
  expect(toServiceFacts({ type: 1, ports, ipFamilies: ["IPv5", "IPv4"], trafficDistribution: {} })).toEqual({
    type: "ClusterIP",
    isHeadless: false,
    ports: [{ name: "", protocol: "TCP", port: 81 }],
    sessionAffinity: "None",
    ipFamilies: ["IPv4"],
  });
});

test.each([
  [{ exportedLabels: { a: "b c" } }, 'spec.exportedLabels has an invalid entry, "a"'],
  [{ exportedAnnotations: { "a/b/c": "" } }, 'spec.exportedAnnotations has an invalid entry, "a/b/c"'],
  [{ exportedAnnotations: { a: "x".repeat(40_000) } }, "its exported labels and annotations take more than 32 KiB"],
])("labels and annotations that an importer would refuse are named: %#", (spec, problem) => {
  const facts = toExportFacts({ ...BASE, ...spec });
  expect([facts?.problem, facts?.exportedLabels, facts?.exportedAnnotations]).toEqual([problem, {}, {}]);
  expect(toExportFacts(facts)).toEqual(facts);
});

test.each([null, [], {}, { ...BASE, createdAt: "yesterday" }])("%j gives no facts", (raw) => {
  expect(toExportFacts(raw)).toBeUndefined();
});
