import { isIP } from "node:net";
import { checkServerIdentity } from "node:tls";
import {
  type CallOptions,
  type ChannelCredentials,
  type ClientOptions,
  type ClientUnaryCall,
  credentials,
  logVerbosity,
  Metadata,
  type ServiceError,
  setLogVerbosity,
  status,
} from "@grpc/grpc-js";
import { type Address, formatAddress } from "../../kube/program/flags.ts";
import { HUB_SERVER_NAME, KEEPALIVE_OPTIONS } from "../../kube/stream.ts";

/** Without `ca`, the hub is not verified, and nothing secret may be sent. */
export interface Tls {
  readonly ca?: string;
  readonly certificate?: string;
  readonly key?: string;
}

type ClientClass<C> = new (address: string, credentials: ChannelCredentials, options: ClientOptions) => C;

const CALL_TIMEOUT_MS = 10_000;

/** A client with a connection of its own, so that our backoff alone decides when to dial again. */
export function dial<C>(Client: ClientClass<C>, hub: Address, { ca, certificate, key }: Tls): C {
  // grpc-js would write plain text among our JSON logs, about errors that it also returns.
  if (!process.env.GRPC_VERBOSITY) setLogVerbosity(logVerbosity.NONE);
  const bytes = (pem: string | undefined): Buffer | null => (pem ? Buffer.from(pem) : null);
  const tls = credentials.createSsl(bytes(ca), bytes(key), bytes(certificate), {
    rejectUnauthorized: ca !== undefined,
    checkServerIdentity: (_host, peer) => checkServerIdentity(HUB_SERVER_NAME, peer),
  });
  return new Client(`dns:${formatAddress(hub)}`, tls, {
    ...KEEPALIVE_OPTIONS,
    "grpc.use_local_subchannel_pool": 1,
    "grpc.enable_channelz": 0,
    "grpc.enable_retries": 0,
    "grpc.service_config_disable_resolution": 1,
    // An IP address may not be a TLS server name. A host name is kept, for proxies that route by it.
    ...(isIP(hub.host) > 0 && { "grpc.ssl_target_name_override": HUB_SERVER_NAME }),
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

type UnaryMethod<In, Out> = (
  request: In,
  metadata: Metadata,
  options: Partial<CallOptions>,
  done: (error: ServiceError | null, response: Out) => void,
) => ClientUnaryCall;

/** Makes one call, and closes the client. */
export function callOnce<In, Out>(
  client: { close(): void },
  method: UnaryMethod<In, Out>,
  request: In,
  signal: AbortSignal,
): Promise<Out> {
  return new Promise((resolve, reject) => {
    const cancel = (): void => call.cancel();
    const call = method.call(
      client,
      request,
      new Metadata(),
      { deadline: Date.now() + CALL_TIMEOUT_MS },
      (error, response) => {
        signal.removeEventListener("abort", cancel);
        client.close();
        if (error) reject(new HubError(error));
        else resolve(response);
      },
    );
    signal.addEventListener("abort", cancel);
  });
}
