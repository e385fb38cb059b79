import { ServerInterceptingCall, type ServerInterceptor, type ServiceDefinition, status } from "@grpc/grpc-js";
import type { Authority } from "../pki/authority.ts";
import { Refusal } from "./handlers.ts";

const MAX_REQUEST_BYTES = 64 * 1024;
const MAX_CALLS_A_CONNECTION = 256;

/** HTTP/2 makes a client wait in silence at its own limit, so that one is only a backstop, above what a replica relays. */
export const STREAM_BACKSTOP = { "grpc.max_concurrent_streams": 2_048 } as const;

/**
 * The same service, where only the `large` methods take requests of up to gRPC's 4 MiB. Any other that is too long is
 * not decoded: it becomes a Refusal, which `limitCalls` sends.
 */
export function withSmallRequests<S extends ServiceDefinition>(service: S, ...large: readonly (keyof S)[]): S {
  const methods = Object.entries(service).map(([name, method]) => {
    const requestDeserialize = (bytes: Buffer): unknown =>
      bytes.length <= MAX_REQUEST_BYTES
        ? method.requestDeserialize(bytes)
        : new Refusal(status.RESOURCE_EXHAUSTED, `this request may be at most ${MAX_REQUEST_BYTES / 1024} KiB`);
    return [name, large.includes(name) ? method : { ...method, requestDeserialize }];
  });
  return Object.fromEntries(methods);
}

/** Refuses, before any handler runs, a call too many on one connection, and a request that is too long. */
export function limitCalls(authority: Authority): ServerInterceptor {
  const open = new Map<string, number>();
  const count = (peer: string, change: number): number => {
    const calls = (open.get(peer) ?? 0) + change;
    if (calls > 0) open.set(peer, calls);
    else open.delete(peer);
    return calls;
  };
  return (_method, call) => {
    const peer = call.getPeer();
    let counted = 0;
    return new ServerInterceptingCall(call, {
      start: (listen) =>
        listen({
          onReceiveMetadata(metadata, next) {
            const isFull = count(peer, 0) >= MAX_CALLS_A_CONNECTION;
            if (isFull && !authority.isReplica(call.getAuthContext().sslPeerCertificate?.raw)) {
              const details = `a connection may have at most ${MAX_CALLS_A_CONNECTION} calls open`;
              return call.sendStatus({ code: status.RESOURCE_EXHAUSTED, details });
            }
            counted = 1;
            count(peer, counted);
            next(metadata);
          },
          onReceiveMessage(message: unknown, next) {
            if (message instanceof Refusal) call.sendStatus({ code: message.code, details: message.message });
            else next(message);
          },
          // It comes once for every call, however that ends.
          onCancel: () => count(peer, -counted),
        }),
    });
  };
}
