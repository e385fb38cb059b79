import type { CauseGroup } from "../../../kube/api/causes.ts";
import type { RolloutControls, RolloutPolicy, RolloutStatus } from "../../../kube/api/rollout.ts";
import type { Clock } from "../../model/snapshot.ts";
import type { Stage } from "./stages.ts";

/**
 * `pending`: the member has not reported on that very revision. `away`: it cannot take the revision, since it is not
 * Ready, is suspended, has no copy that can be rendered, or waits for another workload.
 */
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
  /** Why a cluster that is Ready, and not suspended, is away all the same. */
  whyAway?(cluster: string): string | undefined;
  /** Why pods do not run, in those of these clusters that have reported on that revision. */
  causes?(clusters: readonly string[], revision: number): CauseGroup[] | undefined;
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

/**
 * The clusters that got the revision in a stage and left it before it passed, each with that stage. An edit that takes
 * a failing canary away is no proof of the revision. If the stage itself has gone, the first one inherits them.
 */
export function straysOf(status: RolloutStatus, stages: readonly Stage[]): Map<string, string> {
  const stageOf = (all: readonly Pick<Stage, "name" | "clusters">[]): Map<string, string> =>
    new Map(all.flatMap(({ name, clusters }) => clusters.map((cluster) => [cluster, name])));
  const unproven = status.stages?.filter(
    ({ name, state, healthy, updated }) => state !== "Passed" || (name === status.stage && healthy < updated),
  );
  const [was, is] = [stageOf(unproven ?? []), stageOf(stages)];
  const strays = new Map<string, string>();
  for (const { name, touched, leftStage = was.get(name) } of status.clusters ?? []) {
    const stage = touched && leftStage && (stages.find((each) => each.name === leftStage) ?? stages[0]);
    if (stage && stage.name !== is.get(name)) strays.set(name, stage.name);
  }
  return strays;
}
