import type { Parcel } from "../../kube/api/definitions.ts";
import { type ConditionDraft, condition } from "../../kube/meta/conditions.ts";
import { Lane, type Outbox } from "../../kube/runtime/outbox.ts";
import type { Digest, SyncResponse } from "../../proto/towline/v1/agent.ts";
import type { WorkEntry } from "../model/work.ts";
import { kindsIn } from "../model/work-kinds.ts";

/** By kind, what agents need of its definitions now. */
export type Parcels = ReadonlyMap<string, Parcel>;

const MAX_KINDS_HELD = 10_000;

/**
 * Gives one agent the definitions of the kinds in its Works, and of no others. They go in the control lane, which no
 * order overtakes, so an agent never meets a Work before the rules that judge it.
 *
 * Nothing is said of a kind that none of the cluster's Works holds. So an orphan keeps its scripts.
 */
export class DefinitionSender {
  readonly #outbox: Outbox<SyncResponse>;
  readonly #parcels: Parcels;
  /** By kind, the hash of what the agent holds or has been sent. */
  #held = new Map<string, string>();

  constructor(outbox: Outbox<SyncResponse>, parcels: Parcels = new Map()) {
    this.#outbox = outbox;
    this.#parcels = parcels;
  }

  takeDigest({ entries }: Digest): void {
    this.#held = new Map(entries.slice(0, MAX_KINDS_HELD).map(({ name, hash }) => [name, hash]));
  }

  /** Sends what the agent lacks for this Work. Call it before the Work's order is marked. */
  offerFor(work: WorkEntry): void {
    if (this.#parcels.size + this.#held.size === 0) return;
    for (const kind of kindsIn(work)) {
      if (this.#lacks(kind)) this.#outbox.mark(`definitions/${kind}`, Lane.control, () => this.#make(kind));
    }
  }

  /** Why an agent that takes no definitions must not get this Work, if it must not. */
  refusalFor(work: WorkEntry): ConditionDraft | undefined {
    const parcels = this.#parcels;
    if (parcels.size === 0 || work.metadata.deletionTimestamp) return undefined;
    const [title] = kindsIn(work).flatMap((kind) => parcels.get(kind)?.essential ?? []);
    const message = `This cluster's agent cannot follow ${title}, so the Work is not sent to it. Upgrade the agent.`;
    return title ? condition("Applied", false, "AgentTooOld", message) : undefined;
  }

  #lacks(kind: string): boolean {
    return this.#parcels.get(kind)?.hash !== this.#held.get(kind);
  }

  #make(kind: string): SyncResponse[] {
    if (!this.#lacks(kind)) return [];
    const { hash = "", json = "" } = this.#parcels.get(kind) ?? {};
    if (hash) this.#held.set(kind, hash);
    else this.#held.delete(kind);
    return [{ message: { $case: "definitions", value: { kind, hash, json: Buffer.from(json) } } }];
  }
}
