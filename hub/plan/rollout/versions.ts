import { boundIdentity } from "../../../kube/api/binding.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { followedPolicy, type Rollout, type RolloutPolicy } from "../../../kube/api/rollout.ts";
import type { Interpreter } from "../../../kube/kinds/interpreter.ts";
import { hashJson } from "../../../kube/meta/json.ts";
import { describe } from "../../../kube/meta/objects.ts";
import { configOf, MAX_PACKED_BYTES, newestOf, pack, type Revision, unpack } from "../../model/revision.ts";
import type { RolloutRecords } from "../../model/snapshot.ts";
import { manifestOf, type Template } from "../../model/template.ts";
import type { User } from "../dependencies.ts";
import type { Rendering } from "../render/render.ts";
import { type Holder, holderOf, isMoving } from "./held.ts";
import { isAlike, renderSource, type Subject } from "./renderer.ts";
import { isUnchanged, overridesToKeep } from "./revise.ts";
import { pinNewcomers, presentTraits } from "./traits.ts";

/**
 * A ConfigMap or Secret that staged workloads bring. A change becomes a new version, and no cluster gets it yet. Each
 * user then finds a new revision of itself, and a cluster gets the version that its users' revisions there name.
 */

export interface VersionPlan {
  /** Each cluster's own version. */
  readonly renderings: ReadonlyMap<string, Rendering>;
  /** The clusters that keep an older version. */
  readonly held: ReadonlyMap<string, Holder>;
  /** To be stored before any Work is written. */
  readonly drafts: readonly Revision[];
  /** The numbers of the stored versions that nothing names any more. */
  readonly obsolete: readonly number[];
}

/** What one staged user says about the version that a cluster should have. */
export interface Vote {
  readonly version: string;
  /** It was rolled back from another version. */
  readonly isRolledBack: boolean;
  /** The cluster's turn will not come until someone approves. */
  readonly awaitsApproval: boolean;
}

type CastVote = Vote & { readonly holder: Holder };

/** A rollback of any user wins, then any user's pending approval, and then the user that is furthest on. */
export function chooseVersion(votes: readonly Vote[], newestFirst: readonly string[]): string | undefined {
  const oldestOf = (some: readonly Vote[]): string | undefined =>
    newestFirst.findLast((each) => some.some(({ version }) => version === each));
  return (
    oldestOf(votes.filter(({ isRolledBack }) => isRolledBack)) ??
    oldestOf(votes.filter(({ awaitsApproval, version }) => awaitsApproval && version !== newestFirst[0])) ??
    newestFirst.find((each) => votes.some(({ version }) => version === each))
  );
}

/** The vote that keeps an older version in a cluster whatever the other users say. */
function vetoOf(votes: readonly CastVote[], older: string): CastVote | undefined {
  const own = votes.filter(({ version }) => version === older);
  return own.find(({ isRolledBack }) => isRolledBack) ?? own.find(({ awaitsApproval }) => awaitsApproval);
}

/** The clusters in or behind a manual stage that has not been approved for the version `newest`. */
function approvalCheck(
  policy: RolloutPolicy | undefined,
  { spec, status }: Rollout,
  isRecorded: boolean,
): (cluster: string) => boolean {
  if (!policy || status?.policyGone) return () => true;
  const approved = isRecorded && spec.revision === status?.revision ? (spec.approved ?? []) : [];
  const barrier = policy.spec.stages.find(({ name, approval }) => approval === "Manual" && !approved.includes(name));
  if (!barrier) return () => false;
  const stages = (isRecorded && status?.stages) || [];
  const at = stages.findIndex(({ name }) => name === barrier.name);
  const before = at < 0 ? [] : stages.slice(0, at);
  const free = new Set(before.flatMap(({ clusters }) => clusters));
  return (cluster) => !free.has(cluster);
}

function votesOf(
  records: RolloutRecords,
  user: User,
  rollout: Rollout,
  identity: string,
  newest: string,
): [string, CastVote][] {
  const { status, metadata } = rollout;
  if (!status || !user.binding) return [];
  const revisions = records.revisionsOf(boundIdentity(user.binding)).toSorted((a, b) => a.number - b.number);
  const named = revisions.filter((each) => Object.hasOwn(configOf(each), identity));
  // A revision from before the object had versions goes by the next one that names it.
  const versionIn = (number: number): string | undefined =>
    configOf(named.find((each) => each.number >= number) ?? named.at(-1))[identity];
  const latest = versionIn(status.revision);
  const policy = followedPolicy(records.policiesIn(metadata.namespace), status);
  const awaitsApproval = approvalCheck(policy, rollout, latest === newest);
  const approved = latest === newest && rollout.spec.revision === status.revision ? rollout.spec.approved : undefined;
  // Another policy than the one that is followed may ask for an approval too.
  const barred = new Set(
    status.guard?.clusters.flatMap(({ name, gate }) => (gate && !approved?.includes(gate) ? name : [])),
  );
  const on = new Map(status.clusters?.map(({ name, revision }) => [name, revision]));
  const holder = holderOf(describe(user.binding.spec.resource), status, latest === newest);
  return user.clusters.flatMap((cluster): [string, CastVote][] => {
    const version = versionIn(on.get(cluster) ?? status.stableRevision);
    const isRolledBack = status.phase === "RolledBack" && version !== latest;
    return version
      ? [[cluster, { version, isRolledBack, awaitsApproval: barred.has(cluster) || awaitsApproval(cluster), holder }]]
      : [];
  });
}

export function isStageable(interpreter: Interpreter, template: Template): boolean {
  if (!interpreter.rulesOf(template).isConfig) return false;
  return String(manifestOf(template).metadata.annotations?.[Annotation.staged]).trim().toLowerCase() !== "false";
}

/** Undefined where every cluster simply gets the object as it is now. */
export function stageVersions(subject: Subject, users: readonly User[]): VersionPlan | undefined {
  const { hub, template, targets } = subject;
  const { rollouts: records, interpreter } = hub;
  const { identity, manifestJson } = template;
  const staged = users.flatMap((user) => {
    const owner = user.binding && boundIdentity(user.binding);
    const rollout = owner && records?.rolloutOf(owner);
    return rollout ? { user, owner, rollout } : [];
  });
  if (!records || staged.length === 0 || records.rolloutOf(identity) || !isStageable(interpreter, template))
    return undefined;

  const stored = records.revisionsOf(identity);
  const last = newestOf(stored);
  const overrides = overridesToKeep(subject);
  const clusters = presentTraits(subject, { manifestJson, overrides });
  const hash = hashJson([template.hash, overrides, ...[clusters].filter(Boolean)]);
  // An edit that changes no cluster's object amends the newest version, and starts no rollout.
  const isAmended = last !== undefined && (last.hash === hash || isUnchanged(subject, unpack(last)));
  const draft = isAmended ? undefined : pack((last?.number ?? 0) + 1, hash, { manifestJson, overrides, clusters });
  if (draft && draft.packed.length > MAX_PACKED_BYTES) {
    const blocked = `it exceeds 1 MiB when compressed, so it cannot be staged; annotate it with ${Annotation.staged}: "false"`;
    const renderings = new Map(targets.map(({ name }) => [name, { blocked }]));
    return { renderings, held: new Map(), drafts: [], obsolete: [] };
  }

  const versions = [draft ?? [], stored].flat().sort((a, b) => b.number - a.number);
  const newestFirst = versions.map((each) => each.hash);
  const newest = newestFirst[0] ?? hash;
  const cast = staged.flatMap(({ user, rollout }) => votesOf(records, user, rollout, identity, newest));
  const votes = Map.groupBy(cast, ([cluster]) => cluster);
  const rendered = new Map([[newest, subject.renderings]]);
  const held = new Map<string, Holder>();
  const renderings = targets.map(({ name }): [string, Rendering] => {
    const here = votes.get(name)?.map(([, vote]) => vote) ?? [];
    const version = chooseVersion(here, [...new Set(newestFirst)]) ?? newest;
    if (!rendered.has(version))
      rendered.set(version, renderSource(subject, unpack(versions.find((each) => each.hash === version))));
    const work = rendered.get(version)?.get(name) as Rendering;
    if ("blocked" in work) return [name, work];
    const veto = version === newest ? undefined : vetoOf(here, version);
    const awaited = veto ?? here.find(({ holder }) => isMoving(holder)) ?? here[0];
    if (awaited && !isAlike(work, subject.renderings.get(name))) held.set(name, awaited.holder);
    const marks = { [Annotation.configVersion]: version, [Annotation.configHeldBy]: veto?.holder.title };
    return [name, { ...work, annotations: { ...work.annotations, ...marks } }];
  });

  const revisions = staged.flatMap(({ owner }) => records.revisionsOf(owner));
  const named = new Set(revisions.map((each) => configOf(each)[identity]));
  const obsolete = versions.filter(
    (each, at) => newestFirst.indexOf(each.hash) < at || (at > 0 && !named.has(each.hash)),
  );
  const given = stored.filter((each) => rendered.has(each.hash) && !obsolete.includes(each));
  const drafts = [draft ?? [], pinNewcomers(subject, given)].flat();
  return { renderings: new Map(renderings), held, drafts, obsolete: obsolete.map(({ number }) => number) };
}
