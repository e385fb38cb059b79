import { isIP, type Socket } from "node:net";
import { checkServerIdentity } from "node:tls";
import {
  type CallCredentials,
  type CallOptions,
  ChannelCredentials,
  type ChannelOptions,
  type ClientOptions,
  type ClientUnaryCall,
  credentials,
  type experimental,
  logVerbosity,
  type Metadata,
  type ServiceError,
  setLogVerbosity,
  status,
} from "@grpc/grpc-js";
import { HUB_SERVER_NAME, KEEPALIVE_OPTIONS } from "../api/stream.ts";
import { type Address, formatAddress } from "./flags.ts";

/** Without `ca`, the hub is not verified, and nothing secret may be sent. */
export interface Tls {
  readonly ca?: string;
  readonly certificate?: string;
  readonly key?: string;
  /** Sent with every call. */
  readonly perCall?: CallCredentials;
}

export type UnaryMethod<In, Out> = (
  request: In,
  metadata: Metadata,
  options: Partial<CallOptions>,
  done: (error: ServiceError | null, response: Out) => void,
) => ClientUnaryCall;

type ClientClass<C> = new (address: string, credentials: ChannelCredentials, options: ClientOptions) => C;

const channelCredentials = new WeakMap<Tls, ChannelCredentials>();

/** Loading keys costs more than a refused connection does, so a caller that dials again with the same `tls` skips it. */
function credentialsOf(tls: Tls): ChannelCredentials {
  const known = channelCredentials.get(tls);
  if (known) return known;
  const { ca, certificate, key, perCall } = tls;
  const bytes = (pem: string | undefined): Buffer | null => (pem ? Buffer.from(pem) : null);
  // Given no CAs at all, grpc-js would load the system's.
  const ssl = credentials.createSsl(Buffer.from(ca ?? ""), bytes(key), bytes(certificate), {
    rejectUnauthorized: ca !== undefined,
    checkServerIdentity: (_host, peer) => checkServerIdentity(HUB_SERVER_NAME, peer),
  });
  const made = perCall ? credentials.combineChannelCredentials(ssl, perCall) : ssl;
  channelCredentials.set(tls, made);
  return made;
}

/** The one place where grpc-js lets us at a connection: between opening it and speaking HTTP/2 on it. */
class Handshake extends ChannelCredentials {
  readonly #tls: ChannelCredentials;
  readonly #onSocket: DialOptions["onSocket"];

  constructor(tls: ChannelCredentials, onSocket: DialOptions["onSocket"]) {
    super();
    this.#tls = tls;
    this.#onSocket = onSocket;
  }

  _isSecure(): boolean {
    return true;
  }

  _equals(other: ChannelCredentials): boolean {
    return other === this;
  }

  _createSecureConnector(target: experimental.GrpcUri, options: ChannelOptions): experimental.SecureConnector {
    const tls = this.#tls._createSecureConnector(target, options);
    return {
      connect: (socket) => {
        this.#onSocket?.(socket);
        return tls.connect(socket);
      },
      waitForReady: () => tls.waitForReady(),
      getCallCredentials: () => tls.getCallCredentials(),
      destroy: () => tls.destroy(),
    };
  }
}

export type DialOptions = ClientOptions & {
  /**
   * Is given each TCP connection, to the hub or to a proxy, before any handshake. Its `bytesRead` counts every byte as
   * it arrives, also those of half a TLS record. Destroying it ends the client's calls. Never read from it.
   */
  readonly onSocket?: (socket: Socket) => void;
};

/** A client with a connection of its own, so that our backoff alone decides when to dial again. */
export function dial<C>(Client: ClientClass<C>, hub: Address, tls: Tls, { onSocket, ...options }: DialOptions = {}): C {
  // grpc-js would write plain text among our JSON logs, about errors that it also returns.
  if (!process.env.GRPC_VERBOSITY) setLogVerbosity(logVerbosity.NONE);
  return new Client(`dns:${formatAddress(hub)}`, new Handshake(credentialsOf(tls), onSocket), {
    ...KEEPALIVE_OPTIONS,
    "grpc.use_local_subchannel_pool": 1,
    "grpc.enable_channelz": 0,
    "grpc.enable_retries": 0,
    "grpc.service_config_disable_resolution": 1,
    // An IP address may not be a TLS server name. A host name is kept, for proxies that route by it.
    ...(isIP(hub.host) > 0 && { "grpc.ssl_target_name_override": HUB_SERVER_NAME }),
    ...options,
  });
}

/** The hub's answer, or the reason why there was none. */
export class HubError extends Error {
  override readonly name = "HubError";
  readonly code: status;

  constructor({ code, details }: { code: status; details: string }) {
    super(details.replace(/\.? Resolution note: *$/, "") || status[code]);
    this.code = code;
  }
}
