import { type Server, status } from "@grpc/grpc-js";
import type { CallKind, CallValue } from "../../kube/api/calls.ts";
import type { Answer, Question } from "../../proto/towline/v1/agent.ts";
import { type RelayServiceServer, RelayServiceService } from "../../proto/towline/v1/relay.ts";
import type { Authority } from "../pki/authority.ts";
import { pacedStream, Refusal } from "../server/handlers.ts";
import type { Uses } from "../state/state.ts";
import { ANSWER_TIMEOUT_MS } from "../timings.ts";
import { AgentChannels } from "./agent-channels.ts";
import { unanswered } from "./open-calls.ts";
import type { Peers } from "./peers.ts";
import type { Streams } from "./streams.ts";

const NOT_CONNECTED = "the agent is not connected";

/** Asks any agent, from any replica. Where the cluster does not answer, a call fails with a Refusal that says why. */
export class AgentCalls {
  readonly channels: AgentChannels;
  readonly #hub: Uses<"clusters" | "replica">;
  readonly #authority: Authority;
  readonly #streams: Pick<Streams, "callsTo">;
  readonly #peers: Peers;

  constructor(
    hub: Uses<"clusters" | "replica">,
    authority: Authority,
    streams: Pick<Streams, "callsTo" | "sessionOf">,
    peers: Peers,
  ) {
    this.#hub = hub;
    this.#authority = authority;
    this.#streams = streams;
    this.#peers = peers;
    this.channels = new AgentChannels(hub, authority, streams, this.#peers);
  }

  /** Serves the other replicas. */
  addTo(server: Server): void {
    const service: RelayServiceServer = {
      channels: (call) => this.channels.serveRelay(call),
      relay: pacedStream(this.#hub.log, async (call, { send, signal }) => {
        if (!this.#authority.isReplica(call.getAuthContext().sslPeerCertificate?.raw)) {
          throw new Refusal(status.UNAUTHENTICATED, "this call needs the certificate of a hub replica");
        }
        const { cluster, question = { kind: undefined } } = call.request;
        try {
          const calls = this.#streams.callsTo(cluster);
          if (!calls) throw unanswered(NOT_CONNECTED);
          for await (const answer of calls.ask(question, signal)) await send({ answer, error: "" });
        } catch (error) {
          if (!(error instanceof Refusal)) throw error;
          await send({ answer: undefined, error: error.message });
        }
      }),
    };
    server.addService(RelayServiceService, service);
  }

  /** For a call with any number of answers. The agent sends them no faster than they are read here. */
  async *ask<Kind extends CallKind>(
    cluster: string,
    kind: Kind,
    value: CallValue<Question, Kind>,
    signal: AbortSignal,
  ): AsyncGenerator<CallValue<Answer, Kind>> {
    for await (const answer of this.#route(cluster, { kind: { $case: kind, value } } as Question, signal)) {
      if (answer.kind?.$case === kind) yield answer.kind.value as CallValue<Answer, Kind>;
    }
  }

  /** For a call with one answer. */
  async askOnce<Kind extends CallKind>(
    cluster: string,
    kind: Kind,
    value: CallValue<Question, Kind>,
    signal: AbortSignal,
  ): Promise<CallValue<Answer, Kind>> {
    const timeout = AbortSignal.timeout(ANSWER_TIMEOUT_MS);
    try {
      for await (const answer of this.ask(cluster, kind, value, AbortSignal.any([signal, timeout]))) return answer;
    } catch (error) {
      throw timeout.aborted ? unanswered(`the agent gave no answer within ${ANSWER_TIMEOUT_MS / 1000} s`) : error;
    }
    throw unanswered("the agent ended the call without an answer");
  }

  /** Down the cluster's stream if it is here, or else through the replica that the Cluster's status names. */
  #route(cluster: string, question: Question, signal: AbortSignal): AsyncGenerator<Answer> {
    const calls = this.#streams.callsTo(cluster);
    if (calls) return calls.ask(question, signal);
    const { replica, address } = this.#hub.clusters.get(cluster)?.status?.connection ?? {};
    if (!address || replica === this.#hub.replica) throw unanswered(NOT_CONNECTED);
    return this.#peers.ask(address, { cluster, question }, signal);
  }
}
