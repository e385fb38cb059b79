import { status } from "@grpc/grpc-js";
import { FOOS, type Foo } from "../../../kube/api/foo.ts";
import { compareText, describe, groupKind, keyOf, refOf } from "../../../kube/meta/objects.ts";
import { type GetWorkloadResponse, type ObjectRef, Placement, Workload } from "../../../proto/towline/v1/status.ts";
import { type Ailing, ailingIn, describeAiling, firstFew } from "../../controllers/foo/health.ts";
import { type Contents, contentsOf } from "../../controllers/foo/manifests.ts";
import { type ClusterPlan, planCluster } from "../../controllers/foo/plan.ts";
import { clusterOf, healthIn, isApplied, reportedRef, type WorkEntry } from "../../model/work.ts";
import { access, type Callers, type User } from "../../server/callers.ts";
import { Refusal } from "../../server/handlers.ts";
import type { Uses } from "../../state/state.ts";
import { byFoo } from "../../state/work-cache.ts";
import { checkName } from "../inspect/lookup.ts";
import { blank, conditionViews, dateOf, healthView, refView, staleOf } from "./parts.ts";
import { whyNotReady } from "./symptoms.ts";
import { overallHealth } from "./workloads.ts";
import { leavingViews } from "./works.ts";

/** A Foo as a workload. It has no binding, so the view comes from the Foo as it is stored now, and from its Works. */

export type FooSources = Uses<"clusters" | "works" | "interpreter">;

/** What the Foo's controller would do in one cluster. */
export interface FooTarget {
  readonly cluster: string;
  readonly existing: readonly WorkEntry[];
  readonly plan: ClusterPlan;
}

export function isFoo(type: { apiVersion: string; kind: string }): boolean {
  return groupKind(type) === groupKind(FOOS);
}

export function fooTargets({ clusters, works }: FooSources, foo: Foo, contents: Contents): FooTarget[] {
  const byCluster = Map.groupBy(works.find(byFoo, keyOf(foo.metadata)), clusterOf);
  return clusters
    .list()
    .flatMap(({ metadata }) => (metadata.deletionTimestamp ? [] : metadata.name))
    .sort(compareText)
    .map((cluster) => {
      const existing = byCluster.get(cluster) ?? [];
      return { cluster, existing, plan: planCluster(contents, existing) };
    });
}

function withSymptom({ interpreter }: FooSources, ailing: Ailing): string {
  const reported = ailing.work?.status?.manifestStatuses?.find((each) => healthIn(each) === ailing.health);
  if (!reported) return describeAiling(ailing);
  const report = {
    ...ailing,
    observed: reported.observed !== false,
    status: reported.status ?? {},
    replicas: undefined,
    causes: reported.causes,
    problem: reported.problem,
  };
  const why = whyNotReady(report, interpreter.rulesOf(reportedRef(reported)));
  return why ? `${describeAiling(ailing)}: ${why}` : describeAiling(ailing);
}

function placementView(hub: FooSources, contents: Contents, { cluster, existing, plan }: FooTarget): Placement {
  const ailing = ailingIn(contents, existing);
  const applied = plan.failures.length + plan.pending.length === 0;
  const problems = [
    ...plan.failures.toSorted(compareText),
    ...ailing.filter(({ work }) => work && isApplied(work)).map((each) => withSymptom(hub, each)),
    ...plan.pending.map((label) => `${label} has yet to be applied`),
  ];
  return {
    ...blank(Placement),
    cluster,
    applied,
    observed: applied,
    health: healthView(ailing[0]?.health ?? "Healthy"),
    error: firstFew(problems, String),
    stale: staleOf(hub.clusters.get(cluster)),
  };
}

export function fooView(hub: FooSources, foo: Foo, contents: Contents, targets: readonly FooTarget[]): Workload {
  const placements = targets.map((target) => placementView(hub, contents, target));
  const failure = firstFew(contents.problems, String);
  const isWell = ({ applied, error, stale }: Placement): boolean => applied && !error && !stale;
  return {
    ...blank(Workload),
    ref: refView(refOf(foo)),
    labels: foo.metadata.labels ?? {},
    conditions: conditionViews(foo.status?.conditions),
    health: overallHealth(placements),
    placements,
    ready: !foo.metadata.deletionTimestamp && !failure && placements.length > 0 && placements.every(isWell),
    failure,
    created: dateOf(foo.metadata.creationTimestamp),
  };
}

/** Whoever may read a Foo may know how it fares. */
export async function readFoo(hub: FooSources, callers: Callers, user: User, ref: ObjectRef): Promise<Foo | undefined> {
  const name = checkName(FOOS, ref);
  await callers.require(user, access("get", FOOS, name));
  return hub.client.get(FOOS, name);
}

export function noSuchFoo(ref: ObjectRef): Refusal {
  return new Refusal(status.NOT_FOUND, `${describe(ref)} does not exist on the hub`);
}

export async function getFoo(
  { hub, callers, user }: { hub: FooSources; callers: Callers; user: User },
  ref: ObjectRef,
  orLeaving = false,
): Promise<GetWorkloadResponse> {
  const foo = await readFoo(hub, callers, user, ref);
  if (foo) {
    const contents = contentsOf(foo);
    return { workload: fooView(hub, foo, contents, fooTargets(hub, foo, contents)), leaving: [] };
  }
  const oneEach = new Map(hub.works.find(byFoo, keyOf(ref)).map((work) => [clusterOf(work), work]));
  const leaving = orLeaving ? leavingViews(hub, oneEach.values()) : [];
  if (leaving.length === 0) throw noSuchFoo(ref);
  return { workload: undefined, leaving };
}
