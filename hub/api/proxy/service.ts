/**
 * This folder serves each member's Kubernetes API at /clusters/NAME. This file decides who may pass and logs it,
 * request.ts says what passes, and exchange.ts moves the bytes to a channel on the cluster's stream.
 */

import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { TLSSocket } from "node:tls";
import { Metadata, status } from "@grpc/grpc-js";
import { Counter, Gauge } from "prom-client";
import { listHeaders, ProxyError } from "../../../kube/api/proxy.ts";
import { truncate } from "../../../kube/meta/errors.ts";
import { aborted, unlessAborted } from "../../../kube/meta/timing.ts";
import type { Logger } from "../../../kube/telemetry/log.ts";
import type { AgentChannels } from "../../gateway/agent-channels.ts";
import type { Callers, User, UserCall } from "../../server/callers.ts";
import { toStatus } from "../../server/handlers.ts";
import type { Uses } from "../../state/state.ts";
import { PROXY_HTTP_TIMEOUTS } from "../../timings.ts";
import { requireOnCluster } from "../sight.ts";
import { endingFor } from "./endings.ts";
import { Exchange, responseOn } from "./exchange.ts";
import { headFor, type Received, responseHeaders, rightFor, routeOf } from "./request.ts";

type ProxyContext = Uses<"catalog" | "clusters"> & { readonly callers: Callers; readonly channels: AgentChannels };

/** Open at one replica. A cluster's own limit is in kube/api/channels.ts. */
const MAX_OPEN = { inAll: 1_000, forUser: 256 } as const;
const HTTP_CODES: Partial<Record<status, number>> = {
  [status.UNAUTHENTICATED]: 401,
  [status.PERMISSION_DENIED]: 403,
  [status.RESOURCE_EXHAUSTED]: 429,
};

const openRequests = new Gauge({
  name: "towline_proxy_connections",
  help: "Requests to members' API servers that are open at this replica.",
});
const requests = new Counter({
  name: "towline_proxy_requests_total",
  help: "Requests to members' API servers, by result (answered, refused, failed or abandoned).",
  labelNames: ["result"],
});
for (const result of ["answered", "refused", "failed", "abandoned"]) requests.inc({ result }, 0);

/** Shows a request's credentials to `Callers` as a gRPC call would. */
function asCall({ socket, headers: { authorization = "" } }: IncomingMessage): UserCall {
  const certificate = (socket as TLSSocket).authorized ? (socket as TLSSocket).getPeerCertificate() : undefined;
  const metadata = new Metadata();
  if (/^[ -~]+$/.test(authorization)) metadata.set("authorization", authorization);
  return { metadata, getAuthContext: () => (certificate?.raw ? { sslPeerCertificate: certificate } : {}) };
}

function toProxyError(error: unknown, log: Logger): ProxyError {
  if (error instanceof ProxyError) return error;
  const { code, details } = toStatus(error, log);
  return new ProxyError(HTTP_CODES[code] ?? 503, details);
}

/** An agent does not say which cluster it speaks for, and may give any code. */
function fromCluster(cluster: string, error: unknown): unknown {
  if (!(error instanceof ProxyError)) return error;
  return new ProxyError(
    error.code >= 400 && error.code < 600 ? error.code : 502,
    `cluster "${cluster}": ${error.message}`,
  );
}

export class ProxyService {
  readonly #hub: ProxyContext;
  readonly #http = createServer(PROXY_HTTP_TIMEOUTS);
  readonly #openByUser = new Map<string, number>();
  #open = 0;

  constructor(hub: ProxyContext) {
    this.#hub = hub;
    this.#http.on("request", (request, response) => void this.#serve(request, response, ""));
    this.#http.on("upgrade", (request, socket, early) => {
      try {
        void this.#serve(request, responseOn(request, early), request.headers.upgrade ?? "");
      } catch {
        // The socket is still busy with the response to an earlier request.
        socket.destroy();
      }
    });
    // Node enforces the timeouts only from this event on, and this server has no port of its own.
    this.#http.emit("listening");
  }

  accept(socket: TLSSocket): void {
    this.#http.emit("connection", socket);
  }

  /** Never rejects. */
  async #serve(request: IncomingMessage, response: ServerResponse, upgrade: string): Promise<void> {
    const { callers, channels, clusters, log } = this.#hub;
    const { method = "", url = "", headersDistinct } = request;
    const received: Received = { method, url, upgrade, headers: listHeaders(headersDistinct) };
    const route = routeOf(url);
    const exchange = new Exchange(request, response);
    const { signal } = exchange;
    // The query is left out, since that of an exec holds the command.
    const path = truncate((route?.target ?? url).replace(/\?.*/, ""), 1_000);
    const entry = { user: "", cluster: route?.cluster, method, path, upgrade: upgrade !== "" };
    const record = (result: string, outcome: object): void => {
      requests.inc({ result });
      // Anyone can send a request, and must not thereby fill the log.
      log[entry.user ? "info" : "debug"]({ ...entry, result, ...outcome }, "proxy request");
    };
    try {
      const call = asCall(request);
      const user = await callers.authenticate(call);
      entry.user = user.username;
      if (!route) throw new ProxyError(404, "the hub serves each cluster's Kubernetes API at /clusters/NAME");
      const { cluster } = route;
      const head = headFor(received, route, user);
      const right = { ...rightFor(cluster, head), name: cluster };
      const authorise = (caller: User): Promise<void> => requireOnCluster(this.#hub, callers, caller, right);
      await authorise(user);
      if (!clusters.get(cluster)) throw new ProxyError(404, `there is no cluster "${cluster}"`);
      this.#countUntil(signal, user.username);

      const blame = (error: unknown): Promise<never> => Promise.reject(fromCluster(cluster, error));
      const channel = await channels.open(cluster, head).catch(blame);
      exchange.attach(channel, head.hasBody && !upgrade);
      const pass = async (): Promise<void> => {
        const answer = await channel.response;
        signal.throwIfAborted();
        if (channel.destroyed) throw channel.errored ?? new ProxyError(502, "the response was cut short");
        exchange.respond(channel, answer.code, responseHeaders(cluster, upgrade, answer), endingFor(head, answer));
        record("answered", { code: answer.code });
        await unlessAborted(new Promise((resolve) => channel.once("close", resolve)), signal);
        throw channel.errored ?? new ProxyError(502, "the response was cut short");
      };
      await Promise.race([pass().catch(blame), callers.keepChecking(call, [], signal, authorise)]);
      if (!response.headersSent) record("abandoned", {});
    } catch (cause) {
      if (signal.aborted) return void (response.headersSent || record("abandoned", {}));
      const error = toProxyError(cause, log);
      const outcome = { code: error.code, error: error.message };
      if (response.headersSent) log.info({ ...entry, ...outcome }, "proxy request cut short");
      else record(error.code < 500 ? "refused" : "failed", outcome);
      exchange.fail(error, route?.target);
    }
  }

  /** Throws a ProxyError where one more would be too many. */
  #countUntil(signal: AbortSignal, user: string): void {
    signal.throwIfAborted();
    if ((this.#openByUser.get(user) ?? 0) >= MAX_OPEN.forUser) {
      throw new ProxyError(429, `user "${user}" may have at most ${MAX_OPEN.forUser} connections to clusters open`);
    }
    if (this.#open >= MAX_OPEN.inAll) {
      throw new ProxyError(429, `a hub replica has at most ${MAX_OPEN.inAll} connections to clusters open`);
    }
    const count = (change: number): void => {
      const open = (this.#openByUser.get(user) ?? 0) + change;
      if (open > 0) this.#openByUser.set(user, open);
      else this.#openByUser.delete(user);
      this.#open += change;
      openRequests.set(this.#open);
    };
    count(1);
    void aborted(signal).then(() => count(-1));
  }
}
