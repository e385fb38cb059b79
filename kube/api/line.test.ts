import { once } from "node:events";
import { connect, createServer } from "node:http2";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { TcpProxy } from "../../test/support/tcp-proxy.ts";
import { type Line, onCall } from "./line.ts";

const PATIENCE = { pingMs: 80, silenceMs: 400 };

/** A call to a server that says nothing but what HTTP/2 itself answers. */
async function watchedCall() {
  const server = createServer().on("stream", (stream) => stream.on("error", () => {}));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const proxy = await TcpProxy.start((server.address() as AddressInfo).port);
  const session = connect(`http://127.0.0.1:${proxy.port}`).on("error", () => {});
  await once(session, "remoteSettings");
  const lines: Line[] = [];
  onTestFinished(onCall("client", (line) => lines.push(line)));
  onTestFinished(async () => {
    session.destroy();
    await proxy.close();
    server.close();
  });
  for (const path of ["/api/v1/pods", "/towline.v1.Any/Call"]) session.request({ ":path": path }).on("error", () => {});
  expect(lines).toHaveLength(1);
  const line = lines[0] as Line;
  line.watch(PATIENCE);
  return { line, session, proxy };
}

test("an idle line lives, also through a stall of this process that is longer than its timeout", async () => {
  const { line, session } = await watchedCall();
  await sleep(2 * PATIENCE.silenceMs);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3 * PATIENCE.silenceMs);
  await sleep(PATIENCE.silenceMs);
  expect([line.timedOut, session.destroyed, typeof line.roundTripMs]).toEqual([false, false, "number"]);
});

test("a silent line is closed", async () => {
  const { line, session, proxy } = await watchedCall();
  proxy.blackhole();
  await expect.poll(() => session.destroyed, { timeout: 15_000 }).toBe(true);
  expect(line.timedOut).toBe(true);
});
