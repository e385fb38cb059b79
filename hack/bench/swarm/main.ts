// Many agents in one process. Each has the real link, with its own key, certificate and connection.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { StoredCredentials } from "../../../agent/link/credentials.ts";
import { Enrolment } from "../../../agent/link/enrolment.ts";
import { Link } from "../../../agent/link/link.ts";
import type { Order } from "../../../agent/store/record.ts";
import { forEachBounded } from "../../../kube/meta/timing.ts";
import { runProgram } from "../../../kube/program/run.ts";
import { createLogger } from "../../../kube/telemetry/log.ts";
import { memoryMember } from "./member.ts";
import type { SwarmPlan, SwarmState, Tally } from "./protocol.ts";

const plan: SwarmPlan = JSON.parse(readFileSync(process.argv[2] ?? "", "utf8"));
const warnings = createLogger("warn");
const links: Link[] = [];
const images: Record<string, Tally> = {};
let streams: Tally = { count: 0, lastAtMs: 0 };
let orders = 0;

const oneMore = (tally: Tally | undefined): Tally => ({ count: (tally?.count ?? 0) + 1, lastAtMs: Date.now() });
const imageOf = (order: Order | undefined): string | undefined => /"image":"([^"]*)"/.exec(order?.specJson ?? "")?.[1];

function onOrder(order: Order, before: Order | undefined): void {
  const image = imageOf(order);
  orders++;
  if (image && image !== imageOf(before)) images[image] = oneMore(images[image]);
}

function makeLink({ cluster, token }: SwarmPlan["members"][number], onConnected: () => void): Link {
  const { hub, caFingerprint, facts } = plan;
  const memberId = randomUUID();
  const log = warnings.child({ cluster });
  // A link says that it has connected only in its log.
  log.info = (_fields: unknown, message?: string) => void (message === "connected" && onConnected());
  let stored: StoredCredentials = {};
  const store = {
    load: async () => stored,
    async save(credentials: StoredCredentials) {
      stored = credentials;
    },
  };
  const profile = { labels: {}, provider: "", region: "", zones: [] };
  const readToken = async (): Promise<string> => token;
  const enrolment = new Enrolment(store, { hub, caFingerprint, cluster, memberId, profile, readToken, log });
  return new Link(enrolment, { hub, memberId, log }, memoryMember(facts, onOrder));
}

await runProgram("swarm", async (signal) => {
  createServer((_request, response) => {
    const connected = links.filter(({ problem }) => problem === undefined).length;
    response.end(JSON.stringify({ connected, streams, orders, images } satisfies SwarmState));
  }).listen(plan.listen);

  const ended = Promise.withResolvers<void>();
  void forEachBounded(plan.members, plan.joiningAtOnce, (member) => {
    const joined = Promise.withResolvers<void>();
    const link = makeLink(member, () => {
      streams = oneMore(streams);
      joined.resolve();
    });
    links.push(link);
    link.run(signal).then(ended.resolve, ended.reject);
    return joined.promise;
  });
  await ended.promise;
});
