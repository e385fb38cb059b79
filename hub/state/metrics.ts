import { Gauge, Histogram } from "prom-client";
import { CAUSE_REASONS } from "../../kube/api/causes.ts";
import { isReady } from "../../kube/api/cluster.ts";
import { CUSTOMIZATIONS } from "../../kube/api/customization.ts";
import { KIND_RULES } from "../../kube/api/kind-rule.ts";
import { SERVICE_APPLIED, SLICES_DISPATCHED } from "../../kube/api/multi-cluster-service.ts";
import { ROLLOUT_PHASES } from "../../kube/api/rollout.ts";
import { findCondition, isTrue } from "../../kube/meta/conditions.ts";
import { Stopwatches } from "../../kube/telemetry/metrics.ts";
import { isHeld } from "../model/removal.ts";
import { isReported, isSuppressed, type WorkEntry } from "../model/work.ts";
import { VARIABLES_RESOLVED } from "../plan/render/failures.ts";
import { BUNDLE_STATES } from "./bundles.ts";
import type { Uses } from "./state.ts";
import { trackTenants } from "./tenant-use.ts";

const WAIT_BUCKETS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300];

export const deliverySeconds = new Histogram({
  name: "towline_delivery_latency_seconds",
  help: "From a Work's new generation reaching this replica to its agent's first report on that generation.",
  buckets: WAIT_BUCKETS,
});

const statusSeconds = new Histogram({
  name: "towline_status_latency_seconds",
  help: "From an agent's report to the Work's status (work), and from there to the binding and template (template).",
  labelNames: ["stage"],
  buckets: WAIT_BUCKETS,
});

export const leader = new Gauge({ name: "towline_leader", help: "1 while this replica runs the controllers." });

export function timeStatuses(stage: "work" | "template"): Stopwatches {
  return new Stopwatches((seconds) => statusSeconds.observe({ stage }, seconds));
}

function stateOf(work: WorkEntry): "pending" | "applied" | "suspended" | "failed" {
  if (!isReported(work)) return "pending";
  const applied = findCondition(work.status?.conditions, "Applied");
  if (applied?.status === "True") return "applied";
  // A Bundle's hook runs, or one of its CRDs or webhooks is starting.
  if (applied?.status === "Unknown") return "pending";
  return applied?.reason === "Suspended" ? "suspended" : "failed";
}

/** Counts clusters and Works from the caches at each scrape, so that a change costs nothing. Call it once. */
export function trackFleet({
  clusters,
  works,
  catalog,
  contents,
}: Uses<"clusters" | "works" | "catalog" | "contents">): void {
  for (const stage of ["work", "template"]) statusSeconds.zero({ stage });
  trackTenants(catalog);
  new Gauge({
    name: "towline_clusters",
    help: "Registered clusters, by whether they are Ready.",
    labelNames: ["ready"],
    collect(): void {
      const ready = clusters.list().filter(isReady).length;
      this.set({ ready: "true" }, ready);
      this.set({ ready: "false" }, clusters.size - ready);
    },
  });
  new Gauge({
    name: "towline_held_withdrawals",
    help: "Copies and rollouts that wait for towline confirm.",
    collect(): void {
      const rollouts = catalog?.rollouts.rollouts.list().filter(({ status }) => status?.policyGone) ?? [];
      this.set(works.list().filter(isHeld).length + rollouts.length);
    },
  });
  new Gauge({
    name: "towline_rollouts",
    help: "Workloads under a RolloutPolicy or a ClusterRolloutPolicy, by the phase of their rollout.",
    labelNames: ["phase"],
    collect(): void {
      const byPhase = Map.groupBy(catalog?.rollouts.rollouts.list() ?? [], ({ status }) => status?.phase);
      for (const phase of ROLLOUT_PHASES) this.set({ phase }, byPhase.get(phase)?.length ?? 0);
    },
  });
  new Gauge({
    name: "towline_workloads_with_unresolved_variables",
    help: "Workloads that a missing or mistyped cluster variable holds back from some cluster.",
    collect(): void {
      const bindings = catalog?.bindings.list() ?? [];
      this.set(bindings.filter(({ status }) => findCondition(status?.conditions, VARIABLES_RESOLVED)).length);
    },
  });
  new Gauge({
    name: "towline_workloads_with_cause",
    help: "Workloads whose pods do not run in some cluster, by the reason of the cause.",
    labelNames: ["reason"],
    collect(): void {
      const failing = catalog?.bindings.list().flatMap(({ status }) => (status?.causes ? [status.causes] : [])) ?? [];
      for (const reason of CAUSE_REASONS)
        this.set({ reason }, failing.filter((causes) => causes.some((each) => each.reason === reason)).length);
    },
  });
  new Gauge({
    name: "towline_retained_objects",
    help: "Objects that members keep although their Works have gone.",
    collect(): void {
      this.set(clusters.list().reduce((sum, { status }) => sum + (status?.retained?.count ?? 0), 0));
    },
  });
  new Gauge({
    name: "towline_bundles",
    help: "Bundles and ClusterBundles, by what their status says (ready, reconciling or stalled).",
    labelNames: ["state"],
    collect(): void {
      for (const state of BUNDLE_STATES) this.set({ state }, catalog?.bundles.count(state) ?? 0);
    },
  });
  new Gauge({
    name: "towline_multi_cluster_services",
    help: "MultiClusterServices, by whether both of their conditions are True.",
    labelNames: ["ready"],
    collect(): void {
      const all = catalog?.multiClusterServices.list() ?? [];
      const ready = all.filter(({ status }) =>
        [SERVICE_APPLIED, SLICES_DISPATCHED].every((type) => isTrue(status?.conditions, type)),
      ).length;
      this.set({ ready: "true" }, ready);
      this.set({ ready: "false" }, all.length - ready);
    },
  });
  new Gauge({
    name: "towline_kind_definitions",
    help: "KindRules and ResourceInterpreterCustomizations, by kind and by whether they compile.",
    labelNames: ["kind", "valid"],
    collect(): void {
      const compiled = catalog?.interpreters.compiled.list() ?? [];
      for (const { kind } of [KIND_RULES, CUSTOMIZATIONS]) {
        const all = compiled.filter(({ definition }) => definition.kind === kind);
        const broken = all.filter(({ errors }) => errors.length > 0).length;
        this.set({ kind, valid: "true" }, all.length - broken);
        this.set({ kind, valid: "false" }, broken);
      }
    },
  });
  new Gauge({
    name: "towline_content_bytes",
    help: "Bundles' content as the hub stores it, compressed.",
    collect(): void {
      this.set(contents.secrets.list().reduce((sum, { bytes }) => sum + bytes, 0));
    },
  });
  new Gauge({
    name: "towline_works",
    help: "Works, by what their agents last said (pending, applied, suspended or failed).",
    labelNames: ["state"],
    collect(): void {
      const counts = { pending: 0, applied: 0, suspended: 0, failed: 0 };
      for (const work of works.list()) if (!isSuppressed(work)) counts[stateOf(work)]++;
      for (const [state, count] of Object.entries(counts)) this.set({ state }, count);
    },
  });
}
