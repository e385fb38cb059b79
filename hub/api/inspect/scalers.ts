import type { FederatedHpa } from "../../../kube/api/autoscaling.ts";
import { identityOf, refOf } from "../../../kube/meta/objects.ts";
import { describeCron } from "../../plan/cron/status.ts";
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
  const autoscalers = catalog.autoscalersOf(identity);
  const targets = [identity, ...autoscalers.map((each) => identityOf(refOf(each)))];
  const schedules = targets.flatMap((target) => catalog.cronAutoscalersOf(target)).slice(0, MAX_LINES);
  return [...autoscalers.flatMap(autoscalerLines), ...schedules.flatMap(describeCron)].slice(0, MAX_LINES);
}
