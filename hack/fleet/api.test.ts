import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { Api } from "./api.ts";
import { makeCertificates } from "./certificates.ts";
import { LOOPBACK } from "./ports.ts";

const IDLE_LIMIT_MS = 20;

test("closes an idle connection itself, but not one that waits for its answer", async () => {
  const { ca, server: identity, admin } = await makeCertificates("idle");
  const server = createServer(identity, (_request, reply) => setTimeout(() => reply.end("late"), 5 * IDLE_LIMIT_MS));
  // It neither closes an idle connection nor announces a limit.
  server.keepAliveTimeout = 0;
  const closed = new Promise((resolve) => server.once("secureConnection", (socket) => socket.once("close", resolve)));
  await once(server.listen(0, LOOPBACK), "listening");
  const { port } = server.address() as AddressInfo;
  const api = new Api({ server: `https://${LOOPBACK}:${port}`, ca, ...admin }, IDLE_LIMIT_MS);
  onTestFinished(() => {
    api.close();
    server.close();
  });

  expect(await api.text("GET", "/")).toBe("late");
  await expect(closed).resolves.toBe(false);
});
