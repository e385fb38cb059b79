import { constants } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { type SecureContextOptions, type TLSSocket, Server as TlsServer } from "node:tls";
import { type Address, formatAddress } from "../../kube/program/flags.ts";
import { HANDSHAKE_TIMEOUT_MS, TCP_KEEPALIVE_MS } from "../timings.ts";

/** Who takes a connection once its handshake is over. */
export interface Protocols {
  grpc(socket: TLSSocket): void;
  http(socket: TLSSocket): void;
}

/** In our order of preference. */
const PROTOCOLS = ["http/1.1", "h2"];

function ignore(): void {}

/**
 * The hub's one port. gRPC clients offer only HTTP/2, and Kubernetes clients also offer HTTP/1.1, which they need for
 * upgrades anyway. So the protocol that TLS agrees on tells them apart.
 */
export class Listener {
  readonly #server: Server;
  /** It has no port of its own. */
  readonly #tls: TlsServer;

  constructor({ grpc, http }: Protocols) {
    const tcp = { noDelay: true, keepAlive: true, keepAliveInitialDelay: TCP_KEEPALIVE_MS };
    this.#server = createServer(tcp, (socket) => this.#accept(socket));
    this.#tls = new TlsServer({
      // Given a list instead, each connection would hold on to a pooled buffer of 8 KiB.
      ALPNCallback: ({ protocols }) => PROTOCOLS.find((protocol) => protocols.includes(protocol)),
      // A certificate is asked for but not required: an agent has none when it enrols, and a user may have a token.
      requestCert: true,
      rejectUnauthorized: false,
      handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
    });
    this.#tls.on("tlsClientError", (_error, socket) => socket.destroy());
    this.#tls.on("secureConnection", (socket) => {
      // Whoever uses the socket learns of a failure when it closes.
      socket.on("error", ignore);
      (socket.alpnProtocol === "h2" ? grpc : http)(socket);
    });
  }

  /** Sets the certificate and the trusted CAs for new connections. */
  secureWith(context: SecureContextOptions): void {
    // Agents never resume a session, and to make a ticket OpenSSL parses their certificate once more.
    this.#tls.setSecureContext({ ...context, secureOptions: constants.SSL_OP_NO_TICKET });
  }

  /** Resolves with the port. */
  async listen({ host, port }: Address): Promise<number> {
    try {
      await once(this.#server.listen({ host: host || undefined, port }), "listening");
    } catch (cause) {
      throw new Error(`cannot listen on ${formatAddress({ host, port })}`, { cause });
    }
    // A connection that cannot be accepted, as when no file descriptor is left, must not end the hub.
    this.#server.on("error", ignore);
    return (this.#server.address() as AddressInfo).port;
  }

  /** Takes no more connections. Those that are open can still say why they end. */
  close(): void {
    this.#server.close();
  }

  /**
   * TLS starts only once the first bytes are here. Where it does the first read itself, Node gives the connection a
   * buffer of 64 KiB for good. Where it is handed those bytes, the buffer has 16.
   */
  #accept(socket: Socket): void {
    const timer = setTimeout(() => socket.destroy(), HANDSHAKE_TIMEOUT_MS).unref();
    const stopWaiting = (): void => clearTimeout(timer);
    socket.on("error", ignore).once("close", stopWaiting);
    socket.once("readable", () => {
      stopWaiting();
      socket.off("close", stopWaiting);
      if (socket.readableLength > 0) this.#tls.emit("connection", socket);
      else socket.destroy();
    });
  }
}
