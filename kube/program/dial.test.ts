// The three ways out of a program (gRPC, Kubernetes calls and forwarded requests) against real proxies and servers.

import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { createSecureServer } from "node:http2";
import { createServer as createHttpsServer } from "node:https";
import { createServer, type Socket } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { getCACertificates, setDefaultCACertificates } from "node:tls";
import { Client } from "@grpc/grpc-js";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { makeCertificates } from "../../hack/fleet/certificates.ts";
import { NO_PROXIES, startConnectProxy, startSocksProxy } from "../../test/support/connect-proxy.ts";
import { Forwarder } from "../client/forwarder.ts";
import { Transport } from "../client/transport.ts";
import { messageOf } from "../meta/errors.ts";
import { dial, HubError } from "./dial.ts";

const HUB = await makeCertificates("hub", ["towline-hub", "hub.test", "127.0.0.1", "0.0.0.0"]);
const INGRESS = await makeCertificates("Corp Ingress", ["hub.test", "127.0.0.1"]);

function setEnv(env) {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
}
beforeEach(() => setEnv(NO_PROXIES));
afterEach(() => vi.unstubAllEnvs());

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
}

/** Answers "hello" to gRPC and to HTTP, and notes what it was asked. */
async function startServer({ server: identity } = HUB) {
  const seen = [];
  const server = createSecureServer({ ...identity, allowHTTP1: true }, (request, reply) => {
    seen.push({ authority: request.headers[":authority"], servername: request.socket.servername });
    if (request.headers["content-type"] !== "application/grpc") return void reply.end("hello");
    reply.writeHead(200, { "content-type": "application/grpc" }).addTrailers({ "grpc-status": "0" });
    reply.end(Buffer.from("\0\0\0\0\x05hello"));
  });
  return { port: await listen(server), seen };
}

async function started(starting) {
  const proxy = await starting;
  onTestFinished(proxy.close);
  return proxy;
}

async function call(host, port, { tls = { ca: HUB.ca }, ...options } = {}) {
  const client = dial(Client, { host, port }, tls, options);
  onTestFinished(() => client.close());
  return new Promise((resolve, reject) => {
    const done = (error, answer) => (error ? reject(new HubError(error)) : resolve(answer));
    client.makeUnaryRequest("/test/Greet", Buffer.from, String, "", done);
  });
}

function contextOf(host, port, { proxyUrl, scheme = "https" }) {
  const cluster = {
    server: `${scheme}://${host}:${port}`,
    "certificate-authority-data": btoa(HUB.ca),
    "proxy-url": proxyUrl,
  };
  return { cluster, user: {} };
}

async function send(host, port, { stream = false, ...options } = {}) {
  const transport = new Transport(contextOf(host, port, options), { userAgent: "test" });
  onTestFinished(() => transport.close());
  return (await transport.send({ method: "GET", path: "/", stream }, new AbortController().signal)).text();
}

async function forward(host, port, options = {}) {
  const request = await new Forwarder(contextOf(host, port, options)).begin("GET", "/", { connection: "close" });
  return text((await once(request.end(), "response"))[0]);
}

describe.each([
  ["a gRPC call", call],
  ["a Kubernetes call", send],
  ["a watch", (host, port, options) => send(host, port, { ...options, stream: true })],
  ["a forwarded request", forward],
])("%s", (_, reach) => {
  test.each([
    ["HTTPS_PROXY", "http://", startConnectProxy],
    ["https_proxy", "", startConnectProxy],
    ["HTTPS_PROXY", "https://", startConnectProxy],
    ["HTTPS_PROXY", "socks5://", startSocksProxy],
  ])("goes through %s=%s…, with its password", async (variable, scheme, start) => {
    const trusted = getCACertificates();
    const tls = scheme === "https://" ? INGRESS.server : undefined;
    if (tls) {
      setDefaultCACertificates([INGRESS.ca]);
      onTestFinished(() => setDefaultCACertificates(trusted));
    }
    const { port, seen } = await startServer();
    const proxy = await started(start(port, { login: "ann:p@ss", tls }));
    setEnv({ [variable]: `${scheme}ann:p%40ss@127.0.0.1:${proxy.port}`, no_proxy: "other.test," });
    expect(await reach("hub.test", 8443)).toBe("hello");
    expect(proxy.requests).toMatchObject([{ target: "hub.test:8443" }]);
    expect(seen).toMatchObject([{ servername: "hub.test" }]);
  });

  // 0.0.0.0 leads to this machine, and is not a loopback address.
  test.each([
    ["127.0.0.1", "", 0],
    ["0.0.0.0", "", 1],
    ["0.0.0.0", "*", 0],
    ["0.0.0.0", "other.test, 0.0.0.0/8", 0],
  ])("to %s under NO_PROXY=%s makes %i tunnels", async (host, NO_PROXY, tunnels) => {
    const [{ port }, proxy] = [await startServer(), await started(startConnectProxy())];
    const url = `127.0.0.1:${proxy.port}`;
    setEnv({ HTTPS_PROXY: url, https_proxy: url, NO_PROXY });
    expect(await reach(host, port)).toBe("hello");
    expect(proxy.requests).toHaveLength(tunnels);
  });

  test("takes a proxy of its own before the environment's", async () => {
    const [{ port }, proxy] = [await startServer(), await started(startConnectProxy())];
    setEnv({ HTTPS_PROXY: "ftp://unusable", NO_PROXY: "*" });
    expect(await reach("127.0.0.1", port, { proxyUrl: `http://127.0.0.1:${proxy.port}` })).toBe("hello");
    expect(proxy.requests).toHaveLength(1);
  });

  const asking = (start) => async () => (await started(start(undefined, { login: "ann:right" }))).port;
  const answering = (answer) => () => listen(createServer((socket) => socket.once("data", () => socket.end(answer))));
  const untrusted = async () => (await started(startConnectProxy(undefined, { tls: INGRESS.server }))).port;
  const absent = async () => {
    const proxy = await startConnectProxy();
    proxy.close();
    return proxy.port;
  };
  test.each([
    ["http://", asking(startConnectProxy), /it wants a user name and password in its URL \(HTTP 407\)/],
    ["http://ann:hunter2@", asking(startConnectProxy), /it refuses the user name and password in its URL \(HTTP 407\)/],
    ["socks5://ann:hunter2@", asking(startSocksProxy), /opens no tunnel to hub.test:8443: .*Authentication failed/],
    ["http://ann:hunter2@", answering("HTTP/1.1 403 Forbidden\r\n\r\n"), /to hub.test:8443: it answers HTTP 403/],
    ["http://ann:hunter2@", answering(""), /opens no tunnel to hub.test:8443: socket hang up/],
    ["https://ann:hunter2@", untrusted, /opens no tunnel to hub.test:8443: unable to verify/],
    ["http://ann:hunter2@", absent, /cannot be reached: .*ECONNREFUSED/],
    ["ftp://ann:hunter2@", absent, /HTTPS_PROXY is not a usable proxy URL/],
  ])("names the proxy's fault %#", async (prefix, start, expected) => {
    setEnv({ HTTPS_PROXY: `${prefix}127.0.0.1:${await start()}` });
    const message = await reach("hub.test", 8443).catch(messageOf);
    expect(message).toMatch(expected);
    expect(message).toContain("HTTPS_PROXY");
    expect(message).not.toContain("hunter2");
  });

  test("verifies the server behind a proxy", async () => {
    const { port, seen } = await startServer(INGRESS);
    setEnv({ HTTPS_PROXY: `127.0.0.1:${(await started(startConnectProxy(port))).port}` });
    await expect(reach("hub.test", 8443).catch(messageOf)).resolves.toMatch(/certificate/);
    expect(seen).toEqual([]);
  });
});

test.each([
  ["call", send],
  ["forwarded request", forward],
])("a %s without TLS is handed whole to HTTP_PROXY, or tunnelled by SOCKS", async (_, reach) => {
  const proxy = await started(startConnectProxy(undefined, { login: "ann:pass" }));
  setEnv({ HTTP_PROXY: `ann:pass@127.0.0.1:${proxy.port}` });
  expect(await reach("api.test", 8001, { scheme: "http" })).toBe("{}");
  expect(proxy.requests).toMatchObject([{ target: "http://api.test:8001/" }]);

  const port = await listen(createHttpServer((_request, reply) => reply.end("hello")));
  setEnv({ HTTP_PROXY: `socks5://127.0.0.1:${(await started(startSocksProxy(port))).port}` });
  expect(await reach("api.test", 8001, { scheme: "http" })).toBe("hello");
});

test("a call between replicas takes no proxy", async () => {
  setEnv({ HTTPS_PROXY: "ftp://unusable" });
  expect(await call("0.0.0.0", (await startServer()).port, { proxyUrl: false })).toBe("hello");
});

test("behind a proxy, a call names the hub, and its caller can count the bytes that arrive", async () => {
  const { port, seen } = await startServer();
  setEnv({ HTTPS_PROXY: `127.0.0.1:${(await started(startConnectProxy(port))).port}` });
  const sockets: Socket[] = [];
  await call("hub.test", 8443, { onSocket: (socket) => sockets.push(socket) });
  expect(seen).toEqual([{ authority: "hub.test:8443", servername: "hub.test" }]);
  expect(sockets).toHaveLength(1);
  expect(sockets[0].bytesRead).toBeGreaterThan(500);
});

test("destroying the socket during its handshake ends the call", async () => {
  const port = await listen(createServer((socket) => socket.resume().on("error", () => {})));
  const onSocket = (socket) => setImmediate(() => socket.destroy());
  await expect(call("127.0.0.1", port, { onSocket })).rejects.toThrow("the connection was closed");
});

test("a client that is closed after a failure does not dial again", async () => {
  let accepted = 0;
  const port = await listen(createServer((socket) => socket.destroy()).on("connection", () => accepted++));
  const client = dial(Client, { host: "127.0.0.1", port }, {}, { "grpc.initial_reconnect_backoff_ms": 100 });
  await new Promise((done) => client.makeUnaryRequest("/test/Greet", Buffer.from, String, "", done));
  client.close();
  await sleep(400);
  expect(accepted).toBe(1);
});

describe.each([
  ["before it knows the CA", {}],
  ["once it knows the CA", { ca: HUB.ca }],
])("an agent, %s,", (_, tls) => {
  test.each([
    [
      "ends TLS",
      async () => (await startServer(INGRESS)).port,
      /issued by "Corp Ingress.*", is not the hub's; .* pass TLS through/,
    ],
    ["ends TLS without HTTP/2", () => listen(createHttpsServer(INGRESS.server)), /refuses HTTP\/2.* pass TLS through/],
    ["has no TLS", () => listen(createHttpServer()), /does not speak TLS/],
  ])("is told of an ingress that %s", async (_, start, expected) => {
    await expect(call("127.0.0.1", await start(), { tls })).rejects.toThrow(expected);
  });
});

test.each([
  ["another CA", HUB.ca],
  ["no CA", ""],
])("nothing is sent to a server with the hub's name by one who trusts %s", async (_, ca) => {
  const { port, seen } = await startServer(await makeCertificates("other", ["towline-hub"]));
  await expect(call("127.0.0.1", port, { tls: { ca } })).rejects.toThrow("is not from the hub's CA");
  expect(seen).toEqual([]);
  expect(await call("127.0.0.1", port, { tls: {} })).toBe("hello");
});
