// Many agents in one process.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { monitorEventLoopDelay } from "node:perf_hooks";
import type { Link } from "../../../agent/link/link.ts";
import type { Order } from "../../../agent/store/record.ts";
import { forEachBounded } from "../../../kube/meta/timing.ts";
import { runProgram } from "../../../kube/program/run.ts";
import { createLogger } from "../../../kube/telemetry/log.ts";
import { simulatedAgent } from "./agent.ts";
import { memoryMember } from "./member.ts";
import type { SwarmPlan, SwarmState, Tally } from "./protocol.ts";
import { refusalCheck } from "./refusals.ts";

const plan: SwarmPlan = JSON.parse(readFileSync(process.argv[2] ?? "", "utf8"));
const warnings = createLogger("warn");
const isRefused = refusalCheck(plan.hub);
const stalls = monitorEventLoopDelay({ resolution: 100 });
const links: Link[] = [];
const images: Record<string, Tally> = {};
let streams: Tally = { count: 0, lastAtMs: 0 };
let contents: Tally = { count: 0, lastAtMs: 0 };
let orders = 0;

const oneMore = (tally: Tally | undefined): Tally => ({ count: (tally?.count ?? 0) + 1, lastAtMs: Date.now() });
const imageOf = (order: Order | undefined): string | undefined => /"image":"([^"]*)"/.exec(order?.specJson ?? "")?.[1];

function onOrder(order: Order, before: Order | undefined): void {
  const image = imageOf(order);
  orders++;
  if (order.content?.blobs.size) contents = oneMore(contents);
  if (image && image !== imageOf(before)) images[image] = oneMore(images[image]);
}

await runProgram("swarm", async (signal) => {
  stalls.enable();
  createServer((_request, response) => {
    const connected = links.filter(({ problem }) => problem === undefined).length;
    const stallMs = stalls.max / 1e6;
    response.end(JSON.stringify({ connected, streams, orders, contents, images, stallMs } satisfies SwarmState));
  }).listen(plan.listen);

  const ended = Promise.withResolvers<void>();
  void forEachBounded(plan.members, plan.joiningAtOnce, (member) => {
    const joined = Promise.withResolvers<void>();
    const onConnected = (): void => {
      streams = oneMore(streams);
      joined.resolve();
    };
    const link = simulatedAgent(
      { ...plan, ...member },
      memoryMember(plan.facts, onOrder),
      onConnected,
      warnings,
      isRefused,
    );
    links.push(link);
    // A signal takes longer to listen to the more listeners it has.
    link.run(AbortSignal.any([signal])).then(ended.resolve, ended.reject);
    return joined.promise;
  });
  await ended.promise;
});
