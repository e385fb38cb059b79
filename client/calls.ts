import { type Client as Channel, type MethodDefinition, type ServiceError, status } from "@grpc/grpc-js";
import { HubError } from "../kube/program/dial.ts";
import { type CallOptions, TowlineError } from "./types.ts";

const UNARY_TIMEOUT_MS = 30_000;

/** The generated encoders need every field. */
export function withDefaults<Message>(decode: (bytes: Buffer) => Message, given: object = {}): Message {
  const defined = Object.entries(given).filter(([, value]) => value !== undefined);
  return { ...decode(Buffer.alloc(0)), ...Object.fromEntries(defined) };
}

function failure(error: ServiceError, signal: AbortSignal | undefined): unknown {
  return signal?.aborted ? signal.reason : new TowlineError(status[error.code], new HubError(error).message);
}

export function callUnary<In, Out>(
  channel: Channel,
  { path, requestSerialize, responseDeserialize }: MethodDefinition<In, Out>,
  request: In,
  { signal, timeoutMs = UNARY_TIMEOUT_MS }: CallOptions = {},
): Promise<Out> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const cancel = (): void => call.cancel();
    const options = { deadline: Date.now() + timeoutMs };
    const call = channel.makeUnaryRequest(
      path,
      requestSerialize,
      responseDeserialize,
      request,
      options,
      (error, out) => {
        signal?.removeEventListener("abort", cancel);
        if (error) reject(failure(error, signal));
        else resolve(out as Out);
      },
    );
    signal?.addEventListener("abort", cancel);
  });
}

export async function* callStream<In, Out>(
  channel: Channel,
  { path, requestSerialize, responseDeserialize }: MethodDefinition<In, Out>,
  request: In,
  { signal, timeoutMs = Number.POSITIVE_INFINITY }: CallOptions = {},
): AsyncGenerator<Out> {
  signal?.throwIfAborted();
  const options = { deadline: Date.now() + timeoutMs };
  const call = channel.makeServerStreamRequest(path, requestSerialize, responseDeserialize, request, options);
  const cancel = (): void => call.cancel();
  // Cancelling gives an error event, which may come after the loop has gone.
  call.on("error", () => {});
  signal?.addEventListener("abort", cancel);
  try {
    yield* call;
  } catch (error) {
    throw failure(error as ServiceError, signal);
  } finally {
    signal?.removeEventListener("abort", cancel);
    cancel();
  }
}
