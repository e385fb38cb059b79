/**
 * This folder applies a Bundle's Work. `reading.ts` reads it once. Each pass here then runs the pre hooks
 * (`hooks.ts`), applies the objects phase by phase, prunes in the reverse order, and runs the post hooks. No pass waits
 * for anything: it goes as far as it can, and `summary.ts` says how far that is.
 */

import type { ManifestStatus } from "../../../kube/api/work.ts";
import { PHASES, type Phase, phaseOf } from "../../../kube/kinds/phases.ts";
import { compareText, identityOf, type ObjectRef } from "../../../kube/meta/objects.ts";
import { forEachOrThrow, timeSlicer } from "../../../kube/meta/timing.ts";
import type { Progress, StoredWork } from "../../store/record.ts";
import { lookUp, type MemberContext } from "../context.ts";
import { failureOf, type LabelledFailure, waitingFor } from "../failure.ts";
import type { Inventory, Objects } from "../objects.ts";
import { pruneTerms } from "../prune.ts";
import { manifestStatus, type PassResult } from "../report.ts";
import type { Wanted } from "../wanted.ts";
import { failureIn, type HookContext, runHooks } from "./hooks.ts";
import { advance, eventOf } from "./progress.ts";
import { hooksAt, type Part, type Reading } from "./reading.ts";
import { startRevision } from "./revision.ts";
import { type Standing, summarise } from "./summary.ts";

/** Requests in flight for one Bundle. Other Works share the connections. */
const PARALLEL_WRITES = 8;

/** A post hook is often what gives a webhook its caBundle, so it cannot wait for an object that waits for that. */
const letsPostHooksRun = ({ isApplied, failure }: Standing): boolean =>
  isApplied || (failure?.reason === "WaitingForWebhook" && failure.isUntrusted === true);

export class BundlePass implements HookContext {
  readonly member: MemberContext;
  readonly objects: Objects;
  readonly work: StoredWork;
  readonly inventory: Inventory;
  readonly #reading: Reading;
  readonly #isSuspended: boolean;
  readonly #breathe: () => Promise<void>;
  readonly #standings = new Map<Part, Standing>();
  /** While something holds the revision up, only what it shares with the last one is written. */
  #obstacle: LabelledFailure | undefined;
  #isUnrecorded = false;

  constructor({ member, objects, work, inventory }: HookContext, reading: Reading) {
    this.member = member;
    this.objects = objects;
    this.work = work;
    this.inventory = inventory;
    this.#reading = reading;
    this.#isSuspended = Boolean(reading.spec.suspendDispatching) && !work.deleting;
    this.#breathe = timeSlicer(member.client.signal);
  }

  /** Undefined where the pass has to wait for the store, or another order has overtaken it. */
  async run(): Promise<PassResult | undefined> {
    const { member, objects, work, inventory } = this;
    // Should the Work come back before it has gone, that is a new install.
    if (work.deleting) member.store.setProgress(work.name, undefined);
    let unpruned: LabelledFailure[];
    try {
      unpruned = work.deleting ? await this.#prune() : await this.#deliver();
    } finally {
      objects.save(work.name, inventory);
    }
    if (this.#isOver) return undefined;
    const standings = this.#reading.parts.flatMap((part) => this.#standings.get(part) ?? []);
    const failures = [this.#obstacle, ...standings.map(({ failure }) => failure)].filter((each) => each !== undefined);
    const { skippedHooks } = this.#reading;
    const summary = summarise(standings, this.#obstacle);
    return { ...summary, failures, unpruned, skippedHooks, hook: this.#hookStatus(), suspended: this.#isSuspended };
  }

  /** Of the hook that runs, or has failed. */
  #hookStatus(): ManifestStatus | undefined {
    const progress = this.#progress;
    const event = progress && eventOf(progress);
    const part = event && hooksAt(this.#reading, event)[progress.succeeded];
    if (!part?.wanted) return undefined;
    if (progress?.failure) {
      const failed = { health: "Unhealthy", observed: undefined, status: undefined } as const;
      return { ...manifestStatus(part.ordinal, part.wanted, failed), causes: progress.podCauses };
    }
    const live = progress?.running && this.member.watches.peek(part.wanted.ref);
    return live?.pods && manifestStatus(part.ordinal, part.wanted, { ...live, health: "Progressing" });
  }

  get #isOver(): boolean {
    const latest = this.member.store.get(this.work.name);
    return this.#isUnrecorded || latest?.hash !== this.work.hash || latest.deleting !== this.work.deleting;
  }

  /** Undefined until this revision has begun. */
  get #progress(): Progress | undefined {
    const { progress } = this.member.store.get(this.work.name) ?? {};
    return progress?.revision === this.#reading.revision ? progress : undefined;
  }

  get #isHeld(): boolean {
    return this.#obstacle !== undefined || (this.#progress?.stage ?? "pre") === "pre";
  }

  async #deliver(): Promise<LabelledFailure[]> {
    if (!this.#progress && !this.#isSuspended) await this.#begin();
    const isBeforeHooks = this.#progress?.stage === "pre";
    await this.#define();
    if (isBeforeHooks) {
      await this.#runHooks();
      if (!this.#isHeld) await this.#define();
    }
    for (const phase of PHASES.slice(1)) await this.#apply(phase);
    if (this.#isSuspended && this.#progress?.stage !== "done") {
      const suspended = { about: "the Bundle", reason: "Suspended", message: "dispatching is suspended", retry: false };
      this.#obstacle = (this.#progress && failureIn(this.#progress)) ?? suspended;
    }
    if (this.#isHeld || this.#isOver || this.#isSuspended) return [];

    const standings = [...this.#standings.values()];
    const unpruned = standings.every(({ isApplied }) => isApplied) ? await this.#prune() : [];
    if (this.#progress?.stage === "main" && standings.every(letsPostHooksRun)) this.#moveTo(advance(this.#progress));
    await this.#runHooks();
    return unpruned;
  }

  async #begin(): Promise<void> {
    const start = await startRevision(this.member, this.work, this.#reading).catch(
      (error: unknown): LabelledFailure => ({ ...failureOf(error), about: "the Bundle", retry: true }),
    );
    if ("stage" in start) this.#moveTo(start);
    else this.#obstacle = start;
  }

  /** Stores the progress, past a stage that has no hooks. */
  #moveTo(progress: Progress): void {
    const event = eventOf(progress);
    const isIdle = event && hooksAt(this.#reading, event).length === 0;
    this.member.store.setProgress(this.work.name, isIdle ? advance(progress) : progress);
  }

  async #runHooks(): Promise<void> {
    const progress = this.#progress;
    const event = progress && eventOf(progress);
    if (!event || this.#obstacle || this.#isSuspended || this.#isOver) return;
    const result = await runHooks(this, event, hooksAt(this.#reading, event), progress);
    if (result === "unrecorded") this.#isUnrecorded = true;
    else this.#obstacle = result && this.#explain(result);
  }

  /** Applies the Namespaces and CRDs, and holds the rest until the member serves the new kinds. */
  async #define(): Promise<void> {
    await this.#apply("definitions");
    const isServed = (kind: string): boolean => this.member.discovery.versionsOf(kind).length > 0;
    const late = this.#standings
      .values()
      .find(
        ({ part: { defines }, seen, isApplied }) =>
          defines && isApplied && (seen?.health !== "Healthy" || !isServed(defines)),
      );
    if (!late && this.#reading.isCurrent()) return;
    const failure = waitingFor("WaitingForCRD", "it is not established and served yet");
    this.#obstacle ??= { ...failure, about: late?.part.label ?? "a CRD", retry: true, transient: true };
  }

  async #apply(phase: Phase): Promise<void> {
    const progress = this.#progress;
    const event = progress && !progress.failure ? eventOf(progress) : undefined;
    // A chart may declare one object both as a hook and as an ordinary one. While the hook runs, it is the hook's.
    const lent = new Set(event && hooksAt(this.#reading, event).map(({ wanted }) => wanted?.identity));
    const parts = this.#reading.parts.filter((part) => part.phase === phase);
    await forEachOrThrow(parts, PARALLEL_WRITES, async (part) => {
      if (this.#isOver) return;
      const isLent = part.wanted && lent.has(part.wanted.identity);
      this.#standings.set(part, isLent ? { part, isApplied: false } : await this.#applyPart(part));
      await this.#breathe();
    });
  }

  /** While the revision is held up, an unchanged object is still repaired, and a missing Namespace or CRD is made. */
  async #mayWrite(wanted: Wanted): Promise<boolean> {
    if (this.#isSuspended) return false;
    const entry = this.inventory.get(wanted.identity);
    if (!this.#isHeld || entry?.hash === wanted.hash) return true;
    if (!wanted.rules.holdsOthers || !this.#progress) return false;
    // Where the look fails, the one that follows says why.
    return lookUp(this.member, wanted.resource, wanted.ref).then(
      (live) => !live,
      () => false,
    );
  }

  async #applyPart(part: Part): Promise<Standing> {
    const { wanted, label: about } = part;
    if (!wanted) {
      const isEarly = this.#isHeld && part.failure.reason === "UnknownKind";
      return { part, isApplied: false, failure: isEarly ? undefined : { ...part.failure, about } };
    }
    const mayWrite = await this.#mayWrite(wanted);
    const isUnmade = this.inventory.get(wanted.identity)?.uid === undefined && !wanted.rules.holdsOthers;
    if (!mayWrite && isUnmade && !this.#isSuspended) return { part, isApplied: false };

    const { live, seen, failure, unrecorded } = await this.objects.apply(this.work, wanted, this.inventory, !mayWrite);
    if (unrecorded) this.#isUnrecorded = true;
    const isOnlyHeld = failure?.reason === "Suspended" && !this.#isSuspended;
    const isApplied = !failure || (live?.revision?.hash === wanted.hash && !live.metadata.deletionTimestamp);
    return {
      part,
      seen,
      isApplied,
      failure: failure && !isOnlyHeld ? this.#explain({ ...failure, about }) : undefined,
    };
  }

  /** A refusal for want of the Bundle's own webhook is no fault: its pods are most likely starting. */
  #explain(failure: LabelledFailure): LabelledFailure {
    const { unreachedWebhook: name } = failure;
    if (name === undefined || !this.#reading.webhooks.has(name)) return failure;
    const message = `it waits for the Bundle's own webhook ${name}, and is tried again: ${failure.message}`;
    return { ...failure, ...waitingFor("WaitingForWebhook", message), retry: true };
  }

  /** Removes what the Work no longer holds. A phase begins once the objects of the later ones have gone. */
  async #prune(): Promise<LabelledFailure[]> {
    const { member, objects, inventory } = this;
    const { spec, identities } = this.#reading;
    const work = withNamespaces(this.work, spec.bundle?.defaultNamespace);
    const terms = pruneTerms(work, spec);
    const leaving = [...inventory.values()].filter((entry) => work.deleting || !identities.has(identityOf(entry)));
    const byPhase = Map.groupBy(leaving, (entry) => phaseOf(member.interpreter.rulesOf(entry)));
    const failures: LabelledFailure[] = [];
    for (const phase of PHASES.toReversed().filter((each) => byPhase.has(each))) {
      await forEachOrThrow(byPhase.get(phase) ?? [], PARALLEL_WRITES, async (entry) => {
        const result = this.#isOver ? undefined : await objects.prune(work, entry, inventory, terms);
        if (result === "unrecorded") this.#isUnrecorded = true;
        else if (result) failures.push(result);
        await this.#breathe();
      });
      objects.save(work.name, inventory);
      if (failures.length > 0) break;
    }
    return failures.sort((a, b) => compareText(a.about, b.about));
  }
}

/** The hub names what is to be retained as the manifests do, and so perhaps without a namespace. */
function withNamespaces(work: StoredWork, defaultNamespace: string | undefined): StoredWork {
  const { retention } = work;
  const placed = (refs: readonly ObjectRef[] = []): ObjectRef[] =>
    refs.map((ref) => ({ ...ref, namespace: ref.namespace || defaultNamespace }));
  if (!retention) return work;
  return {
    ...work,
    retention: { ...retention, objects: placed(retention.objects), claimOwners: placed(retention.claimOwners) },
  };
}
