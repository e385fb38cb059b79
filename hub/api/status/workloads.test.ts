import { expect, test } from "vitest";
import { Interpreter } from "../../../kube/kinds/interpreter.ts";
import { Health, Workload } from "../../../proto/towline/v1/status.ts";
import { workloadView } from "./workloads.ts";

function view({
  kind = "Deployment",
  generation = 1,
  reported = 1,
  recorded = {},
  manifest = {},
  annotations = {},
  isReady = true,
  rollout = undefined,
}) {
  const ready = { type: "Ready", status: isReady ? "True" : "Unknown", lastTransitionTime: "2026-01-01T00:00:00Z" };
  const work = {
    metadata: {
      name: "web-1",
      uid: "u",
      generation: 1,
      annotations: { "towline.dev/template": `${kind}.apps/shop/web` },
    },
    specJson: JSON.stringify({
      workload: {
        manifests: [
          {
            apiVersion: "apps/v1",
            kind,
            metadata: { namespace: "shop", name: "web", labels: { app: "web" }, annotations },
            spec: { replicas: 3 },
          },
        ],
      },
    }),
    specHash: JSON.stringify(annotations),
    status: {
      conditions: [{ type: "Applied", status: "True", observedGeneration: reported }],
      manifestStatuses: [
        {
          identifier: { group: "apps", version: "v1", kind, namespace: "shop", name: "web" },
          health: "Healthy",
          status: { readyReplicas: 3, updatedReplicas: 3 },
          ...manifest,
        },
      ],
    },
  };
  const binding = {
    metadata: { namespace: "shop", name: "web-deployment", generation },
    spec: { resource: { apiVersion: "apps/v1", kind, name: "web" }, clusters: [{ name: "east" }] },
    status: {
      conditions: [{ type: "FullyApplied", status: "True", observedGeneration: 1 }],
      aggregatedStatus: [{ clusterName: "east", ...recorded }],
    },
  };
  const caches = { clusters: new Map([["east", { status: { conditions: [ready] } }]]) };
  const catalog = {
    interpreter: new Interpreter(),
    rollouts: { rolloutOf: () => rollout && { status: rollout } },
    worksOf: () => new Map([["east", work]]),
  };
  return Workload.decode(Workload.encode(workloadView(caches, catalog, binding)).finish());
}

const unhealthy = (status) => ({ manifest: { health: "Unhealthy", status } });
const conditions = [
  { type: "Available", status: "False", message: "too few" },
  { type: "ReplicaFailure", status: "True", message: "exceeded quota" },
];

test.each([
  ["all is well", {}, true, { applied: true, observed: true, error: "", replicas: { desired: 3, ready: 3 } }],
  ["the binding has just changed", { generation: 2 }, false, { applied: true }],
  ["the agent has yet to answer", { reported: 0 }, false, { applied: false, error: "waiting for the agent" }],
  ["the binding has yet to hear", { recorded: { appliedMessage: "waiting for the agent" } }, true, { applied: true }],
  ["an override fails", { recorded: { appliedMessage: "bad patch" } }, false, { applied: false, error: "bad patch" }],
  ["the member's controller lags", { manifest: { observed: false } }, false, { applied: true, observed: false }],
  ["a condition tells why", unhealthy({ conditions }), false, { error: "exceeded quota" }],
  ["none does", unhealthy({ readyReplicas: 1 }), false, { error: "1 of 3 replicas are ready, and 0 up to date" }],
  ["counts make no sense", unhealthy({ readyReplicas: -1, updatedReplicas: "2" }), false, { replicas: { ready: 0 } }],
  [
    "the member chooses the count",
    { annotations: { "towline.dev/yields-replicas": "true" }, manifest: { status: { replicas: 8, readyReplicas: 7 } } },
    true,
    { replicas: { desired: 8, ready: 7 } },
  ],
  [
    "a DaemonSet counts nodes",
    { kind: "DaemonSet", manifest: { status: { desiredNumberScheduled: 5, numberReady: 4 } } },
    true,
    { replicas: { desired: 5, ready: 4 } },
  ],
  [
    "the cluster is lost",
    { isReady: false },
    false,
    { health: Health.HEALTH_HEALTHY, stale: { since: new Date("2026-01-01T00:00:00Z") } },
  ],
])("a workload where %s", (_, state, ready, placement) => {
  expect(view(state)).toMatchObject({ ready, labels: { app: "web" }, placements: [placement] });
});

test.each([
  [{ phase: "Complete", stableRevision: 2 }, true, 2],
  [{ phase: "Soaking", stage: "canary", stableRevision: 1, clusters: [{ name: "east", revision: 2 }] }, false, 2],
  [{ phase: "RolledBack", stableRevision: 1, expired: true }, false, 1],
])("a healthy workload whose rollout is %j", (progress, ready, revision) => {
  const { clusters, ...shown } = { policy: "careful", message: "", revision: 2, ...progress };
  expect(view({ rollout: { ...shown, clusters } })).toMatchObject({
    ready,
    rollout: shown,
    placements: [{ revision }],
  });
});
