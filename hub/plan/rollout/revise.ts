import { isEnforced } from "../../../kube/api/enforce.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import type { OverridePolicy } from "../../../kube/api/override-policy.ts";
import { NO_REVISION, type RolloutStatus } from "../../../kube/api/rollout.ts";
import { imagesOf } from "../../../kube/kinds/workload.ts";
import { hashJson, jsonEqual } from "../../../kube/meta/json.ts";
import { isBundle } from "../../model/bundle.ts";
import { configOf, pack, type Revision, type Source, unpack } from "../../model/revision.ts";
import { manifestOf } from "../../model/template.ts";
import { overridesFor } from "../render/override/select.ts";
import { substitutes } from "../render/variables.ts";
import { withoutCount } from "../replicas.ts";
import { complete } from "./advance.ts";
import { bundleImages } from "./bundle.ts";
import { changedConfig, presentConfig } from "./config.ts";
import { foundInWorks } from "./found.ts";
import { isAlike, renderSource, type Subject } from "./renderer.ts";
import { presentTraits } from "./traits.ts";

export interface Revised {
  /** The progress to go on from. */
  readonly status: RolloutStatus;
  /** The number of what the template and its overrides are now. */
  readonly revision: number;
  readonly images: string[] | undefined;
  /** What must be stored first. */
  readonly drafts: readonly Revision[];
}

export function isUnchanged(subject: Subject, source: Source | undefined): boolean {
  const older = renderSource(subject, source);
  return subject.renderings.entries().every(([cluster, rendering]) => isAlike(rendering, older.get(cluster)));
}

/** The override policies that select the template, without what differs from one write of them to the next. */
export function overridesToKeep({ hub, template }: Subject): OverridePolicy[] {
  return overridesFor(hub, template).map((policy) => {
    const {
      apiVersion,
      kind,
      metadata: { namespace, name },
      spec,
    } = policy;
    const marks = [
      substitutes(policy) ? Annotation.substitute : [],
      isEnforced(policy) ? Annotation.enforce : [],
    ].flat();
    const annotations = marks.length > 0 ? Object.fromEntries(marks.map((key) => [key, "true"])) : undefined;
    return { apiVersion, kind, metadata: { namespace, name, annotations }, spec };
  });
}

/** What an editor wrote of a revision: its template, but for the replica count, and its namespace's overrides. */
function editable({ hub, template }: Subject, manifestJson: string, overrides: readonly OverridePolicy[]): unknown {
  const manifest = withoutCount(manifestOf({ ...template, manifestJson }), hub.interpreter.rulesOf(template));
  return [manifest, overrides.filter(({ metadata }) => metadata.namespace)];
}

export interface ReviseTerms {
  /** A Manual stage governs the workload. An edit then amends nothing, since it may change a cluster that comes later. */
  readonly isGuarded: boolean;
  /** A workload that runs nowhere yet goes through the stages too. */
  readonly stagesFirst: boolean;
}

/** Decides whether the workload has a new revision. An edit that changes no cluster's object amends the present one. */
export function revise(
  subject: Subject,
  before: RolloutStatus | undefined,
  stored: readonly Revision[],
  { isGuarded, stagesFirst }: ReviseTerms,
): Revised {
  const { hub, template } = subject;
  const rules = hub.interpreter.rulesOf(template);
  const manifest = withoutCount(manifestOf(template), rules);
  const overrides = overridesToKeep(subject);
  const config = presentConfig(subject);
  const clusters = presentTraits(subject, { manifestJson: template.manifestJson, overrides });
  // Which fields are defaults matters only to what overrides make of them.
  const defaulted = overrides.length > 0 ? template.defaulted : undefined;
  const hash = hashJson([manifest, overrides, ...[config, defaulted, clusters].filter(Boolean)]);
  const draft = (number: number): Revision =>
    pack(number, hash, { manifestJson: template.manifestJson, overrides, defaulted, config, clusters });
  const images = isBundle(template) ? bundleImages(subject) : imagesOf(manifest, rules);

  if (before ? before.deletedAt : stagesFirst && hub.worksOf(template.identity).size === 0) {
    // The numbers go on, so that no earlier approval fits.
    const revision = (before?.revision ?? NO_REVISION) + 1;
    const status = complete({ policy: "", revision: NO_REVISION, stableRevision: NO_REVISION, history: [] });
    return { status, revision, images, drafts: [draft(revision)] };
  }
  if (before) {
    const last = stored.find(({ number }) => number === before.revision);
    if (last?.hash === hash) return { status: before, revision: last.number, images, drafts: [] };
    // One that has been lost is stored again, unless the clusters show that it was something else.
    const source = unpack(last);
    const isEdited =
      isGuarded &&
      before.guard !== undefined &&
      source !== undefined &&
      "manifestJson" in source &&
      !jsonEqual(
        editable(subject, source.manifestJson, source.overrides),
        editable(subject, template.manifestJson, overrides),
      );
    const isAmended =
      !isEdited &&
      changedConfig(configOf(last), config ?? {}).length === 0 &&
      isUnchanged(subject, source ?? foundInWorks(subject));
    const revision = isAmended ? before.revision : Math.max(...before.history.map((each) => each.revision)) + 1;
    return { status: before, revision, images, drafts: [draft(revision)] };
  }
  const found = foundInWorks(subject);
  const isCurrent = isUnchanged(subject, found);
  const startedAt = new Date(hub.clock().nowMs).toISOString();
  const history: RolloutStatus["history"] = [
    { revision: 1, startedAt, outcome: "Complete", images: isCurrent ? images : undefined },
  ];
  const status = complete({ policy: "", revision: 1, stableRevision: 1, history });
  return isCurrent
    ? { status, revision: 1, images, drafts: [draft(1)] }
    : { status, revision: 2, images, drafts: [pack(1, "", found), draft(2)] };
}
