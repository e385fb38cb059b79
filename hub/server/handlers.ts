import { type EventEmitter, once, setMaxListeners } from "node:events";
import type { Writable } from "node:stream";
import type { handleServerStreamingCall, ServerWritableStream } from "@grpc/grpc-js";
import { type handleUnaryCall, type ServerUnaryCall, status } from "@grpc/grpc-js";
import { causeOf, messageOf, truncate } from "../../kube/meta/errors.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import { StaleCacheError } from "../state/cache-sync.ts";

/**
 * This folder is what every gRPC call to the hub passes through: who is calling (agent-auth.ts, callers.ts), the limits
 * on calls, and the serving certificate. This file turns an async function into a handler, and its errors into statuses.
 */

/** A "no" that the caller may read. */
export class Refusal extends Error {
  override readonly name = "Refusal";
  readonly code: status;

  constructor(code: status, message: string) {
    super(truncate(message, 1_000));
    this.code = code;
  }
}

/** What to tell a caller. Any failure but a Refusal is the hub's own business, and goes to its log. */
export function toStatus(error: unknown, log: Logger): { code: status; details: string } {
  const refusal = causeOf(error, Refusal);
  if (refusal) return { code: refusal.code, details: refusal.message };
  if (error instanceof StaleCacheError) return { code: status.UNAVAILABLE, details: error.message };
  log.warn({ error: messageOf(error) }, "call failed");
  return { code: status.UNAVAILABLE, details: "the hub cannot answer now; try again" };
}

/** Aborts when the call is over. */
export function endOf(call: EventEmitter): AbortSignal {
  const ended = new AbortController();
  // grpc-js says this of every call, however it ends.
  call.once("cancelled", () => ended.abort());
  return ended.signal;
}

export function unary<In, Out>(
  log: Logger,
  handle: (call: ServerUnaryCall<In, Out>) => Promise<Out>,
): handleUnaryCall<In, Out> {
  return (call, respond) => {
    handle(call).then(
      (response) => respond(null, response),
      (error: unknown) => respond(toStatus(error, log)),
    );
  };
}

export interface Responder<Out> {
  /** Ends when the caller goes, or the handler has finished. So does whatever the handler has left running. */
  readonly signal: AbortSignal;
  /** Resolves once the caller has room for more. Several tasks may send at once. */
  send(response: Out): Promise<void>;
}

/** A streaming method that goes no faster than its caller reads. */
export function pacedStream<In, Out>(
  log: Logger,
  handle: (call: ServerWritableStream<In, Out>, responder: Responder<Out>) => Promise<void>,
): handleServerStreamingCall<In, Out> {
  return paced(log, handle);
}

/** The same for any call that is answered with a stream, also one whose requests are a stream. */
export function paced<Call extends Writable, Out>(
  log: Logger,
  handle: (call: Call, responder: Responder<Out>) => Promise<void>,
): (call: Call) => void {
  return (call) => {
    const gone = new AbortController();
    const { signal } = gone;
    setMaxListeners(0, signal, call);
    call.on("cancelled", () => gone.abort()).on("close", () => gone.abort());
    const send = async (response: Out): Promise<void> => {
      signal.throwIfAborted();
      if (!call.write(response)) await once(call, "drain", { signal });
    };
    handle(call, { signal, send })
      .then(
        () => call.end(),
        (error: unknown) => signal.aborted || call.emit("error", toStatus(error, log)),
      )
      .finally(() => gone.abort());
  };
}
