import { expect, test } from "vitest";
import type { Json } from "../../support/server.ts";
import { t } from "./rig.ts";

function fhpa(namespace: string, name: string, spec: Json = {}): Json {
  const scaleTargetRef = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
  return {
    apiVersion: "autoscaling.karmada.io/v1alpha1",
    kind: "FederatedHPA",
    metadata: { namespace, name },
    spec: { scaleTargetRef, maxReplicas: 10, ...spec },
  };
}

export function autoscaler() {
  test("is given defaults, and refused where it makes no sense", async () => {
    const namespace = await t.namespace();
    const { spec } = await t.hub.create(fhpa(namespace, "plain"));
    expect(spec).toMatchObject({ minReplicas: 1, metrics: [{ resource: { target: { averageUtilization: 80 } } }] });

    const cpu = (target: Json) => ({ metrics: [{ type: "Resource", resource: { name: "cpu", target } }] });
    for (const [bad, message] of [
      [{ minReplicas: 11 }, "maxReplicas must not be less than minReplicas"],
      [{ metrics: [{ type: "Pods" }] }, "the one field that its type names"],
      [cpu({ type: "Utilization", averageValue: "1" }), "needs the field that its type names"],
      [cpu({ type: "AverageValue", averageValue: "0m" }), "averageValue"],
      [cpu({ type: "Value", value: 1 }), "Unsupported value"],
    ] as const) {
      await expect(t.hub.create(fhpa(namespace, "bad", bad))).rejects.toThrow(message);
    }
  });
}
