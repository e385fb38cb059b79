import { memo, type ReactNode, useLayoutEffect, useRef } from "react";
import type { NumberedLine } from "./log-tail.ts";

/** Within this many pixels of the end, the view follows new lines. */
const NEAR_END = 24;

export const sourceOf = ({ cluster, pod }: NumberedLine): string => [cluster, pod].filter(Boolean).join("/");

const Line = memo(function Line({ line, hasSource }: { line: NumberedLine; hasSource: boolean }): ReactNode {
  return (
    <div className="log-line" data-tone={line.isError && "warn"}>
      {(hasSource || line.isError) && <span className="muted">{sourceOf(line)} </span>}
      {line.isError ? <em>{line.text}</em> : line.text}
    </div>
  );
});

export function LogView(props: { lines: readonly NumberedLine[]; hasSource: boolean; empty: string }): ReactNode {
  const { lines, hasSource, empty } = props;
  const frame = useRef<HTMLElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current && lines.length > 0) frame.current?.scrollTo({ top: frame.current.scrollHeight });
  }, [lines]);
  return (
    <section
      ref={frame}
      className="log mono"
      aria-label="Log"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
      tabIndex={0}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        isAtEnd.current = scrollHeight - scrollTop - clientHeight < NEAR_END;
      }}
    >
      {lines.length === 0 && <div className="muted">{empty}</div>}
      {lines.map((line) => (
        <Line key={line.number} line={line} hasSource={hasSource} />
      ))}
    </section>
  );
}
