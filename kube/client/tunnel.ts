// Turns a connection to a proxy into one to the server behind it. gRPC and Kubernetes calls share this, so that they
// take the same proxies and report the same faults.

import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { connect, isIP, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { unlessAborted } from "../meta/timing.ts";
import { authorityOf, authorizationFor, type ProxyServer, type Target } from "./proxies.ts";

const TUNNEL_TIMEOUT_MS = 60_000;

/** Settles as a step of a handshake does, or rejects once its socket has closed. A failure closes the socket. */
export async function whileOpen<T>(socket: Socket, step: Promise<T>): Promise<T> {
  const closed = new AbortController();
  // An error that says more may be on its way.
  const abort = (): unknown => setImmediate(() => closed.abort(new Error("the connection was closed")));
  socket.once("close", abort);
  try {
    return await unlessAborted(step, closed.signal);
  } catch (error) {
    socket.destroy();
    throw error;
  } finally {
    socket.off("close", abort);
  }
}

function refusal(statusCode: number | undefined, { login }: ProxyServer): string {
  if (statusCode !== 407) return `it answers HTTP ${statusCode}`;
  return login
    ? "it refuses the user name and password in its URL (HTTP 407)"
    : "it wants a user name and password in its URL (HTTP 407)";
}

async function byConnect(socket: Socket, proxy: ProxyServer, target: Target): Promise<Socket> {
  let carrier = socket;
  if (proxy.scheme === "https") {
    carrier = connectTls({ socket, host: proxy.host, servername: isIP(proxy.host) ? undefined : proxy.host });
    await once(
      carrier.on("error", () => {}),
      "secureConnect",
    );
  }
  const [path, authorization] = [authorityOf(target), authorizationFor(proxy)];
  const asking = request({
    method: "CONNECT",
    path,
    headers: { host: path, connection: "keep-alive", ...(authorization && { "proxy-authorization": authorization }) },
    createConnection: () => carrier,
  });
  // Neither TLS nor HTTP has the server speak first, so nothing follows the proxy's answer.
  const [{ statusCode = 0 }] = (await once(asking.on("error", () => {}).end(), "connect")) as [IncomingMessage];
  if (statusCode < 200 || statusCode >= 300) throw new Error(refusal(statusCode, proxy));
  return carrier;
}

async function bySocks(socket: Socket, { host, port, login }: ProxyServer, target: Target): Promise<Socket> {
  const { default: socks } = await import("socks");
  await socks.SocksClient.createConnection({
    command: "connect",
    existing_socket: socket,
    proxy: { type: 5, host, port, userId: login?.user, password: login?.password },
    destination: target,
    timeout: TUNNEL_TIMEOUT_MS,
    // The library's error holds the password, so it is not kept as a cause.
  }).catch((error: Error) => Promise.reject(new Error(error.message)));
  // The library resumes the socket on the next turn, which must come before someone else takes it over.
  await new Promise(setImmediate);
  return socket;
}

/** Asks a proxy, over an open connection to it, for a tunnel. The proxy resolves the target's name. */
export async function tunnel(socket: Socket, proxy: ProxyServer, target: Target): Promise<Socket> {
  // Whoever uses the tunnel learns of a failure from the layer above it.
  socket.on("error", () => {});
  const timer = setTimeout(() => socket.destroy(new Error("it does not answer")), TUNNEL_TIMEOUT_MS).unref();
  try {
    return await whileOpen(socket, (proxy.scheme === "socks5" ? bySocks : byConnect)(socket, proxy, target));
  } catch (cause) {
    throw new Error(`${proxy.label} opens no tunnel to ${authorityOf(target)}`, { cause });
  } finally {
    clearTimeout(timer);
  }
}

/** Connects to a proxy and asks for a tunnel. Destroying `socket` gives up. */
export function openTunnel(proxy: ProxyServer, target: Target): { socket: Socket; opened: Promise<Socket> } {
  const socket = connect({
    host: proxy.host,
    port: proxy.port,
    noDelay: true,
    keepAlive: true,
    keepAliveInitialDelay: 60_000,
  });
  const opened = whileOpen(socket, once(socket, "connect")).then(
    () => tunnel(socket, proxy, target),
    (cause: unknown) => Promise.reject(new Error(`${proxy.label} cannot be reached`, { cause })),
  );
  return { socket, opened };
}
