import { type handleUnaryCall, type ServerUnaryCall, status } from "@grpc/grpc-js";
import { causeOf, messageOf, truncate } from "../../kube/meta/errors.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import { StaleCacheError } from "../state/cache-sync.ts";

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
