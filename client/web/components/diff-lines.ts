import { hunksOf } from "../../hunks.ts";

export type DiffLine =
  | { readonly sign: " " | "-" | "+"; readonly text: string; readonly before?: number; readonly after?: number }
  | { readonly skipped: number };

const ended = (text: string): string => (text === "" || text.endsWith("\n") ? text : `${text}\n`);

/** The changed lines with their numbers, `context` unchanged ones around each, and a count of those between. */
export function diffLines(beforeText: string, afterText: string, context: number): DiffLine[] {
  const lines: DiffLine[] = [];
  let [before, after] = [1, 1];
  for (const hunk of hunksOf(ended(beforeText), ended(afterText), context)) {
    const skipped = hunk.oldStart - before;
    if (skipped > 0) {
      lines.push({ skipped });
      before += skipped;
      after += skipped;
    }
    for (const line of hunk.lines) {
      const text = line.slice(1);
      if (line.startsWith("-")) lines.push({ sign: "-", text, before: before++ });
      else if (line.startsWith("+")) lines.push({ sign: "+", text, after: after++ });
      else lines.push({ sign: " ", text, before: before++, after: after++ });
    }
  }
  return lines;
}
