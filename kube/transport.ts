import { setTimeout as sleep } from "node:timers/promises";
import { type Dispatcher, Pool, ProxyAgent } from "undici";
import { CredentialSource, type Credentials } from "./credentials.ts";
import { ApiError, truncate } from "./errors.ts";
import { isObject } from "./json.ts";
import type { KubeContext } from "./kubeconfig.ts";

export interface Request {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  readonly path: string;
  readonly query?: Readonly<Record<string, string | number | boolean | undefined>>;
  readonly body?: unknown;
  readonly contentType?: string;
  readonly accept?: string | undefined;
  /** The longest silence to put up with, and the longest time to spend on Retry-After. */
  readonly timeoutMs?: number;
  /** A long-lived response. It gets a connection of its own, which is pinged. */
  readonly stream?: boolean;
}

export interface TransportOptions {
  /** Also the field manager of every write that names none. */
  readonly userAgent: string;
  readonly pingIntervalMs?: number;
}

interface Pools {
  readonly credentials: Credentials;
  readonly calls: Dispatcher;
  readonly streams: Dispatcher;
}

const DEFAULT_TIMEOUT_MS = 30_000;
const MAX_CALL_CONNECTIONS = 32;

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

/** Pooled HTTP to one API server. */
export class Transport {
  readonly server: string;
  readonly #origin: string;
  readonly #prefix: string;
  readonly #context: KubeContext;
  readonly #options: TransportOptions;
  readonly #credentials: CredentialSource;
  #pools: Pools | undefined;

  constructor(context: KubeContext, options: TransportOptions) {
    const url = new URL(context.cluster.server);
    this.#origin = url.origin;
    this.#prefix = url.pathname.replace(/\/$/, "");
    this.server = this.#origin + this.#prefix;
    this.#context = context;
    this.#options = options;
    this.#credentials = new CredentialSource(context);
  }

  /** Resolves with the body of a 2xx answer, which the caller must consume. Any other answer is an ApiError. */
  async send(request: Request, signal: AbortSignal): Promise<Dispatcher.ResponseData["body"]> {
    const deadline = Date.now() + (request.timeoutMs ?? DEFAULT_TIMEOUT_MS);
    for (let attempt = 0; ; attempt++) {
      const { statusCode, headers, body } = await this.#sendOnce(request, signal);
      if (statusCode < 300) return body;
      const error = refusal(statusCode, await body.text());
      if (statusCode === 401 && attempt === 0) {
        this.#credentials.invalidate();
        continue;
      }
      const waitMs = Math.max(Number(headers["retry-after"] ?? Number.NaN) * 1000, 100);
      if ((statusCode !== 429 && statusCode < 500) || !(Date.now() + waitMs < deadline)) throw error;
      await sleep(waitMs, undefined, { signal });
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.#pools?.calls.destroy(), this.#pools?.streams.destroy()]);
  }

  async #sendOnce(request: Request, signal: AbortSignal): Promise<Dispatcher.ResponseData> {
    const credentials = await this.#credentials.get();
    signal.throwIfAborted();
    const { user } = this.#context;
    const timeoutMs = request.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    const body = request.body === undefined ? undefined : JSON.stringify(request.body);
    try {
      return await this.#poolsFor(credentials)[request.stream ? "streams" : "calls"].request({
        origin: this.#origin,
        method: request.method,
        path: this.#prefix + request.path + queryString(request.query),
        headers: {
          accept: request.accept ?? "application/json",
          "user-agent": this.#options.userAgent,
          "content-type": body && (request.contentType ?? "application/json"),
          authorization: credentials.authorization,
          "impersonate-user": user.as,
          "impersonate-group": user["as-groups"],
        },
        body,
        headersTimeout: timeoutMs,
        bodyTimeout: timeoutMs,
        signal,
      });
    } catch (cause) {
      throw signal.aborted ? cause : new Error(`cannot reach ${this.server}`, { cause });
    }
  }

  #poolsFor(credentials: Credentials): Pools {
    const old = this.#pools;
    if (old && (["ca", "cert", "key"] as const).every((part) => old.credentials[part] === credentials[part]))
      return old;
    // Requests under way finish on the old connections.
    for (const pool of old ? [old.calls, old.streams] : []) pool.close().catch(() => {});
    this.#pools = {
      credentials,
      // HTTP/1.1 costs both ends less per call; HTTP/2 has the pings that expose a dead watch.
      calls: this.#open(credentials, { allowH2: false, connections: MAX_CALL_CONNECTIONS, keepAliveTimeout: 60_000 }),
      streams: this.#open(credentials, { h2Options: { pingInterval: this.#options.pingIntervalMs ?? 5_000 } }),
    };
    return this.#pools;
  }

  #open({ ca, cert, key }: Credentials, options: Pool.Options): Dispatcher {
    const { cluster } = this.#context;
    const tls = {
      ca,
      cert,
      key,
      rejectUnauthorized: !cluster["insecure-skip-tls-verify"],
      ...(cluster["tls-server-name"] && { servername: cluster["tls-server-name"] }),
    };
    return cluster["proxy-url"]
      ? new ProxyAgent({ ...options, uri: cluster["proxy-url"], requestTls: tls })
      : new Pool(this.#origin, { ...options, connect: tls });
  }
}
