import type { EventEmitter } from "node:events";
import type { Readable } from "node:stream";
import {
  type Client,
  Metadata,
  type MethodDefinition,
  type ServerDuplexStream,
  type ServerUnaryCall,
  type ServiceDefinition,
  type ServiceError,
  type sendUnaryData,
  type UntypedHandleCall,
  type UntypedServiceImplementation,
} from "@grpc/grpc-js";
import { Counter } from "prom-client";
import { RELAY_CALLER_KEY } from "../../kube/api/stream.ts";
import { messageOf } from "../../kube/meta/errors.ts";
import { HubError } from "../../kube/program/dial.ts";
import type { Callers, User } from "../server/callers.ts";
import { endOf, paced, Refusal, type Responder, toStatus, unary } from "../server/handlers.ts";
import type { Uses } from "../state/state.ts";
import { WITHOUT_LEADER_MS } from "../timings.ts";
import type { Peers } from "./peers.ts";

type Method = MethodDefinition<unknown, unknown>;
type Call = ServerUnaryCall<unknown, unknown> & EventEmitter;
type Handler = (call: Call, respond?: sendUnaryData<unknown>) => void;

/** A way to the leader for one call, and who has made that call. */
interface Route {
  readonly leader: Client;
  readonly user: User;
}

const relayed = new Counter({
  name: "towline_calls_relayed_total",
  help: "Users' calls that this replica passed to the leader.",
});

/**
 * Users' calls read every cluster's Works, and a follower caches only those of the clusters that it serves. So it finds
 * out who is calling, and passes the call to the leader. Where no leader answers, it loads all Works and answers itself.
 */
export class LeaderRelay {
  readonly #hub: Uses<"works">;
  readonly #callers: Callers;
  readonly #peers: Peers;
  readonly #leaderAddress: () => string | undefined;

  constructor(hub: Uses<"works">, callers: Callers, peers: Peers, leaderAddress: () => string | undefined) {
    this.#hub = hub;
    this.#callers = callers;
    this.#peers = peers;
    this.#leaderAddress = leaderAddress;
  }

  /** The same handlers, each of which runs only where all Works are cached. The `local` ones read none. */
  around<S extends ServiceDefinition>(
    service: S,
    handlers: UntypedServiceImplementation,
    ...local: readonly (keyof S)[]
  ): UntypedServiceImplementation {
    const wrapped = Object.entries(service).map(([name, method]) => {
      const handler = handlers[name] as UntypedHandleCall;
      return [name, local.includes(name) ? handler : this.#wrap(method, handler as Handler)];
    });
    return Object.fromEntries(wrapped);
  }

  #wrap(method: Method, answer: Handler): Handler {
    return (call, respond) => {
      const ended = endOf(call);
      if (this.#hub.works.isWhole) {
        void this.#hub.works.hold(undefined, ended);
        return answer(call, respond);
      }
      const refuse = respond ?? ((refusal: object): boolean => call.emit("error", refusal));
      this.#route(call, ended).then(
        (route) => ended.aborted || (route ? this.#passing(method, route) : answer)(call, respond),
        (error: unknown) => ended.aborted || refuse(toStatus(error, this.#hub.log)),
      );
    };
  }

  /** Resolves with nothing once this replica can answer by itself. */
  async #route(call: Call, ended: AbortSignal): Promise<Route | undefined> {
    const { works, log } = this.#hub;
    const user = await this.#callers.authenticate(call);
    // A call is passed on only once, since two replicas may each take the other for the leader.
    const address = this.#callers.isRelayed(call) ? undefined : this.#leaderAddress();
    try {
      if (address) return { leader: await this.#peers.reach(address, ended), user };
    } catch (error) {
      ended.throwIfAborted();
      log.warn({ address, error: messageOf(error) }, "cannot reach the leader, so this replica caches all Works");
    }
    await Promise.all([ended, AbortSignal.timeout(WITHOUT_LEADER_MS)].map((until) => works.hold(undefined, until)));
    return undefined;
  }

  /** A handler that answers as the leader does. */
  #passing(method: Method, route: Route): Handler {
    const { log } = this.#hub;
    const passOn = async (call: Call, responder: Responder<unknown>): Promise<void> => {
      const passed = pass(route, method, call, responder);
      await Promise.race([passed, this.#callers.keepChecking(call, [], responder.signal)]);
    };
    if (method.responseStream)
      return paced<Call & ServerDuplexStream<unknown, unknown>, unknown>(log, passOn) as Handler;
    return unary(log, async (call) => {
      const responses: unknown[] = [];
      await passOn(call, { signal: endOf(call), send: async (response) => void responses.push(response) });
      return responses[0];
    }) as Handler;
  }
}

/** On the wire every method is a stream both ways, so one kind of call serves for all. */
async function pass({ leader, user }: Route, method: Method, call: Call, responder: Responder<unknown>): Promise<void> {
  const metadata = new Metadata();
  metadata.set(RELAY_CALLER_KEY, Buffer.from(JSON.stringify(user)));
  const onward = leader.makeBidiStreamRequest(
    method.path,
    method.requestSerialize,
    method.responseDeserialize,
    metadata,
  );
  relayed.inc();
  // Cancelling gives an error event, which may come after the loop has gone.
  onward.on("error", () => {});
  responder.signal.addEventListener("abort", () => onward.cancel());
  if (method.requestStream) (call as unknown as Readable).pipe(onward);
  else onward.end(call.request);
  try {
    for await (const response of onward) await responder.send(response);
  } catch (error) {
    if (!(error instanceof Error && "details" in error)) throw error;
    const { code, message } = new HubError(error as ServiceError);
    throw new Refusal(code, message);
  }
}
