import { Counter } from "prom-client";
import { ApiError } from "../../kube/meta/errors.ts";
import { describe, keyOf, type Manifest } from "../../kube/meta/objects.ts";
import { pause } from "../../kube/meta/timing.ts";
import { Pacer } from "../../kube/runtime/pacer.ts";
import type { Precedence } from "../../kube/runtime/precedence.ts";
import type { Live } from "../observe/live.ts";
import { hasHandEdits } from "../observe/managed-fields.ts";
import type { Run, StoredWork } from "../store/record.ts";
import { entryFor } from "../store/record.ts";
import { REPAIR_GAP_MS } from "../timings.ts";
import { writerOf } from "./account.ts";
import { findOwner, lookUp, type MemberContext } from "./context.ts";
import { decide, type Step, takeoverFor } from "./decide.ts";
import { droppedFailure, droppedPaths } from "./dropped-fields.ts";
import { endedRun } from "./expired-jobs.ts";
import { type Failure, FailureBackoff, failureOf } from "./failure.ts";
import { Fights } from "./fights.ts";
import { isImmutable } from "./refusals.ts";
import { checkReplaceable, createReplacement } from "./replace.ts";
import { isOnlyRetained } from "./retained-fields.ts";
import { competingManagers } from "./takeover.ts";
import { type Wanted, withTracking } from "./wanted.ts";
import { createObject, updateObject } from "./write.ts";

/** How one manifest stands. */
export interface ManifestState {
  /** The object, where it is this Work's to report. */
  readonly live?: Live | undefined;
  /** Set when this pass has written the object. */
  readonly fingerprint?: string;
  /** The declared fields that the member did not store in that write. */
  readonly dropped?: readonly string[] | undefined;
  readonly failure?: Failure | undefined;
  /** Set where the object has finished and expired, and so is not made again. */
  readonly ended?: Run;
  /** The object is known to be absent, and is due to be made. */
  readonly missing?: boolean;
  /** Nothing can be said until the store has written the Work. */
  readonly unrecorded?: true;
}

interface Written {
  readonly written: Live;
  readonly dropped: string[] | undefined;
}

const writes = new Counter({
  name: "towline_applies_total",
  help: "Objects written, by action (create, update, adopt or repair).",
  labelNames: ["action"],
});
// `rate` cannot see the first increase of a series that did not exist before it.
for (const action of ["create", "update", "adopt", "repair"]) writes.inc({ action }, 0);

/** Brings single objects to what their manifests say: it looks each up, asks `decide.ts`, and has `write.ts` act. */
export class Converger {
  readonly #member: MemberContext;
  readonly #precedence: Precedence;
  readonly #repairs = new Pacer(REPAIR_GAP_MS);
  readonly #failed = new FailureBackoff();
  readonly #fights = new Fights();

  constructor(member: MemberContext, precedence: Precedence) {
    this.#precedence = precedence;
    this.#member = member;
  }

  /** With `suspended`, it only looks. */
  async converge(work: StoredWork, wanted: Wanted, suspended: boolean): Promise<ManifestState> {
    const { watches, store } = this.#member;
    const cached = (await watches.cacheOf(wanted.resource)).get(keyOf(wanted.ref));
    const key = `${work.name}/${wanted.identity}`;
    if (!cached && !suspended && !store.requireRecorded(work.name)) return { unrecorded: true };

    // Most objects that the cache lacks are new, and a create that cannot overwrite saves asking first.
    const isLikelyNew = !cached && !suspended && !entryFor(work, wanted.identity)?.uid && !this.#failed.has(key);
    const state = await this.#attempt(
      work,
      wanted,
      isLikelyNew ? undefined : await this.#lookUp(wanted),
      suspended,
      key,
    );
    if (state.failure?.reason !== "Conflict") return state;
    return this.#attempt(work, wanted, await this.#lookUp(wanted), suspended, key);
  }

  #lookUp({ resource, ref }: Wanted): Promise<Live | undefined> {
    return lookUp(this.#member, resource, ref);
  }

  async #attempt(
    work: StoredWork,
    wanted: Wanted,
    live: Live | undefined,
    suspended: boolean,
    key: string,
  ): Promise<ManifestState> {
    const { store, watches } = this.#member;
    const owner = findOwner(this.#member, wanted.identity, live);
    const step = decide({ work, wanted, live, owner, confirmed: store.isConfirmed(work.name) });
    const ours = owner?.name === work.name ? live : undefined;
    const entry = entryFor(work, wanted.identity);
    const isGoing = !live || ours?.metadata.deletionTimestamp !== undefined;
    const ended = isGoing && endedRun(wanted, entry?.run, ours ?? watches.lastSeen(entry?.uid));
    if (ended) return { ended };

    const circumstances = [wanted.hash, step.action, live?.metadata.uid, live?.fingerprint].join();
    const fail = (failure: Failure): ManifestState => ({
      live: ours,
      missing: !live,
      failure: this.#failed.remember(key, { ref: wanted.ref, circumstances, failure }),
    });

    if (step.action === "refuse") return fail({ reason: step.reason, message: step.message, retry: true });
    if (step.action === "none" || step.action === "shared") {
      this.#failed.forget(key);
      return { live, failure: this.#fights.converged(key) ?? droppedFailure(ours && entry?.dropped) };
    }
    if (suspended)
      return {
        live: ours,
        missing: !live,
        failure: { reason: "Suspended", message: "dispatching is suspended", retry: false },
      };
    const rejection = this.#failed.currentRejection(key, circumstances);
    if (rejection) return { live: ours, failure: rejection };
    if (!ours && !store.requireRecorded(work.name)) return { unrecorded: true };

    const isKept = step.action === "repair" && (await isOnlyRetained(this.#member, wanted));
    const action = isKept ? "update" : step.action === "create" && entry?.uid ? "repair" : step.action;
    if (action === "repair" && this.#fights.needsManagers(key)) this.#fights.blame(key, await this.#managers(wanted));
    const hold = action === "repair" && this.#fights.drifted(key);
    if (hold) return { live: ours, failure: hold };

    try {
      const write = (): Promise<Written> => this.#write(work, wanted, live, action);
      const isEdit = action === "update" && !work.urgent;
      const { written, dropped } = await (isEdit ? this.#precedence.ahead(write) : write());
      this.#failed.forget(key);
      if (action === "repair") this.#fights.repaired(key);
      else this.#fights.forget(key);
      const failure = this.#fights.converged(key) ?? droppedFailure(dropped);
      return { live: written, fingerprint: written.fingerprint, dropped, failure };
    } catch (error) {
      return fail(failureOf(error));
    }
  }

  async #managers({ resource, ref, manifest }: Wanted): Promise<string[]> {
    const object = await this.#member.client.get(resource, ref);
    return object ? competingManagers(object, manifest) : [];
  }

  async #write(work: StoredWork, wanted: Wanted, live: Live | undefined, action: Step["action"]): Promise<Written> {
    const { watches, log } = this.#member;
    const client = writerOf(this.#member.client, wanted);
    const { resource, rules, ref, identity } = wanted;
    if (action === "repair") {
      const waitMs = this.#repairs.reserve(identity);
      if (waitMs > 0) await pause(waitMs, client.signal);
      if ((await watches.cacheOf(resource)).get(keyOf(ref))?.paused) {
        throw new ApiError(409, { message: "its repair was paused while it waited" });
      }
    }
    const manifest = await withTracking(this.#member, work, wanted, live);
    const target = { client, resource, rules };
    const replace = async (error: unknown): Promise<Manifest> => {
      if (!isImmutable(error)) throw error;
      const uid = live?.metadata.uid;
      const replacement = await checkReplaceable(target, manifest, uid, error);
      log.info({ work: work.name, object: describe(ref) }, "deleting an object to change an immutable field");
      await client.delete(resource, { ...ref, uid });
      return createReplacement(target, replacement);
    };
    const update = async (seen: Live): Promise<Manifest> => {
      const takeover = takeoverFor(work, wanted, seen, action);
      const written = await updateObject(target, manifest, seen.metadata.uid, takeover);
      // Someone edited it while we wrote. Our write has hidden the drift, but not undone what they added.
      const isRaced = hasHandEdits(written) && (takeover !== "nothing" || !seen.handEdited);
      if (!isRaced || rules.holdsOthers) return written;
      return updateObject(target, manifest, seen.metadata.uid, "handEdits");
    };
    const answer = live ? await update(live).catch(replace) : await createObject(target, manifest);
    writes.inc({ action });
    log[action === "repair" || action === "adopt" ? "info" : "debug"](
      { work: work.name, object: describe(ref), action },
      "applied",
    );
    const dropped = droppedPaths(wanted.manifest, answer);
    return { written: (await watches.cacheOf(resource)).absorb(answer), dropped };
  }
}
