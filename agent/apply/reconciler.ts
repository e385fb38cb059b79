/**
 * This folder makes the member match the stored Works. A change in the store, or to an object, queues a pass over the
 * Work here. The pass reads its manifests (`resolve.ts`), applies each (`converge.ts`), removes the objects that have
 * left it (`prune.ts`), and sets its report (`report.ts`), which the open Session sends to the hub. A
 * Bundle's Work has a pass of its own, in `bundle/`.
 */

import { type ManifestStatus, mightMean } from "../../kube/api/work.ts";
import type { KindRules } from "../../kube/kinds/rules.ts";
import { causeOf, TerminalError } from "../../kube/meta/errors.ts";
import { groupKind, identityOf, type Manifest, type ObjectRef } from "../../kube/meta/objects.ts";
import { Controller, type Requeue } from "../../kube/runtime/controller.ts";
import { Precedence } from "../../kube/runtime/precedence.ts";
import { mirrorsEndpoints, type StoredWork } from "../store/record.ts";
import { ENDPOINT_PATIENCE_MS, TRANSIENT_FAILURE, WORK_RETRY } from "../timings.ts";
import { BundlePass } from "./bundle/pass.ts";
import { Readings } from "./bundle/reading.ts";
import type { MemberContext } from "./context.ts";
import { countErrors, failureOf, type LabelledFailure } from "./failure.ts";
import { type Applied, enlist, type Inventory, inventoryOf, Objects } from "./objects.ts";
import { type PruneTerms, pruneTerms } from "./prune.ts";
import { asHeldBack, buildReport, type Findings, manifestStatus, type PassResult, Reports } from "./report.ts";
import { type Item, Resolver } from "./resolve.ts";
import { isStillRetained } from "./retained-objects.ts";

/** Endpoints can keep an API server busy for good, and each write under way then makes an edit's take longer. */
const PARALLEL_ENDPOINT_PASSES = 4;

/** A Namespace or CRD is applied before what lives in it, and deleted after. */
const rank = (rules: KindRules | undefined): number => (rules?.holdsOthers ? 0 : 1);

/** A Work whose manifests cannot be read changes nothing, and says why. */
function unreadable({ name }: StoredWork, error: unknown): PassResult {
  const cause = causeOf(error, TerminalError);
  if (!cause) throw error;
  const failures = [{ about: `Work ${name}`, reason: cause.reason, message: cause.message, retry: false }];
  return { suspended: false, statuses: [], failures, unpruned: [] };
}

/** Makes the cluster match each stored Work, and says how that went. Its key is the Work's name. */
export class WorkReconciler {
  readonly reports = new Reports();
  /** Called on each pass, for each manifest whose kind the member does not serve. */
  onUnserved: (manifest: Manifest) => void = () => {};
  readonly #member: MemberContext;
  readonly #objects: Objects;
  readonly #readings: Readings;
  readonly #resolver: Resolver;
  readonly #controller: Controller;
  readonly #failingSinceMs = new Map<string, number>();
  /** The UIDs of Works that have left the store, until that is written and the hub can be told. */
  readonly #removed = new Map<string, string>();

  constructor(member: MemberContext) {
    this.#member = member;
    this.#resolver = new Resolver(member);
    this.#readings = new Readings(member);
    const precedence = new Precedence({ parallel: PARALLEL_ENDPOINT_PASSES, patienceMs: ENDPOINT_PATIENCE_MS });
    this.#objects = new Objects(member, (work, ref) => this.#wants(work, ref), precedence);
    // A pass reads its order only once it has given way, so it applies the latest endpoints.
    const reconcile = (name: string): Promise<Requeue | undefined> =>
      mirrorsEndpoints(member.store.get(name)) ? precedence.behind(() => this.#reconcile(name)) : this.#reconcile(name);
    const groupOf = (name: string): string => member.store.get(name)?.group ?? "";
    this.#controller = new Controller({
      name: "work",
      workers: 20,
      share: 8,
      log: member.log,
      backoff: WORK_RETRY,
      reconcile,
      groupOf,
    });
  }

  run(): Promise<void> {
    const { client, store, watches, discovery, causes, interpreter } = this.#member;
    // Whatever concerns a Work that is running goes ahead of a backlog of new ones.
    const touch = (name: string): void =>
      this.#controller.add(name, this.reports.get(name) || store.get(name)?.urgent ? "urgent" : "normal");
    store.onChange = touch;
    if (causes) causes.onChange = touch;
    watches.onChange = (identity) => {
      for (const { name } of store.holdersOf(identity)) touch(name);
    };
    discovery.onChange(() => {
      for (const name of this.#failingSinceMs.keys()) touch(name);
      watches.announceCustom();
    }, client.signal);
    interpreter.subscribe((kind) => {
      for (const { name, inventory } of store.list())
        if (inventory.some((each) => groupKind(each) === kind)) touch(name);
    }, client.signal);
    for (const { name } of store.list()) touch(name);
    return this.#controller.run(client.signal);
  }

  async #reconcile(name: string): Promise<Requeue | undefined> {
    const { store, client, compiled } = this.#member;
    // A script that came with this order may say what the member keeps of its objects.
    while (compiled?.isSettled === false) await compiled.settled();
    const work = store.get(name);
    if (!work) return this.#confirmRemoval(name);
    this.#removed.delete(name);
    if (work.retainedBecause) return this.#keepRecord(work);

    const inventory = inventoryOf(work);
    const result = await this.#pass(work, inventory).catch((error: unknown) => unreadable(work, error));
    this.#objects.watch(name, inventory);
    // An order that came meanwhile has its own pass coming, and a stop's errors are not the cluster's.
    if (!result || client.signal.aborted || store.get(name)?.hash !== work.hash) return undefined;
    if (work.deleting && inventory.size === 0) {
      this.#removed.set(name, store.get(name)?.uid ?? work.uid);
      store.remove(name);
      return this.#confirmRemoval(name);
    }
    const failures = result.failures.length > 0 ? result.failures : this.#storeFailures(name);
    const specBytes = Buffer.byteLength(work.specJson);
    return this.#conclude(work, { ...result, generation: work.generation, specBytes, failures }, result.unpruned);
  }

  /** Undefined where the pass has to wait for the store, or another order has overtaken it. */
  async #pass(work: StoredWork, inventory: Inventory): Promise<PassResult | undefined> {
    if (this.#readings.covers(work)) {
      const reading = await this.#readings.of(work);
      this.#enlist(work, [...reading.parts, ...reading.hooks], inventory);
      return new BundlePass({ member: this.#member, objects: this.#objects, work, inventory }, reading).run();
    }
    const { spec, items } = this.#resolver.read(work);
    const suspended = Boolean(spec.suspendDispatching) && !work.deleting;
    this.#enlist(work, items, inventory);
    const applied = work.deleting
      ? { statuses: [], failures: [] }
      : await this.#applyAll(work, items, inventory, suspended);
    if (!applied) return undefined;
    const terms = pruneTerms(work, spec);
    const unpruned = suspended ? [] : await this.#pruneAll(work, work.deleting ? [] : items, inventory, terms);
    return unpruned && { ...applied, suspended, unpruned };
  }

  #enlist({ name, deleting }: StoredWork, items: readonly Item[], inventory: Inventory): void {
    // A deleted Work's manifests are listed too: a damaged store may have lost the inventory, and their marks will tell.
    if (!deleting || !this.#failingSinceMs.has(name)) {
      for (const { wanted } of items) if (wanted) enlist(inventory, wanted);
    }
    for (const item of deleting ? [] : items)
      if (item.failure?.reason === "UnknownKind") this.onUnserved(item.raw as Manifest);
    this.#objects.save(name, inventory);
    this.#objects.watch(name, inventory);
  }

  async #wants(work: StoredWork, ref: ObjectRef): Promise<boolean> {
    if (this.#readings.covers(work)) return (await this.#readings.of(work)).identities.has(identityOf(ref));
    return this.#resolver.read(work).items.some(({ raw }) => raw.kind === ref.kind && mightMean(raw, ref));
  }

  /** The record of a retained object lasts until the object goes, or is wanted again. */
  async #keepRecord(record: StoredWork): Promise<undefined> {
    const { store } = this.#member;
    this.#objects.watch(record.name, inventoryOf(record));
    for (const entry of record.inventory) {
      await this.#objects.locked(identityOf(entry), async () => {
        const isOver = !(await isStillRetained(this.#member, record, entry));
        if (isOver && store.get(record.name) === record) store.remove(record.name);
      });
    }
    return store.get(record.name) ? undefined : this.#confirmRemoval(record.name);
  }

  /** An update is applied without waiting for the store, but could not be repaired after a restart. */
  #storeFailures(name: string): LabelledFailure[] {
    const error = this.#member.store.failureOf(name);
    return error
      ? [{ ...failureOf(error), about: `Work ${name}`, reason: "StoreFailed", retry: true, transient: true }]
      : [];
  }

  /** Undefined where the pass has to wait for the store, or a deletion has overtaken it. */
  async #applyAll(
    work: StoredWork,
    items: readonly Item[],
    inventory: Inventory,
    suspended: boolean,
  ): Promise<{ statuses: ManifestStatus[]; failures: LabelledFailure[] } | undefined> {
    const statuses: ManifestStatus[] = [];
    const failures: LabelledFailure[] = [];
    try {
      for (const item of items.toSorted((a, b) => rank(a.wanted?.rules) - rank(b.wanted?.rules))) {
        // A long pass must not go on making objects for a Work that has since been deleted.
        if (this.#member.store.get(work.name)?.deleting) return undefined;
        const { wanted } = item;
        const { seen, failure, unrecorded }: Applied = wanted
          ? await this.#objects.apply(work, wanted, inventory, suspended)
          : item;
        if (unrecorded) return undefined;
        if (failure) failures.push({ ...failure, about: item.label });
        if (wanted && seen) statuses.push(manifestStatus(item.ordinal, wanted, seen));
      }
    } finally {
      this.#objects.save(work.name, inventory);
    }
    return { statuses, failures };
  }

  /** Prunes the objects that no manifest stands for any more. Undefined where the pass has to wait for the store. */
  async #pruneAll(
    work: StoredWork,
    items: readonly Item[],
    inventory: Inventory,
    terms: PruneTerms,
  ): Promise<LabelledFailure[] | undefined> {
    const kept = new Set(items.map(({ wanted }) => wanted?.identity));
    const unclear = items.filter(({ wanted }) => !wanted);
    const leaving = [...inventory].filter(
      ([identity, entry]) => !kept.has(identity) && !unclear.some(({ raw }) => mightMean(raw, entry)),
    );
    const failures: LabelledFailure[] = [];
    const { interpreter } = this.#member;
    leaving.sort(([, a], [, b]) => rank(interpreter.rulesOf(b)) - rank(interpreter.rulesOf(a)));
    for (const [, entry] of leaving) {
      const result = await this.#objects.prune(work, entry, inventory, terms);
      if (result === "unrecorded") return undefined;
      if (result) failures.push(result);
      else this.#objects.save(work.name, inventory);
    }
    return failures;
  }

  /** Undefined where the report has to wait for them. */
  #withCauses(work: StoredWork, { statuses, hook }: Findings): readonly ManifestStatus[] | undefined {
    const { causes } = this.#member;
    if (!causes) return statuses;
    const explained = causes.explain(work, hook ? [hook, ...statuses] : statuses);
    return explained?.flatMap((each, at) =>
      hook && at === 0 ? (each.causes ? { ...each, status: undefined } : []) : each,
    );
  }

  #conclude(work: StoredWork, findings: Findings, unpruned: readonly LabelledFailure[]): Requeue | undefined {
    const { name, uid } = work;
    // That an old object is slow to go does not make the manifests any less applied.
    const failures = [...findings.failures, ...unpruned.filter(({ reason }) => work.deleting || reason !== "Deleting")];
    const all = [...findings.failures, ...unpruned];
    const sinceMs = this.#failingSinceMs.get(name) ?? Date.now();
    if (all.length > 0) this.#failingSinceMs.set(name, sinceMs);
    else this.#failingSinceMs.delete(name);

    const isTooEarly =
      failures.length > 0 &&
      failures.every(({ transient }) => transient) &&
      Date.now() < sinceMs + TRANSIENT_FAILURE.reportAfterMs;
    const statuses = this.#withCauses(work, findings);
    if (!isTooEarly && statuses) {
      countErrors(failures);
      const report = buildReport({ ...findings, failures, statuses });
      this.reports.set(
        name,
        work.heldBack?.uid ?? uid,
        work.heldBack ? asHeldBack(report, work, work.heldBack) : report,
      );
    }
    const again = all.find(({ retry }) => retry);
    if (again?.transient && Date.now() < sinceMs + TRANSIENT_FAILURE.reportAfterMs)
      return { afterMs: TRANSIENT_FAILURE.retryMs };
    if (again) throw new Error(`${again.about}: ${again.message}`);
    const dueMs = all.flatMap(({ notBeforeMs }) => notBeforeMs ?? []);
    return dueMs.length > 0 ? { afterMs: Math.max(1, Math.min(...dueMs) - Date.now()) } : undefined;
  }

  #confirmRemoval(name: string): undefined {
    const uid = this.#removed.get(name);
    this.#member.watches.need(name, []);
    this.#readings.forget(name);
    this.#member.causes?.forget(name);
    this.#failingSinceMs.delete(name);
    if (uid === undefined || !this.#member.store.requireRecorded(name)) return;
    this.#removed.delete(name);
    this.reports.removed(name, uid);
  }
}
