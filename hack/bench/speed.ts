import { setTimeout as sleep } from "node:timers/promises";
import type { Api } from "../fleet/api.ts";
import { BareWrites } from "./bare-writes.ts";
import {
  type Deployment,
  deployment,
  inParallel,
  type Load,
  numbered,
  openNamespace,
  policiesIn,
  policy,
  type Seen,
  viewDeployments,
  withImage,
} from "./load.ts";
import { countCpu, countWrites, peakMiB, timeMs, totalOf, untilQuiet } from "./meters.ts";
import { type Figures, median, type Run } from "./results.ts";
import { type Bench, idleWrites, type Rig, type Settings, withRig } from "./rig.ts";
import type { View } from "./view.ts";

const MEMBERS = 3;
const SUBJECT = "web-0";
/** Longer than any coalescing, so that each sample is a change after a quiet spell. */
const SAMPLE_GAP_MS = 400;

const namesOf = ({ workloads = 500 }: Settings): string[] => numbered("web", workloads);
const imageOf = (sample: number): string => `nginx:${sample}`;

async function medianMs(
  { display, samples }: Rig,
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

function fanOutMs(rig: Rig, load: Load, create: (name: string) => Promise<unknown>): Promise<number> {
  const names = namesOf(rig);
  return timeMs(() => Promise.all([inParallel(names, create), load.untilAllHold(names.length)]));
}

/** One client that holds every credential writes the hub's copy, and then each member's. */
async function measureFloor(rig: Rig): Promise<{ floorFanOutS: number; floorChangeMs: number }> {
  const { hubApi, memberApis } = rig;
  const load = await openNamespace(rig, "floor");
  const { path } = load;
  const everywhere = async (write: (api: Api) => Promise<unknown>): Promise<void> => {
    await write(hubApi);
    await Promise.all(memberApis.map(write));
  };
  rig.display.step("floor: fan-out", namesOf(rig).length * MEMBERS);
  const ms = await fanOutMs(rig, load, (name) => everywhere((api) => api.text("POST", path, deployment(name))));
  await untilQuiet(hubApi);
  const floorChangeMs = await medianMs(rig, "floor: one change", async (sample) => {
    await everywhere((api) => api.patch(`${path}/${SUBJECT}`, withImage(imageOf(sample))));
    await load.untilAllRun(SUBJECT, imageOf(sample));
  });
  rig.display.step("floor: clearing up");
  await Promise.all([hubApi, ...memberApis].map((api) => api.delete(path)));
  await untilQuiet(hubApi);
  return { floorFanOutS: ms / 1_000, floorChangeMs };
}

/** What Towline's own requests cost the servers, against the floor. It leaves the hub and the agents stopped. */
async function measureBareWrites(rig: Rig, floor: { floorFanOutS: number; floorChangeMs: number }): Promise<Figures> {
  const loads = { apply: await openNamespace(rig, "applied"), create: await openNamespace(rig, "created") };
  const bare = await BareWrites.after(rig, { namespace: "load", name: "web-1" });
  await Promise.all([rig.hub, ...rig.memberAgents].map((process) => process.stop()));
  const fanOut = async (by: "apply" | "create"): Promise<number> => {
    rig.display.step(`bare writes: fan-out by ${by}`, namesOf(rig).length * MEMBERS);
    const ms = await fanOutMs(rig, loads[by], (name) => bare.deliver(loads[by], name, by));
    return ms / 1_000 / floor.floorFanOutS;
  };
  const ratios = { bareFanOutRatio: await fanOut("apply"), bareCreateRatio: await fanOut("create") };
  const changeMs = await medianMs(rig, "bare writes: one change", async (sample) => {
    await bare.change(loads.apply, SUBJECT, imageOf(sample));
    await loads.apply.untilAllRun(SUBJECT, imageOf(sample));
  });
  return { ...ratios, bareChangeRatio: changeMs / floor.floorChangeMs };
}

async function measure(rig: Rig): Promise<Run> {
  const { hub, memberAgents: agents, servers, hubApi } = rig;
  const { floorFanOutS, floorChangeMs } = await measureFloor(rig);
  const workloads = namesOf(rig).length;
  const load = await openNamespace(rig, "load");
  const { path, views } = load;
  const subject = `${path}/${SUBJECT}`;
  const [memberApi, memberView] = [rig.memberApis[0] as Api, views[0] as View<Seen>];
  const templates = await viewDeployments(hubApi, "load");
  await hubApi.create(policiesIn("load"), policy("everywhere", rig.memberNames));
  await untilQuiet(hubApi);

  rig.display.step("fan-out", workloads * MEMBERS);
  const [written, memberWritten] = [await countWrites([hubApi]), await countWrites(rig.memberApis)];
  const cpu = countCpu([hub, ...agents, ...servers]);
  const fanOutS = (await fanOutMs(rig, load, (name) => hubApi.text("POST", path, deployment(name)))) / 1_000;
  rig.display.step("waiting for status");
  await untilQuiet(hubApi);
  const spent = { hubCpuS: cpu([hub]), agentsCpuS: cpu(agents), serversCpuS: cpu(servers) };
  const [fanOut, fanOutInMembers] = [await written(), await memberWritten()];

  const changeMs = await medianMs(rig, "one change", async (sample) => {
    await hubApi.patch(subject, withImage(imageOf(sample)));
    await load.untilAllRun(SUBJECT, imageOf(sample));
  });
  const statusMs = await medianMs(rig, "status", async (sample) => {
    await memberApi.patch(`${subject}/status`, { status: { replicas: sample, readyReplicas: sample } });
    await templates.until((objects) => objects.get(SUBJECT)?.ready === sample);
  });
  const repairMs = await medianMs(rig, "repair", async () => {
    const { metadata } = await memberApi.patch<Deployment>(subject, withImage("nginx:edited"));
    await memberView.until((objects) => {
      const seen = objects.get(SUBJECT);
      return seen?.image === imageOf(rig.samples) && seen.generation > metadata.generation;
    });
  });
  await untilQuiet(hubApi);
  const idle = await idleWrites(rig);

  const figures = {
    fanOutRatio: fanOutS / floorFanOutS,
    changeRatio: changeMs / floorChangeMs,
    statusRatio: statusMs / floorChangeMs,
    repairRatio: repairMs / floorChangeMs,
    // The templates are the user's writes.
    writesPerObject: (totalOf(fanOut) - workloads) / (workloads * MEMBERS),
    idleWrites: totalOf(idle) - (idle.leases ?? 0),
    idleLeaseWrites: ((idle.leases ?? 0) * 60) / rig.idle,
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
  const bare = await measureBareWrites(rig, { floorFanOutS, floorChangeMs });
  return { figures: { ...figures, ...bare }, writes: { fanOut, fanOutInMembers, idle } };
}

export const speed = {
  title: (settings: Settings): string => `${namesOf(settings).length} workloads, ${MEMBERS} members`,
  run: (bench: Bench): Promise<Run> => withRig(bench, "fleet", MEMBERS, measure),
};
