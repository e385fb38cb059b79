import type { IncomingMessage } from "node:http";
import { Gauge } from "prom-client";
import type { Channel } from "../../kube/api/channel.ts";
import type { Acceptor } from "../../kube/api/channels.ts";
import {
  groupHeaders,
  listHeaders,
  ProxyError,
  passedResponseHeaders,
  type RequestHead,
  type ResponseHead,
} from "../../kube/api/proxy.ts";
import type { Forwarder } from "../../kube/client/forwarder.ts";
import { messageOf } from "../../kube/meta/errors.ts";
import { admitRequest, type ProxySettings } from "./proxy-policy.ts";

const openRequests = new Gauge({
  name: "towline_proxy_member_connections",
  help: "Requests from the hub's users that are open at this agent.",
});

function headOf({ statusCode = 502, headersDistinct }: IncomingMessage): ResponseHead {
  return { code: statusCode, headers: passedResponseHeaders(listHeaders(headersDistinct)) };
}

function fail(channel: Channel, error: unknown): void {
  // An API server may answer in full and hang up while the caller is still sending.
  if (channel.writableEnded) return;
  const why = `the agent's connection to its API server failed: ${messageOf(error)}`;
  channel.destroy(error instanceof ProxyError ? error : new ProxyError(502, why));
}

async function forward(server: Forwarder, settings: ProxySettings, channel: Channel, head: RequestHead): Promise<void> {
  const request = await server.begin(head.method, head.target, groupHeaders(admitRequest(head, settings)));
  let answer: IncomingMessage | undefined;
  request.on("error", (error) => answer?.complete || fail(channel, error));
  if (channel.destroyed) return void request.destroy();
  channel.on("close", () => request.destroy());
  request.on("response", (response) => {
    answer = response;
    channel.respond(headOf(response));
    response.on("error", (error) => fail(channel, error)).pipe(channel);
  });
  if (!head.upgrade) return void (head.hasBody ? channel.pipe(request) : request.end());

  // The caller's bytes pass only once the server has switched protocols. Until then it would read them as further
  // requests, under the agent's own certificate.
  request.end().on("upgrade", (response, socket, early) => {
    socket.on("error", (error) => fail(channel, error));
    if (channel.destroyed) return void socket.destroy();
    channel.on("close", () => socket.destroy());
    channel.respond(headOf(response));
    channel.write(early);
    socket.pipe(channel).pipe(socket);
  });
}

/** Passes the requests of the hub's users to this cluster's API server, each in the name of its caller. */
export function proxyTo(server: Forwarder, settings: ProxySettings): Acceptor {
  return (channel, head) => {
    openRequests.inc();
    channel.on("close", () => openRequests.dec());
    forward(server, settings, channel, head).catch((error: unknown) => fail(channel, error));
  };
}
