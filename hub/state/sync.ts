import { Annotation, executionNamespace } from "../../kube/api/keys.ts";
import { isRejection, TerminalError } from "../../kube/meta/errors.ts";
import { keyOf } from "../../kube/meta/objects.ts";
import { forEachBounded } from "../../kube/meta/timing.ts";
import { policyCrdsHashOf } from "../model/provenance.ts";
import { type Departure, isMove } from "../model/removal.ts";
import { isUpToDate, type WorkDraft, type WorkEntry } from "../model/work.ts";
import { passGate } from "./gate.ts";
import { stillLeftBehind } from "./left-behind.ts";
import { type TenancyReader, whyForbidden } from "./tenant-guard.ts";
import {
  annotateWork,
  createWork,
  dryRunWork,
  isAdopted,
  NOT_LEAVING,
  updateWork,
  type WorkStore,
} from "./work-writer.ts";

/** A template, a Foo, an imported Service or a quota. Each of its Works names it in an annotation. */
export interface Owner {
  readonly annotation: (typeof OWNER_ANNOTATIONS)[number];
  readonly key: string;
  /** For a template: the hash of the policy CRDs that place it. */
  readonly policyCrdsHash?: string;
}

/** One Work that an owner wants, or why it cannot say what that holds. */
export interface Draft {
  readonly cluster: string;
  readonly name: string;
  readonly content: WorkDraft | { readonly blocked: string };
  /** What it waits for, if it must not be written until an old copy has gone. */
  readonly deferred?: string | undefined;
  /** It follows from something that only an admin can write, so no Tenant binds it. */
  readonly isAdmins?: boolean;
}

/** How far one Work has got: the generation that holds the draft, or why there is none. */
export type Delivery =
  { readonly uid: string; readonly generation: number } | { readonly blocked: string; readonly error?: unknown };

export interface Synced {
  readonly deliveries: ReadonlyMap<Draft, Delivery>;
  /** Of writes and of removals. One failure stops no other. */
  readonly errors: readonly unknown[];
}

/** In host mode there is no catalog, and no Tenant. Nor do the owners that no Tenant binds need one. */
type Ports = WorkStore & { readonly catalog?: TenancyReader | undefined };

const OWNER_ANNOTATIONS = [
  Annotation.template,
  Annotation.foo,
  Annotation.serviceImport,
  Annotation.multiClusterService,
  Annotation.quota,
] as const;
const PARALLEL_WRITES = 16;

/** For a caller that reports failures by throwing. A Work that the hub's API server rejects is not tried again. */
export function throwAny(errors: readonly unknown[]): void {
  const retryable = errors.find((error) => !isRejection(error));
  if (retryable) throw retryable;
  if (errors[0]) throw new TerminalError("WorkRejected", "the hub cannot store the Work", { cause: errors[0] });
}

/** Adds to a draft the annotations that name its owner. */
function withOwner(
  hub: WorkStore,
  { annotation, key, policyCrdsHash }: Owner,
  draft: WorkDraft,
  work: WorkEntry | undefined,
): WorkDraft {
  const annotations = {
    ...draft.annotations,
    [annotation]: key,
    ...(policyCrdsHash !== undefined &&
      policyCrdsHashOf(work?.metadata.annotations) !== policyCrdsHash && { [Annotation.placedBy]: policyCrdsHash }),
    ...(work && { [Annotation.usersLeftBehind]: stillLeftBehind(hub, work) }),
  };
  return { ...draft, annotations };
}

/** Throws where the hub's API server would refuse the Work. It stores nothing. */
async function dryRun(hub: WorkStore, owner: Owner, { cluster, name, content }: Draft): Promise<void> {
  if ("blocked" in content) return;
  const namespace = executionNamespace(cluster);
  const work = hub.works.get(keyOf({ namespace, name }));
  await dryRunWork(hub, work?.metadata ?? { namespace, name }, withOwner(hub, owner, content, work));
}

/** Creates or updates one Work, unless it holds the draft already. */
async function deliver(hub: Ports, owner: Owner, { cluster, name, deferred, ...wanted }: Draft): Promise<Delivery> {
  const forbidden =
    hub.catalog &&
    !wanted.isAdmins &&
    "spec" in wanted.content &&
    whyForbidden(hub.catalog, owner, cluster, wanted.content.spec);
  if (forbidden) return { blocked: forbidden };
  const content = deferred ? { blocked: deferred } : wanted.content;
  const namespace = executionNamespace(cluster);
  const work = hub.works.get(keyOf({ namespace, name }));
  const isInFleet = hub.clusters.get(cluster) !== undefined && !hub.clusters.get(cluster)?.metadata.deletionTimestamp;
  if ("blocked" in content) {
    // It is wanted here, even though it cannot be brought up to date.
    if (work && isInFleet && !work.metadata.deletionTimestamp) await annotateWork(hub, work, NOT_LEAVING);
    return content;
  }
  if (!isInFleet) return { blocked: "the cluster is not in the fleet" };
  if (work?.metadata.deletionTimestamp) return { blocked: "the previous Work is still being deleted" };

  const draft = withOwner(hub, owner, content, work);
  const isCurrent = work && isUpToDate(work, draft) && isAdopted(hub, work);
  const { metadata } = isCurrent
    ? work
    : await (work ? updateWork(hub, work, draft) : createWork(hub, { namespace, name }, draft));
  return { uid: metadata.uid ?? "", generation: metadata.generation ?? 0 };
}

/**
 * The one way to a Work. It writes each draft that its Tenants allow, where the Work differs. Then it hands the departures, which are the Works
 * that the owner no longer wants, to the gate, which deletes each or makes it wait.
 */
export async function syncWorks(
  hub: Ports,
  owner: Owner,
  drafts: readonly Draft[],
  departures: readonly Departure[],
): Promise<Synced> {
  const deliveries = new Map<Draft, Delivery>();
  const isMoving = departures.some(({ removal, waitsUntil }) => isMove(removal) && !waitsUntil);
  const failures = await forEachBounded(drafts, PARALLEL_WRITES, async (draft) => {
    // An old copy that is to go first does so only if its successor can be stored.
    if (draft.deferred && isMoving) await dryRun(hub, owner, draft);
    deliveries.set(draft, await deliver(hub, owner, draft));
  });
  for (const { item, error } of failures) deliveries.set(item, { blocked: "the Work cannot be written", error });
  const errors = failures.map(({ error }) => error);

  // A move whose new Work was refused leaves the old placement standing, even where it was to go first.
  const going = errors.length > 0 ? departures.filter(({ removal }) => !isMove(removal)) : departures;
  await passGate(hub, going, owner.policyCrdsHash).catch((error: unknown) => errors.push(error));
  return { deliveries, errors };
}
