import { once, setMaxListeners } from "node:events";
import type { handleServerStreamingCall, ServerWritableStream } from "@grpc/grpc-js";
import type { Logger } from "../../kube/telemetry/log.ts";
import { toStatus } from "./refusal.ts";

export interface Responder<Out> {
  /** Ends when the caller goes. */
  readonly signal: AbortSignal;
  /** Resolves once the caller has room for more. Several tasks may send at once. */
  send(response: Out): Promise<void>;
}

/** A streaming method that goes no faster than its caller reads. */
export function pacedStream<In, Out>(
  log: Logger,
  handle: (call: ServerWritableStream<In, Out>, responder: Responder<Out>) => Promise<void>,
): handleServerStreamingCall<In, Out> {
  return (call) => {
    const gone = new AbortController();
    const { signal } = gone;
    setMaxListeners(0, signal, call);
    call.on("cancelled", () => gone.abort()).on("close", () => gone.abort());
    const send = async (response: Out): Promise<void> => {
      signal.throwIfAborted();
      if (!call.write(response)) await once(call, "drain", { signal });
    };
    handle(call, { signal, send }).then(
      () => call.end(),
      (error: unknown) => signal.aborted || call.emit("error", toStatus(error, log)),
    );
  };
}
