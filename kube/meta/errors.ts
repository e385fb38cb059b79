/** The API server answered, and said no. The message is the server's own. */
export class ApiError extends Error {
  override readonly name = "ApiError";
  readonly status: number;
  readonly reason: string;
  /** The object that the server was speaking of. A 404 without one is about the URL, not about an object. */
  readonly subject: { readonly name?: string; readonly kind?: string };

  constructor(status: number, body: { message?: string; reason?: string; details?: ApiError["subject"] }) {
    super(body.message || `HTTP ${status}`);
    this.status = status;
    this.reason = body.reason ?? "";
    this.subject = body.details ?? {};
  }
}

/** A failure that backoff cannot cure. The key waits for its next event. */
export class TerminalError extends Error {
  override readonly name = "TerminalError";
  /** Becomes a condition's reason, so it is API: never reword one. */
  readonly reason: string;

  constructor(reason: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}

/** Finds an error of one class under any wrapping. */
export function causeOf<T extends Error>(error: unknown, type: new (...args: never[]) => T): T | undefined {
  for (let link = error; link instanceof Error; link = link.cause) {
    if (link instanceof type) return link;
  }
  return undefined;
}

export function hasStatus(error: unknown, ...statuses: readonly number[]): boolean {
  return statuses.includes(causeOf(error, ApiError)?.status ?? 0);
}

/** A rejection handler that turns the given statuses into `undefined`. */
export function ignoring(...statuses: readonly number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasStatus(error, ...statuses)) throw error;
    return undefined;
  };
}

const PERMANENT_500 = /failed to create typed patch object|too large|larger than max/;

/** Whether the server will refuse the same body again. 403 and 404 are not: a quota or a CRD may be on its way. */
export function isRejection(error: unknown): boolean {
  const refusal = causeOf(error, ApiError);
  if (!refusal) return false;
  return [400, 413, 422].includes(refusal.status) || (refusal.status === 500 && PERMANENT_500.test(refusal.message));
}

/** One line that holds every cause. */
export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const own = error instanceof AggregateError && !error.message ? messageOf(error.errors[0]) : error.message;
  const cause = error.cause === undefined ? "" : messageOf(error.cause);
  return (cause && !own.includes(cause) ? `${own}: ${cause}` : own).replace(/\s+/g, (gap) =>
    gap.includes("\n") ? " " : gap,
  );
}

export function truncate(text: string, maxLength: number): string {
  return text.length <= maxLength ? text : `${text.slice(0, maxLength - 1).toWellFormed()}…`;
}
