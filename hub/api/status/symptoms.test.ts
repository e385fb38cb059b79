import { expect, test } from "vitest";
import { Interpreter } from "../../../kube/kinds/interpreter.ts";
import { whyNotReady } from "./symptoms.ts";

const CRD = { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition" };
const taken = { type: "NamesAccepted", status: "False", message: '"widgets" is already in use' };

test.each([
  [{ apiVersion: "v1", kind: "Service", spec: { type: "LoadBalancer" } }, "Unhealthy", /no load balancer/],
  [{ apiVersion: "networking.k8s.io/v1", kind: "Ingress" }, "Unhealthy", /no ingress controller/],
  [CRD, "Progressing", /not established yet/],
  [{ ...CRD, status: { conditions: [taken] } }, "Unhealthy", /already in use/],
  [{ ...CRD, status: { conditions: [{ type: "Established", status: "True" }] } }, "Healthy", /^$/],
])("%j is %s, and says why", (object, expected, why) => {
  const live = { metadata: { name: "web" }, status: {}, ...object };
  const rules = new Interpreter().rulesOf(live);
  const health = rules.health(live);
  expect(health).toBe(expected);
  expect(whyNotReady({ health, observed: true, status: live.status }, rules)).toMatch(why);
});

test("a health check is named where the counts do not explain its verdict", () => {
  const replicas = { desired: 2, ready: 2, updated: 2 };
  const report = { health: "Unhealthy", observed: true, status: { ready: 2 }, replicas };
  expect(whyNotReady(report, { origins: { health: { type: "rule", name: "widgets" } } })).toBe(
    "its replicas are ready, but KindRule widgets does not find it healthy",
  );
});
