import { Counter } from "prom-client";
import { INTERPRETER_FAILED, InterpreterError } from "../../kube/kinds/failure.ts";
import { causeOf, hasStatus, isRejection, messageOf, TerminalError } from "../../kube/meta/errors.ts";
import { mayBeCustom, type ObjectRef } from "../../kube/meta/objects.ts";
import { lruCache } from "../../kube/runtime/cache.ts";
import { FIRST_CUSTOM_REJECTION_RETRY_MS, REJECTION_RETRY_MS } from "../timings.ts";
import { isConflict, isUntrusted, unreachedWebhook } from "./refusals.ts";

/** Why one manifest is not applied, or one object not removed. */
export interface Failure {
  /** Becomes the Applied condition's reason, so it is API: never reword one. */
  readonly reason: string;
  readonly message: string;
  /** Whether trying again can help while nothing that we watch changes. */
  readonly retry: boolean;
  /** Usually over in a moment: a Namespace or a CRD is on its way, or our view was stale. */
  readonly transient?: boolean;
  /** When a body that the server has rejected may be offered again. */
  readonly notBeforeMs?: number;
  /** Nothing has gone wrong so far: a hook runs, or a CRD or a webhook is starting. */
  readonly isWaiting?: boolean;
  /** The admission webhook that the API server could not call. */
  readonly unreachedWebhook?: string | undefined;
  /** That webhook runs, but the API server does not trust its certificate. */
  readonly isUntrusted?: boolean;
}

/** With the manifest or object that it is about. */
export type LabelledFailure = Failure & { readonly about: string };

/** The Work's ServiceAccount lacks a right in this cluster. */
export class AccountDenied extends Error {
  override readonly name = "AccountDenied";

  constructor(cause: unknown) {
    super("its ServiceAccount lacks a right in this cluster", { cause });
  }
}

export function waitingFor(reason: string, message: string): Failure {
  return { reason, message, retry: false, isWaiting: true };
}

export function failureOf(error: unknown): Failure {
  const message = messageOf(error);
  const terminal = causeOf(error, TerminalError);
  if (causeOf(error, AccountDenied)) return { reason: "AccountDenied", message, retry: true };
  if (causeOf(error, InterpreterError)) return { reason: INTERPRETER_FAILED, message, retry: true };
  if (isConflict(error)) return { reason: "Conflict", message, retry: true, transient: true };
  if (terminal || isRejection(error)) return { reason: "InvalidManifest", message, retry: false };
  return {
    reason: hasStatus(error, 403) ? "Forbidden" : "ApplyFailed",
    message,
    retry: true,
    transient: hasStatus(error, 404),
    unreachedWebhook: unreachedWebhook(error),
    isUntrusted: isUntrusted(error),
  };
}

const MAX_REMEMBERED = 10_000;

export interface Attempt {
  readonly ref: ObjectRef;
  /** Equal for two attempts that would end alike. */
  readonly circumstances: string;
  readonly failure: Failure;
}

/** The last failure of each object, which keeps a rejected body from being sent on every pass. */
export class FailureBackoff {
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
    const firstMs = mayBeCustom(attempt.ref) ? FIRST_CUSTOM_REJECTION_RETRY_MS : REJECTION_RETRY_MS;
    const holdMs =
      last?.circumstances === attempt.circumstances ? Math.min(2 * last.holdMs, REJECTION_RETRY_MS) : firstMs;
    const { retry } = attempt.failure;
    const failure = retry ? attempt.failure : { ...attempt.failure, notBeforeMs: nowMs + holdMs };
    this.#last.set(key, { ...attempt, failure, holdMs: retry ? firstMs / 2 : holdMs });
    return failure;
  }

  /** The rejection that another attempt would only repeat. */
  currentRejection(key: string, circumstances: string, nowMs: number = Date.now()): Failure | undefined {
    const last = this.#last.get(key);
    return last?.circumstances === circumstances && nowMs < (last.failure.notBeforeMs ?? 0) ? last.failure : undefined;
  }
}

/** The Applied condition's reasons, without those that only ask for patience. */
const ERROR_REASONS = [
  "AccountDenied",
  "AccountRequired",
  "AlreadyExists",
  "ApplyFailed",
  "Conflict",
  "Contested",
  "DeleteFailed",
  "FieldDropped",
  "Forbidden",
  "HookFailed",
  INTERPRETER_FAILED,
  "InvalidManifest",
  "OutsideNamespace",
  "OwnedByAnotherWork",
  "StoreFailed",
  "UnknownKind",
  // Usually over once a pod has started. If it is not, nothing else would raise an alert.
  "WaitingForWebhook",
];

const applyErrors = new Counter({
  name: "towline_apply_errors_total",
  help: "Objects that a pass over a Work could not apply or remove, by reason.",
  labelNames: ["reason"],
});

// `rate` cannot see the first increase of a series that did not exist before it.
for (const reason of ERROR_REASONS) applyErrors.inc({ reason }, 0);

export function countErrors(failures: readonly Failure[]): void {
  for (const { reason } of failures) if (ERROR_REASONS.includes(reason)) applyErrors.inc({ reason });
}
