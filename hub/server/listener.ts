import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { createServer, type SecureContextOptions, type Server, type TLSSocket } from "node:tls";
import { type Address, formatAddress } from "../../kube/program/flags.ts";
import { TCP_KEEPALIVE_MS } from "../timings.ts";

/** Who takes a connection once its handshake is over. */
export interface Protocols {
  grpc(socket: TLSSocket): void;
  http(socket: TLSSocket): void;
}

/**
 * The hub's one port. gRPC clients offer only HTTP/2, and Kubernetes clients also offer HTTP/1.1, which they need for
 * upgrades anyway. So the protocol that TLS agrees on tells them apart.
 */
export class Listener {
  readonly #server: Server;

  constructor({ grpc, http }: Protocols) {
    this.#server = createServer({
      ALPNProtocols: ["http/1.1", "h2"],
      // A certificate is asked for but not required: an agent has none when it enrols, and a user may have a token.
      requestCert: true,
      rejectUnauthorized: false,
      noDelay: true,
      keepAlive: true,
      keepAliveInitialDelay: TCP_KEEPALIVE_MS,
    });
    this.#server.on("tlsClientError", (_error, socket) => socket.destroy());
    this.#server.on("secureConnection", (socket) => {
      // Whoever uses the socket learns of a failure when it closes.
      socket.on("error", () => {});
      (socket.alpnProtocol === "h2" ? grpc : http)(socket);
    });
  }

  /** Sets the certificate and the trusted CAs for new connections. */
  secureWith(context: SecureContextOptions): void {
    this.#server.setSecureContext(context);
  }

  /** Resolves with the port. */
  async listen({ host, port }: Address): Promise<number> {
    try {
      await once(this.#server.listen({ host: host || undefined, port }), "listening");
    } catch (cause) {
      throw new Error(`cannot listen on ${formatAddress({ host, port })}`, { cause });
    }
    // A connection that cannot be accepted, as when no file descriptor is left, must not end the hub.
    this.#server.on("error", () => {});
    return (this.#server.address() as AddressInfo).port;
  }

  /** Takes no more connections. Those that are open can still say why they end. */
  close(): void {
    this.#server.close();
  }
}
