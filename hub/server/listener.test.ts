import { once } from "node:events";
import { connect as connectTcp } from "node:net";
import { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import { type ConnectionOptions, connect, type TLSSocket } from "node:tls";
import { afterAll, expect, test } from "vitest";
import { makeCertificates } from "../../hack/fleet/certificates.ts";
import { Listener } from "./listener.ts";

const { ca, server: identity } = await makeCertificates("hub");
const answer = (name: string) => (socket: TLSSocket) => socket.end(name);
const listener = new Listener({ grpc: answer("grpc"), http: answer("http") });
listener.secureWith(identity);
const address = { host: "127.0.0.1", port: await listener.listen({ host: "127.0.0.1", port: 0 }) };
afterAll(() => listener.close());

const ask = (options: ConnectionOptions) => text(connect({ ...address, ca, ...options }));

test.each([
  [["h2"], "grpc"],
  [["h2", "http/1.1"], "http"],
  [undefined, "http"],
])("a caller that offers %j is given to %s", async (ALPNProtocols, taker) => {
  expect(await ask({ ALPNProtocols })).toBe(taker);
});

test("a caller that offers only other protocols is refused", async () => {
  await expect(ask({ ALPNProtocols: ["imap"] })).rejects.toThrow("no application protocol");
});

test("a handshake may arrive in small parts", async () => {
  const tcp = connectTcp({ ...address, noDelay: true });
  const trickle = (bytes: Buffer, done: () => void): void => {
    if (bytes.length === 0) done();
    else tcp.write(bytes.subarray(0, 3), () => setImmediate(trickle, bytes.subarray(3), done));
  };
  const socket = new Duplex({ read() {}, write: (bytes, _, done) => trickle(bytes, done) });
  tcp.on("error", () => {}).on("data", (bytes) => socket.push(bytes));
  tcp.on("close", () => socket.push(null));
  expect(await ask({ socket, ALPNProtocols: ["h2"] })).toBe("grpc");
  tcp.destroy();
});

test.each(["", "\x16\x03", "GET / HTTP/1.1\r\n\r\n"])("a connection that ends after %j is closed", async (sent) => {
  const tcp = connectTcp(address).on("error", () => {});
  await new Promise((resolve) => tcp.end(sent).resume().once("close", resolve));
  expect(await ask({ ALPNProtocols: ["h2"] })).toBe("grpc");
});

test("a connection that is reset before its first byte does no harm", async () => {
  const tcp = connectTcp(address);
  await once(tcp, "connect");
  tcp.resetAndDestroy();
  expect(await ask({ ALPNProtocols: ["h2"] })).toBe("grpc");
});
