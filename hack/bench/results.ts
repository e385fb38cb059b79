import { readFileSync } from "node:fs";
import { availableParallelism, cpus, totalmem } from "node:os";

export const SCENARIOS = [
  "speed",
  "growth",
  "tenants",
  "fleet",
  "replicas",
  "bundle",
  "links",
  "services",
  "web",
] as const;
export type ScenarioName = (typeof SCENARIOS)[number];

/** What one run of a scenario measured, by the keys in targets.ts. */
export type Figures = Readonly<Record<string, number>>;

export interface Run {
  readonly figures: Figures;
  /** Write requests by resource, for each phase that counts them. They explain a figure, and are not in the table. */
  readonly writes: Readonly<Record<string, Figures>>;
}

export interface Result {
  readonly scenario: ScenarioName;
  /** The sizes, in words. Runs with the same scenario and title are comparable. */
  readonly title: string;
  readonly runs: readonly Run[];
}

export interface Report {
  readonly machine: string;
  readonly results: readonly Result[];
}

export function describeMachine(): string {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `${availableParallelism()} cores (${cpus()[0]?.model.trim()}), ${memory}, Node ${process.versions.node}`;
}

export function sum(values: Iterable<number>): number {
  return [...values].reduce((total, value) => total + value, 0);
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

export function formatNumber(value: number): string {
  return value.toLocaleString(
    "en-US",
    Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  );
}

/** One report, in which comparable runs lie together. */
export function mergeReports(reports: readonly Report[]): Report {
  const merged = new Map<string, Result>();
  for (const result of reports.flatMap(({ results }) => results)) {
    const key = `${result.scenario} ${result.title}`;
    merged.set(key, { ...result, runs: [...(merged.get(key)?.runs ?? []), ...result.runs] });
  }
  return { machine: [...new Set(reports.map(({ machine }) => machine))].join("; "), results: [...merged.values()] };
}

export function readReport(file: string): Report {
  try {
    const report: Report = JSON.parse(readFileSync(file, "utf8"));
    const isResult = ({ scenario, title, runs }: Result): boolean =>
      SCENARIOS.includes(scenario) && typeof title === "string" && runs?.every(({ figures }) => figures);
    if (!report?.results?.every(isResult)) throw new Error("it is not what --json prints");
    return report;
  } catch (cause) {
    throw new Error(`cannot read results from ${file}`, { cause });
  }
}
