import { formatNumber, median, type Report, type Result } from "./results.ts";
import { ROWS, type Row } from "./targets.ts";

export interface Finding extends Row {
  readonly value: number;
  readonly values: readonly number[];
  readonly verdict: "met" | "MISSED" | "";
}

function verdictOn(value: number, { target }: Row): Finding["verdict"] {
  if (target === undefined) return "";
  return value <= target ? "met" : "MISSED";
}

export function findingsOf(result: Result): Finding[] {
  return ROWS[result.scenario].flatMap((row) => {
    const values = result.runs.flatMap(({ figures }) => figures[row.key] ?? []);
    if (values.length === 0) return [];
    const value = row.always ? Math.max(...values) : median(values);
    return [{ ...row, value, values, verdict: verdictOn(value, row) }];
  });
}

function tableOf(result: Result): string {
  const count = result.runs.length;
  const limit = (value: number | undefined): string => (value === undefined ? "" : formatNumber(value));
  const lines = [
    ["", count > 1 ? "median" : "measured", "at most", "", count > 1 ? "runs" : ""],
    ...findingsOf(result).map(({ label, value, values, target, verdict }) => [
      label,
      formatNumber(value),
      limit(target),
      verdict,
      count > 1 ? values.map(formatNumber).join("  ") : "",
    ]),
  ];
  const pad = (cell: string, column: number): string => {
    const width = Math.max(...lines.map((line) => line[column]?.length ?? 0));
    return column >= 1 && column <= 2 ? cell.padStart(width) : cell.padEnd(width);
  };
  const heading = `${result.scenario}: ${result.title}, ${count} run${count === 1 ? "" : "s"}`;
  return [heading, ...lines.map((line) => `  ${line.map(pad).join("  ")}`.trimEnd())].join("\n");
}

export function formatReport({ machine, results }: Report): string {
  return [...results.map(tableOf), `Measured on ${machine}.`].join("\n\n");
}
