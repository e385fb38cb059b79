import { randomBytes } from "node:crypto";
import { Annotation } from "../../kube/api/keys.ts";
import { MAX_LINEAGE } from "../../kube/api/work.ts";
import type { ObjectMeta } from "../../kube/meta/objects.ts";

/**
 * What a Work says of where it comes from. It all rides on writes that are made anyway.
 *
 * Its *lineage* lets an agent tell a later spec from an older or a forked one. The UIDs that it was written for let
 * the hub tell its own Works from *restored* ones, which someone has put back from a backup, perhaps before the things
 * that asked for them. A restored Work becomes the hub's own once the hub has found it wanted, and written it again.
 */

export function lineageOf({ annotations }: ObjectMeta): string[] {
  return annotations?.[Annotation.lineage]?.split(",").filter(Boolean).slice(-MAX_LINEAGE) ?? [];
}

/** The annotation for a spec that follows from these. */
export function extendLineage(lineage: readonly string[]): string {
  return [...lineage, randomBytes(6).toString("base64url")].slice(-MAX_LINEAGE).join();
}

/** The hash of the policy CRDs that a template's Work was placed under. It changes when one of them is made again. */
export function policyCrdsHashOf(
  annotations: Readonly<Record<string, string | undefined>> | undefined,
): string | undefined {
  return annotations?.[Annotation.placedBy]?.split("/")[0];
}

/** Whether anything that the Work was written for has been replaced, or has yet to be put back. */
export function isRestored(
  { annotations }: ObjectMeta,
  clusterUid: string | undefined,
  policyCrdsHash?: string,
): boolean {
  const differs = (stamp: string | undefined, now: string | undefined): boolean => stamp !== undefined && stamp !== now;
  const isOtherCluster = differs(annotations?.[Annotation.clusterUid], clusterUid);
  return isOtherCluster || (policyCrdsHash !== undefined && differs(policyCrdsHashOf(annotations), policyCrdsHash));
}
