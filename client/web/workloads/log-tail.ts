import type { LogBatch, LogLine } from "../../cli/ui/workloads/log-lines.ts";

export interface NumberedLine extends LogLine {
  readonly number: number;
}

/** What the page keeps of a log. */
export const MOST_LINES = 2_000;

export function appended(before: readonly NumberedLine[] = [], { lines, skipped }: LogBatch): NumberedLine[] {
  const gap: LogLine = { cluster: "", pod: "", text: `${skipped} lines came too fast to be shown`, isError: true };
  const next = (before.at(-1)?.number ?? 0) + 1;
  const added = (skipped > 0 ? [gap, ...lines] : lines).map((line, at) => ({ ...line, number: next + at }));
  return [...before, ...added].slice(-MOST_LINES);
}
