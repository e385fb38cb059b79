import type { Screening } from "./candidates.ts";
import { modeOf, room, type ScheduleInput } from "./model.ts";

/**
 * Where free capacity is not the last word. A full cluster takes no more replicas, whatever its nodes seem to have
 * left. And a fresh division weighs each cluster by all its room, as if the workload were in none.
 */
export function roomAfterMoves(screening: Screening, input: ScheduleInput): Screening {
  const { full, placement, placementChanged } = input;
  const isAfresh = input.afresh && placementChanged && modeOf(placement) === "Dynamic" && input.workload.replicas;
  if (!full?.size && !isAfresh) return screening;
  const { reasons } = screening;
  const candidates = screening.candidates.map((given) => {
    const why = full?.get(given.name);
    if (why) reasons.set(given.name, why);
    const candidate = why ? { ...given, spare: 0 } : given;
    return isAfresh ? { ...candidate, held: 0, spare: room(candidate) } : candidate;
  });
  return { ...screening, candidates };
}
