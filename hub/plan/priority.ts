import type { Binding, BindingSpec } from "../../kube/api/binding.ts";
import type { PropagationPolicy } from "../../kube/api/propagation-policy.ts";
import type { HubSnapshot } from "../model/snapshot.ts";

/** `schedulePriority` decides which of a group's waiting templates is planned first, and so gets scarce room. */

type Classes = Pick<HubSnapshot, "priorityOf">;

/** The PriorityClass that a policy names, if the hub has none of that name. */
export function missingClass(hub: Classes, policy: PropagationPolicy | undefined): string | undefined {
  const name = policy?.spec.schedulePriority?.priorityClassName;
  return name !== undefined && hub.priorityOf(name) === undefined ? name : undefined;
}

/** What a binding records. It keeps its last value if the class has gone. */
export function schedulePriorityOf(
  hub: Classes,
  { spec }: PropagationPolicy,
  current: Binding | undefined,
): BindingSpec["schedulePriority"] {
  if (!spec.schedulePriority) return undefined;
  const priority = hub.priorityOf(spec.schedulePriority.priorityClassName);
  return priority === undefined ? current?.spec.schedulePriority : { priority };
}
