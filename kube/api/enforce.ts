import type { ObjectMeta } from "../meta/objects.ts";
import { Annotation } from "./keys.ts";

/** Whether a propagation, override or rollout policy has the last word. Only a cluster-wide one can. */
export function isEnforced({ metadata }: { readonly metadata: ObjectMeta }): boolean {
  return !metadata.namespace && metadata.annotations?.[Annotation.enforce] === "true";
}
