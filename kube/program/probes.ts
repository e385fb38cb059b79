import { once } from "node:events";
import { collectDefaultMetrics, register } from "prom-client";
import { type Address, formatAddress } from "./flags.ts";

// Importing it would read every export, and so load Node's own copy of undici for WebSocket.
const { createServer } = process.getBuiltinModule("node:http");

/** Says why the program is not ready, or returns undefined when it is. */
export type Readiness = () => string | undefined;

/** Serves /healthz, /readyz and /metrics until `signal` ends. */
export async function serveProbes(address: Address, readiness: Readiness, signal: AbortSignal): Promise<void> {
  collectDefaultMetrics({ eventLoopMonitoringPrecision: 50 });
  const answer = async (path: string | undefined): Promise<[status: number, body: string]> => {
    if (path === "/metrics") return [200, await register.metrics()];
    if (path !== "/healthz" && path !== "/readyz") return [404, "not found\n"];
    const problem = path === "/readyz" ? readiness() : undefined;
    return problem ? [503, `${problem}\n`] : [200, "ok\n"];
  };
  const server = createServer((request, response) => {
    answer(request.url?.split("?")[0]).then(
      ([status, body]) => response.writeHead(status, { "content-type": register.contentType }).end(body),
      () => response.writeHead(500).end(),
    );
  });
  server.listen({ host: address.host || undefined, port: address.port, signal });
  await once(server, "listening").catch((cause: unknown) => {
    throw new Error(`cannot serve probes on ${formatAddress(address)}`, { cause });
  });
}
