import { mayBeCustom, type ObjectRef } from "../../kube/meta/objects.ts";
import { lruCache } from "../../kube/runtime/cache.ts";
import type { Failure } from "./failure.ts";

/** A rejection may depend on the member's state, as when a node port is taken, so the body is offered again this soon. */
const MAX_HOLD_MS = 45_000;
/** A custom kind's schema may be a moment behind the resource that needs it, so its holds start short and double. */
const FIRST_CUSTOM_HOLD_MS = 1_000;
const MAX_REMEMBERED = 10_000;

export interface Attempt {
  readonly ref: ObjectRef;
  /** Equal for two attempts that would end alike. */
  readonly circumstances: string;
  readonly failure: Failure;
}

/** The last failure of each object, which keeps a rejected body from being sent on every pass. */
export class FailureMemory {
  readonly #last = lruCache<Attempt & { readonly holdMs: number }>(MAX_REMEMBERED);

  has(key: string): boolean {
    return this.#last.has(key);
  }

  forget(key: string): void {
    this.#last.delete(key);
  }

  /** Returns the failure, with `notBeforeMs` where it is a rejection. */
  remember(key: string, attempt: Attempt, nowMs: number = Date.now()): Failure {
    const last = this.#last.get(key);
    const firstMs = mayBeCustom(attempt.ref) ? FIRST_CUSTOM_HOLD_MS : MAX_HOLD_MS;
    const holdMs = last?.circumstances === attempt.circumstances ? Math.min(2 * last.holdMs, MAX_HOLD_MS) : firstMs;
    const { retry } = attempt.failure;
    const failure = retry ? attempt.failure : { ...attempt.failure, notBeforeMs: nowMs + holdMs };
    this.#last.set(key, { ...attempt, failure, holdMs: retry ? firstMs / 2 : holdMs });
    return failure;
  }

  /** The rejection that another attempt would only repeat. */
  standingRejection(key: string, circumstances: string, nowMs: number = Date.now()): Failure | undefined {
    const last = this.#last.get(key);
    return last?.circumstances === circumstances && nowMs < (last.failure.notBeforeMs ?? 0) ? last.failure : undefined;
  }
}
