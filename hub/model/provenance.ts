import { randomBytes } from "node:crypto";
import { Annotation } from "../../kube/api/keys.ts";
import { MAX_LINEAGE } from "../../kube/api/work.ts";
import type { ObjectMeta } from "../../kube/objects.ts";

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

/** What places a template at present. A Namespace that goes everywhere has no binding. */
export interface Placer {
  /** Changes when a policy CRD is deleted and made again, which empties it of policies. */
  readonly era: string;
  readonly bindingUid?: string | undefined;
}

export function formatPlacer({ era, bindingUid }: Placer): string {
  return bindingUid ? `${era}/${bindingUid}` : era;
}

export function placerOf(annotations: Readonly<Record<string, string | undefined>> | undefined): Placer | undefined {
  const [era, bindingUid] = annotations?.[Annotation.placedBy]?.split("/") ?? [];
  return era ? { era, bindingUid } : undefined;
}

/** Whether anything that the Work was written for has been replaced, or has yet to be put back. */
export function isRestored({ annotations }: ObjectMeta, clusterUid: string | undefined, placer?: Placer): boolean {
  const differs = (stamp: string | undefined, now: string | undefined): boolean => stamp !== undefined && stamp !== now;
  const stamped = placerOf(annotations);
  if (differs(annotations?.[Annotation.clusterUid], clusterUid)) return true;
  return placer !== undefined && (differs(stamped?.era, placer.era) || differs(stamped?.bindingUid, placer.bindingUid));
}
