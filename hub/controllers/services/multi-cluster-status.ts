import { SERVICE_APPLIED, SLICES_DISPATCHED } from "../../../kube/api/multi-cluster-service.ts";
import { type ConditionDraft, condition, findCondition } from "../../../kube/meta/conditions.ts";
import { compareText } from "../../../kube/meta/objects.ts";
import { isApplied, isReported, type WorkEntry } from "../../model/work.ts";
import { clustersMeant, type SharedWork, type Sharing, type SharingInput } from "./multi-cluster-plan.ts";

/** A MultiClusterService's conditions. The reasons of success and failure are Karmada's. */

export interface StatusInput extends SharingInput {
  readonly sharing: Sharing;
  /** Whether its Service has a binding. */
  readonly isBound: boolean;
  /** Why its Tenants let it share nothing. */
  readonly refusal: string | undefined;
  readonly isReady: (cluster: string) => boolean;
  readonly stored: (work: SharedWork) => WorkEntry | undefined;
}

const MAX_NAMED = 5;

function summary(problems: Iterable<readonly [cluster: string, problem: string]>): string {
  const all = [...problems].map(([cluster, problem]) => `${cluster}: ${problem}`).sort(compareText);
  const more = all.length > MAX_NAMED ? [`and ${all.length - MAX_NAMED} more`] : [];
  return `${[...all.slice(0, MAX_NAMED), ...more].join("; ")}.`;
}

function serviceApplied(input: StatusInput): ConditionDraft {
  const { service, placed, isBound, isUnknown } = input;
  const failed = (message: string): ConditionDraft =>
    condition(SERVICE_APPLIED, false, "ServiceAppliedFailed", message);
  if (!isBound && placed.size === 0) {
    const message = `The hub has no Service ${service.metadata.name} in this namespace that it may propagate.`;
    return condition(SERVICE_APPLIED, false, "ServiceNotFound", message);
  }
  const meant = new Set([...clustersMeant(input, "providerClusters"), ...clustersMeant(input, "consumerClusters")]);
  if (meant.size === 0) return failed("The Service is placed in no cluster. towline explain says why.");
  const problems = [...meant].flatMap((cluster): [string, string][] => {
    if (isUnknown(cluster)) return [[cluster, "no cluster that this namespace may use has that name"]];
    const work = placed.get(cluster);
    if (!work) return [[cluster, "the Service is not placed there (towline explain says why)"]];
    if (isApplied(work)) return [];
    const said = isReported(work) && findCondition(work.status?.conditions, "Applied")?.message;
    return [[cluster, said || "waiting for the agent"]];
  });
  const keeps = [...meant].some(isUnknown) ? " A list with such a name takes no cluster away." : "";
  if (problems.length > 0) return failed(summary(problems) + keeps);
  return condition(SERVICE_APPLIED, true, "ServiceAppliedSucceed", "Every provider and consumer has the Service.");
}

function slicesDispatched(input: StatusInput): ConditionDraft {
  const { sharing, slices, refusal, isReady, stored } = input;
  if (refusal) return condition(SLICES_DISPATCHED, false, "NotPermitted", `${refusal}.`);
  const failed = (message: string): ConditionDraft =>
    condition(SLICES_DISPATCHED, false, "EndpointSliceDispatchedFailed", message);
  if (sharing.providers.length === 0) return failed("No provider has the Service.");
  if (sharing.consumers.length === 0) return failed("No consumer has the Service.");

  // Each cluster keeps the last problem that is found, so the most basic comes last.
  const problems = new Map<string, string>();
  for (const work of sharing.works) {
    // The last answer stands while an update is on its way, or every pod's restart would write this status twice.
    const applied = findCondition(stored(work)?.status?.conditions, "Applied");
    if (applied?.status !== "True") problems.set(work.cluster, applied?.message ?? "waiting for the agent");
  }
  const reporting = new Set(slices.map(({ cluster }) => cluster));
  for (const cluster of sharing.providers)
    if (!reporting.has(cluster)) problems.set(cluster, "its agent has reported no EndpointSlice of the Service");
  for (const cluster of [...sharing.providers, ...sharing.consumers])
    if (!isReady(cluster)) problems.set(cluster, "the cluster is not Ready");
  if (problems.size > 0) return failed(summary(problems));
  const message = "Every consumer that has the Service has the providers' EndpointSlices.";
  return condition(SLICES_DISPATCHED, true, "EndpointSliceDispatchedSucceed", message);
}

export function sharingConditions(input: StatusInput): ConditionDraft[] {
  const observedGeneration = input.service.metadata.generation;
  return [serviceApplied(input), slicesDispatched(input)].map((each) => ({ ...each, observedGeneration }));
}
