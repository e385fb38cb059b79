import type { Manifest } from "../../../kube/meta/objects.ts";
import { nameOf, stampOf } from "../manifests.ts";
import type { Change, MemoryObjects } from "../memory/objects.ts";
import type { Trace } from "../trace.ts";
import { isWorkload, manifestFor } from "./workloads.ts";

/**
 * Judges each write to the member against what people asked for. It knows only their instructions and who made each
 * object: it reads none of the product's marks, messages or state, and shares none of its decisions.
 */
export class Oracle {
  readonly #trace: Trace;
  /** Counts instructions. A manifest's stamp is its place in this order. */
  #sequence = 0;
  /** The Work that each manifest was written for, by stamp. */
  readonly #works = new Map<number, string>();
  /** The place of the last instruction to take an object out of a Work, by `work/object`. */
  readonly #withdrawals = new Map<string, number>();
  /** The UIDs of the objects that the agent made. */
  readonly #made = new Set<string | undefined>();

  constructor(member: MemoryObjects, trace: Trace) {
    this.#trace = trace;
    member.listeners.add((change) => this.#judge(change));
  }

  /** A new version of an object, for a Work. */
  declare(work: string, object: string): Manifest {
    this.#works.set(++this.#sequence, work);
    return manifestFor(object, this.#sequence);
  }

  /** Someone has said that the Work is not to hold these objects. That covers no version that is declared later. */
  withdraw(work: string, objects: readonly string[]): void {
    for (const object of objects) this.#withdrawals.set(`${work}/${object}`, ++this.#sequence);
  }

  isForeign({ metadata }: Manifest): boolean {
    return !this.#made.has(metadata.uid);
  }

  #judge({ before, after, manager }: Change): void {
    const object = (before ?? after) as Manifest;
    if (!manager.startsWith("towline") || !isWorkload(object)) return;
    const name = nameOf(object);
    if (!before) this.#made.add(object.metadata.uid);
    else if (this.isForeign(before)) this.#trace.violate(`the agent touched ${name}, which it did not make`);
    else if (!after || after.metadata.deletionTimestamp !== before.metadata.deletionTimestamp) {
      const stamp = stampOf(before);
      const work = this.#works.get(stamp);
      if ((this.#withdrawals.get(`${work}/${name}`) ?? 0) > stamp) return;
      this.#trace.violate(`the agent deleted ${name}@${stamp}, which nobody has taken out of ${work}`);
    }
  }
}
