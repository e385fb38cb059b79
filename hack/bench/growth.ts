import { setTimeout as sleep } from "node:timers/promises";
import type { AgentProcess } from "../fleet/fleet.ts";
import { deployment, inParallel, numbered, openNamespace, policiesIn, policy, withImage } from "./load.ts";
import { countCpu, countWrites, metricOf, peakMiB, timeMs, totalOf, untilQuiet } from "./meters.ts";
import type { Figures, Run } from "./results.ts";
import { type Bench, type Rig, type Settings, withRig } from "./rig.ts";

const MEMBERS = 3;
const NAMESPACE = "load";
/** Workloads that run before the burst, under a policy of their own. */
const FEW = numbered("few", 10);
const URGENT = "few-0";
/** A program is idle once it uses less than this share of a core for this long. */
const IDLE = { share: 0.1, forMs: 500 };
const WORK_OR_WORKLOAD = /^(works|deployments)(\/|$)/;

interface Burst {
  readonly msEach: number;
  readonly urgentS: number;
  readonly hubMiB: number;
  readonly agentMiB: number;
}

function sizesOf({ workloads = 5_000 }: Settings): { small: number; large: number } {
  return { small: Math.ceil(workloads / 10), large: workloads };
}

/** The urgent change is made twice, and the slower counts: amid the templates, and behind the last of them. */
async function burst(rig: Rig, workloads: number): Promise<Burst> {
  const { hubApi, memberNames, display } = rig;
  const { path, untilAllHold, untilAllRun } = await openNamespace(rig, NAMESPACE);
  await hubApi.create(policiesIn(NAMESPACE), policy("few", memberNames, FEW));
  await inParallel(FEW, (name) => hubApi.create(path, deployment(name)));
  await untilAllHold(FEW.length);
  await hubApi.create(policiesIn(NAMESPACE), policy("everywhere", memberNames));
  await untilQuiet(hubApi);

  display.step(`fan-out of ${workloads}`, (workloads + FEW.length) * MEMBERS);
  const names = numbered("web", workloads);
  const half = Promise.withResolvers<void>();
  const change = (image: string): Promise<number> =>
    timeMs(() => Promise.all([hubApi.patch(`${path}/${URGENT}`, withImage(image)), untilAllRun(URGENT, image)]));
  const created = inParallel(names, async (name) => {
    await hubApi.text("POST", path, deployment(name));
    if (name === names[Math.floor(workloads / 2)]) half.resolve();
  });
  const amid = half.promise.then(() => change("nginx:amid"));
  const [ms, ...urgentMs] = await Promise.all([
    timeMs(() => untilAllHold(workloads + FEW.length)),
    amid,
    Promise.all([created, amid]).then(() => change("nginx:behind")),
  ]);
  display.step("waiting for status");
  await untilQuiet(hubApi);
  const [hubMiB, agentMiB] = [peakMiB(rig.hub), Math.max(...rig.memberAgents.map(peakMiB))];
  return { msEach: ms / workloads, urgentS: Math.max(...urgentMs) / 1_000, hubMiB, agentMiB };
}

/** From the signal to stop until every agent is connected, and the program has nothing left to do. */
async function restart(rig: Rig, program: AgentProcess): Promise<{ seconds: number; writes: Figures }> {
  const { hub, hubApi, waitFor } = rig;
  const written = await countWrites([hubApi, ...rig.memberApis]);
  const startedMs = performance.now();
  await program.restart();
  await waitFor("the hub to lead", async () => (await metricOf(hub, "towline_leader")) === 1);
  await waitFor("every agent to be back", async () => (await metricOf(hub, "towline_connected_agents")) === MEMBERS);
  const idleFromMs = await waitFor(`${program.name} to be idle`, async () => {
    const [fromMs, cpu] = [performance.now(), countCpu([program])];
    await sleep(IDLE.forMs);
    const isCalm = cpu([program]) < (IDLE.share * IDLE.forMs) / 1_000;
    return isCalm && (await metricOf(program, "towline_queue_depth")) === 0 && fromMs;
  });
  await untilQuiet(hubApi);
  return { seconds: (idleFromMs - startedMs) / 1_000, writes: await written() };
}

async function editPolicy({ hub, hubApi }: Rig): Promise<{ reconciles: number; writes: Figures }> {
  const reconciles = (): Promise<number> => metricOf(hub, "towline_reconciles_total", "propagation");
  const [before, written] = [await reconciles(), await countWrites([hubApi])];
  await hubApi.patch(`${policiesIn(NAMESPACE)}/few`, { spec: { preserveResourcesOnDeletion: true } });
  await untilQuiet(hubApi);
  const writes = await written();
  if (!writes.works) throw new Error("editing the policy changed no Work");
  return { reconciles: (await reconciles()) - before, writes };
}

async function run(bench: Bench): Promise<Run> {
  const { display } = bench;
  const sizes = sizesOf(bench);
  const small = await withRig(bench, "small", MEMBERS, (rig) => burst(rig, sizes.small));
  return withRig(bench, "large", MEMBERS, async (rig) => {
    const large = await burst(rig, sizes.large);
    display.step("editing a policy");
    const edit = await editPolicy(rig);
    display.step("restarting the hub");
    const ofHub = await restart(rig, rig.hub);
    display.step("restarting an agent");
    const ofAgent = await restart(rig, rig.memberAgents[0] as AgentProcess);
    const growth = sizes.large / sizes.small;
    const figures = {
      timeRatio: large.msEach / small.msEach,
      hubMemoryRatio: large.hubMiB / small.hubMiB / growth,
      agentMemoryRatio: large.agentMiB / small.agentMiB / growth,
      urgentS: large.urgentS,
      hubRestartS: ofHub.seconds,
      hubRestartWrites: totalOf(ofHub.writes, WORK_OR_WORKLOAD),
      agentRestartS: ofAgent.seconds,
      agentRestartWrites: totalOf(ofAgent.writes, WORK_OR_WORKLOAD),
      policyReconciles: edit.reconciles / FEW.length,
      smallMsEach: small.msEach,
      largeMsEach: large.msEach,
      smallHubMiB: small.hubMiB,
      largeHubMiB: large.hubMiB,
      smallAgentMiB: small.agentMiB,
      largeAgentMiB: large.agentMiB,
    };
    return { figures, writes: { policyEdit: edit.writes, hubRestart: ofHub.writes, agentRestart: ofAgent.writes } };
  });
}

export const growth = {
  title(settings: Settings): string {
    const { small, large } = sizesOf(settings);
    return `${small} and ${large} workloads, ${MEMBERS} members`;
  },
  run,
};
