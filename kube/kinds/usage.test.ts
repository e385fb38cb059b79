import { expect, test } from "vitest";
import { Interpreter } from "./interpreter.ts";
import { resourceOf, usageOf } from "./usage.ts";

const resources = { requests: { cpu: "250m", memory: "1Ki" }, limits: { cpu: 1, memory: "2k", "example.com/gpu": 1 } };
const template = (spec = {}) => ({ spec: { containers: [{ resources }], ...spec } });
const object = (apiVersion, kind, spec) => ({ apiVersion, kind, metadata: { name: "x" }, spec });
const app = (kind, spec = {}) => object("apps/v1", kind, { template: template(), ...spec });
const job = (spec) => object("batch/v1", "Job", { template: template(), ...spec });
const claim = { resources: { requests: { storage: "1k" } }, storageClassName: "fast" };

function usage(manifest) {
  const amounts = usageOf(manifest, new Interpreter().rulesOf(manifest));
  return Object.fromEntries(Array.from(amounts, ([name, millis]) => [name, Number(millis) / 1_000]));
}

test("every replica takes its requests and its limits", () => {
  expect(usage(app("Deployment", { replicas: 2 }))).toEqual({
    pods: 2,
    "requests.cpu": 0.5,
    "requests.memory": 2_048,
    "requests.example.com/gpu": 2,
    "limits.cpu": 2,
    "limits.memory": 4_000,
    "limits.example.com/gpu": 2,
  });
});

test.each([
  ["a Deployment without a count", app("Deployment"), 1],
  ["a Deployment of none", app("Deployment", { replicas: 0 }), undefined],
  ["a negative count", app("Deployment", { replicas: -3 }), undefined],
  ["a DaemonSet, whatever stray field it has", app("DaemonSet", { replicas: 0 }), 1],
  ["a ReplicationController", object("v1", "ReplicationController", { replicas: 3, template: template() }), 3],
  ["a Pod", object("v1", "Pod", template().spec), 1],
  ["a Job's parallelism", job({ parallelism: 4 }), 4],
  ["a Job with fewer completions", job({ parallelism: 4, completions: 2 }), 2],
  ["a suspended Job", job({ parallelism: 4, suspend: true }), undefined],
  ["one run of a CronJob", object("batch/v1", "CronJob", { jobTemplate: job({ parallelism: 3 }) }), 3],
  ["a ConfigMap", object("v1", "ConfigMap", undefined), undefined],
])("counts the pods of %s", (_, manifest, pods) => expect(usage(manifest).pods).toBe(pods));

test.each([
  ["a claim", object("v1", "PersistentVolumeClaim", claim), 1],
  ["a StatefulSet", app("StatefulSet", { replicas: 3, volumeClaimTemplates: [{ spec: claim }] }), 3],
  [
    "an ephemeral volume",
    object("v1", "Pod", template({ volumes: [{ ephemeral: { volumeClaimTemplate: { spec: claim } } }] }).spec),
    1,
  ],
])("counts the storage of %s", (_, manifest, count) => {
  expect(usage(manifest)).toMatchObject({
    persistentvolumeclaims: count,
    "requests.storage": count * 1_000,
    "fast.storageclass.storage.k8s.io/requests.storage": count * 1_000,
  });
});

test("notes what a container leaves unstated, unless its pod states it", () => {
  const containers = [{ resources }, { resources: { limits: { cpu: 1 } } }];
  const unstated = (spec) => Object.keys(usage(object("v1", "Pod", spec))).filter((key) => key.startsWith("unstated"));
  expect(unstated({ containers })).toEqual(["unstated:requests.memory", "unstated:limits.memory"]);
  expect(unstated({ containers, resources: { limits: { memory: "1Gi" } } })).toEqual([]);
});

test("a pod's own limit is its request where no container has one", () => {
  expect(usage(object("v1", "Pod", { containers: [{}], resources: { limits: { cpu: 3 } } }))["requests.cpu"]).toBe(3);
});

test.each([
  ["cpu", "requests.cpu"],
  ["storage", "requests.storage"],
  ["nvidia.com/gpu", "requests.nvidia.com/gpu"],
  ["limits.memory", "limits.memory"],
  ["count/pods", "pods"],
  ["fast.storageclass.storage.k8s.io/requests.storage", "fast.storageclass.storage.k8s.io/requests.storage"],
])("a quota's %s is %s", (key, resource) => expect(resourceOf(key)).toBe(resource));
