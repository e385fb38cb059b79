/**
 * This folder keeps the agent's Works in Secrets of its own namespace, so that it can go on without the hub, and knows
 * after a crash what it made. `record.ts` says what is kept, and `admit.ts` which orders are taken.
 */

import type { Packed } from "../../kube/api/blobs.ts";
import { isRetentionRecord } from "../../kube/api/retain.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { identityOf, type ObjectRef } from "../../kube/meta/objects.ts";
import { Controller, type Requeue } from "../../kube/runtime/controller.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import { STORE_GAP_MS } from "../timings.ts";
import { Batching } from "./batching.ts";
import { type Backend, Packs } from "./packs.ts";
import {
  addsOnlyRecoverable,
  definitionsRecordName,
  differOnlyInFingerprints,
  type InventoryEntry,
  kindOfRecord,
  mirrorsEndpoints,
  type Order,
  type Progress,
  type StoredWork,
} from "./record.ts";

const KEY = "all";

/** Recoverable changes are written this many at a time, so that a new Work does not wait for all of a burst's. */
const RECOVERABLE_SLICE = 64;

/**
 * How soon a change must be written. Nothing is created or deleted until an `essential` one is. A `recoverable` one may
 * wait out a burst. So may one that is `onDemand`, but it turns essential once something is to be created or deleted.
 */
type Weight = "essential" | "onDemand" | "ordinary" | "recoverable";

/** The agent's Works. Changes show at once, and reach the backend in batches. */
export class WorkStore {
  /** Called when a Work needs looking at: it has changed, or a write of it has ended or begun to fail. */
  onChange: (name: string) => void = () => {};
  /** Called for each object of a Work that has changed in any way, or gone. */
  onObject: (ref: ObjectRef) => void = () => {};
  /** Called with a Work that has changed in any way, or with the last state of one that has gone. */
  onWork: (work: StoredWork) => void = () => {};
  /** Called when the record of a retained object has come or gone. */
  onRetained: () => void = () => {};
  /** By Work, what has arrived of the content that its next order names. It outlasts a stream, but is not written. */
  readonly arriving = new Map<string, Packed>();
  readonly #backend: Backend;
  readonly #works = new Map<string, StoredWork>();
  /** The records of definitions, by name. They are written with the Works, and are none. */
  readonly #definitions = new Map<string, StoredWork>();
  readonly #holders = new Map<string, Set<string>>();
  readonly #dirty = new Set<string>();
  /** Works whose unwritten changes could all be recovered after a crash, each with since when, oldest first. They wait out a burst. */
  readonly #recoverable = new Map<string, number>();
  /** Works whose order or list of objects is not stored yet, each with a count of such changes. */
  readonly #unrecorded = new Map<string, number>();
  readonly #waiting = new Set<string>();
  readonly #unconfirmed = new Set<string>();
  readonly #batching = new Batching();
  readonly #writer: Controller;
  #failures = new Map<string, unknown>();
  #isSuspect = false;

  constructor(backend: Backend, works: readonly StoredWork[], log: Logger) {
    this.#backend = backend;
    this.#writer = new Controller({ name: "store", workers: 1, log, reconcile: () => this.#paced() });
    for (const work of works) {
      if (kindOfRecord(work.name) !== undefined) {
        this.#definitions.set(work.name, work);
        continue;
      }
      this.#set(work.name, work);
      this.#unconfirmed.add(work.name);
    }
  }

  /** `client` should outlive `run`, so that the last changes are written. */
  static async load(client: KubeClient, namespace: string, log: Logger): Promise<WorkStore> {
    const { packs, works } = await Packs.open(client, namespace, log).catch((cause: unknown) => {
      throw new Error(`cannot open the store in namespace ${namespace}`, { cause });
    });
    return new WorkStore(packs, works, log);
  }

  get size(): number {
    return this.#works.size;
  }

  get(name: string): StoredWork | undefined {
    return this.#works.get(name);
  }

  list(): StoredWork[] {
    return [...this.#works.values()];
  }

  definitions(): StoredWork[] {
    return [...this.#definitions.values()];
  }

  /** The record joins the next batch, so no Work that is accepted after it is written in an earlier one. */
  setDefinitions(kind: string, record: StoredWork | undefined): void {
    const name = definitionsRecordName(kind);
    if (record) this.#definitions.set(name, record);
    else this.#definitions.delete(name);
    this.#dirty.add(name);
    this.#writer.addAfter(KEY, STORE_GAP_MS);
  }

  /** The Works whose inventory lists this object. */
  holdersOf(identity: string): StoredWork[] {
    return Array.from(this.#holders.get(identity) ?? [], (name) => this.#works.get(name) as StoredWork);
  }

  /**
   * Takes the hub's word. The inventory carries over, even to a new Work of the same name. Where there is none, as
   * after damage to the store, it starts with the objects that we once `reported`, so that none of them is leaked.
   */
  accept(order: Order, reported: readonly InventoryEntry[] = []): void {
    const held = this.get(order.name);
    const { inventory = reported, progress } = held ?? {};
    const work = { ...order, inventory, ...(progress && { progress }) };
    const isChurn = held?.uid === work.uid && mirrorsEndpoints(held) && mirrorsEndpoints(work);
    if (isChurn) this.#batching.noteChurn();
    this.#change(order.name, work, isChurn ? "onDemand" : "essential");
    if (!order.heldBack) this.confirm(order.name);
    this.onChange(order.name);
  }

  /** The hub has said that our copy is its latest. Until then, a crash may have left the store behind the cluster. */
  confirm(name: string): void {
    this.#unconfirmed.delete(name);
  }

  isConfirmed(name: string): boolean {
    return !this.#unconfirmed.has(name);
  }

  setInventory(name: string, inventory: readonly InventoryEntry[]): void {
    const work = this.get(name);
    const isNew = (entry: InventoryEntry): boolean => !this.#holders.get(identityOf(entry))?.has(name);
    if (!work) return;
    const weight = inventory.some(isNew)
      ? "essential"
      : addsOnlyRecoverable(work.inventory, inventory) ||
          (mirrorsEndpoints(work) && differOnlyInFingerprints(work.inventory, inventory))
        ? "recoverable"
        : "ordinary";
    this.#change(name, { ...work, inventory }, weight);
  }

  setProgress(name: string, progress: Progress | undefined): void {
    const work = this.get(name);
    if (work && work.progress !== progress) this.#change(name, { ...work, progress }, "essential");
  }

  remove(name: string): void {
    this.#unconfirmed.delete(name);
    this.#change(name, undefined, "essential");
  }

  /**
   * Whether the Work's order and list of objects, or its removal, would outlast a crash. If not, they are written
   * soon and `onChange` is called. Throws while the write keeps failing.
   */
  requireRecorded(name: string): boolean {
    if (!this.#unrecorded.has(name)) return true;
    const { urgent = false, group } = this.get(name) ?? {};
    if (!this.#waiting.has(name)) this.#batching.ask(urgent, performance.now(), group);
    this.#waiting.add(name);
    if (this.#recoverable.delete(name)) this.#dirty.add(name);
    const failure = this.failureOf(name);
    if (failure) throw failure;
    this.#writer.add(KEY);
    return false;
  }

  /** Why the Work's order or list of objects is not stored, where the last attempt failed. */
  failureOf(name: string): Error | undefined {
    if (!this.#unrecorded.has(name) || !this.#failures.has(name)) return undefined;
    return new Error("the agent cannot store the Work", { cause: this.#failures.get(name) });
  }

  async run(signal: AbortSignal): Promise<void> {
    this.#backend.guard?.(signal, () => {
      this.#isSuspect = true;
      this.#writer.addAfter(KEY, STORE_GAP_MS);
    });
    await this.#writer.run(signal);
    this.#releaseRecoverable();
    await this.#flush();
  }

  #change(name: string, work: StoredWork | undefined, weight: Weight): void {
    const objects = [...(this.get(name)?.inventory ?? []), ...(work?.inventory ?? [])];
    const latest = work ?? this.get(name);
    this.#set(name, work);
    for (const ref of objects) this.onObject(ref);
    if (latest) this.onWork(latest);
    if (isRetentionRecord(name)) this.onRetained();
    if (weight === "essential" || weight === "ordinary") this.#dirty.add(name);
    else if (!this.#recoverable.has(name)) this.#recoverable.set(name, performance.now());
    if (weight === "essential" || weight === "onDemand")
      this.#unrecorded.set(name, (this.#unrecorded.get(name) ?? 0) + 1);
    this.#writer.addAfter(KEY, STORE_GAP_MS);
  }

  #set(name: string, work: StoredWork | undefined): void {
    for (const identity of this.get(name)?.inventory.map(identityOf) ?? []) {
      const names = this.#holders.get(identity);
      if (names?.delete(name) && names.size === 0) this.#holders.delete(identity);
    }
    for (const identity of work?.inventory.map(identityOf) ?? []) {
      this.#holders.set(identity, (this.#holders.get(identity) ?? new Set<string>()).add(name));
    }
    if (work) this.#works.set(name, work);
    else this.#works.delete(name);
  }

  async #paced(): Promise<Requeue | undefined> {
    if (this.#isSuspect) await this.#audit();
    const [sinceMs] = this.#recoverable.values();
    const recoverableMs = sinceMs === undefined ? 0 : this.#batching.recoverableWaitMs(sinceMs);
    if (recoverableMs === 0) this.#releaseRecoverable(RECOVERABLE_SLICE);
    if (this.#dirty.size === 0) return recoverableMs > 0 ? { afterMs: recoverableMs } : undefined;
    const afterMs = this.#batching.reserve(this.#waiting.size);
    if (afterMs > 0) return { afterMs };
    await this.#flush();
    return this.#dirty.size + this.#recoverable.size > 0 ? { afterMs: STORE_GAP_MS } : undefined;
  }

  #releaseRecoverable(most = Number.POSITIVE_INFINITY): void {
    for (const name of this.#recoverable.keys().take(most)) {
      this.#dirty.add(name);
      this.#recoverable.delete(name);
    }
  }

  async #audit(): Promise<void> {
    this.#isSuspect = false;
    try {
      for (const name of (await this.#backend.audit?.()) ?? []) this.#dirty.add(name);
    } catch (cause) {
      this.#isSuspect = true;
      await this.#flush();
      throw new Error("cannot check the store", { cause });
    }
  }

  async #flush(): Promise<void> {
    if (this.#dirty.size === 0) return;
    const changes = new Map(Array.from(this.#dirty, (name) => [name, this.get(name) ?? this.#definitions.get(name)]));
    const counts = new Map(this.#unrecorded);
    for (const name of this.#dirty) this.#recoverable.delete(name);
    this.#dirty.clear();
    const failedBefore = this.#failures;
    this.#failures = await this.#backend.write(changes);
    for (const name of [...this.#failures.keys(), ...this.#backend.takeLost()]) this.#dirty.add(name);
    for (const name of changes.keys()) {
      if (!this.#failures.has(name) && counts.get(name) === this.#unrecorded.get(name)) this.#unrecorded.delete(name);
      if (this.#waiting.delete(name) || this.#failures.has(name) !== failedBefore.has(name)) this.onChange(name);
    }
    for (const cause of this.#failures.values()) throw new Error("cannot write the store", { cause });
  }
}
