import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import type { Access, TokenAccess } from "./kubeconfig.ts";

export interface WatchEvent<T> {
  readonly type: "ADDED" | "MODIFIED" | "DELETED";
  readonly object: T;
}

export class ApiError extends Error {
  override readonly name = "ApiError";
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

const SILENCE_LIMIT_MS = 60_000;
/** An API server closes a connection that has lain idle for 90 s, and a request sent at that moment is lost. */
const IDLE_LIMIT_MS = 60_000;
const WATCH_SECONDS = 30;

/**
 * A plain JSON client for one of the fleet's API servers. It shares no code with the product's client,
 * so tests can use it as an independent witness, and it runs on Node 20.
 */
export class Api {
  readonly server: string;
  readonly #agent: Agent;
  readonly #authorization: { readonly authorization?: string };

  constructor(access: Access | TokenAccess, idleLimitMs: number = IDLE_LIMIT_MS) {
    this.server = access.server;
    const identity = "token" in access ? {} : { cert: access.cert, key: access.key };
    this.#agent = new Agent({ keepAlive: true, timeout: idleLimitMs, ca: access.ca, ...identity });
    this.#authorization = "token" in access ? { authorization: `Bearer ${access.token}` } : {};
  }

  /** The body of a successful reply; any other rejects with an `ApiError`. */
  async text(method: string, path: string, body?: object, contentType?: string): Promise<string> {
    return text(await this.#open(method, path, body, contentType));
  }

  /** Undefined if there is no such object. */
  async get<T>(path: string): Promise<T | undefined> {
    const reply = await this.text("GET", path).catch(unlessNotFound);
    return reply === undefined ? undefined : JSON.parse(reply);
  }

  async create<T>(collection: string, object: object): Promise<T> {
    return JSON.parse(await this.text("POST", collection, object));
  }

  async patch<T>(path: string, patch: object, style: "merge" | "strategic-merge" | "json" = "merge"): Promise<T> {
    return JSON.parse(await this.text("PATCH", path, patch, `application/${style}-patch+json`));
  }

  /** Succeeds also if there is no such object. */
  async delete(path: string, options?: object): Promise<void> {
    await this.text("DELETE", path, options).catch(unlessNotFound);
  }

  /** The changes to a collection after `resourceVersion`, until the server ends the watch. */
  async *watch<T>(collection: string, resourceVersion: string): AsyncGenerator<WatchEvent<T>> {
    const query = `watch=1&resourceVersion=${resourceVersion}&timeoutSeconds=${WATCH_SECONDS}`;
    const reply = await this.#open("GET", `${collection}?${query}`);
    try {
      for await (const line of createInterface({ input: reply })) {
        const event = JSON.parse(line);
        if (event.type === "ERROR") throw new ApiError(event.object.code, event.object.message);
        yield event;
      }
    } finally {
      reply.destroy();
    }
  }

  close(): void {
    this.#agent.destroy();
  }

  async #open(method: string, path: string, body?: object, contentType = "application/json"): Promise<IncomingMessage> {
    const payload = body === undefined ? "" : JSON.stringify(body);
    // Without a stated length, Node sends the body of a DELETE unframed.
    const headers = {
      "content-type": contentType,
      "content-length": Buffer.byteLength(payload),
      ...this.#authorization,
    };
    const reply = await new Promise<IncomingMessage>((resolve, reject) => {
      const call = request(
        this.server + path,
        { method, headers, agent: this.#agent, timeout: SILENCE_LIMIT_MS },
        resolve,
      );
      call.on("timeout", () => call.destroy(new Error(`${method} ${path}: no answer`)));
      call.on("error", reject).end(payload);
    });
    const status = reply.statusCode ?? 0;
    if (status < 300) return reply;
    throw new ApiError(status, `${method} ${path}: HTTP ${status}: ${(await text(reply)).trim().slice(0, 1000)}`);
  }
}

function unlessNotFound(error: unknown): undefined {
  if (error instanceof ApiError && error.status === 404) return undefined;
  throw error;
}
