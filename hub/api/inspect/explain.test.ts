import { expect, test } from "vitest";
import { deployment, onClusters, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import { explain } from "./explain.ts";

test("a copy of a refused kind is shown as held, and the refusal is told once", () => {
  const web = deployment("shop", "web");
  const spec = { namespaces: ["shop"], kinds: { deny: [{ group: "apps", kind: "Deployment" }] } };
  const hub = new MemoryHub(web, policyFor(web, onClusters("a"))).settle().report();
  hub.apply({ apiVersion: "towline.dev/v1alpha1", kind: "Tenant", metadata: { name: "shop" }, spec }).settle();
  const plan = hub.plan(web);
  const answer = explain(hub, hub.template(web), plan, [{ cluster: "a", error: plan.refused.get("a").message }]);
  expect(answer).toMatchObject({ leaving: [{ cluster: "a", held: true }], blockers: [plan.message] });
});

test.each(["FederatedHPA", "CronFederatedHPA"])("a %s points to the workload that it scales", (kind) => {
  const scaler = { apiVersion: "autoscaling.karmada.io/v1alpha1", kind, metadata: { namespace: "shop", name: "web" } };
  const hub = new MemoryHub(scaler);
  const { blockers } = explain(hub, hub.template(scaler), hub.plan(scaler));
  expect(blockers).toEqual([expect.stringContaining("explain the workload that it scales")]);
});
