import { hasStatus } from "../../kube/meta/errors.ts";
import { jsonEqual } from "../../kube/meta/json.ts";
import { describe, identityOf } from "../../kube/meta/objects.ts";
import type { Precedence } from "../../kube/runtime/precedence.ts";
import { type Observation, observe } from "../observe/live.ts";
import type { InventoryEntry, StoredWork } from "../store/record.ts";
import { type MemberContext, resourceOf } from "./context.ts";
import { Converger, type ManifestState } from "./converge.ts";
import { remainsOf, runOf } from "./expired-jobs.ts";
import { failureOf, type LabelledFailure } from "./failure.ts";
import { type PruneTerms, pruneObject, type Wants } from "./prune.ts";
import type { Wanted } from "./wanted.ts";

/** A pass's working copy of a Work's objects, by identity. */
export type Inventory = Map<string, InventoryEntry>;

export const inventoryOf = ({ inventory }: StoredWork): Inventory =>
  new Map(inventory.map((entry) => [identityOf(entry), entry]));

/** Lists an object before it is first made. */
export function enlist(inventory: Inventory, { identity, ref }: Wanted): void {
  inventory.set(identity, { ...inventory.get(identity), ...ref });
}

export interface Applied extends ManifestState {
  /** What to report of the object. */
  readonly seen?: Observation | undefined;
}

/** What every pass does to single objects. No two passes act on one object at a time. */
export class Objects {
  readonly #member: MemberContext;
  readonly #converger: Converger;
  readonly #wants: Wants;
  readonly #tails = new Map<string, Promise<unknown>>();

  constructor(member: MemberContext, wants: Wants, precedence: Precedence) {
    this.#member = member;
    this.#converger = new Converger(member, precedence);
    this.#wants = wants;
  }

  async locked<T>(identity: string, task: () => Promise<T>): Promise<T> {
    const turn = this.#tails.get(identity)?.then(task, task) ?? task();
    this.#tails.set(identity, turn);
    try {
      return await turn;
    } finally {
      if (this.#tails.get(identity) === turn) this.#tails.delete(identity);
    }
  }

  /** Converges one object, or only looks at it, and notes the result in the inventory. It never rejects. */
  async apply(order: StoredWork, wanted: Wanted, inventory: Inventory, onlyLook: boolean): Promise<Applied> {
    const known = inventory.get(wanted.identity);
    const work = { ...order, inventory: known ? [known] : [] };
    const state: ManifestState = await this.locked(wanted.identity, () =>
      this.#converger.converge(work, wanted, onlyLook),
    ).catch((error: unknown) => ({ failure: failureOf(error) }));
    if (state.unrecorded) return state;
    const { live, fingerprint, dropped, ended, missing } = state;
    inventory.set(wanted.identity, {
      ...known,
      ...wanted.ref,
      ...(fingerprint !== undefined && { uid: live?.metadata.uid, fingerprint, dropped }),
      ...(wanted.isBundled && live?.revision?.hash === wanted.hash && { hash: wanted.hash }),
      run: ended ?? (live ? runOf(live, wanted, known?.run) : missing ? undefined : known?.run),
    });
    return { ...state, seen: ended ? remainsOf(ended) : live && observe(this.#member.discovery, wanted, live) };
  }

  /** Takes one step towards being rid of an object, and strikes it off once that is done. It never rejects. */
  async prune(
    work: StoredWork,
    entry: InventoryEntry,
    inventory: Inventory,
    terms: PruneTerms,
  ): Promise<LabelledFailure | "unrecorded" | undefined> {
    const [identity, about] = [identityOf(entry), describe(entry)];
    try {
      // Otherwise a crash could bring back the order that held it, and with that the object.
      if (!this.#member.store.requireRecorded(work.name)) return "unrecorded";
      const wait = await this.locked(identity, () =>
        pruneObject(this.#member, work, entry, { ...terms, wants: this.#wants }),
      );
      const { reason = "Deleting", message } = wait ?? {};
      if (message) return { about, reason, message, retry: true, transient: reason === "Deleting" };
    } catch (error) {
      const failure = { ...failureOf(error), about, retry: true };
      if (failure.reason === "AccountDenied") return failure;
      // An object that we never got to make, of a kind that we may not even look at, is not ours to wait for.
      if (entry.uid !== undefined || !hasStatus(error, 403)) return { ...failure, reason: "DeleteFailed" };
    }
    inventory.delete(identity);
    return undefined;
  }

  watch(name: string, inventory: Inventory): void {
    const resources = [...inventory.values()].flatMap((entry) => resourceOf(this.#member, entry) ?? []);
    this.#member.watches.need(name, resources);
  }

  save(name: string, inventory: Inventory): void {
    const { store } = this.#member;
    const entries = [...inventory.values()];
    if (!jsonEqual(entries, store.get(name)?.inventory)) store.setInventory(name, entries);
  }
}
