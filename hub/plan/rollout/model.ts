import type { RolloutControls, RolloutPolicy, RolloutStatus } from "../../../kube/api/rollout.ts";
import type { Clock } from "../../model/snapshot.ts";
import type { Stage } from "./stages.ts";

/** `pending`: the member has not reported on that very revision. `away`: it is not Ready, or is suspended. */
export type Standing = "healthy" | "unhealthy" | "pending" | "away";

/** All that the stage planner may depend on. */
export interface Facts {
  /** What the template and its overrides are now. */
  readonly revision: number;
  readonly images?: string[] | undefined;
  readonly stages: readonly Stage[];
  readonly terms: Pick<RolloutPolicy["spec"], "progressDeadlineSeconds" | "onFailure">;
  readonly controls: Omit<RolloutControls, "resource">;
  readonly clock: Clock;
  /** Whether two revisions give a cluster the same object. */
  isSame(cluster: string, a: number, b: number): boolean;
  standing(cluster: string, revision: number): Standing;
}

export function isAtRest({ phase }: RolloutStatus): boolean {
  return phase === "Complete" || phase === "RolledBack";
}

/** The revision of each cluster. One that is new to the workload gets the revision that its stage is on. */
export function revisionsOf(status: RolloutStatus, stages: readonly Stage[]): Map<string, number> {
  const known = new Map(status.clusters?.map(({ name, revision }) => [name, revision]));
  return new Map(
    stages.flatMap(({ name, clusters }) => {
      const state = status.stages?.find((each) => each.name === name)?.state;
      const isOpen = state === "Passed" || (state === "Running" && status.phase !== "Paused");
      return clusters.map((cluster) => [
        cluster,
        known.get(cluster) ?? (isOpen ? status.revision : status.stableRevision),
      ]);
    }),
  );
}
