import { type ClientReadableStream, status as Code, credentials, Metadata, type ServiceError } from "@grpc/grpc-js";
import { readHubInfo } from "../../kube/api/join.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { CredentialSource, isPlainHttp } from "../../kube/client/credentials.ts";
import { loadContext } from "../../kube/client/kubeconfig.ts";
import { causeOf } from "../../kube/meta/errors.ts";
import { dial, HubError, type UnaryMethod } from "../../kube/program/dial.ts";
import { type Address, parseDialAddress } from "../../kube/program/flags.ts";
import { connect, type KubeFlags } from "../../kube/program/run.ts";
import { InspectServiceClient } from "../../proto/towline/v1/inspect.ts";
import { RemovalServiceClient } from "../../proto/towline/v1/removal.ts";
import { StatusServiceClient } from "../../proto/towline/v1/status.ts";

export { resolveRef } from "./refs.ts";

/** The global flags. Read them with `command.optsWithGlobals()`. */
export interface HubFlags extends KubeFlags {
  readonly namespace?: string;
  readonly hub?: Address;
}

export interface Hub {
  readonly kube: KubeClient;
  /** From `-n`, the context, or `default`. */
  readonly namespace: string;
  readonly status: StatusServiceClient;
  readonly inspect: InspectServiceClient;
  readonly removal: RemovalServiceClient;
}

const CALL_TIMEOUT_MS = 30_000;
const CHANNEL_OPTIONS = {
  "grpc.initial_reconnect_backoff_ms": 250,
  "grpc.max_reconnect_backoff_ms": 2_000,
  "grpc.max_receive_message_length": 64 * 2 ** 20,
};

/** Finds the hub's gRPC endpoint through its API server. Calls carry the kubeconfig's credentials. */
export async function openHub(flags: HubFlags, signal: AbortSignal): Promise<Hub> {
  const context = await loadContext(flags);
  if (Object.entries(context.user).some(([key, value]) => /^as(-|$)/.test(key) && value)) {
    throw new Error("this kubeconfig impersonates a user, which the hub's gRPC API does not support");
  }
  if (isPlainHttp(context.cluster.server)) {
    throw new Error("the hub's gRPC API needs credentials, which are used only if the kubeconfig's server is https");
  }
  const kube = (await connect(flags, "towline")).until(signal);
  const source = new CredentialSource(context);
  const [{ address, caBundle }, { cert, key }] = await Promise.all([readHubInfo(kube), source.get()]);
  const perCall = credentials.createFromMetadataGenerator((_call, done) => {
    source
      .get()
      .then(({ authorization }) => {
        const metadata = new Metadata();
        if (authorization) metadata.set("authorization", authorization);
        done(null, metadata);
      })
      .catch(done);
  });
  const hub = flags.hub ?? parseDialAddress(address);
  const tls = { ca: caBundle, certificate: cert, key, perCall };
  return {
    kube,
    namespace: flags.namespace || context.namespace || "default",
    status: dial(StatusServiceClient, hub, tls, CHANNEL_OPTIONS),
    inspect: dial(InspectServiceClient, hub, tls, CHANNEL_OPTIONS),
    removal: dial(RemovalServiceClient, hub, tls, CHANNEL_OPTIONS),
  };
}

const PREFACES: Partial<Record<Code, string>> = {
  [Code.UNAVAILABLE]: "the hub is not available (--hub HOST:PORT dials another address)",
  [Code.UNAUTHENTICATED]: "the hub refuses these credentials",
  [Code.PERMISSION_DENIED]: "permission denied",
  [Code.DEADLINE_EXCEEDED]: "the hub did not answer in time",
  [Code.UNIMPLEMENTED]: "the hub does not serve this",
};

function explained(error: ServiceError): Error {
  const cause = new HubError(error);
  const preface = PREFACES[error.code];
  return preface ? new Error(preface, { cause }) : cause;
}

/** Whether a call failed with one of these gRPC codes. */
export function hasCode(error: unknown, ...codes: readonly Code[]): boolean {
  return codes.includes(causeOf(error, HubError)?.code ?? Code.OK);
}

/** Whether the same call may succeed later: these are what a hub gives while it restarts, or is overloaded. */
export function isPassing(error: unknown): boolean {
  return hasCode(
    error,
    Code.UNAVAILABLE,
    Code.DEADLINE_EXCEEDED,
    Code.CANCELLED,
    Code.INTERNAL,
    Code.RESOURCE_EXHAUSTED,
  );
}

/** Makes one call: `unary(hub.inspect, hub.inspect.explain, { ref }, signal)`. */
export function unary<In, Out>(
  client: object,
  method: UnaryMethod<In, Out>,
  request: In,
  signal: AbortSignal,
): Promise<Out> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const cancel = (): void => call.cancel();
    const options = { deadline: Date.now() + CALL_TIMEOUT_MS };
    const call = method.call(client, request, new Metadata(), options, (error, response) => {
      signal.removeEventListener("abort", cancel);
      if (error) reject(explained(error));
      else resolve(response);
    });
    signal.addEventListener("abort", cancel);
  });
}

/** Reads a stream to its end: `streamed(hub.inspect.logs(request), signal)`. It throws when `signal` ends. */
export async function* streamed<Out>(call: ClientReadableStream<Out>, signal: AbortSignal): AsyncGenerator<Out> {
  const cancel = (): void => call.cancel();
  // Cancelling gives an error event, which may come after the loop has gone.
  call.on("error", () => {});
  signal.addEventListener("abort", cancel);
  if (signal.aborted) cancel();
  try {
    yield* call;
  } catch (error) {
    throw explained(error as ServiceError);
  } finally {
    signal.removeEventListener("abort", cancel);
    cancel();
  }
}
