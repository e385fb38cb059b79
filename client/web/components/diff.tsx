import { type ReactNode, useMemo, useState } from "react";
import { Button } from "./controls.tsx";
import { type DiffLine, diffLines } from "./diff-lines.ts";
import { Notice } from "./states.tsx";
import { counted } from "./text.ts";

interface DiffProps {
  readonly before: string;
  readonly after: string;
  readonly beforeTitle?: string;
  readonly afterTitle?: string;
  /** The unchanged lines around each change. Infinity shows the whole text, also where nothing differs. */
  readonly context?: number;
}

const LINES_AT_A_TIME = 1_000;
const TONES = { " ": undefined, "-": "bad", "+": "good" };

function Line({ line }: { line: DiffLine }): ReactNode {
  if ("skipped" in line) return <div className="diff-gap">⋯ {counted(line.skipped, "unchanged line")}</div>;
  return (
    <div className="diff-line" data-tone={TONES[line.sign]}>
      <span className="diff-number">{line.before}</span>
      <span className="diff-number">{line.after}</span>
      <span className="diff-sign">{line.sign}</span>
      <span>{line.text}</span>
    </div>
  );
}

function unchanged(text: string): DiffLine[] {
  const lines = text.replace(/\n$/, "").split("\n");
  return lines.map((each, at) => ({ sign: " ", text: each, before: at + 1, after: at + 1 }));
}

export function DiffView(props: DiffProps): ReactNode {
  const { before, after, beforeTitle = "Before", afterTitle = "After", context = 3 } = props;
  const lines = useMemo(
    () => (before === after && context === Infinity ? unchanged(after) : diffLines(before, after, context)),
    [before, after, context],
  );
  const [most, setMost] = useState(LINES_AT_A_TIME);
  if (lines.length === 0) return <Notice tone="neutral">There is no difference.</Notice>;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <div className="diff" tabIndex={0}>
      <div className="diff-legend">
        <span data-tone="bad">
          <span className="diff-sign">-</span> {beforeTitle}
        </span>
        <span data-tone="good">
          <span className="diff-sign">+</span> {afterTitle}
        </span>
      </div>
      {lines.slice(0, most).map((line, at) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a line has no identity but its place
        <Line key={at} line={line} />
      ))}
      {lines.length > most && (
        <div className="diff-gap">
          <Button small onClick={() => setMost(most + LINES_AT_A_TIME)}>
            Show more ({counted(lines.length - most, "line")} left)
          </Button>
        </div>
      )}
    </div>
  );
}
