import { Counter } from "prom-client";
import type { Binding } from "../../../kube/api/binding.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { memoryOf } from "../../../kube/api/scheduling.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import type { Template } from "../../model/template.ts";
import type { Io } from "../../state/state.ts";

const moved = new Counter({
  name: "towline_stuck_replicas_moved_total",
  help: "Replicas that were moved to another cluster because they could not be scheduled.",
});

/** Tells of the stuck replicas that a write of the binding has moved. */
export function recordStuckMoves(
  { events }: Io,
  template: Template,
  before: Binding | undefined,
  after: Binding,
): void {
  if (!before || before === after || !after.metadata.annotations?.[Annotation.failover]) return;
  const known = memoryOf(before).full;
  for (const [cluster, move] of Object.entries(memoryOf(after).full ?? {})) {
    if (jsonEqual(move, known?.[cluster])) continue;
    moved.inc(move.count);
    const message = `${move.count} of its replicas could not be scheduled in ${cluster}, and went elsewhere.`;
    events.record(template, { type: "Normal", reason: "ReplicasMoved", message });
  }
}
