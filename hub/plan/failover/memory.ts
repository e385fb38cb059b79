import type { Binding } from "../../../kube/api/binding.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { canonicalJson, isObject } from "../../../kube/meta/json.ts";
import { jsonAnnotation } from "../../../kube/meta/objects.ts";

/** What failover keeps in a binding's annotation, so that a new leader goes on where the last one stopped. */
export interface Memory {
  /** Clusters that the workload was moved out of. It does not go back by itself. */
  readonly left: readonly string[];
  readonly unhealthySince: Readonly<Record<string, string>>;
  /** The `rescheduleTriggeredAt` that has been acted on. */
  readonly rebalancedFor: string | undefined;
  /** The drained clusters that it cannot leave, since no other can take it. `towline drain` reads this. */
  readonly stuckInDrain: readonly string[];
}

export function memoryOf(binding: Binding | undefined): Memory {
  const stored = binding && jsonAnnotation(binding.metadata, Annotation.failover);
  const { left, unhealthySince, rebalancedFor, stuckInDrain } = isObject(stored) ? stored : {};
  const times = Object.entries(isObject(unhealthySince) ? unhealthySince : {});
  return {
    left: Array.isArray(left) ? left.map(String) : [],
    unhealthySince: Object.fromEntries(times.filter(([, time]) => Date.parse(String(time)) > 0)) as Record<
      string,
      string
    >,
    rebalancedFor: typeof rebalancedFor === "string" ? rebalancedFor : undefined,
    stuckInDrain: Array.isArray(stuckInDrain) ? stuckInDrain.map(String) : [],
  };
}

/** Undefined where there is nothing to remember. */
export function memoryAnnotation({ left, unhealthySince, rebalancedFor, stuckInDrain }: Memory): string | undefined {
  const text = canonicalJson({
    left: left.length > 0 ? left.toSorted() : undefined,
    unhealthySince: Object.keys(unhealthySince).length > 0 ? unhealthySince : undefined,
    rebalancedFor,
    stuckInDrain: stuckInDrain.length > 0 ? stuckInDrain.toSorted() : undefined,
  });
  return text === "{}" ? undefined : text;
}
