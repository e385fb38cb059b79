import { type IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Writable } from "node:stream";
import { Counter } from "prom-client";
import type { Channel } from "../../../kube/api/channel.ts";
import { groupHeaders, type Header, ProxyError } from "../../../kube/api/proxy.ts";
import { PROXY_IDLE_MS, PROXY_LAST_WORDS_MS } from "../../timings.ts";
import { type Ending, refusalHeaders, statusOf } from "./endings.ts";

const bytes = new Counter({
  name: "towline_proxy_bytes_total",
  help: "Bytes of the bodies and upgraded connections that this replica passed on, by direction.",
  labelNames: ["direction"],
});
for (const direction of ["to_member", "from_member"]) bytes.inc({ direction }, 0);

/** Node hands over the bare socket of a request to upgrade, though the answer may well be an ordinary one. */
export function responseOn(request: IncomingMessage, early: Buffer): ServerResponse {
  const { socket } = request;
  const response = new ServerResponse(request);
  if (early.length > 0) socket.unshift(early);
  response.shouldKeepAlive = false;
  response.assignSocket(socket);
  socket.on("drain", () => response.emit("drain"));
  return response.on("finish", () => socket.destroySoon());
}

/** The caller's side of one request: it moves the bytes between their connection and a channel. */
export class Exchange {
  readonly #request: IncomingMessage;
  readonly #response: ServerResponse;
  readonly #socket: Socket;
  readonly #over = new AbortController();
  readonly #idle: NodeJS.Timeout;
  #channel: Channel | undefined;
  /** Set once the response has begun. */
  #body: { readonly sink: Writable; readonly ending: Ending | undefined } | undefined;

  constructor(request: IncomingMessage, response: ServerResponse) {
    this.#request = request;
    this.#response = response;
    this.#socket = request.socket;
    const silent = `nothing has passed for ${PROXY_IDLE_MS / 3_600_000} hours`;
    this.#idle = setTimeout(() => this.#channel?.destroy(new ProxyError(504, silent)), PROXY_IDLE_MS);
    // A response that waits behind another on its connection does not close with the socket.
    const finish = (): void => {
      this.#socket.off("close", finish);
      clearTimeout(this.#idle);
      this.#over.abort();
      this.#channel?.destroy();
      // What is left of a body stands before the connection's next request.
      request.unpipe().resume();
    };
    response.once("close", finish);
    this.#socket.setMaxListeners(0).once("close", finish);
  }

  /** Ends when the response is complete, or the caller has gone. */
  get signal(): AbortSignal {
    return this.#over.signal;
  }

  /** Takes charge of the channel, and sends the request's body down it. */
  attach(channel: Channel, hasBody: boolean): void {
    this.#channel = channel;
    if (this.signal.aborted) channel.destroy();
    else if (hasBody) this.#pipe(this.#request, channel, "to_member");
  }

  /** Sends the response's head, and from then on whatever comes through the channel. */
  respond(channel: Channel, code: number, headers: readonly Header[], ending: Ending | undefined): void {
    // A watch has its head long before its first event.
    this.#response.writeHead(code, groupHeaders(headers)).flushHeaders();
    const sink = code === 101 ? this.#socket : this.#response;
    this.#body = { sink, ending };
    if (code === 101) {
      this.#pipe(this.#socket, channel, "to_member");
      // The caller closes the connection. If we did, their next ping would reset it, and lose what they have not read.
      this.#socket.once("finish", () => this.#socket.unpipe().resume());
    }
    this.#pipe(channel, sink, "from_member");
    if (ending) channel.on("data", ending.see);
  }

  /** Refuses the request or, where the response has begun, cuts it off so that it cannot pass for a whole one. */
  fail(error: ProxyError, target: string | undefined): void {
    this.#channel?.unpipe().destroy();
    if (!this.#body) {
      this.#response.writeHead(error.code, refusalHeaders(error, target)).end(JSON.stringify(statusOf(error)));
      return;
    }
    const { sink, ending } = this.#body;
    const words = sink.writableEnded ? undefined : ending?.lastWords(error);
    if (!words) return void this.#socket.destroy();
    sink.write(words, () => this.#socket.end());
    // Closing a socket that has unread bytes would reset it, and the words might be lost.
    if (sink === this.#socket) this.#socket.unpipe().resume();
    setTimeout(() => this.#socket.destroy(), PROXY_LAST_WORDS_MS).unref();
  }

  #pipe(source: IncomingMessage | Socket | Channel, sink: Writable, direction: string): void {
    source.pipe(sink);
    source.on("data", ({ length }: Buffer) => {
      bytes.inc({ direction }, length);
      if (!this.signal.aborted) this.#idle.refresh();
    });
  }
}
