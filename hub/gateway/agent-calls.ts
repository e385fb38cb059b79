import { type Server, status } from "@grpc/grpc-js";
import { MAX_DRY_RUN_BYTES } from "../../kube/api/stream.ts";
import { parseJson } from "../../kube/meta/json.ts";
import type { Manifest, ObjectRef } from "../../kube/meta/objects.ts";
import type {
  Answer,
  DryRunAnswer,
  DryRunQuestion,
  LogsAnswer,
  LogsQuestion,
  OrphansAnswer,
  Question,
} from "../../proto/towline/v1/agent.ts";
import { type RelayServiceServer, RelayServiceService } from "../../proto/towline/v1/relay.ts";
import type { Authority } from "../pki/authority.ts";
import { pacedStream } from "../server/paced-stream.ts";
import { Refusal } from "../server/refusal.ts";
import type { HubContext } from "../state/context.ts";
import { ANSWER_TIMEOUT_MS } from "../timings.ts";
import { unanswered } from "./open-calls.ts";
import { Peers } from "./peers.ts";
import type { Streams } from "./streams.ts";

const NO_ANSWER = "the agent ended the call without an answer";
const NOT_CONNECTED = "the agent is not connected";

/** Asks any agent, from any replica. Where the cluster does not answer, a call fails with a Refusal that says why. */
export class AgentCalls {
  readonly #hub: HubContext;
  readonly #authority: Authority;
  readonly #streams: Streams;
  readonly #peers: Peers;

  constructor(hub: HubContext, authority: Authority, streams: Streams) {
    this.#hub = hub;
    this.#authority = authority;
    this.#streams = streams;
    this.#peers = new Peers(authority);
  }

  /** Serves the other replicas. */
  addTo(server: Server): void {
    const service: RelayServiceServer = {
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

  /** What a Work with one manifest would do in the cluster. Nothing is written. */
  async dryRun(cluster: string, value: DryRunQuestion, signal: AbortSignal): Promise<DryRunAnswer> {
    if (Buffer.byteLength(value.workName + value.specJson) > MAX_DRY_RUN_BYTES) {
      return { beforeJson: "", afterJson: "", refusal: "it is too large for a Work" };
    }
    const { kind } = await this.#askOnce(cluster, { kind: { $case: "dryRun", value } }, signal);
    if (kind?.$case !== "dryRun") throw unanswered(NO_ANSWER);
    return kind.value;
  }

  /** One object of the member, which need not be ours. */
  async read(
    cluster: string,
    { namespace = "", ...ref }: ObjectRef,
    signal: AbortSignal,
  ): Promise<Manifest | undefined> {
    const value = { object: { ...ref, namespace } };
    const { kind } = await this.#askOnce(cluster, { kind: { $case: "read", value } }, signal);
    if (kind?.$case !== "read") throw unanswered(NO_ANSWER);
    return kind.value.objectJson ? parseJson(kind.value.objectJson) : undefined;
  }

  /** The agent reads its pods no faster than this is read. */
  async *logs(cluster: string, value: LogsQuestion, signal: AbortSignal): AsyncGenerator<LogsAnswer> {
    for await (const { kind } of this.#ask(cluster, { kind: { $case: "logs", value } }, signal)) {
      if (kind?.$case === "logs") yield kind.value;
    }
  }

  /** The Works that the agent holds and the hub does not know. */
  async *orphans(cluster: string, signal: AbortSignal): AsyncGenerator<OrphansAnswer> {
    for await (const { kind } of this.#ask(cluster, { kind: { $case: "orphans", value: {} } }, signal)) {
      if (kind?.$case === "orphans") yield kind.value;
    }
  }

  async #askOnce(cluster: string, question: Question, signal: AbortSignal): Promise<Answer> {
    const timeout = AbortSignal.timeout(ANSWER_TIMEOUT_MS);
    try {
      for await (const answer of this.#ask(cluster, question, AbortSignal.any([signal, timeout]))) return answer;
    } catch (error) {
      throw timeout.aborted ? unanswered(`the agent gave no answer within ${ANSWER_TIMEOUT_MS / 1000} s`) : error;
    }
    throw unanswered(NO_ANSWER);
  }

  async *#ask(cluster: string, question: Question, signal: AbortSignal): AsyncGenerator<Answer> {
    const calls = this.#streams.callsTo(cluster);
    const holder = this.#hub.clusters.get(cluster)?.status?.connection;
    if (calls) yield* calls.ask(question, signal);
    else if (!holder || holder.replica === this.#hub.replica) throw unanswered(NOT_CONNECTED);
    else if (holder.address) yield* this.#peers.ask(holder.address, { cluster, question }, signal);
    else throw unanswered("the hub replica that holds the stream is too old to relay calls");
  }
}
