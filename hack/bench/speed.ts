import { setTimeout as sleep } from "node:timers/promises";
import type { Api } from "../fleet/api.ts";
import {
  type Deployment,
  deployment,
  deploymentsIn,
  inParallel,
  numbered,
  openNamespace,
  policiesIn,
  policy,
  type Seen,
  untilAllHold,
  untilAllRun,
  viewDeployments,
  withImage,
} from "./load.ts";
import { countCpu, countWrites, peakMiB, timeMs, totalOf, untilQuiet } from "./meters.ts";
import { median, type Run } from "./results.ts";
import { type Bench, idleWrites, type Rig, type Settings, withRig } from "./rig.ts";
import type { View } from "./view.ts";

const MEMBERS = 3;
const SUBJECT = "web-0";
/** Longer than any coalescing, so that each sample is a change after a quiet spell. */
const SAMPLE_GAP_MS = 400;

const namesOf = ({ workloads = 500 }: Settings): string[] => numbered("web", workloads);
const imageOf = (sample: number): string => `nginx:${sample}`;

async function medianMs(
  { display, samples }: Bench,
  name: string,
  act: (sample: number) => Promise<unknown>,
): Promise<number> {
  display.step(name, samples);
  const times: number[] = [];
  for (let sample = 1; sample <= samples; sample++) {
    times.push(await timeMs(() => act(sample)));
    display.count(await sleep(SAMPLE_GAP_MS, sample));
  }
  return median(times);
}

async function fanOutMs(
  bench: Bench,
  views: readonly View<Seen>[],
  create: (name: string) => Promise<unknown>,
): Promise<number> {
  const names = namesOf(bench);
  return timeMs(() => Promise.all([inParallel(names, create), untilAllHold(views, names.length, bench.display)]));
}

/** One client that holds every credential writes the hub's copy, and then each member's. */
async function measureFloor(bench: Bench, rig: Rig): Promise<{ floorFanOutS: number; floorChangeMs: number }> {
  const { hubApi, memberApis } = rig;
  const path = deploymentsIn("floor");
  const views = await openNamespace(rig, "floor");
  const everywhere = async (write: (api: Api) => Promise<unknown>): Promise<void> => {
    await write(hubApi);
    await Promise.all(memberApis.map(write));
  };
  bench.display.step("floor: fan-out", namesOf(bench).length * MEMBERS);
  const ms = await fanOutMs(bench, views, (name) => everywhere((api) => api.text("POST", path, deployment(name))));
  await untilQuiet(hubApi);
  const floorChangeMs = await medianMs(bench, "floor: one change", async (sample) => {
    await everywhere((api) => api.patch(`${path}/${SUBJECT}`, withImage(imageOf(sample))));
    await untilAllRun(views, SUBJECT, imageOf(sample));
  });
  bench.display.step("floor: clearing up");
  await Promise.all([hubApi, ...memberApis].map((api) => api.delete(path)));
  await untilQuiet(hubApi);
  return { floorFanOutS: ms / 1_000, floorChangeMs };
}

async function measure(bench: Bench, rig: Rig): Promise<Run> {
  const { hub, agents, servers, hubApi } = rig;
  const { floorFanOutS, floorChangeMs } = await measureFloor(bench, rig);
  const workloads = namesOf(bench).length;
  const path = deploymentsIn("load");
  const subject = `${path}/${SUBJECT}`;
  const views = await openNamespace(rig, "load");
  const [memberApi, memberView] = [rig.memberApis[0] as Api, views[0] as View<Seen>];
  const templates = await viewDeployments(hubApi, "load");
  await hubApi.create(policiesIn("load"), policy("everywhere", rig.memberNames));
  await untilQuiet(hubApi);

  bench.display.step("fan-out", workloads * MEMBERS);
  const [written, memberWritten] = [await countWrites([hubApi]), await countWrites(rig.memberApis)];
  const cpu = countCpu([hub, ...agents, ...servers]);
  const fanOutS = (await fanOutMs(bench, views, (name) => hubApi.text("POST", path, deployment(name)))) / 1_000;
  bench.display.step("waiting for status");
  await untilQuiet(hubApi);
  const spent = { hubCpuS: cpu([hub]), agentsCpuS: cpu(agents), serversCpuS: cpu(servers) };
  const [fanOut, fanOutInMembers] = [await written(), await memberWritten()];

  const changeMs = await medianMs(bench, "one change", async (sample) => {
    await hubApi.patch(subject, withImage(imageOf(sample)));
    await untilAllRun(views, SUBJECT, imageOf(sample));
  });
  const statusMs = await medianMs(bench, "status", async (sample) => {
    await memberApi.patch(`${subject}/status`, { status: { replicas: sample, readyReplicas: sample } });
    await templates.until((objects) => objects.get(SUBJECT)?.ready === sample);
  });
  const repairMs = await medianMs(bench, "repair", async () => {
    const { metadata } = await memberApi.patch<Deployment>(subject, withImage("nginx:edited"));
    await memberView.until((objects) => {
      const seen = objects.get(SUBJECT);
      return seen?.image === imageOf(bench.samples) && seen.generation > metadata.generation;
    });
  });
  await untilQuiet(hubApi);
  const idle = await idleWrites(bench, rig);

  const figures = {
    fanOutRatio: fanOutS / floorFanOutS,
    changeRatio: changeMs / floorChangeMs,
    statusRatio: statusMs / floorChangeMs,
    repairRatio: repairMs / floorChangeMs,
    // The templates are the user's writes.
    writesPerObject: (totalOf(fanOut) - workloads) / (workloads * MEMBERS),
    idleWrites: totalOf(idle) - (idle.leases ?? 0),
    idleLeaseWrites: ((idle.leases ?? 0) * 60) / bench.idle,
    hubMiB: peakMiB(hub),
    agentMiB: Math.max(...agents.map(peakMiB)),
    fanOutS,
    floorFanOutS,
    changeMs,
    floorChangeMs,
    statusMs,
    repairMs,
    ...spent,
  };
  return { figures, writes: { fanOut, fanOutInMembers, idle } };
}

export const speed = {
  title: (settings: Settings): string => `${namesOf(settings).length} workloads, ${MEMBERS} members`,
  run: (bench: Bench): Promise<Run> =>
    withRig(bench, { name: "fleet", members: MEMBERS }, (rig) => measure(bench, rig)),
};
