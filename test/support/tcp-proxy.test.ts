import { once } from "node:events";
import { connect, createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { TcpProxy } from "./tcp-proxy.ts";

async function echoProxy() {
  const server = createServer((socket) => socket.on("error", () => {}).pipe(socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const proxy = await TcpProxy.start(server.address().port);
  onTestFinished(() => proxy.close().then(() => void server.close()));
  return { proxy, dial: () => connect(proxy.port, "127.0.0.1").setEncoding("utf8") };
}

async function echo(socket, text) {
  socket.write(text);
  return (await once(socket, "data"))[0];
}

test("what a stall held up arrives once it ends, and a blackholed connection stays silent", async () => {
  const { proxy, dial } = await echoProxy();
  const lost = dial().on("error", () => {});
  await echo(lost, "a");
  proxy.blackhole();
  lost.write("b");
  const held = dial().on("error", () => {});
  await echo(held, "c");
  proxy.stall();
  const answers = Promise.all([echo(held, "d"), echo(dial(), "e")]);
  await expect.poll(() => proxy.accepted, { timeout: 10_000 }).toBe(3);
  expect(held.bytesRead).toBe(1);
  proxy.resume();
  expect(await answers).toEqual(["d", "e"]);
  expect([lost.bytesRead, lost.destroyed]).toEqual([1, false]);
});

test("refusing closes old connections and resets new ones, until it ends", async () => {
  const { proxy, dial } = await echoProxy();
  const old = dial();
  await echo(old, "a");
  proxy.refuse();
  await once(old, "close");
  await expect(once(dial(), "data")).rejects.toMatchObject({ code: "ECONNRESET" });
  proxy.resume();
  expect(await echo(dial(), "b")).toBe("b");
});
