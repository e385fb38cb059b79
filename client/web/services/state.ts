import type { Exporter, Service } from "../../index.ts";
import type { State } from "../components/index.ts";

export const servicePath = ({ namespace, name }: Service): string =>
  `/services/${encodeURIComponent(namespace)}/${encodeURIComponent(name)}`;

export function endpointsOf(exporters: readonly Exporter[]): { ready: number; total: number } {
  const sum = (count: (exporter: Exporter) => number): number => exporters.reduce((all, each) => all + count(each), 0);
  return { ready: sum(({ readyEndpoints }) => readyEndpoints), total: sum(({ endpoints }) => endpoints) };
}

export function exporterState({ stale, problem, readyEndpoints }: Exporter): State {
  if (stale) return { tone: "unknown", word: "Stale" };
  if (problem) return { tone: "bad", word: "Has a problem" };
  return readyEndpoints > 0 ? { tone: "good", word: "Serving" } : { tone: "warn", word: "None ready" };
}

/** Green needs every exporter's fresh word that it serves. */
export function serviceState({ exporters, conflict }: Service): State {
  if (exporters.length === 0) return { tone: "bad", word: "No exporter" };
  if (exporters.every(({ stale }) => stale)) return { tone: "unknown", word: "Stale" };
  if (endpointsOf(exporters).ready === 0) return { tone: "bad", word: "None ready" };
  if (conflict) return { tone: "warn", word: "Conflict" };
  const isWhole = exporters.every((each) => exporterState(each).tone === "good");
  return isWhole ? { tone: "good", word: "Serving" } : { tone: "warn", word: "Degraded" };
}
