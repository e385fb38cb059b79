import { setTimeout as sleep } from "node:timers/promises";
import type { Dispatcher } from "undici";
import { ApiError, truncate } from "../meta/errors.ts";
import { isObject } from "../meta/json.ts";
import { unlessAborted } from "../meta/timing.ts";
import { CredentialSource, type Credentials } from "./credentials.ts";
import { impersonationHeaders } from "./impersonation.ts";
import type { KubeContext } from "./kubeconfig.ts";
import { Pools } from "./pools.ts";
import { withoutSecrets } from "./secret-refusals.ts";

export interface Request {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  readonly path: string;
  readonly query?: Readonly<Record<string, string | number | boolean | undefined>>;
  readonly body?: unknown;
  readonly contentType?: string;
  readonly accept?: string | undefined;
  /** The longest silence to put up with, and the longest time to spend on Retry-After. */
  readonly timeoutMs?: number;
  /** A long-lived response. It travels apart from calls, on a connection that is pinged. */
  readonly stream?: boolean;
  /** Once the response has begun, it may be silent for any time. */
  readonly quiet?: boolean;
  /** The user to impersonate, in place of any that the kubeconfig names. */
  readonly as?: string;
}

export interface TransportOptions {
  /** Also the field manager of every write that names none. */
  readonly userAgent: string;
  readonly pingIntervalMs?: number;
}

const DEFAULT_TIMEOUT_MS = 30_000;
const DEFAULT_PING_INTERVAL_MS = 5_000;

function refusal(status: number, text: string): ApiError {
  try {
    const body: unknown = JSON.parse(text);
    if (isObject(body)) return new ApiError(status, body);
  } catch {
    // A proxy or the server's own router answers in plain text.
  }
  return new ApiError(status, { message: `HTTP ${status} ${truncate(text.trim(), 200)}` });
}

function queryString(query: Request["query"]): string {
  let text = "";
  for (const [key, value] of Object.entries(query ?? {})) {
    if (value !== undefined) text += `${text ? "&" : "?"}${key}=${encodeURIComponent(value)}`;
  }
  return text;
}

/** By default the server decodes a body strictly, a second time for an apply, only to send warnings that we never read. */
const UNCHECKED = { fieldValidation: "Ignore" };

/** Pooled HTTP to one API server. */
export class Transport {
  readonly server: string;
  readonly #origin: string;
  readonly #prefix: string;
  readonly #impersonation: Readonly<Record<string, string>>;
  readonly #options: TransportOptions;
  readonly #credentials: CredentialSource;
  readonly #pools: Pools;

  constructor(context: KubeContext, options: TransportOptions) {
    const url = new URL(context.cluster.server);
    this.#origin = url.origin;
    this.#prefix = url.pathname.replace(/\/$/, "");
    this.server = this.#origin + this.#prefix;
    this.#impersonation = impersonationHeaders(context.user);
    this.#options = options;
    this.#credentials = new CredentialSource(context);
    this.#pools = new Pools(context.cluster, options.pingIntervalMs ?? DEFAULT_PING_INTERVAL_MS);
  }

  /** Resolves with the body of a 2xx answer, which the caller must consume. Any other answer is an ApiError. */
  async send(request: Request, signal: AbortSignal): Promise<Dispatcher.ResponseData["body"]> {
    const deadline = Date.now() + (request.timeoutMs ?? DEFAULT_TIMEOUT_MS);
    for (let renewed = false; ; ) {
      const credentials = await unlessAborted(this.#credentials.get(), signal);
      const { statusCode, headers, body } = await this.#sendOnce(request, credentials, signal);
      if (statusCode < 300) return body;
      const error = withoutSecrets(refusal(statusCode, await body.text()), request.path);
      if (statusCode === 401 && !renewed) {
        renewed = true;
        this.#credentials.invalidate(credentials);
        continue;
      }
      const waitMs = Math.max(Number(headers["retry-after"] ?? Number.NaN) * 1000, 100);
      if ((statusCode !== 429 && statusCode < 500) || !(Date.now() + waitMs < deadline)) throw error;
      await sleep(waitMs, undefined, { signal });
    }
  }

  close(): Promise<void> {
    return this.#pools.destroy();
  }

  async #sendOnce(request: Request, credentials: Credentials, signal: AbortSignal): Promise<Dispatcher.ResponseData> {
    signal.throwIfAborted();
    const timeoutMs = request.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    const body = request.body === undefined ? undefined : JSON.stringify(request.body);
    const pool = this.#pools.get(
      request.stream ? "streams" : request.method === "POST" ? "creates" : "calls",
      credentials,
    );
    const attempt = new AbortController();
    const abort = (): void => attempt.abort(signal.reason);
    signal.addEventListener("abort", abort);
    // undici's headersTimeout would not count the wait for a connection.
    const timer = setTimeout(() => attempt.abort(new Error(`no answer within ${timeoutMs} ms`)), timeoutMs);
    try {
      const response = await pool.request({
        origin: this.#origin,
        method: request.method,
        path: this.#prefix + request.path + queryString(body ? { ...UNCHECKED, ...request.query } : request.query),
        headers: {
          accept: request.accept ?? "application/json",
          "user-agent": this.#options.userAgent,
          "content-type": body && (request.contentType ?? "application/json"),
          authorization: credentials.authorization,
          ...(request.as ? impersonationHeaders({ as: request.as }) : this.#impersonation),
        },
        body,
        headersTimeout: 0,
        bodyTimeout: request.quiet ? 0 : timeoutMs,
        signal: attempt.signal,
      });
      response.body.once("close", () => signal.removeEventListener("abort", abort));
      response.body.once("error", (error) => {
        // An AbortError says that the reader left early.
        if (!signal.aborted && error.name !== "AbortError") this.#pools.reportBroken(pool);
      });
      return response;
    } catch (cause) {
      signal.removeEventListener("abort", abort);
      if (signal.aborted) throw cause;
      this.#pools.reportBroken(pool);
      throw new Error(`cannot reach ${this.server}`, { cause });
    } finally {
      clearTimeout(timer);
    }
  }
}
