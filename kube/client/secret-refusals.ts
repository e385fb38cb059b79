import { ApiError } from "../meta/errors.ts";
import { digObjects } from "../meta/json.ts";

/**
 * An admission policy or webhook is shown a Secret's old and new values, and may quote them in any encoding. No search
 * can find them all. So a refusal about a Secret keeps only the words that the API server is known to write itself.
 */

const SECRETS_PATH = /^\/api\/v1\/(namespaces\/[^/]+\/)?secrets(\/|$)/;
const HIDDEN = "[hidden]";

/** How the server's own sentence begins. A policy's or webhook's words can only come after one of these. */
const FORBIDDEN = /(?:secrets(?: "[^"]*")? is forbidden: )/.source;
const INTERNAL = /(?:Internal error occurred: )?/.source;

/** The server's own words, which say who refused or where. What follows them may quote a value. */
const OWN_START = [
  `${INTERNAL}admission webhook "[^"]*" denied the request`,
  `${INTERNAL}failed calling webhook "[^"]*"`,
  `${FORBIDDEN}?(?:Validating|Mutating)AdmissionPolicy '[^']*'(?: with binding '[^']*')? denied request`,
  `${FORBIDDEN}?policy ["'][^"']*["'](?: with binding ["'][^"']*["'])? denied request`,
  String.raw`failed to create typed patch object(?: \([^)]*\): (?:errors:\s+)?[-\w./]+: (?:expected \w+|field not declared in schema))?`,
].map((source) => new RegExp(`^${source}`));

/** Messages that hold no value from start to end. */
const OWN_WHOLE = [
  `${FORBIDDEN}(?:User "|exceeded quota: |status unknown for quota: |unable to create new content in namespace )`,
  'serviceaccounts "[^"]*" is forbidden: User "[^"]*" cannot impersonate ',
  `(?:secrets|namespaces) "[^"]*" (?:not found|already exists)$`,
  "Operation cannot be fulfilled on [sS]ecrets? ",
  String.raw`(?:error decoding from json: )?illegal base64 data at input byte \d+$`,
  "(?:Unauthorized$|Too many requests|Request entity too large|Timeout: |etcdserver: |rpc error: code = ResourceExhausted )",
].map((source) => new RegExp(`^${source}`));

/** Validation quotes no value for these flaws, and the value of these fields is no secret. */
const VALUELESS = /^FieldValue(Required|Forbidden|TooLong|TooMany)$/;
const OPEN_FIELD = /^(type|immutable|metadata\.(name|namespace|uid|resourceVersion|labels|finalizers))\b/;

function safeMessage({ status, message, subject }: ApiError): string {
  for (const pattern of OWN_START) {
    const [start] = pattern.exec(message) ?? [];
    if (start) return start === message ? start : `${start}: ${HIDDEN}`;
  }
  if (OWN_WHOLE.some((pattern) => pattern.test(message))) return message;
  const [invalid] = /^Secret "[^"]*" is invalid: /.exec(message) ?? [];
  if (!invalid) return `the API server answered HTTP ${status} about a Secret: ${HIDDEN}`;
  const flaws = digObjects(subject, "causes").map(({ field, reason, message: why }) => {
    const isSafe = VALUELESS.test(String(reason)) || OPEN_FIELD.test(String(field));
    return `${field}: ${isSafe ? why : `Invalid value: ${HIDDEN}`}`;
  });
  return invalid + (flaws.join(", ") || HIDDEN);
}

/** The refusal of a request to a path, with nothing in it that could be a Secret's value. */
export function withoutSecrets(refusal: ApiError, path: string): ApiError {
  if (!SECRETS_PATH.test(path)) return refusal;
  const { status, reason, subject } = refusal;
  const { name, kind } = subject;
  const details = { ...(name !== undefined && { name }), ...(kind !== undefined && { kind }) };
  return new ApiError(status, { message: safeMessage(refusal), reason, details });
}
