import { isEnforced } from "../../../kube/api/enforce.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import type { OverridePolicy } from "../../../kube/api/override-policy.ts";
import { hashJson } from "../../../kube/meta/json.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import { manifestOf, type Template } from "../../model/template.ts";
import type { WorkEntry } from "../../model/work.ts";
import { overridesFor } from "../render/override/select.ts";

/** Every revision gets the enforced overrides as they are today, so that no pause, rollback or undo sheds one. */

/** Those that select the template as a revision has it, in the order to apply them. */
export function enforcedOn(hub: HubSnapshot, revision: Template): OverridePolicy[] {
  const enforced = hub.overrides(undefined).filter(isEnforced);
  if (enforced.length === 0) return [];
  const metadata = { ...revision.metadata, labels: manifestOf(revision).metadata.labels };
  return overridesFor(hub, { ...revision, metadata }, enforced);
}

/** A revision's own overrides, without its copies of the policies that are enforced today. */
export function stillStaged(hub: HubSnapshot, kept: readonly OverridePolicy[]): OverridePolicy[] {
  const names = new Set(hub.overrides(undefined).flatMap((each) => (isEnforced(each) ? each.metadata.name : [])));
  return kept.filter(({ metadata }) => metadata.namespace || !names.has(metadata.name));
}

/** Names a policy as it is now. */
export function stampOf({ metadata, spec }: OverridePolicy): string {
  return hashJson([metadata.name, spec]);
}

/** The stamps of the enforced overrides that a Work says it was rendered with. */
export function stampsIn(enforced: readonly OverridePolicy[], work: WorkEntry): string[] | undefined {
  const record = work.metadata.annotations?.[Annotation.appliedClusterOverrides] ?? "";
  const applied = enforced.filter(({ metadata }) => record.includes(`"policyName":"${metadata.name}"`));
  return applied.length > 0 ? applied.map(stampOf) : undefined;
}
