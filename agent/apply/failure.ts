import { causeOf, hasStatus, isRejection, messageOf, TerminalError } from "../../kube/meta/errors.ts";
import { isConflict } from "./refusals.ts";

/** Why one manifest is not applied, or one object not removed. */
export interface Failure {
  /** Becomes the Applied condition's reason, so it is API: never reword one. */
  readonly reason: string;
  readonly message: string;
  /** Whether trying again can help while nothing that we watch changes. */
  readonly retry: boolean;
  /** Usually over in a moment: a Namespace or a CRD is on its way, or our view was stale. */
  readonly passing?: boolean;
  /** When a body that the server has rejected may be offered again. */
  readonly notBeforeMs?: number;
}

export function failureOf(error: unknown): Failure {
  const message = messageOf(error);
  const terminal = causeOf(error, TerminalError);
  if (isConflict(error)) return { reason: "Conflict", message, retry: true, passing: true };
  if (terminal || isRejection(error)) return { reason: "InvalidManifest", message, retry: false };
  return {
    reason: hasStatus(error, 403) ? "Forbidden" : "ApplyFailed",
    message,
    retry: true,
    passing: hasStatus(error, 404),
  };
}
