// Kinds with a shipped rule need no KindRule. Their CRDs here take any field.
import { test } from "vitest";
import { byWeights, configMap, crd, onClusters, override, policyFor } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import { install, t } from "./rig.ts";

function crdIn(group: string, kind: string): Json {
  const { spec, ...rest } = crd(kind);
  return { ...rest, metadata: { name: `${spec.names.plural}.${group}` }, spec: { ...spec, group } };
}

const judged = (binding: string, ...verdicts: string[]) =>
  t.hub.until("ResourceBinding", binding, { status: { aggregatedStatus: verdicts.map((health) => ({ health })) } });

export function shipped() {
  test("an Argo Rollout is divided, overridden, judged and summed, and brings its ConfigMap", async () => {
    const [ns] = await Promise.all([t.namespace(), install(crdIn("argoproj.io", "Rollout"))]);
    const podOf = (image: string) => ({
      spec: { containers: [{ name: "web", image, envFrom: [{ configMapRef: { name: "conf" } }] }] },
    });
    const spec = { replicas: 3, template: podOf("web:1") };
    const web = { apiVersion: "argoproj.io/v1", kind: "Rollout", metadata: { namespace: ns, name: "web" }, spec };
    const overriders = { imageOverrider: [{ component: "Tag", operator: "replace", value: "2" }] };
    await t.hub.create(
      override(ns, "tag", {
        resourceSelectors: policyFor(web).spec.resourceSelectors,
        overrideRules: [{ overriders }],
      }),
      policyFor(web, { ...byWeights({ member1: 1, member2: 2 }), propagateDeps: true }),
      configMap(ns, "conf"),
      web,
    );

    for (const [replicas, phase] of [
      [1, "Healthy"],
      [2, "Degraded"],
    ] as const) {
      const member = t.member(replicas);
      const { metadata } = await member.until("Rollout", `${ns}/web`, { spec: { replicas, template: podOf("web:2") } });
      await member.until("ConfigMap", `${ns}/conf`);
      const status = { observedGeneration: String(metadata.generation), phase, readyReplicas: replicas };
      await member.patch("Rollout", `${ns}/web`, { status }, "status");
    }
    await judged(`${ns}/web-rollout`, "Healthy", "Unhealthy");
    await t.hub.until("Rollout", `${ns}/web`, { status: { readyReplicas: 3 } });
  });

  test("a Kustomization that fails is Unhealthy, although its observedGeneration lags", async () => {
    const group = "kustomize.toolkit.fluxcd.io";
    const [ns] = await Promise.all([t.namespace(), install(crdIn(group, "Kustomization"))]);
    const apps = { apiVersion: `${group}/v1`, kind: "Kustomization", metadata: { namespace: ns, name: "apps" } };
    await t.hub.create(policyFor(apps, onClusters("member1")), apps);
    await judged(`${ns}/apps-kustomization`, "Progressing");

    const conditions = [{ type: "Ready", status: "False", reason: "BuildFailed", observedGeneration: 1 }];
    await t
      .member(1)
      .patch("Kustomization", `${ns}/apps`, { status: { observedGeneration: -1, conditions } }, "status");
    await judged(`${ns}/apps-kustomization`, "Unhealthy");
  });
}
