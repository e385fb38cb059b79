import { ApiError, causeOf, hasStatus, messageOf, truncate } from "../../../kube/meta/errors.ts";
import { explained, hasCode, isTransient } from "../connection.ts";
import type { Problem } from "./wire.ts";

const MAX_MESSAGE = 2_000;

/** A failure that a procedure finds by itself, such as an action whose preview is out of date. */
export class ProblemError extends Error {
  override readonly name = "ProblemError";
  readonly kind: Problem["kind"];

  constructor(kind: Problem["kind"], message: string, options?: ErrorOptions) {
    super(message, options);
    this.kind = kind;
  }
}

function kindOf(error: unknown): Problem["kind"] {
  if (hasCode(error, "PERMISSION_DENIED") || hasStatus(error, 403)) return "denied";
  if (hasCode(error, "NOT_FOUND") || hasStatus(error, 404)) return "not-found";
  if (hasCode(error, "ABORTED") || hasStatus(error, 409)) return "conflict";
  if (isTransient(error) || hasCode(error, "UNAUTHENTICATED")) return "unavailable";
  return [401, 429, 502, 503, 504].includes(causeOf(error, ApiError)?.status ?? 0) ? "unavailable" : "failed";
}

/** What the page is told of an error from the hub, its API server or a procedure. */
export function problemOf(error: unknown): Problem {
  const kind = causeOf(error, ProblemError)?.kind ?? kindOf(error);
  return { kind, message: truncate(messageOf(kind === "denied" ? error : explained(error)), MAX_MESSAGE) };
}
