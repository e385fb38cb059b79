import {
  type Client as Channel,
  type ClientReadableStream,
  type MethodDefinition,
  type ServiceError,
  status,
} from "@grpc/grpc-js";
import { HubError } from "../kube/program/dial.ts";
import { ObjectRef } from "../proto/towline/v1/status.ts";
import { type CallOptions, TowlineError } from "./types.ts";

type Call<Result> = (request?: object, options?: CallOptions) => Result;

const UNARY_TIMEOUT_MS = 30_000;

/** The generated encoders need every field. */
function withDefaults<Message>(decode: (bytes: Buffer) => Message, given: object = {}): Message {
  const defined = Object.entries(given).filter(([, value]) => value !== undefined);
  return { ...decode(Buffer.alloc(0)), ...Object.fromEntries(defined) };
}

export function complete<In>(method: Pick<MethodDefinition<In, never>, "requestDeserialize">, given: object = {}): In {
  const ref = "ref" in given && given.ref ? withDefaults(ObjectRef.decode, given.ref) : undefined;
  const object = "object" in given && given.object ? withDefaults(ObjectRef.decode, given.object) : undefined;
  return withDefaults(method.requestDeserialize, { ...given, ref, object });
}

/** On the wire, a unary call is a stream of one answer. */
export function unary<In, Out>(channel: Channel, method: MethodDefinition<In, Out>): Call<Promise<Out>> {
  return async (request, { signal, timeoutMs = UNARY_TIMEOUT_MS } = {}) => {
    let answer: Out | undefined;
    // The client runs on its user's Node, and Node 20 has no Array.fromAsync.
    for await (const each of stream(channel, method)(request, { signal, timeoutMs })) answer ??= each;
    if (answer === undefined) throw new TowlineError("UNIMPLEMENTED", "the hub ended the call without an answer");
    return answer;
  };
}

export function stream<In, Out>(channel: Channel, method: MethodDefinition<In, Out>): Call<AsyncIterable<Out>> {
  const { path, requestSerialize, responseDeserialize } = method;
  return async function* (given, { signal, timeoutMs = Number.POSITIVE_INFINITY } = {}) {
    signal?.throwIfAborted();
    const request = complete(method, given);
    const options = { deadline: Date.now() + timeoutMs };
    const call = channel.makeServerStreamRequest(path, requestSerialize, responseDeserialize, request, options);
    yield* answersOf(call, signal);
  };
}

/** A call's answers. Leaving the loop cancels it, and a failure becomes a TowlineError. */
export async function* answersOf<Out>(call: ClientReadableStream<Out>, signal?: AbortSignal): AsyncGenerator<Out> {
  const cancel = (): void => call.cancel();
  // Cancelling gives an error event, which may come after the loop has gone.
  call.on("error", () => {});
  signal?.addEventListener("abort", cancel);
  try {
    yield* call;
  } catch (error) {
    signal?.throwIfAborted();
    const { code, message } = new HubError(error as ServiceError);
    throw new TowlineError(status[code], message);
  } finally {
    signal?.removeEventListener("abort", cancel);
    cancel();
  }
}
