// What happens on a new connection to the hub before gRPC gets it: a proxy's tunnel, TLS, and the check of who answered.

import { once } from "node:events";
import { isIP, type Socket } from "node:net";
import { checkServerIdentity, connect, type SecureContext, type TLSSocket } from "node:tls";
import { CallCredentials, ChannelCredentials, type experimental } from "@grpc/grpc-js";
import { HUB_SERVER_NAME } from "../api/stream.ts";
import type { ProxyServer } from "../client/proxies.ts";
import { tunnel, whileOpen } from "../client/tunnel.ts";
import { messageOf, truncate } from "../meta/errors.ts";
import type { Address } from "./flags.ts";

export interface HandshakeOptions {
  readonly hub: Address;
  /** If there is one, the connections that gRPC opens lead to it. */
  readonly proxy: ProxyServer | undefined;
  readonly secureContext: SecureContext;
  /** Whether the hub's certificate must come from a CA in `secureContext`. */
  readonly verifies: boolean;
  readonly perCall: CallCredentials | undefined;
  readonly onSocket: (socket: Socket) => void;
}

const CLOSED = "the client is closed";
const ENDS_TLS = "if an ingress, load balancer or proxy on the way ends TLS, have it pass TLS through";
const TLS_FAULTS: Readonly<Record<string, string>> = {
  ERR_SSL_TLSV1_ALERT_NO_APPLICATION_PROTOCOL: `the server there refuses HTTP/2, so it is not the hub; ${ENDS_TLS}`,
  ERR_SSL_TLSV1_UNRECOGNIZED_NAME: `the server there refuses this host name, so it is not the hub; ${ENDS_TLS}`,
  ERR_SSL_WRONG_VERSION_NUMBER: "the server there does not speak TLS, so it is not the hub",
  ERR_SSL_PACKET_LENGTH_TOO_LONG: "the server there does not speak TLS, so it is not the hub",
};

/** Why nothing may be sent to this peer, if that is so. */
function problemWith(socket: TLSSocket, verifies: boolean): string | undefined {
  const certificate = socket.getPeerCertificate();
  if (checkServerIdentity(HUB_SERVER_NAME, certificate)) {
    const issuer = JSON.stringify(truncate(String(certificate.issuer?.CN ?? certificate.issuer?.O ?? ""), 100));
    return `the certificate there, issued by ${issuer}, is not the hub's; ${ENDS_TLS}`;
  }
  if (!verifies || socket.authorized) return undefined;
  const code = String(socket.authorizationError);
  if (code === "CERT_HAS_EXPIRED" || code === "CERT_NOT_YET_VALID") {
    return `the hub's certificate is not valid at this machine's time (${code}); check both clocks`;
  }
  // A proxy that inspects TLS copies the names of the real certificate.
  return `the certificate there is not from the hub's CA (${code}); it may be another hub's, or ${ENDS_TLS}`;
}

async function shakeHands(
  first: Socket,
  { hub, proxy, secureContext, verifies }: HandshakeOptions,
): Promise<TLSSocket> {
  const socket = connect({
    socket: proxy ? await tunnel(first, proxy, hub) : first,
    secureContext,
    ALPNProtocols: ["h2"],
    // An IP address may not be a TLS server name. A host name is kept, for load balancers that route by it.
    servername: isIP(hub.host) ? HUB_SERVER_NAME : hub.host,
    // The peer is judged below, where its certificate can explain a refusal.
    rejectUnauthorized: false,
    checkServerIdentity: () => undefined,
  }).on("error", () => {});
  await whileOpen(socket, once(socket, "secureConnect")).catch((error: NodeJS.ErrnoException) => {
    const fault = TLS_FAULTS[error.code ?? ""];
    throw fault ? new Error(fault) : error;
  });
  const problem = problemWith(socket, verifies);
  if (problem === undefined) return socket;
  socket.destroy();
  throw new Error(problem);
}

/** Credentials are the one place where grpc-js lets us at a connection, between opening it and speaking HTTP/2. */
export class Handshake extends ChannelCredentials {
  readonly #options: HandshakeOptions;

  constructor(options: HandshakeOptions) {
    super();
    this.#options = options;
  }

  _isSecure(): boolean {
    return true;
  }

  _equals(other: ChannelCredentials): boolean {
    return other === this;
  }

  _createSecureConnector(): experimental.SecureConnector {
    const options = this.#options;
    const perCall = options.perCall ?? CallCredentials.createEmpty();
    // grpc-js would leave these open when its client is closed.
    const unfinished = new Set<Socket>();
    // It would also dial once more after a failure, and keep that connection for good.
    let isClosed = false;
    return {
      waitForReady: () => (isClosed ? Promise.reject(CLOSED) : Promise.resolve()),
      connect: (first) => {
        if (isClosed) return Promise.reject(CLOSED);
        options.onSocket(first);
        unfinished.add(first);
        return shakeHands(first, options)
          .finally(() => unfinished.delete(first))
          .then(
            (socket) => ({ socket, secure: true }),
            // grpc-js keeps only an error's own text, so the causes go into it.
            (error: unknown) => Promise.reject(messageOf(error)),
          );
      },
      getCallCredentials: () => perCall,
      destroy: () => {
        isClosed = true;
        for (const socket of unfinished) socket.destroy();
      },
    };
  }
}
