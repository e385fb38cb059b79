import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { type AddressInfo, connect, createServer as createTcpServer, type Server, type Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";

/** The environment of a machine without a proxy. Tests lay their own settings over it. */
export const NO_PROXIES = Object.fromEntries(
  ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"].flatMap((name) => [name, name.toLowerCase()]).map((name) => [name, ""]),
);

export interface ProxyOptions {
  /** `user:password`, without which the proxy refuses. */
  readonly login?: string;
  /** Makes it an https proxy. */
  readonly tls?: { readonly cert: string; readonly key: string };
}

type Seen = { target?: string; authorization?: string };

/** Whatever host is asked for, it leads to loopback: to `targetPort`, or else to the port that was asked for. */
function join(client: Duplex, target: string, targetPort: number | undefined): void {
  const upstream = connect(targetPort ?? Number(target.split(":").at(-1)), "127.0.0.1");
  pipeline(client, upstream, client, () => {
    client.destroy();
    upstream.destroy();
  });
}

async function listening(server: Server, requests: Seen[]) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { port: (server.address() as AddressInfo).port, requests, close: () => void server.close() };
}

/** An HTTP proxy on loopback that notes each request. It answers `{}` itself to one that is not a CONNECT. */
export function startConnectProxy(targetPort?: number, { login, tls }: ProxyOptions = {}) {
  const requests: Seen[] = [];
  const admits = ({ url, headers: { "proxy-authorization": authorization } }: IncomingMessage) => {
    requests.push({ target: url, authorization });
    return !login || authorization === `Basic ${btoa(login)}`;
  };
  const server: Server = tls ? createSecureServer(tls) : createServer();
  server.on("request", (request, reply) => reply.writeHead(admits(request) ? 200 : 407).end("{}"));
  server.on("connect", (request: IncomingMessage, client: Duplex) => {
    client.on("error", () => {});
    if (!admits(request)) return void client.end("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n");
    client.write("HTTP/1.1 200 Connection Established\r\n\r\n");
    join(client, request.url ?? "", targetPort);
  });
  return listening(server, requests);
}

/** The same for SOCKS5 (RFC 1928 and 1929), and for targets that are names. */
export function startSocksProxy(targetPort?: number, { login }: ProxyOptions = {}) {
  const requests: Seen[] = [];
  const serve = async (client: Socket) => {
    // A client waits for the answer to each message, so each comes alone.
    const next = async (): Promise<Buffer> => (await once(client, "data"))[0];
    await next();
    client.write(Buffer.of(5, login ? 2 : 0));
    if (login) {
      const given = await next();
      const end = 2 + given.readUInt8(1);
      if (`${given.subarray(2, end)}:${given.subarray(end + 1)}` !== login) return void client.end(Buffer.of(1, 1));
      client.write(Buffer.of(1, 0));
    }
    const request = await next();
    const target = `${request.subarray(5, -2)}:${request.readUInt16BE(request.length - 2)}`;
    requests.push({ target });
    client.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
    join(client, target, targetPort);
  };
  return listening(
    createTcpServer((client) => serve(client.on("error", () => {})).catch(() => client.destroy())),
    requests,
  );
}
