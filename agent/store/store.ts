import { isRetentionRecord } from "../../kube/api/retain.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { identityOf, type ObjectRef } from "../../kube/meta/objects.ts";
import { Controller, type Requeue } from "../../kube/runtime/controller.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import { Batching } from "./batching.ts";
import { type Backend, Packs } from "./packs.ts";
import { type HeldWork, type InventoryEntry, isNote, type Order } from "./record.ts";

/** Writes that nobody waits for go after this long. */
const LAZY_MS = 200;
const KEY = "all";

/** The agent's Works. Changes show at once, and reach the backend in batches. */
export class WorkStore {
  /** Called when a Work needs looking at: it has changed, or a write of it has ended or begun to fail. */
  onChange: (name: string) => void = () => {};
  /** Called for each object of a Work that has changed in any way, or gone. */
  onObject: (ref: ObjectRef) => void = () => {};
  /** Called when the record of a retained object has come or gone. */
  onRetained: () => void = () => {};
  readonly #backend: Backend;
  readonly #works = new Map<string, HeldWork>();
  readonly #holders = new Map<string, Set<string>>();
  readonly #dirty = new Set<string>();
  /** Works with no more than a note to store, each with since when, oldest first. They wait out a burst. */
  readonly #noted = new Map<string, number>();
  /** Works whose order or list of objects is not stored yet, each with a count of such changes. */
  readonly #unrecorded = new Map<string, number>();
  readonly #waiting = new Set<string>();
  readonly #unconfirmed = new Set<string>();
  readonly #batching = new Batching();
  readonly #writer: Controller;
  #failures = new Map<string, unknown>();
  #isSuspect = false;

  constructor(backend: Backend, works: readonly HeldWork[], log: Logger) {
    this.#backend = backend;
    this.#writer = new Controller({ name: "store", workers: 1, log, reconcile: () => this.#paced() });
    for (const work of works) {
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

  get(name: string): HeldWork | undefined {
    return this.#works.get(name);
  }

  list(): HeldWork[] {
    return [...this.#works.values()];
  }

  /** The Works whose inventory lists this object. */
  holdersOf(identity: string): HeldWork[] {
    return Array.from(this.#holders.get(identity) ?? [], (name) => this.#works.get(name) as HeldWork);
  }

  /**
   * Takes the hub's word. The inventory carries over, even to a new Work of the same name. Where there is none, as
   * after damage to the store, it starts with the objects that we once `reported`, so that none of them is leaked.
   */
  accept(order: Order, reported: readonly InventoryEntry[] = []): void {
    this.#change(order.name, { ...order, inventory: this.get(order.name)?.inventory ?? reported }, "essential");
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
    const weight = inventory.some(isNew) ? "essential" : isNote(work.inventory, inventory) ? "note" : "ordinary";
    this.#change(name, { ...work, inventory }, weight);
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
    if (!this.#waiting.has(name)) this.#batching.ask(Boolean(this.get(name)?.urgent));
    this.#waiting.add(name);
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
      this.#writer.addAfter(KEY, LAZY_MS);
    });
    await this.#writer.run(signal);
    this.#releaseNotes();
    await this.#flush();
  }

  #change(name: string, work: HeldWork | undefined, weight: "essential" | "ordinary" | "note"): void {
    const objects = [...(this.get(name)?.inventory ?? []), ...(work?.inventory ?? [])];
    this.#set(name, work);
    for (const ref of objects) this.onObject(ref);
    if (isRetentionRecord(name)) this.onRetained();
    if (weight !== "note") this.#dirty.add(name);
    else if (!this.#noted.has(name)) this.#noted.set(name, performance.now());
    if (weight === "essential") this.#unrecorded.set(name, (this.#unrecorded.get(name) ?? 0) + 1);
    this.#writer.addAfter(KEY, LAZY_MS);
  }

  #set(name: string, work: HeldWork | undefined): void {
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
    const [sinceMs] = this.#noted.values();
    const notesMs = sinceMs === undefined ? 0 : this.#batching.notesWaitMs(sinceMs);
    if (notesMs === 0) this.#releaseNotes();
    if (this.#dirty.size === 0) return notesMs > 0 ? { afterMs: notesMs } : undefined;
    const afterMs = this.#batching.reserve(this.#waiting.size);
    if (afterMs > 0) return { afterMs };
    await this.#flush();
    return this.#dirty.size + this.#noted.size > 0 ? { afterMs: LAZY_MS } : undefined;
  }

  #releaseNotes(): void {
    for (const name of this.#noted.keys()) this.#dirty.add(name);
    this.#noted.clear();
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
    const changes = new Map(Array.from(this.#dirty, (name) => [name, this.get(name)]));
    const counts = new Map(this.#unrecorded);
    for (const name of this.#dirty) this.#noted.delete(name);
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
