import { type ServerDuplexStream, type ServiceError, status } from "@grpc/grpc-js";
import type { Channel } from "../../kube/api/channel.ts";
import { Channels } from "../../kube/api/channels.ts";
import { ProxyError, type RequestHead } from "../../kube/api/proxy.ts";
import { RELAY_CLUSTER_KEY } from "../../kube/api/stream.ts";
import { HubError } from "../../kube/program/dial.ts";
import { Outbox } from "../../kube/runtime/outbox.ts";
import type { ChannelsRequest, ChannelsResponse } from "../../proto/towline/v1/relay.ts";
import type { Authority } from "../pki/authority.ts";
import type { Uses } from "../state/state.ts";
import type { Peers } from "./peers.ts";
import type { Streams } from "./streams.ts";

function notConnected(): ProxyError {
  return new ProxyError(503, "the agent is not connected");
}

/** Joins a channel that another replica has opened to the one that continues it. */
function splice(from: Channel, to: Channel): void {
  from.on("close", () => to.destroy()).pipe(to);
  to.on("close", () => from.destroy(to.errored ?? undefined));
  to.response.then(
    (response) => {
      from.respond(response);
      to.pipe(from);
    },
    // Its closing says why.
    () => {},
  );
}

/** Opens a channel to any agent, from any replica. */
export class AgentChannels {
  readonly #hub: Uses<"clusters" | "replica">;
  readonly #authority: Authority;
  readonly #streams: Pick<Streams, "sessionOf">;
  readonly #peers: Peers;

  constructor(
    hub: Uses<"clusters" | "replica">,
    authority: Authority,
    streams: Pick<Streams, "sessionOf">,
    peers: Peers,
  ) {
    this.#hub = hub;
    this.#authority = authority;
    this.#streams = streams;
    this.#peers = peers;
  }

  /** Where the cluster cannot be reached, this or the channel fails with a ProxyError. The caller destroys the channel. */
  async open(cluster: string, request: RequestHead): Promise<Channel> {
    const session = this.#streams.sessionOf(cluster);
    if (session) return session.openChannel(request);
    const { replica, address } = this.#hub.clusters.get(cluster)?.status?.connection ?? {};
    if (!address || replica === this.#hub.replica) throw notConnected();

    const call = await this.#peers.channelsTo(address, cluster);
    const outbox = new Outbox<ChannelsRequest>(call);
    const channels = new Channels(outbox, (batch) => ({ batch }));
    call.on("data", ({ batch }: ChannelsResponse) => batch && channels.receive(batch));
    call.on("error", (error: Error) => {
      // A failed write gives an error that is no gRPC status.
      const { message } = "details" in error ? new HubError(error as ServiceError) : error;
      const why = `the hub replica that holds the stream, at ${address}, does not answer: ${message}`;
      channels.close(new ProxyError(503, why));
    });
    return channels.open(request).on("close", () => {
      outbox.close();
      call.cancel();
    });
  }

  /** RelayService.Channels. The other replica has authorised the caller, and goes on checking. */
  serveRelay(call: ServerDuplexStream<ChannelsRequest, ChannelsResponse>): void {
    if (!this.#authority.isReplica(call.getAuthContext().sslPeerCertificate?.raw)) {
      call.emit("error", { code: status.UNAUTHENTICATED, details: "this call needs the certificate of a hub replica" });
      return;
    }
    const cluster = String(call.metadata.get(RELAY_CLUSTER_KEY)[0]);
    const outbox = new Outbox<ChannelsResponse>(call);
    const accept = (channel: Channel, request: RequestHead): void => {
      try {
        const session = this.#streams.sessionOf(cluster);
        if (!session) throw notConnected();
        splice(channel, session.openChannel(request));
      } catch (error) {
        channel.destroy(error as Error);
      }
    };
    const channels = new Channels(outbox, (batch) => ({ batch }), accept);
    const close = (): void => {
      outbox.close();
      channels.close(new ProxyError(503, "the other hub replica has gone"));
    };
    call.on("data", ({ batch }: ChannelsRequest) => batch && channels.receive(batch));
    call.on("cancelled", close).on("close", close);
  }
}
