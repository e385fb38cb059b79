import type { FederatedHpa } from "../../../kube/api/autoscaling.ts";
import type { Catalog } from "../../state/catalog.ts";

const MAX_LINES = 30;

function autoscalerLines({ metadata, spec, status }: FederatedHpa): string[] {
  const range = `FederatedHPA ${metadata.name}: from ${spec.minReplicas ?? 1} to ${spec.maxReplicas} replicas`;
  const isCurrent = status?.observedGeneration === metadata.generation;
  const reasons = isCurrent
    ? (status?.conditions ?? []).map(({ message }) => message)
    : ["It has yet to be looked at."];
  return [range, ...reasons.map((reason) => `  ${reason}`)];
}

/** What sets a template's count, and why the count is what it is. */
export function scalersOf(catalog: Catalog, identity: string): string[] {
  return catalog.autoscalersOf(identity).flatMap(autoscalerLines).slice(0, MAX_LINES);
}
