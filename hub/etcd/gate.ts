import { once } from "node:events";
import { readdir } from "node:fs/promises";
import { createServer } from "node:https";
import { join } from "node:path";
import type { Address } from "../../kube/program/flags.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import { readTls } from "./client.ts";

export interface GateSettings {
  readonly dataDir: string;
  readonly tlsDir: string;
  readonly gateListen: Address;
}

/** etcd's own test of whether it has run here before. A volume that cannot be read is an error, and never empty. */
async function hasData(dataDir: string): Promise<boolean> {
  const files = await readdir(join(dataDir, "member/wal")).catch((error: NodeJS.ErrnoException) => {
    if (error.code === "ENOENT") return [];
    throw error;
  });
  return files.some((file) => file.endsWith(".wal"));
}

/**
 * Resolves once etcd may start on this volume: at once if it has data, and otherwise when the keeper says so.
 * Left to itself, an empty member would start a cluster of its own, or take up a vote whose log it has lost.
 */
export async function passGate(settings: GateSettings, log: Logger, signal: AbortSignal): Promise<void> {
  if (await hasData(settings.dataDir)) return;
  const tls = { ...(await readTls(settings.tlsDir)), requestCert: true };
  const server = createServer(tls, (request, response) => {
    // Closed before the answer, so that the keeper never again hears that this member is empty.
    if (request.url === "/open") server.close();
    response.writeHead(request.url === "/open" || request.url === "/empty" ? 200 : 404).end("{}");
  });
  server.listen({ host: settings.gateListen.host || undefined, port: settings.gateListen.port, signal });
  log.info("this member has no data, and waits for the etcd keeper to let it in");
  await once(server, "close", { signal });
}
