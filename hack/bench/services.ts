import { setTimeout as sleep } from "node:timers/promises";
import { ENDPOINT_STATUS_DEADLINE_MS } from "../../hub/timings.ts";
import { CLUSTERS } from "../../kube/api/cluster.ts";
import { SERVICE_EXPORTS, SERVICE_IMPORTS, SliceLabel } from "../../kube/api/services.ts";
import { ENDPOINT_SLICES, SERVICES } from "../../kube/client/builtin.ts";
import { collectionPath, objectPath } from "../../kube/client/resources.ts";
import type { Api } from "../fleet/api.ts";
import { deployment, inParallel, type Load, numbered, openNamespace, policiesIn, policy, withImage } from "./load.ts";
import { countCpu, countWrites, peakMiB, timeMs, totalOf, untilQuiet } from "./meters.ts";
import { type Figures, median, type Run } from "./results.ts";
import { type Bench, type Rig, type Settings, withRig } from "./rig.ts";
import { type Endpoint, endpointsAt, PODS, progressOf, STEPS } from "./rolling-restart.ts";
import { View } from "./view.ts";

/** One member exports many Services to another. All their pods restart, while a template beside them is edited. */

const NAMESPACE = "shop";
const SLICES = collectionPath(ENDPOINT_SLICES, NAMESPACE);
const PORTS = [{ name: "http", port: 80, protocol: "TCP" }];
const SUBJECT = "edited";
/** The exporter writes 20 slices a second. With 200 Services, each takes a step every 10 s. */
const WRITE_GAP_MS = 50;
/** Longer than any coalescing, so that each sample is a change after a quiet spell. */
const SAMPLE_GAP_MS = 400;
const CALM_SAMPLES = 15;
const OUTAGE = /no longer leading|agent disconnected/g;

const servicesOf = ({ workloads = 200 }: Settings): number => workloads;

interface Pair extends Rig {
  readonly exporter: Api;
  /** How far the restart has got in each of the importer's slices. */
  readonly imported: View<number>;
}

const importedName = ({ memberNames }: Rig, slice: string): string => `imported-${memberNames[0]}-${slice}`;

/** `number` keeps the addresses of different slices apart. */
interface Slice {
  readonly service: string;
  readonly name: string;
  readonly number: number;
}

async function createSlices({ exporter }: Pair, slices: readonly Slice[]): Promise<void> {
  await inParallel(slices, ({ service, name, number }) => {
    const metadata = { name, labels: { [SliceLabel.service]: service } };
    return exporter.text("POST", SLICES, {
      metadata,
      addressType: "IPv4",
      ports: PORTS,
      endpoints: endpointsAt(number, 0),
    });
  });
}

async function share(pair: Pair, slices: readonly Slice[]): Promise<void> {
  const { exporter, hubApi, imported, display } = pair;
  display.step("sharing", slices.length);
  const total = imported.objects.size + slices.length;
  await createSlices(pair, slices);
  await inParallel([...new Set(slices.map(({ service }) => service))], async (name) => {
    const create = (api: Api, type: Parameters<typeof collectionPath>[0], spec?: object): Promise<unknown> =>
      api.create(collectionPath(type, NAMESPACE), {
        apiVersion: type.apiVersion,
        kind: type.kind,
        metadata: { name },
        spec,
      });
    await create(exporter, SERVICES, { ports: PORTS });
    await create(hubApi, SERVICE_EXPORTS);
    await create(hubApi, SERVICE_IMPORTS, { type: "ClusterSetIP", ports: PORTS });
  });
  await imported.until(({ size }) => {
    display.count(slices.length - total + size);
    return size >= total;
  });
  await untilQuiet(hubApi);
}

function change({ exporter }: Pair, { name }: Slice, endpoints: readonly Endpoint[]): Promise<unknown> {
  return exporter.text("PATCH", `${SLICES}/${name}`, { endpoints }, "application/merge-patch+json");
}

/** Resolves with the time from the write in the exporter until the importer holds this state, or a later one. */
function changeMs(pair: Pair, slice: Slice, endpoints: readonly Endpoint[], written = () => {}): Promise<number> {
  const [copy, progress] = [importedName(pair, slice.name), progressOf(endpoints)];
  return timeMs(async () => {
    await change(pair, slice, endpoints);
    written();
    await pair.imported.until((slices) => (slices.get(copy) ?? 0) >= progress);
  });
}

/** The same for a slice that is not exported, which no importer gets. */
const localChangeMs: typeof changeMs = (pair, slice, endpoints, written) =>
  timeMs(() => change(pair, slice, endpoints).then(written));

/** Takes every slice through the restart, and gives each write's delay. A slow importer does not slow the exporter. */
async function restartAll(pair: Pair, slices: readonly Slice[], timeChange: typeof changeMs): Promise<number[]> {
  pair.display.step("restarting every pod", STEPS * slices.length);
  const delays: Promise<number>[] = [];
  const startedMs = performance.now();
  for (let step = 1; step <= STEPS; step++) {
    const writes: Promise<unknown>[] = [];
    for (const slice of slices) {
      await sleep(Math.max(0, startedMs + delays.length * WRITE_GAP_MS - performance.now()));
      const { promise, resolve, reject } = Promise.withResolvers<void>();
      const delay = timeChange(pair, slice, endpointsAt(slice.number, step), resolve);
      // Both are awaited below.
      delay.catch(reject);
      promise.catch(() => {});
      writes.push(promise);
      pair.display.count(delays.push(delay));
    }
    await Promise.all(writes);
  }
  return Promise.all(delays);
}

/** Takes pods out of one slice on a quiet hub, one at a time. */
async function singleChanges(pair: Pair, slice: Slice): Promise<{ ms: number; hubCpuMs: number; writes: Figures }> {
  pair.display.step(`single changes to ${slice.service}`);
  const [written, cpu] = [await countWrites([pair.hubApi]), countCpu([pair.hub])];
  const times: number[] = [];
  for (let gone = 1; gone <= CALM_SAMPLES; gone++) {
    times.push(await changeMs(pair, slice, endpointsAt(slice.number, 0).slice(gone)));
    await sleep(SAMPLE_GAP_MS);
  }
  return { ms: median(times), hubCpuMs: (cpu([pair.hub]) * 1_000) / CALM_SAMPLES, writes: await written() };
}

async function timeEdits({ hubApi }: Rig, load: Load, goesOn: (taken: number) => boolean): Promise<number[]> {
  const times: number[] = [];
  do {
    await sleep(SAMPLE_GAP_MS);
    const image = `nginx:${Date.now()}`;
    const edit = (): Promise<unknown> => hubApi.patch(`${load.path}/${SUBJECT}`, withImage(image));
    times.push(await timeMs(() => edit().then(() => load.untilAllRun(SUBJECT, image))));
  } while (goesOn(times.length));
  return times;
}

/** Each slice's delay, and the time of each edit meanwhile. */
function editDuringRestart(
  pair: Pair,
  load: Load,
  slices: readonly Slice[],
  timeChange: typeof changeMs,
): Promise<[number[], number[]]> {
  let isOver = false;
  const restart = restartAll(pair, slices, timeChange).finally(() => {
    isOver = true;
  });
  return Promise.all([restart, timeEdits(pair, load, () => !isOver)]);
}

/** The benchmark's own writes load the machine too. This is the same restart before anything is exported. */
async function restartUnexported(pair: Pair, load: Load, slices: readonly Slice[]): Promise<Figures> {
  await createSlices(pair, slices);
  const cpu = countCpu(pair.servers);
  const [, edits] = await editDuringRestart(pair, load, slices, localChangeMs);
  const figures = { unexportedEditMs: median(edits), unexportedCpuS: cpu(pair.servers) };
  await inParallel(slices, ({ name }) => pair.exporter.delete(`${SLICES}/${name}`));
  return figures;
}

async function open(rig: Rig): Promise<{ pair: Pair; load: Load }> {
  const { hubApi, memberNames } = rig;
  const [[exporter, importer], [from = "", to]] = [rig.memberApis as [Api, Api], memberNames];
  const load = await openNamespace(rig, NAMESPACE);
  await hubApi.patch(objectPath(CLUSTERS, { name: from }), { spec: { podCIDRs: ["10.0.0.0/8"] } });
  await hubApi.create(policiesIn(NAMESPACE), policy("everywhere", memberNames));
  for (const [{ apiVersion, kind, plural }, cluster] of [
    [SERVICE_EXPORTS, from],
    [SERVICE_IMPORTS, to],
  ] as const) {
    const spec = {
      resourceSelectors: [{ apiVersion, kind }],
      placement: { clusterAffinity: { clusterNames: [cluster] } },
    };
    await hubApi.create(policiesIn(NAMESPACE), { ...policy(plural), spec });
  }
  await hubApi.create(load.path, deployment(SUBJECT));
  const imported = await View.open(importer, SLICES, ({ endpoints }: { endpoints: Endpoint[] }) =>
    progressOf(endpoints),
  );
  return { pair: { ...rig, exporter, imported }, load };
}

async function measure(rig: Rig): Promise<Run> {
  const { hub, hubApi, memberAgents, servers } = rig;
  const { pair, load } = await open(rig);
  const slices = numbered("web", servicesOf(rig)).map((name, number) => ({ service: name, name, number }));
  const unexported = await restartUnexported(pair, load, slices);
  await share(pair, slices);
  const alone = await timeEdits(rig, load, (taken) => taken < CALM_SAMPLES);

  const [written, cpu] = [await countWrites([hubApi]), countCpu([hub, ...memberAgents, ...servers])];
  const startedMs = performance.now();
  const [delays, beside] = await editDuringRestart(pair, load, slices, changeMs);
  const restartS = (performance.now() - startedMs) / 1_000;
  const spent = { hubCpuS: cpu([hub]), agentsCpuS: cpu(memberAgents), serversCpuS: cpu(servers) };
  const hubMiB = peakMiB(hub);
  rig.display.step("waiting for status");
  await sleep(ENDPOINT_STATUS_DEADLINE_MS);
  await untilQuiet(hubApi);
  const writes = await written();

  const part = (service: string, name: string, at: number): Slice => ({ service, name, number: slices.length + at });
  const only = part("small", "small", 0);
  const many = numbered("large", Math.ceil(slices.length / 2)).map((name, at) => part("large", name, at + 1));
  await share(pair, [only, ...many]);
  const [small, large] = [await singleChanges(pair, only), await singleChanges(pair, many[0] as Slice)];

  const figures = {
    delayS: median(delays) / 1_000,
    slowDelayS: (delays.toSorted((a, b) => a - b)[Math.floor(delays.length * 0.99)] ?? Number.NaN) / 1_000,
    editDelayS: (Math.max(...beside) - median(alone)) / 1_000,
    editMs: median(beside),
    calmEditMs: median(alone),
    writesEach: totalOf(writes, /^works/) / delays.length,
    hubWrites: totalOf(writes),
    sliceWrites: delays.length,
    edits: beside.length,
    restartS,
    smallMs: small.ms,
    largeMs: large.ms,
    smallCpuMs: small.hubCpuMs,
    largeCpuMs: large.hubCpuMs,
    largeWrites: totalOf(large.writes, /^works/) / CALM_SAMPLES,
    hubMiB,
    // An overloaded machine loses streams and Leases, which explains a long delay.
    outages: [hub, ...memberAgents].flatMap((each) => each.log().match(OUTAGE) ?? []).length,
    ...spent,
    ...unexported,
  };
  return { figures, writes: { restart: writes, small: small.writes, large: large.writes } };
}

export const services = {
  title: (settings: Settings): string => `${servicesOf(settings)} Services, ${servicesOf(settings) * PODS} endpoints`,
  run: (bench: Bench): Promise<Run> => withRig(bench, "fleet", 2, measure),
};
