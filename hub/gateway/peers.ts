import { networkInterfaces } from "node:os";
import { promisify } from "node:util";
import { type Client, type ClientDuplexStream, Metadata, type ServiceError } from "@grpc/grpc-js";
import { watchCallsToHubs } from "../../kube/api/line.ts";
import { RELAY_CLUSTER_KEY } from "../../kube/api/stream.ts";
import { type DialOptions, dial, HubError } from "../../kube/program/dial.ts";
import { type Address, formatAddress, parseDialAddress } from "../../kube/program/flags.ts";
import type { Answer } from "../../proto/towline/v1/agent.ts";
import {
  type ChannelsRequest,
  type ChannelsResponse,
  type RelayRequest,
  type RelayResponse,
  RelayServiceClient,
} from "../../proto/towline/v1/relay.ts";
import type { Authority } from "../pki/authority.ts";
import { Refusal } from "../server/handlers.ts";
import { LEADER_DIAL_MS, PEER_CERTIFICATE_LIFE_MS, PEER_CONNECTION_REUSE_MS } from "../timings.ts";
import { unanswered } from "./open-calls.ts";

interface Peer {
  readonly client: Promise<RelayServiceClient>;
  /** The calls under way, and one more while new calls may use it. */
  holds: number;
}

/** The size of an answer is for the user's own client to judge. */
const OPTIONS: DialOptions = { proxyUrl: false, "grpc.max_receive_message_length": -1 };

/** Where other replicas reach one that listens here. For every interface, that is the first address: a pod's own. */
export function peerAddress({ host, port }: Address, interfaces = networkInterfaces()): string {
  if (!["", "0.0.0.0", "::"].includes(host)) return formatAddress({ host, port });
  const routable = Object.values(interfaces)
    .flatMap((addresses) => addresses ?? [])
    .filter(({ internal, address }) => !internal && !/^(fe80:|169\.254\.)/i.test(address));
  const chosen = routable.find(({ family }) => family === "IPv4") ?? (host === "0.0.0.0" ? undefined : routable[0]);
  return formatAddress({ host: chosen?.address ?? "127.0.0.1", port });
}

/** Passes calls to other replicas: to the one that holds a stream, or to the leader. */
export class Peers {
  readonly #authority: Authority;
  readonly #shared = new Map<string, Peer>();

  constructor(authority: Authority) {
    this.#authority = authority;
    watchCallsToHubs();
  }

  async *ask(address: string, request: RelayRequest, signal: AbortSignal): AsyncGenerator<Answer> {
    const peer = this.#shared.get(address) ?? this.#connect(address);
    const done = new AbortController();
    peer.holds++;
    try {
      const client = await peer.client;
      signal.throwIfAborted();
      const call = client.relay(request);
      // Cancelling gives an error event, which may come after the loop has gone.
      call.on("error", () => {});
      done.signal.addEventListener("abort", () => call.cancel());
      signal.addEventListener("abort", () => done.abort(), { signal: done.signal });
      for await (const { answer, error } of call as AsyncIterable<RelayResponse>) {
        if (!answer) throw unanswered(error);
        yield answer;
      }
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof Refusal || !(error instanceof Error && "details" in error)) throw error;
      const { message } = new HubError(error as ServiceError);
      throw unanswered(`the hub replica that holds the stream, at ${address}, does not answer: ${message}`);
    } finally {
      done.abort();
      this.#release(peer);
    }
  }

  /** A stream for channels to one cluster. The caller cancels it. */
  async channelsTo(address: string, cluster: string): Promise<ClientDuplexStream<ChannelsRequest, ChannelsResponse>> {
    const peer = this.#shared.get(address) ?? this.#connect(address);
    const metadata = new Metadata();
    metadata.set(RELAY_CLUSTER_KEY, cluster);
    peer.holds++;
    try {
      return (await peer.client).channels(metadata).once("status", () => this.#release(peer));
    } catch (error) {
      this.#release(peer);
      throw error;
    }
  }

  /** A connection that stays open until `signal` ends. Rejects where the replica does not take it soon. */
  async reach(address: string, signal: AbortSignal): Promise<Client> {
    signal.throwIfAborted();
    const peer = this.#shared.get(address) ?? this.#connect(address);
    peer.holds++;
    signal.addEventListener("abort", () => this.#release(peer));
    const client = await peer.client;
    await promisify(client.waitForReady).call(client, Date.now() + LEADER_DIAL_MS);
    return client;
  }

  #connect(address: string): Peer {
    const client = this.#authority.issueReplica(PEER_CERTIFICATE_LIFE_MS).then((pair) => {
      const tls = { ca: this.#authority.bundle, ...pair };
      return dial(RelayServiceClient, parseDialAddress(address), tls, OPTIONS);
    });
    const peer = { client, holds: 1 };
    this.#shared.set(address, peer);
    setTimeout(() => {
      this.#shared.delete(address);
      this.#release(peer);
    }, PEER_CONNECTION_REUSE_MS).unref();
    return peer;
  }

  #release(peer: Peer): void {
    // A failure to connect has been reported by the call that met it.
    if (--peer.holds === 0) peer.client.then((client) => client.close()).catch(() => {});
  }
}
