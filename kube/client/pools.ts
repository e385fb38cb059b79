import { createSecureContext } from "node:tls";
import { buildConnector, type Dispatcher, Pool, ProxyAgent } from "undici";
import type { Credentials } from "./credentials.ts";
import type { ClusterEntry } from "./kubeconfig.ts";
import { forwardingUrl, type ProxyServer, proxyFor, targetOf } from "./proxies.ts";
import { openTunnel } from "./tunnel.ts";

/** Creates come in bursts. With connections of their own, they hold up no edit and no Lease. */
type Use = "calls" | "creates" | "streams";

export const MAX_CALL_CONNECTIONS = 32;

/** Opens each connection through a tunnel. `secure` then adds TLS, for a server that has it. */
function through(proxy: ProxyServer, server: URL, secure: buildConnector.connector): buildConnector.connector {
  return (options, done) => {
    const { socket, opened } = openTunnel(proxy, targetOf(server));
    opened
      .then((httpSocket) =>
        server.protocol === "https:" ? secure({ ...options, httpSocket }, done) : done(null, httpSocket),
      )
      .catch((error: Error) => done(error, null));
    // undici destroys it when the pool is destroyed first.
    return socket;
  };
}

/** The connections to one API server. They are replaced when certificates change, and when they may be dead. */
export class Pools {
  readonly #cluster: ClusterEntry;
  readonly #options: Record<Use, Pool.Options>;
  readonly #current = new Map<Use, Dispatcher>();
  /** Also those that are finishing their last requests. */
  readonly #all = new Set<Dispatcher>();
  #credentials: Credentials = {};
  #destroyed = false;

  constructor(cluster: ClusterEntry, pingIntervalMs: number) {
    this.#cluster = cluster;
    const calls = { allowH2: false, connections: MAX_CALL_CONNECTIONS, keepAliveTimeout: 60_000 };
    // HTTP/1.1 costs both ends less per call; HTTP/2 has the pings that expose a dead watch.
    this.#options = {
      calls,
      creates: calls,
      streams: { h2Options: { pingInterval: pingIntervalMs } },
    };
  }

  get(use: Use, credentials: Credentials): Dispatcher {
    if (this.#destroyed) throw new Error("the client is closed");
    if ((["ca", "cert", "key"] as const).some((part) => this.#credentials[part] !== credentials[part])) {
      this.#credentials = credentials;
      for (const each of [...this.#current.keys()]) this.#retire(each);
    }
    const pool = this.#current.get(use) ?? this.#open(this.#options[use]);
    this.#current.set(use, pool);
    this.#all.add(pool);
    return pool;
  }

  /**
   * Whatever broke one connection may have silenced the idle ones too. Those for calls are not pinged, so each would
   * cost some call its whole deadline.
   */
  reportBroken(pool: Dispatcher): void {
    if (![...this.#current.values()].includes(pool)) return;
    this.#retire("calls");
    this.#retire("creates");
  }

  async destroy(): Promise<void> {
    this.#destroyed = true;
    await Promise.all([...this.#all].map((pool) => pool.destroy()));
  }

  /** Requests under way finish on the old connections. */
  #retire(use: Use): void {
    const pool = this.#current.get(use);
    this.#current.delete(use);
    const forget = (): unknown => pool && this.#all.delete(pool);
    pool?.close().then(forget, forget);
  }

  #open(options: Pool.Options): Dispatcher {
    const cluster = this.#cluster;
    const { ca, cert, key } = this.#credentials;
    const tls = {
      // Otherwise each connection parses the certificates again.
      secureContext: createSecureContext({ ca, cert, key }),
      rejectUnauthorized: !cluster["insecure-skip-tls-verify"],
      ...(cluster["tls-server-name"] && { servername: cluster["tls-server-name"] }),
    };
    const server = new URL(cluster.server);
    const proxy = proxyFor(server, cluster["proxy-url"]);
    if (!proxy) return new Pool(server.origin, { ...options, connect: tls });
    const uri = forwardingUrl(server, proxy);
    if (uri) return new ProxyAgent({ ...options, uri, proxyTunnel: false });
    const secure = buildConnector({ ...tls, allowH2: options.allowH2 });
    return new Pool(server.origin, { ...options, connect: through(proxy, server, secure) });
  }
}
