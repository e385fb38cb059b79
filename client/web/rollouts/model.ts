import type { ObjectRef } from "../../index.ts";
import { type Outputs, useMay } from "../hub/index.ts";

/** A workload's WorkloadRollout, with the controls that count for its present revision. */
export type Progress = NonNullable<Outputs["rollouts"]["get"]> & { readonly object: ObjectRef };
export type Status = Progress["status"];
export type Stage = NonNullable<Status["stages"]>[number];
export type Entry = Status["history"][number];

/** The opposite of `isAtRest`, whose file would bring the hub's schemas into the page. */
export const isUnderWay = ({ phase }: Status): boolean => phase !== "Complete" && phase !== "RolledBack";

export const isManual = ({ guard }: Status, stage: string): boolean =>
  guard?.clusters.some(({ gate }) => gate === stage) ?? false;

export interface Rights {
  /** To pause, resume and undo. */
  readonly steer: boolean;
  readonly approve: boolean;
  readonly skip: boolean;
}

export function useRights({ object: { namespace }, name, status }: Progress): Rights {
  const record = {
    group: "towline.dev",
    resource: namespace ? "workloadrollouts" : "clusterworkloadrollouts",
    namespace,
    name,
  };
  const steer = useMay({ ...record, verb: "patch" });
  const approve = useMay({ ...record, verb: "approve" }) && steer;
  return { steer, approve, skip: status.guard ? approve : steer };
}
