import http, { type ClientRequest, type OutgoingHttpHeaders } from "node:http";
import https from "node:https";
import { type ConnectionOptions, connect } from "node:tls";
import { CredentialSource, isPlainHttp } from "./credentials.ts";
import type { KubeContext } from "./kubeconfig.ts";
import { forwardingUrl, proxyFor, targetOf } from "./proxies.ts";
import { openTunnel } from "./tunnel.ts";

/** An API server closes a connection that has lain idle for 90 s, and a request sent at that moment is lost. */
const IDLE_MS = 30_000;
const IDLE_CONNECTIONS = 8;

/**
 * Sends other people's requests to one API server, as they are: nothing is parsed, retried or redirected. Each has an
 * HTTP/1.1 connection to itself while it lasts, which may be upgraded.
 */
export class Forwarder {
  readonly #context: KubeContext;
  readonly #credentials: CredentialSource;
  readonly #protocol: typeof http | typeof https;
  readonly #connections: http.Agent;

  constructor(context: KubeContext) {
    const server = new URL(context.cluster.server);
    const proxy = proxyFor(server, context.cluster["proxy-url"]);
    const forwarding = proxy && forwardingUrl(server, proxy);
    this.#context = context;
    this.#credentials = new CredentialSource(context);
    this.#protocol = isPlainHttp(server.href) ? http : https;
    this.#connections = new this.#protocol.Agent({
      keepAlive: true,
      timeout: IDLE_MS,
      maxFreeSockets: IDLE_CONNECTIONS,
      ...(forwarding && { proxyEnv: { HTTP_PROXY: forwarding } }),
    });
    if (!proxy || forwarding) return;
    this.#connections.createConnection = (options, done) => {
      openTunnel(proxy, targetOf(server))
        .opened.then((socket) =>
          this.#protocol === https ? connect({ ...(options as ConnectionOptions), socket }) : socket,
        )
        .then(
          (socket) => done?.(null, socket),
          (error: Error) => done?.(error, undefined as never),
        );
      return undefined;
    };
  }

  /** Begins a request under our own credentials. The caller ends it. `target` is a path, with its query. */
  async begin(method: string, target: string, headers: OutgoingHttpHeaders): Promise<ClientRequest> {
    const { cluster, user } = this.#context;
    // Impersonation does not nest, so the request would escape the limits of the user whom we are meant to act as.
    if (user.as) throw new Error("the agent's kubeconfig impersonates a user already");
    const credentials = await this.#credentials.get();
    const { authorization, ...tls } = credentials;
    const server = new URL(cluster.server);
    const request = this.#protocol.request(server, {
      ...tls,
      agent: this.#connections,
      rejectUnauthorized: !cluster["insecure-skip-tls-verify"],
      ...(cluster["tls-server-name"] && { servername: cluster["tls-server-name"] }),
      method,
      path: server.pathname.replace(/\/$/, "") + target,
      headers: { ...headers, ...(authorization && { authorization }) },
    });
    return request.once("response", ({ statusCode }) => {
      if (statusCode === 401) this.#credentials.invalidate(credentials);
    });
  }
}
