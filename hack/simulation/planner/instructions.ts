import type { Manifest } from "../../../kube/meta/objects.ts";
import { nameOf, stampOf } from "../manifests.ts";

export type Instruction =
  /** The template was deleted by name. */
  | "delete"
  /** It, or a workload that has named it, was deleted with `--cascade=orphan`. */
  | "orphan"
  /** The workload is to run nowhere: it was scaled to zero, or its Namespace, or its binding and policy, were deleted. */
  | "stop"
  /** `towline prune` showed the copy in this cluster, and was told to go ahead. */
  | `prune in ${string}`;

/** What people have asked for, in order. A template's stamp is its place in the same order. */
export class Instructions {
  #sequence = 0;
  /** The place of the last instruction of each sort, for each name. */
  readonly #places = new Map<string, number>();

  nextStamp(): number {
    return ++this.#sequence;
  }

  give(instruction: Instruction, name: string): void {
    this.#places.set(`${instruction}/${name}`, ++this.#sequence);
  }

  /** An instruction covers no version that was declared after it. */
  covers(instruction: Instruction, copy: Manifest): boolean {
    return (this.#places.get(`${instruction}/${nameOf(copy)}`) ?? 0) > stampOf(copy);
  }
}
