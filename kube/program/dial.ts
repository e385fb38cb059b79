import type { Socket } from "node:net";
import { createSecureContext, type SecureContext } from "node:tls";
import {
  type CallCredentials,
  type CallOptions,
  type ChannelCredentials,
  type ClientOptions,
  type ClientUnaryCall,
  InterceptingCall,
  type Interceptor,
  logVerbosity,
  type Metadata,
  type ServiceError,
  setLogVerbosity,
  status,
} from "@grpc/grpc-js";
import { KEEPALIVE_OPTIONS } from "../api/stream.ts";
import { type ProxyServer, proxyFor } from "../client/proxies.ts";
import { type Address, formatAddress } from "./flags.ts";
import { Handshake } from "./handshake.ts";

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

const secureContexts = new WeakMap<Tls, SecureContext>();

/** Loading keys costs more than a refused connection does, so a caller that dials again with the same `tls` skips it. */
function secureContextOf(tls: Tls): SecureContext {
  const { ca, certificate, key } = tls;
  if (!certificate !== !key) throw new TypeError("a certificate and its key must be given together");
  // Given no CAs at all, or an empty string, Node would trust its own.
  const context = secureContexts.get(tls) ?? createSecureContext({ ca: Buffer.from(ca ?? ""), cert: certificate, key });
  secureContexts.set(tls, context);
  return context;
}

/** grpc-js opens the connection to a proxy, and would report a failure to do so as though it were the hub's. */
function blaming(proxy: ProxyServer, wasReached: () => boolean): Interceptor {
  return (options, nextCall) =>
    new InterceptingCall(nextCall(options), {
      start: (metadata, _listener, start) =>
        start(metadata, {
          onReceiveStatus: (ended, next) => {
            const isProxys = ended.code === status.UNAVAILABLE && !wasReached();
            next(isProxys ? { ...ended, details: `${proxy.label} cannot be reached: ${ended.details}` } : ended);
          },
        }),
    });
}

export type DialOptions = ClientOptions & {
  /**
   * Is given each TCP connection, to the hub or to a proxy, before any handshake. Its `bytesRead` counts every byte as
   * it arrives, also those of half a TLS record. Destroying it ends the client's calls. Never read from it.
   */
  readonly onSocket?: (socket: Socket) => void;
  /** A proxy to use in place of the one that the environment names, or false for none. */
  readonly proxyUrl?: string | false | undefined;
};

/**
 * A client with a connection of its own, so that our backoff alone decides when to dial again. Throws if the proxy
 * that applies has an unusable URL.
 */
export function dial<C>(Client: ClientClass<C>, hub: Address, tls: Tls, dialOptions: DialOptions = {}): C {
  const { onSocket, proxyUrl, interceptors = [], ...options } = dialOptions;
  // grpc-js would write plain text among our JSON logs, about errors that it also returns.
  if (!process.env.GRPC_VERBOSITY) setLogVerbosity(logVerbosity.NONE);
  const proxy = proxyUrl === false ? undefined : proxyFor(new URL(`https://${formatAddress(hub)}`), proxyUrl);
  let wasReached = false;
  const handshake = new Handshake({
    hub,
    proxy,
    secureContext: secureContextOf(tls),
    verifies: tls.ca !== undefined,
    perCall: tls.perCall,
    onSocket: (socket) => {
      wasReached = true;
      onSocket?.(socket);
    },
  });
  return new Client(`dns:${formatAddress(proxy ?? hub)}`, handshake, {
    ...KEEPALIVE_OPTIONS,
    "grpc.default_authority": formatAddress(hub),
    // grpc-js has rules of its own for proxy variables, which are not kubectl's.
    "grpc.enable_http_proxy": 0,
    "grpc.use_local_subchannel_pool": 1,
    "grpc.enable_channelz": 0,
    "grpc.enable_retries": 0,
    "grpc.service_config_disable_resolution": 1,
    interceptors: proxy ? [...interceptors, blaming(proxy, () => wasReached)] : interceptors,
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
