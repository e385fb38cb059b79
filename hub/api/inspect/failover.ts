import type { Binding } from "../../../kube/api/binding.ts";
import { memoryOf } from "../../../kube/api/scheduling.ts";

/** What earlier moves have left behind, and that neither the template nor its policy shows. */
export function* failoverNotes(binding: Binding | undefined): Generator<string> {
  const { full = {}, preserved = {} } = memoryOf(binding);
  for (const [cluster, { at, count }] of Object.entries(full))
    yield `${count} of its replicas could not be scheduled in ${cluster}, and moved at ${at}. New replicas avoid that cluster for now.`;
  for (const [cluster, labels] of Object.entries(preserved)) {
    const keys = Object.keys(labels).join(", ");
    if (keys) yield `The copy in ${cluster} has labels with the state of the one that it replaced: ${keys}.`;
  }
}
