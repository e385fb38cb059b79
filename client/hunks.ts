import { type StructuredPatchHunk, structuredPatch } from "diff";

/** The search for the shortest diff is quadratic in this. Beyond it, the whole object is shown as replaced. */
const MAX_EDITS = 2_000;

/** The changes between two texts that end in a newline, each with `context` unchanged lines around it. */
export function hunksOf(before: string, after: string, context = 3): StructuredPatchHunk[] {
  const patch = structuredPatch("", "", before, after, "", "", { context, maxEditLength: MAX_EDITS });
  if (patch) return patch.hunks;
  const [old = [], next = []] = [before, after].map((text) => text.split("\n").slice(0, -1));
  const lines = [...old.map((line) => `-${line}`), ...next.map((line) => `+${line}`)];
  return [{ oldStart: 1, oldLines: old.length, newStart: 1, newLines: next.length, lines }];
}
