import { once } from "node:events";
import { createServer, type IncomingMessage, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { applyWSSHandler } from "@trpc/server/adapters/ws";
import { type WebSocket, WebSocketServer } from "ws";
import { pause } from "../../../kube/meta/timing.ts";
import { Admission } from "./admission.ts";
import type { HubLink } from "./hub-link.ts";
import type { Lists } from "./lists.ts";
import { GUARD_HEADERS, refusal, replyTo } from "./pages.ts";
import { pageRouter } from "./router.ts";
import type { Context } from "./trpc.ts";
import { SOCKET_PATH } from "./wire.ts";

export interface PageServerOptions {
  /** The first that is free is used. 0 means any. */
  readonly ports: readonly number[];
  readonly webDir: string;
  readonly link: HubLink;
  readonly lists: Lists;
}

const MAX_REQUEST_BYTES = 2 ** 20;
const MAX_UNSENT_BYTES = 2 ** 20;
const DRAIN_POLL_MS = 20;

async function listen(server: Server, ports: readonly number[]): Promise<number> {
  for (const port of ports) {
    try {
      await once(server.listen(port, "127.0.0.1"), "listening");
      return (server.address() as AddressInfo).port;
    } catch (cause) {
      if ((cause as NodeJS.ErrnoException).code === "EADDRINUSE") continue;
      throw new Error(`cannot listen on port ${port}`, { cause });
    }
  }
  throw new Error(`port ${ports.join(", ")} is in use: choose another with --port, or leave that flag out`);
}

function contextOf(socket: WebSocket, { link, lists }: PageServerOptions, signal: AbortSignal): Context {
  return {
    get hub() {
      return link.hub;
    },
    flags: link.flags,
    link,
    lists,
    async drained() {
      while (socket.readyState === socket.OPEN && socket.bufferedAmount > MAX_UNSENT_BYTES && !signal.aborted) {
        await pause(DRAIN_POLL_MS, signal);
      }
    },
  };
}

/** Serves the page and its socket on loopback, until `signal` ends. */
export async function servePage(options: PageServerOptions, signal: AbortSignal): Promise<Admission> {
  const server = createServer();
  const admission = new Admission(await listen(server, options.ports));
  const urlOf = ({ url }: IncomingMessage): URL => URL.parse(`${admission.origin}${url}`) ?? new URL(admission.origin);

  server.on("request", async (request, response) => {
    const { method, headers } = request;
    const reply = await replyTo({ method, headers, url: urlOf(request) }, admission, options.webDir).catch(() =>
      refusal(500, "The page's files cannot be read", "Install Towline again, and start <code>towline ui</code> anew."),
    );
    response.writeHead(reply.status, { ...GUARD_HEADERS, ...reply.headers }).end(reply.body);
  });

  const wss = new WebSocketServer({ noServer: true, maxPayload: MAX_REQUEST_BYTES });
  applyWSSHandler({ wss, router: pageRouter, createContext: ({ res }) => contextOf(res, options, signal) });
  server.on("upgrade", (request, socket, head) => {
    const url = urlOf(request);
    if (url.pathname === SOCKET_PATH && admission.opensSocket(url, request.headers)) {
      wss.handleUpgrade(request, socket, head, (client) => wss.emit("connection", client, request));
    } else {
      socket.on("error", () => {});
      socket.end("HTTP/1.1 403 Forbidden\r\nconnection: close\r\ncontent-length: 0\r\n\r\n", () => socket.destroy());
    }
  });

  signal.addEventListener("abort", () => {
    for (const client of wss.clients) client.terminate();
    server.close().closeAllConnections();
  });
  return admission;
}
