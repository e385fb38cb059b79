import { expect, test } from "vitest";
import { slowestOf, viewOf } from "./view.ts";

const helm = { labels: { "app.kubernetes.io/managed-by": "Helm" } };
const retaining = { labels: { ...helm.labels, "resourcetemplate.karmada.io/retain-replicas": "true" } };
const asks = (view: string) => ({ annotations: { "towline.dev/status-view": view } });

test.each([
  ["no mark", {}, {}, 2, false],
  ["Helm's mark", helm, {}, 2, true],
  ["Flux's mark", { labels: { "kustomize.toolkit.fluxcd.io/name": "apps" } }, {}, 2, true],
  ["Argo CD's mark", { annotations: { "argocd.argoproj.io/tracking-id": "x" } }, {}, 2, true],
  ["a mark, but divided", helm, {}, 1, false],
  ["a mark, but counts of the members' own", retaining, {}, 2, false],
  ["those counts, and a policy that asks", retaining, asks("Slowest"), 2, true],
  ["a policy that asks", {}, asks("Slowest"), 2, true],
  ["its own word against its policy's", { ...helm, ...asks("Summed") }, asks("Slowest"), 2, false],
])("the view of a template with %s", (_name, metadata, ofPolicy, replicas, isSlowest) => {
  const clusters = ["a", "b"].map((name) => ({ name, replicas }));
  expect(viewOf({ metadata }, { metadata: ofPolicy, spec: { replicas: 2, clusters } }, [])).toEqual({ isSlowest });
});

test("a misspelt view is named", () => {
  expect(viewOf({ metadata: asks("slow") }, { metadata: {}, spec: {} }, []).problem).toContain('not "slow"');
});

const member = (health: string, replicas: number, availableReplicas: number) => ({
  health,
  status: { replicas, updatedReplicas: replicas, availableReplicas },
});

test.each([
  ["one is behind", [member("Healthy", 2, 2), member("Unhealthy", 2, 1)], [2, 1]],
  ["both are", [member("Unhealthy", 2, 1), member("Unhealthy", 5, 1)], [5, 1]],
  ["all are done, at counts of their own", [member("Healthy", 5, 5), member("Healthy", 3, 3)], [2, 2]],
])("the slowest member where %s", (_name, members, [replicas, availableReplicas]) => {
  expect(slowestOf(members, 2)).toMatchObject([{ status: { replicas, availableReplicas } }]);
});
