import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Api } from "../fleet/api.ts";
import type { FleetProcess } from "../fleet/process.ts";
import { type Figures, sum } from "./results.ts";

/** What a fleet does, seen from outside: the API servers' counters, the programs' metrics, and /proc. */

const TICKS_A_SECOND = 100;
const WRITE_VERBS = ["POST", "PUT", "PATCH", "APPLY", "DELETE"];
const QUIET = { forMs: 2_000, writes: 10, limitMs: 600_000 };

interface Sample {
  readonly labels: Readonly<Record<string, string>>;
  readonly value: number;
}

export function samplesOf(exposition: string, metric: string): Sample[] {
  return Array.from(
    exposition.matchAll(new RegExp(`^${metric}(\\{.*\\})? (\\S+)$`, "gm")),
    ([, labels = "", value]) => ({
      labels: Object.fromEntries(Array.from(labels.matchAll(/(\w+)="([^"]*)"/g), ([, name, text]) => [name, text])),
      value: Number(value),
    }),
  );
}

/** The sum of one of a program's metrics, over all controllers or for one. */
export async function metricOf(
  { probeUrl }: { probeUrl: string },
  metric: string,
  controller?: string,
): Promise<number> {
  const samples = samplesOf(await (await fetch(`${probeUrl}/metrics`)).text(), metric);
  return sum(samples.flatMap(({ labels, value }) => (!controller || labels.controller === controller ? value : [])));
}

/** Write requests so far, refused ones too, by `resource` or `resource/subresource`. A review stores nothing. */
async function writesOf(apis: readonly Api[]): Promise<Figures> {
  const counts: Record<string, number> = {};
  for (const api of apis) {
    for (const { labels, value } of samplesOf(await api.text("GET", "/metrics"), "apiserver_request_total")) {
      const { verb = "", resource = "", subresource } = labels;
      const key = subresource ? `${resource}/${subresource}` : resource;
      if (WRITE_VERBS.includes(verb) && !resource.endsWith("reviews")) counts[key] = (counts[key] ?? 0) + value;
    }
  }
  return counts;
}

/** Starts counting. The function that it gives tells the writes since. */
export async function countWrites(apis: readonly Api[]): Promise<() => Promise<Figures>> {
  const before = await writesOf(apis);
  return async () => {
    const since = Object.entries(await writesOf(apis)).map(
      ([key, count]) => [key, count - (before[key] ?? 0)] as const,
    );
    return Object.fromEntries(since.filter(([, count]) => count > 0));
  };
}

export function totalOf(writes: Figures, resource = /./): number {
  return sum(Object.entries(writes).flatMap(([key, count]) => (resource.test(key) ? count : [])));
}

export async function untilQuiet(api: Api): Promise<void> {
  const deadline = Date.now() + QUIET.limitMs;
  let before = totalOf(await writesOf([api]));
  while (Date.now() < deadline) {
    await sleep(QUIET.forMs);
    const now = totalOf(await writesOf([api]));
    if (now - before < QUIET.writes) return;
    before = now;
  }
  throw new Error(`the hub is still writing after ${QUIET.limitMs / 1000} s`);
}

function procFile(process: FleetProcess, name: string): string {
  process.assertRunning();
  return readFileSync(`/proc/${process.pid}/${name}`, "utf8");
}

export function peakMiB(process: FleetProcess): number {
  return Number(/^VmHWM:\s*(\d+)/m.exec(procFile(process, "status"))?.[1]) / 1024;
}

export function presentMiB(process: FleetProcess): number {
  return Number(/^VmRSS:\s*(\d+)/m.exec(procFile(process, "status"))?.[1]) / 1024;
}

/** Has Linux count the peak anew, from the memory that the process holds now. */
export function resetPeak(process: FleetProcess): void {
  process.assertRunning();
  writeFileSync(`/proc/${process.pid}/clear_refs`, "5");
}

export function cpuSeconds(process: FleetProcess): number {
  const stat = procFile(process, "stat");
  const [user, system] = stat
    .slice(stat.lastIndexOf(")") + 2)
    .split(" ")
    .slice(11);
  return (Number(user) + Number(system)) / TICKS_A_SECOND;
}

/** Starts counting. The function that it gives tells the seconds of CPU that some of these processes have used since. */
export function countCpu(all: readonly FleetProcess[]): (some: readonly FleetProcess[]) => number {
  const before = new Map(all.map((process) => [process, cpuSeconds(process)]));
  return (some) => sum(some.map((process) => cpuSeconds(process) - (before.get(process) ?? 0)));
}

export async function timeMs(work: () => Promise<unknown>): Promise<number> {
  const startedMs = performance.now();
  await work();
  return performance.now() - startedMs;
}
