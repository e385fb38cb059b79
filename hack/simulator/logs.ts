import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import type { Identity } from "../fleet/certificates.ts";
import { LOOPBACK } from "../fleet/ports.ts";

const LINE_EVERY_MS = 1000;
const PAST_LINES = 20;

/** Serves pods' logs as a kubelet does, for ever. Each container writes a line a second. Resolves to the port. */
export async function serveLogs(identity: Identity): Promise<number> {
  const server = createServer(identity, (request, response) => {
    const { pathname, searchParams: query } = new URL(request.url ?? "", "https://kubelet");
    const [, endpoint, , pod, container] = pathname.split("/");
    if (endpoint !== "containerLogs") return void response.writeHead(404).end("a simulated node serves only logs\n");

    const writeLine = (atMs: number): void => {
      const stamp = query.get("timestamps") === "true" ? `${new Date(atMs).toISOString()} ` : "";
      const tick = Math.floor(atMs / LINE_EVERY_MS) % 100_000;
      response.write(`${stamp}level=info msg="simulated log" pod=${pod} container=${container} tick=${tick}\n`);
    };
    const past = Math.min(Number(query.get("tailLines") ?? PAST_LINES), PAST_LINES);
    response.flushHeaders();
    for (let age = past; age > 0; age--) writeLine(Date.now() - age * LINE_EVERY_MS);
    if (query.get("follow") !== "true") return void response.end();
    const timer = setInterval(() => response.writableNeedDrain || writeLine(Date.now()), LINE_EVERY_MS);
    response.on("close", () => clearInterval(timer));
  });
  await once(server.listen(0, LOOPBACK), "listening");
  return (server.address() as AddressInfo).port;
}
