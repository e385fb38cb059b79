import { manifestsIn, mightMean } from "../../../kube/api/work.ts";
import { findCondition } from "../../../kube/meta/conditions.ts";
import { refOf } from "../../../kube/meta/objects.ts";
import type { Removal } from "../../model/removal.ts";
import { isReported, isUpToDate, specOf, type WorkEntry } from "../../model/work.ts";
import type { Contents, Parcel } from "./manifests.ts";

export const TAKEN_OUT: Removal = { reason: "ManifestRemoved", message: "its manifest was taken out of the Foo" };

export interface Write {
  readonly parcel: Parcel;
  /** Undefined where the Work has to be created. */
  readonly work: WorkEntry | undefined;
}

export interface ClusterPlan {
  readonly write: readonly Write[];
  readonly remove: readonly WorkEntry[];
  /** What the agent has refused. */
  readonly failures: readonly string[];
  /** The manifests of which the agent has yet to speak. */
  readonly pending: readonly string[];
}

/** Whether the agent has found that the Work's manifest stands for a real object, which a typo does not. */
function isProven(work: WorkEntry | undefined): boolean {
  const applied = findCondition(work?.status?.conditions, "Applied");
  return (
    applied?.status === "True" ||
    Boolean(work?.status?.manifestStatuses?.length) ||
    ["OwnedByAnotherWork", "AlreadyExists"].includes(applied?.reason ?? "")
  );
}

/** The fewest writes that turn a Foo's Works in one cluster into the wanted ones, and how those stand. */
export function planCluster(
  { parcels, malformed }: Contents,
  existing: readonly WorkEntry[],
  isAdopted: (work: WorkEntry) => boolean = () => true,
): ClusterPlan {
  const byName = new Map(existing.map((work) => [work.metadata.name, work]));
  const write: Write[] = [];
  const failures: string[] = [];
  const pending: string[] = [];
  const doubtful = [...malformed];
  for (const parcel of parcels) {
    const work = byName.get(parcel.workName);
    byName.delete(parcel.workName);
    if (!isProven(work)) doubtful.push(parcel.manifest);
    const isGoing = work?.metadata.deletionTimestamp !== undefined;
    const isCurrent = work !== undefined && !isGoing && isUpToDate(work, parcel.draft) && isAdopted(work);
    if (!isCurrent && !isGoing) write.push({ parcel, work });

    const applied = findCondition(work?.status?.conditions, "Applied");
    if (isCurrent && isReported(work)) {
      if (applied?.status !== "True") failures.push(applied?.message ?? "");
    } else if (isCurrent && applied?.status === "Unknown") failures.push(`${parcel.label}: ${applied.message}`);
    else pending.push(parcel.label);
  }
  const isSpared = (work: WorkEntry): boolean =>
    manifestsIn(specOf(work)).some((object) => doubtful.some((raw) => mightMean(raw, refOf(object))));
  const remove = [...byName.values()].filter((work) => !work.metadata.deletionTimestamp && !isSpared(work));
  return { write, remove, failures, pending };
}
