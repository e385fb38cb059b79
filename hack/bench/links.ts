import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { credentials, Metadata, Server, ServerCredentials, type ServerDuplexStream } from "@grpc/grpc-js";
import { patienceFor } from "../../agent/link/waits.ts";
import { Lines } from "../../hub/server/lines.ts";
import { Listener } from "../../hub/server/listener.ts";
import { Carrier, PIECES_CAPABILITY } from "../../kube/api/carrier.ts";
import { type Line, onCall } from "../../kube/api/line.ts";
import { completeTimings } from "../../kube/api/link-timings.ts";
import { INSTANCE_KEY } from "../../kube/api/stream.ts";
import { unlessAborted } from "../../kube/meta/timing.ts";
import { Lane } from "../../kube/runtime/outbox.ts";
import {
  AgentServiceClient,
  AgentServiceService,
  SyncRequest,
  SyncResponse,
  WorkOrder,
} from "../../proto/towline/v1/agent.ts";
import { makeCertificates } from "../fleet/certificates.ts";
import { LOOPBACK } from "../fleet/ports.ts";
import { type Shape, SlowLink } from "../fleet/slow-link.ts";
import { numbered } from "./load.ts";
import type { Run } from "./results.ts";
import type { Bench } from "./rig.ts";

/** This scenario measures the stream alone, with both its ends in this process, so that no API server sets the pace. */

const MIB = 2 ** 20;
const LONG: Shape = { bitsPerSecond: 100_000_000, roundTripMs: 300 };
const MESSAGES = numbered("noise", 12);
const HEARTBEATS = [2, 10, 60];

interface Ends {
  readonly link: SlowLink;
  readonly hub: Carrier<SyncResponse, SyncRequest>;
  readonly agent: Carrier<SyncRequest, SyncResponse>;
  /** How many whole messages either end has got. */
  readonly received: { count: number };
}

/** Opens a stream through the hub's listener and a slow link, and watches it as the hub and the agent do. */
async function withStream<T>(heartbeatSeconds: number, bench: Bench, measure: (ends: Ends) => Promise<T>): Promise<T> {
  const { ca, server: identity } = await makeCertificates("links");
  const [server, lines] = [new Server(), new Lines()];
  const served = Promise.withResolvers<ServerDuplexStream<SyncRequest, SyncResponse>>();
  server.addService(AgentServiceService, { sync: served.resolve });
  const { injectConnection } = server.createConnectionInjector(ServerCredentials.createInsecure());
  const listener = new Listener({ grpc: injectConnection, http: (socket) => socket.destroy() });
  listener.secureWith(identity);
  const link = await SlowLink.start(`${LOOPBACK}:${await listener.listen({ host: LOOPBACK, port: 0 })}`, LONG);
  const options = { "grpc.ssl_target_name_override": "localhost", "grpc.enable_http_proxy": 0 };
  const client = new AgentServiceClient(link.address, credentials.createSsl(Buffer.from(ca)), options);
  const metadata = new Metadata();
  metadata.set(INSTANCE_KEY, link.address);
  let agentLine: Line | undefined;
  const stopLooking = onCall("client", (line, headers) => {
    if (String(headers[INSTANCE_KEY]) === link.address) agentLine = line;
  });
  const up = client.sync(metadata);
  const failed = new Promise<never>((_, reject) => up.on("error", reject));
  const run = async (): Promise<T> => {
    const down = await served.promise;
    const timings = completeTimings({ heartbeatSeconds });
    lines.of(down)?.watch({ pingMs: heartbeatSeconds * 1_000, silenceMs: timings.timeoutSeconds * 1_000 });
    agentLine?.watch(patienceFor(timings));
    for (const line of [lines.of(down), agentLine]) line?.widen();
    const hub = new Carrier(down, { sent: SyncResponse, received: SyncRequest });
    const agent = new Carrier(up, { sent: SyncRequest, received: SyncResponse });
    for (const end of [hub, agent]) end.agree({ capabilities: [PIECES_CAPABILITY] });
    const received = { count: 0 };
    down.on("data", (request: SyncRequest) => hub.unpack(request) && received.count++);
    up.on("data", (response: SyncResponse) => agent.unpack(response) && received.count++);
    await sleep(4 * LONG.roundTripMs);
    return measure({ link, hub, agent, received });
  };
  try {
    return await unlessAborted(Promise.race([run(), failed]), bench.signal);
  } finally {
    stopLooking();
    client.close();
    server.forceShutdown();
    for (const part of [listener, lines, link]) await part.close();
  }
}

async function until(holds: () => boolean): Promise<number> {
  while (!holds()) await sleep(20, undefined, { ref: false });
  return performance.now();
}

/** In MiB/s of random data, which travels as base64 does in a manifest. It includes the time in which the window opens. */
async function throughput({ received }: Ends, send: (name: string, json: Buffer) => void): Promise<number> {
  const payloads = MESSAGES.map((name) => ({ name, json: Buffer.from(randomBytes(MIB).toString("base64")) }));
  const [startMs, all] = [performance.now(), received.count + MESSAGES.length];
  for (const { name, json } of payloads) send(name, json);
  return MESSAGES.length / (((await until(() => received.count >= all)) - startMs) / 1_000);
}

async function bothWays(ends: Ends): Promise<{ down: number; up: number }> {
  const down = await throughput(ends, (name, specJson) => {
    const value = { ...WorkOrder.decode(Buffer.alloc(0)), name, specJson };
    ends.hub.outbox.mark(name, Lane.bulk, () => [{ message: { $case: "work", value } }], specJson.length);
  });
  const up = await throughput(ends, (name, statusJson) => {
    const value = { name, uid: "", statusJson };
    ends.agent.outbox.mark(name, Lane.bulk, () => [{ message: { $case: "status", value } }], statusJson.length);
  });
  return { down, up };
}

/** In MB a day, both ways together, between one heartbeat and another at least `seconds` later. */
async function idleCost({ link }: Ends, seconds: number): Promise<number> {
  const nextBeat = async (): Promise<{ atMs: number; bytes: number }> => {
    const before = link.down.bytes;
    const atMs = await until(() => link.down.bytes > before);
    await sleep(2 * LONG.roundTripMs);
    return { atMs, bytes: link.down.bytes + link.up.bytes };
  };
  const first = await nextBeat();
  await sleep(seconds * 1_000);
  const last = await nextBeat();
  return (((last.bytes - first.bytes) / (last.atMs - first.atMs)) * 86_400_000) / 1e6;
}

async function run(bench: Bench): Promise<Run> {
  bench.display.step("throughput");
  const { down, up } = await withStream(2, bench, bothWays);
  bench.display.step("idling");
  const idle = HEARTBEATS.map(async (seconds) => [
    `idle${seconds}`,
    await withStream(seconds, bench, (ends) => idleCost(ends, bench.idle)),
  ]);
  return { figures: { downSEach: 1 / down, down, up, ...Object.fromEntries(await Promise.all(idle)) }, writes: {} };
}

export const links = {
  title: (): string =>
    `${MESSAGES.length} MiB each way at ${LONG.bitsPerSecond / 1e6} Mbit/s and ${LONG.roundTripMs} ms`,
  run,
};
