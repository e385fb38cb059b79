import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { request } from "node:https";
import type { Socket } from "node:net";
import { text } from "node:stream/consumers";
import type { Json } from "../../support/server.ts";

export const POD = "/api/v1/namespaces/default/pods/web";
export const EXEC = `${POD}/exec?container=quiet&stdin=true&stdout=true&command=hunter2`;
export const WEBSOCKET = { connection: "Upgrade", upgrade: "websocket", "sec-websocket-protocol": "v4.channel.k8s.io" };

export interface Route {
  /** A hub replica's host:port. */
  readonly address: string;
  readonly ca: string;
  readonly cluster: string;
  readonly cert?: string;
  readonly key?: string;
  readonly token?: string;
}

export interface Options {
  readonly method?: string;
  readonly headers?: OutgoingHttpHeaders;
  readonly body?: Json;
}

/** Sends requests to a member through the hub, each on its own connection, and with its path exactly as given. */
export class Caller {
  readonly route: Route;

  constructor(route: Route) {
    this.route = route;
  }

  with(changes: Partial<Route>) {
    return new Caller({ ...this.route, ...changes });
  }

  /** Resolves with the response, unread. After an upgrade, its `socket` is the connection. */
  open(path: string, { method, headers, body }: Options = {}) {
    const { address, cluster, token, ...tls } = this.route;
    return new Promise<IncomingMessage>((resolve, reject) => {
      const sent = request(`https://${address}`, {
        ...tls,
        agent: false,
        method: method ?? (body ? "POST" : "GET"),
        path: `/clusters/${cluster}${path}`,
        headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }), ...headers },
      });
      sent.on("error", reject).on("response", (response) => resolve(response.on("error", () => {})));
      sent.on("upgrade", (response, socket: Socket, early) => {
        if (early.length > 0) socket.unshift(early);
        socket.on("error", () => {});
        resolve(response);
      });
      sent.end(body && JSON.stringify(body));
    });
  }

  /** The JSON of the response, with its HTTP status as `code`. */
  async ask(path: string, options?: Options): Promise<Json> {
    const response = await this.open(path, options);
    return { ...JSON.parse(await text(response)), code: response.statusCode };
  }

  async whoAmI(options?: Options): Promise<Json> {
    const body = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" };
    const answer = await this.ask("/apis/authentication.k8s.io/v1/selfsubjectreviews", { ...options, body });
    return answer.status?.userInfo ?? answer;
  }
}

/** Gathers what a stream brings. `closed` resolves with all of it, however the stream ends. */
export function gather(stream: IncomingMessage | Socket) {
  const chunks: Buffer[] = [];
  stream.on("data", (chunk) => chunks.push(chunk));
  const soFar = () => Buffer.concat(chunks);
  return { soFar, closed: new Promise<Buffer>((resolve) => stream.on("close", () => resolve(soFar()))) };
}
