import { ApiError, causeOf, hasStatus, isRejection, messageOf } from "../../kube/meta/errors.ts";
import { digObjects } from "../../kube/meta/json.ts";

/** Reads why the API server refused a write. It has no code for these causes, only its own wording. */

/** Our view was stale. A UID that no longer fits is refused as invalid, but says no more than that. */
export function isConflict(error: unknown): boolean {
  return hasStatus(error, 409) || (isRejection(error) && /metadata\.uid/.test(messageOf(error)));
}

/** A list repeats a key, which an apply cannot express. */
export function isRepeatedKey(error: unknown): boolean {
  return hasStatus(error, 400, 500) && /duplicate entries for key/.test(messageOf(error));
}

/** The object's managedFields name a version that its CRD no longer has. */
export function isDroppedVersion(error: unknown): boolean {
  return hasStatus(error, 400, 500) && /invalid group\/version/.test(messageOf(error));
}

/** The fields that failed validation, without list indexes. */
export function blamedPaths(error: unknown): string[] {
  const causes = hasStatus(error, 422) ? digObjects(causeOf(error, ApiError)?.subject, "causes") : [];
  return causes.map(({ field }) => String(field).replace(/\[\d+\]/g, ""));
}

const IMMUTABLE = /immutable|may not change|cannot change|may not be changed|updates to .* are forbidden/i;

export function isImmutable(error: unknown): boolean {
  return hasStatus(error, 422) && !blamedPaths(error).includes("metadata.uid") && IMMUTABLE.test(messageOf(error));
}

/** The name of the admission webhook that gave no answer. */
export function unreachedWebhook(error: unknown): string | undefined {
  return hasStatus(error, 500) ? /failed calling webhook "([^"]+)"/.exec(messageOf(error))?.[1] : undefined;
}

/** A webhook answered with a certificate that its caBundle does not vouch for. */
export function isUntrusted(error: unknown): boolean {
  return hasStatus(error, 500) && /x509: certificate signed by unknown authority/.test(messageOf(error));
}

/** The fields that are null where a custom kind's schema allows none. A create would have dropped them. */
export function refusedNulls(error: unknown): Set<string> {
  const causes = hasStatus(error, 422) ? digObjects(causeOf(error, ApiError)?.subject, "causes") : [];
  return new Set(
    causes
      .filter(({ message }) => /must be of type .*: "null"/.test(String(message)))
      .map(({ field }) => String(field)),
  );
}

/** The server blames this user's rights. A quota, Pod Security or a refusal to impersonate does not name the user. */
export function isDeniedTo(user: string, error: unknown): boolean {
  return hasStatus(error, 403) && messageOf(error).toLowerCase().includes(`user "${user}"`);
}
