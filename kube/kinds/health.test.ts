import { expect, test } from "vitest";
import { Interpreter } from "./interpreter.ts";

const interpreter = new Interpreter();

const said = (type: string, status = "True", more = {}) => ({ conditions: [{ type, status, ...more }] });
const two = { observedGeneration: 2, replicas: 2, availableReplicas: 2, updatedReplicas: 2 };
const nodes = { observedGeneration: 2, desiredNumberScheduled: 3, numberAvailable: 3 };
const address = { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } };

test.each([
  ["apps/v1 Deployment", { replicas: 2 }, two, { ...two, replicas: 3 }],
  ["apps/v1 ReplicaSet", { replicas: 2 }, two, { ...two, observedGeneration: 1 }],
  [
    "apps/v1 StatefulSet",
    { replicas: 2, updateStrategy: { rollingUpdate: { partition: 1 } } },
    { ...two, updatedReplicas: 1 },
    { ...two, updatedReplicas: 0 },
  ],
  ["apps/v1 DaemonSet", {}, { ...nodes, updatedNumberScheduled: 3 }, nodes],
  ["apps/v1 DaemonSet", { updateStrategy: { type: "OnDelete" } }, nodes, { ...nodes, numberAvailable: 2 }],
  ["batch/v1 Job", {}, { active: 1, ready: 1 }, said("Failed")],
  ["v1 Pod", {}, { phase: "Succeeded" }, { phase: "Running", ...said("Ready", "False") }],
  ["v1 Service", { type: "LoadBalancer" }, address, {}],
  ["networking.k8s.io/v1 Ingress", {}, address, {}],
  ["v1 PersistentVolumeClaim", {}, { phase: "Bound" }, { phase: "Pending" }],
  ["v1 PersistentVolume", {}, { phase: "Available" }, { phase: "Released" }],
  ["policy/v1 PodDisruptionBudget", {}, { observedGeneration: 2 }, { observedGeneration: 2, desiredHealthy: 1 }],
  ["example.test/v1 Widget", {}, {}, said("Stalled")],
  ["example.test/v1 Widget", {}, { observedGeneration: "5d8f" }, { phase: "Degraded", ...said("Available") }],
  ["example.test/v1 Widget", {}, said("Ready"), said("Healthy", "False")],
])("the health of %s with spec %j", (type, spec, well, unwell) => {
  const [apiVersion = "", kind = ""] = type.split(" ");
  const object = { apiVersion, kind, metadata: { name: "web", generation: 2 }, spec };
  expect([well, unwell].map((status) => interpreter.rulesOf(object).health({ ...object, status }))).toEqual([
    "Healthy",
    "Unhealthy",
  ]);
});

test.each([
  ["batch/v1 Job", {}],
  ["batch/v1 Job", { active: 1, ready: 0 }],
  ["example.test/v1 Widget", { observedGeneration: 1 }],
  ["example.test/v1 Widget", { observedGeneration: "1", phase: "Degraded" }],
  ["example.test/v1 Widget", said("Ready", "True", { observedGeneration: 1 })],
  ["example.test/v1 Widget", said("Ready", "Unknown")],
  ["example.test/v1 Widget", said("Reconciling")],
  ["example.test/v1 Widget", { phase: "Paused", ...said("Healthy", "False") }],
])("a %s with status %j is Progressing", (type, status) => {
  const [apiVersion = "", kind = ""] = type.split(" ");
  const object = { apiVersion, kind, metadata: { name: "web", generation: 2 }, status };
  expect(interpreter.rulesOf(object).health(object)).toBe("Progressing");
});
