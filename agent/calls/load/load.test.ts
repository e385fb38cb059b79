import { expect, test } from "vitest";
import { ApiError } from "../../../kube/meta/errors.ts";
import { MetricSources } from "./sources.ts";
import { factsOf, tally } from "./tally.ts";

const NOW = 1_000_000;
const ago = (seconds) => new Date(NOW - seconds * 1_000).toISOString();
const utilization = (name, container) => ({
  [container ? "containerResource" : "resource"]: { name, container, target: { type: "Utilization" } },
});
const asking = (name, cpu, more) => ({ name, resources: { requests: { cpu, memory: 1 } }, ...more });

function pod({ phase = "Running", ready = "True", age = 600, changed = age - 10, spec, metadata } = {}) {
  const conditions = [{ type: "Ready", status: ready, lastTransitionTime: ago(changed) }];
  return {
    metadata: { name: "a", ...metadata },
    spec: { containers: [asking("web", "100m")], ...spec },
    status: { phase, startTime: ago(age), conditions },
  };
}

const samples = new Map([["a", { value: 70, sinceMs: NOW - 30_000 }]]);

test.each([
  ["a ready pod", {}, "cpu", "measured"],
  ["a pending pod", { phase: "Pending" }, "memory", "unready"],
  ["a pod without a sample", { metadata: { name: "b" } }, "cpu", "missing"],
  ["a young pod that is not ready", { age: 100, ready: "False" }, "cpu", "unready"],
  ["its memory", { age: 100, ready: "False" }, "memory", "measured"],
  ["a young pod whose sample began before it was ready", { age: 100, changed: 20 }, "cpu", "unready"],
  ["an old pod that has never been ready", { ready: "False" }, "cpu", "unready"],
  ["an old pod that was ready once", { ready: "False", changed: 5 }, "cpu", "measured"],
])("%s", (_, shape, resource, group) => {
  const reading = tally(utilization(resource), [factsOf(pod(shape))], samples, NOW);
  expect(reading).toMatchObject({ [group]: { pods: 1 }, value: group === "measured" ? 70 : 0 });
});

test("a pod that has failed or is being deleted counts for nothing", () => {
  expect([pod({ phase: "Failed" }), pod({ metadata: { deletionTimestamp: ago(1) } })].map(factsOf)).toEqual([
    undefined,
    undefined,
  ]);
});

test("requests are those of the containers and sidecars, of the one that is named, or of the pod", () => {
  const requests = (spec, container) =>
    tally(utilization("cpu", container), [factsOf(pod({ spec }))], samples, NOW).measured.requests;
  const initContainers = [asking("setup", 4), asking("proxy", "50m", { restartPolicy: "Always" })];
  expect([requests({ initContainers }), requests({ initContainers }, "proxy"), requests(asking("", 2))]).toEqual([
    150, 50, 2_000,
  ]);
  expect(() => requests({ containers: [{ name: "web" }] })).toThrow("the container web requests no cpu");
  expect(() => tally(utilization("CPU"), [factsOf(pod({}))], samples, NOW)).toThrow("no CPU (the name is spelt cpu)");
});

function sources(items) {
  const requests = [];
  const request = async (each) => {
    requests.push(each);
    if (!items) throw new ApiError(404, {});
    return { items };
  };
  const discovery = { versionsOf: () => [{ plural: "nodes", namespaced: false }] };
  return { requests, read: new MetricSources({ client: { request }, discovery }, "shop", "app=web") };
}

test("usage adds up a pod's containers, and is read once for all resources", async () => {
  const containers = [
    { name: "web", usage: { cpu: "20000000n", memory: "1Ki" } },
    { name: "proxy", usage: { cpu: "5m" } },
  ];
  const { read, requests } = sources([{ metadata: { name: "a" }, timestamp: ago(0), window: "1m0.5s", containers }]);
  expect((await read.usage("cpu")).get("a")).toEqual({ value: 25, sinceMs: NOW - 60_500 });
  expect((await read.usage("memory")).size).toBe(0);
  expect((await read.usage("memory", "web")).get("a")?.value).toBe(1_024_000);
  expect(requests).toHaveLength(1);
});

test("every metric is read in the workload's namespace", async () => {
  const { read, requests } = sources([{ value: "2" }, { value: "500m" }]);
  const metric = {
    name: "hits",
    selector: { matchExpressions: [{ key: "verb", operator: "NotIn", values: ["a", "b"] }] },
  };
  expect(await read.external({ metric })).toBe(2_500);
  await read.ofObject({ describedObject: { kind: "Namespace", name: "other" }, metric });
  expect(requests).toMatchObject([
    {
      path: "/apis/external.metrics.k8s.io/v1beta1/namespaces/shop/hits",
      query: { labelSelector: "verb notin (a,b)" },
    },
    { path: "/apis/custom.metrics.k8s.io/v1beta2/namespaces/shop/metrics/hits" },
  ]);
  await expect(read.ofObject({ describedObject: { kind: "Node", name: "a" }, metric })).rejects.toThrow(
    "not in the workload's namespace",
  );
  await expect(read.external({ metric: { name: "../other" } })).rejects.toThrow("cannot be a name");
});

test.each([
  [[], "has no value"],
  [[{ value: "NaN" }], "has no value"],
  [undefined, "external.metrics.k8s.io is not served here"],
])("%j is a failure, and not zero", async (items, message) => {
  await expect(sources(items).read.external({ metric: { name: "hits" } })).rejects.toThrow(message);
});
