/**
 * This folder makes the member match the stored Works. A change in the store, or to an object, queues a pass over the
 * Work here. The pass reads its manifests (`resolve.ts`), applies each (`converge.ts`), removes the objects that have
 * left it (`prune.ts`), and sets its report (`report.ts`), which the open Session sends to the hub.
 */

import type { ManifestStatus } from "../../kube/api/work.ts";
import { mightMean } from "../../kube/api/work.ts";
import type { KindRules } from "../../kube/kinds/rules.ts";
import { hasStatus } from "../../kube/meta/errors.ts";
import { jsonEqual } from "../../kube/meta/json.ts";
import { describe, identityOf } from "../../kube/meta/objects.ts";
import { Controller, type Requeue } from "../../kube/runtime/controller.ts";
import { observe } from "../observe/live.ts";
import type { InventoryEntry, StoredWork } from "../store/record.ts";
import { TRANSIENT_FAILURE, WORK_RETRY } from "../timings.ts";
import { type MemberContext, resourceOf } from "./context.ts";
import { Converger, type ManifestState } from "./converge.ts";
import { remainsOf, runOf } from "./expired-jobs.ts";
import { countErrors, failureOf } from "./failure.ts";
import { pruneObject } from "./prune.ts";
import { asHeldBack, buildReport, type Findings, manifestStatus, Reports } from "./report.ts";
import { type Item, Resolver } from "./resolve.ts";
import { isStillRetained } from "./retained-objects.ts";

type LabelledFailure = Findings["failures"][number];

/** A Namespace or CRD is applied before what lives in it, and deleted after. */
const rank = (rules: KindRules | undefined): number => (rules?.holdsOthers ? 0 : 1);

/** Runs tasks one at a time for each key. */
class Locks {
  readonly #tails = new Map<string, Promise<unknown>>();

  async run<T>(key: string, task: () => Promise<T>): Promise<T> {
    const turn = this.#tails.get(key)?.then(task, task) ?? task();
    this.#tails.set(key, turn);
    try {
      return await turn;
    } finally {
      if (this.#tails.get(key) === turn) this.#tails.delete(key);
    }
  }
}

/** Makes the cluster match each stored Work, and says how that went. Its key is the Work's name. */
export class WorkReconciler {
  readonly reports = new Reports();
  readonly #member: MemberContext;
  readonly #converger: Converger;
  readonly #resolver: Resolver;
  readonly #controller: Controller;
  readonly #locks = new Locks();
  readonly #failingSinceMs = new Map<string, number>();
  /** The UIDs of Works that have left the store, until that is written and the hub can be told. */
  readonly #removed = new Map<string, string>();

  constructor(member: MemberContext) {
    this.#member = member;
    this.#resolver = new Resolver(member);
    this.#converger = new Converger(member);
    const reconcile = (name: string): Promise<Requeue | undefined> => this.#reconcile(name);
    this.#controller = new Controller({ name: "work", workers: 16, log: member.log, backoff: WORK_RETRY, reconcile });
  }

  run(): Promise<void> {
    const { client, store, watches, discovery } = this.#member;
    // Whatever concerns a Work that is running goes ahead of a backlog of new ones.
    const touch = (name: string): void =>
      this.#controller.add(name, this.reports.get(name) || store.get(name)?.urgent ? "urgent" : "normal");
    store.onChange = touch;
    watches.onChange = (identity) => {
      for (const { name } of store.holdersOf(identity)) touch(name);
    };
    discovery.onChange(() => {
      for (const name of this.#failingSinceMs.keys()) touch(name);
      watches.announceCustom();
    }, client.signal);
    for (const { name } of store.list()) touch(name);
    return this.#controller.run(client.signal);
  }

  async #reconcile(name: string): Promise<Requeue | undefined> {
    const { store, client } = this.#member;
    const work = store.get(name);
    if (!work) return this.#confirmRemoval(name);
    this.#removed.delete(name);
    if (work.retainedBecause) return this.#keepRecord(work);

    const { spec, items } = this.#resolver.read(work);
    const suspended = Boolean(spec.suspendDispatching) && !work.deleting;
    const inventory = new Map(work.inventory.map((entry) => [identityOf(entry), entry]));
    // A deleted Work's manifests are listed too: a damaged store may have lost the inventory, and their marks will tell.
    if (!work.deleting || !this.#failingSinceMs.has(name)) {
      for (const { wanted } of items)
        if (wanted) inventory.set(wanted.identity, { ...inventory.get(wanted.identity), ...wanted.ref });
    }
    this.#save(name, inventory);
    this.#watch(name, inventory);

    const applied = work.deleting
      ? { statuses: [], failures: [] }
      : await this.#applyAll(work, items, inventory, suspended);
    if (!applied) return undefined;
    const preserve = work.deleting && Boolean(spec.preserveResourcesOnDeletion);
    const unpruned = suspended ? [] : await this.#pruneAll(work, work.deleting ? [] : items, inventory, preserve);
    this.#watch(name, inventory);
    // An order that came meanwhile has its own pass coming, and a stop's errors are not the cluster's.
    if (!unpruned || client.signal.aborted || store.get(name)?.hash !== work.hash) return undefined;
    if (work.deleting && inventory.size === 0) {
      this.#removed.set(name, store.get(name)?.uid ?? work.uid);
      store.remove(name);
      return this.#confirmRemoval(name);
    }
    const { statuses } = applied;
    const failures = applied.failures.length > 0 ? applied.failures : this.#storeFailures(name);
    const specBytes = Buffer.byteLength(work.specJson);
    return this.#conclude(work, { generation: work.generation, specBytes, suspended, statuses, failures }, unpruned);
  }

  /** The record of a retained object lasts until the object goes, or is wanted again. */
  async #keepRecord(record: StoredWork): Promise<undefined> {
    const { store } = this.#member;
    this.#watch(record.name, new Map(record.inventory.map((entry) => [identityOf(entry), entry])));
    for (const entry of record.inventory) {
      await this.#locks.run(identityOf(entry), async () => {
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
    { name, ...order }: StoredWork,
    items: readonly Item[],
    inventory: Map<string, InventoryEntry>,
    suspended: boolean,
  ): Promise<{ statuses: ManifestStatus[]; failures: LabelledFailure[] } | undefined> {
    const statuses: ManifestStatus[] = [];
    const failures: LabelledFailure[] = [];
    try {
      for (const item of items.toSorted((a, b) => rank(a.wanted?.rules) - rank(b.wanted?.rules))) {
        // A long pass must not go on making objects for a Work that has since been deleted.
        if (this.#member.store.get(name)?.deleting) return undefined;
        const { wanted } = item;
        const known = wanted && inventory.get(wanted.identity);
        const work = { ...order, name, inventory: known ? [known] : [] };
        const { live, fingerprint, dropped, failure, ended, missing, unrecorded }: ManifestState = wanted
          ? await this.#locks
              .run(wanted.identity, () => this.#converger.converge(work, wanted, suspended))
              .catch((error: unknown) => ({ failure: failureOf(error) }))
          : item;
        if (unrecorded) return undefined;
        if (failure) failures.push({ ...failure, about: item.label });
        if (!wanted) continue;
        const seen = ended ? remainsOf(ended) : live && observe(this.#member.discovery, wanted, live);
        if (seen) statuses.push(manifestStatus(item.ordinal, wanted, seen));
        inventory.set(wanted.identity, {
          ...known,
          ...wanted.ref,
          ...(fingerprint !== undefined && { uid: live?.metadata.uid, fingerprint, dropped }),
          run: ended ?? (live ? runOf(live, wanted, known?.run) : missing ? undefined : known?.run),
        });
      }
    } finally {
      this.#save(name, inventory);
    }
    return { statuses, failures };
  }

  /** Prunes the objects that no manifest stands for any more. Undefined where the pass has to wait for the store. */
  async #pruneAll(
    work: StoredWork,
    items: readonly Item[],
    inventory: Map<string, InventoryEntry>,
    preserve: boolean,
  ): Promise<LabelledFailure[] | undefined> {
    const kept = new Set(items.map(({ wanted }) => wanted?.identity));
    const unclear = items.filter(({ wanted }) => !wanted);
    const leaving = [...inventory].filter(
      ([identity, entry]) => !kept.has(identity) && !unclear.some(({ raw }) => mightMean(raw, entry)),
    );
    const failures: LabelledFailure[] = [];
    const { interpreter } = this.#member;
    leaving.sort(([, a], [, b]) => rank(interpreter.rulesOf(b)) - rank(interpreter.rulesOf(a)));
    for (const [identity, entry] of leaving) {
      const about = describe(entry);
      try {
        // Otherwise a crash could bring back the order that held it, and with that the object.
        if (!this.#member.store.requireRecorded(work.name)) return undefined;
        const wait = await this.#locks.run(identity, () => pruneObject(this.#member, work, entry, preserve));
        const { reason = "Deleting", message } = wait ?? {};
        if (message) failures.push({ about, reason, message, retry: true, transient: reason === "Deleting" });
        else if (inventory.delete(identity)) this.#save(work.name, inventory);
      } catch (error) {
        // An object that we never got to make, of a kind that we may not even look at, is not ours to wait for.
        if (entry.uid === undefined && hasStatus(error, 403) && inventory.delete(identity))
          this.#save(work.name, inventory);
        else failures.push({ ...failureOf(error), about, reason: "DeleteFailed", retry: true });
      }
    }
    return failures;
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
    if (!isTooEarly) {
      countErrors(failures);
      const report = buildReport({ ...findings, failures });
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
    this.#failingSinceMs.delete(name);
    if (uid === undefined || !this.#member.store.requireRecorded(name)) return;
    this.#removed.delete(name);
    this.reports.removed(name, uid);
  }

  #watch(name: string, inventory: ReadonlyMap<string, InventoryEntry>): void {
    const resources = [...inventory.values()].flatMap((entry) => resourceOf(this.#member, entry) ?? []);
    this.#member.watches.need(name, resources);
  }

  #save(name: string, inventory: ReadonlyMap<string, InventoryEntry>): void {
    const { store } = this.#member;
    const entries = [...inventory.values()];
    if (!jsonEqual(entries, store.get(name)?.inventory)) store.setInventory(name, entries);
  }
}
