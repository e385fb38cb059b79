import { memo, type ReactNode, useEffect, useLayoutEffect, useMemo, useRef, useState } from "react";
import type { LogBatch } from "../../cli/ui/workloads/log-lines.ts";
import {
  Button,
  CopyButton,
  compareNames,
  counted,
  Loaded,
  matchesSearch,
  Notice,
  SearchBox,
  Select,
  Toolbar,
  useParam,
} from "../components/index.ts";
import { api } from "../hub/index.ts";
import { appended, MOST_LINES, type NumberedLine } from "./log-tail.ts";
import { MOST_CLUSTERS, type TabProps, useClusterChoice, usePods } from "./members.tsx";
import { type Stream, useStream } from "./stream.ts";

/** Within this many pixels of the end, the view follows new lines. */
const NEAR_END = 24;

const sourceOf = ({ cluster, pod }: NumberedLine): string => [cluster, pod].filter(Boolean).join("/");
const distinct = (texts: readonly string[]): string[] => [...new Set(texts)].sort(compareNames);

const Line = memo(function Line({ line, hasSource }: { line: NumberedLine; hasSource: boolean }): ReactNode {
  return (
    <div className="log-line" data-tone={line.isError && "warn"}>
      {(hasSource || line.isError) && <span className="muted">{sourceOf(line)} </span>}
      {line.isError ? <em>{line.text}</em> : line.text}
    </div>
  );
});

function LogView(props: { lines: readonly NumberedLine[]; hasSource: boolean; empty: string }): ReactNode {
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

/** The pods' logs as they are written. */
export function LogsTab({ object: ref, placements }: TabProps): ReactNode {
  const [pod, setPod] = useParam("pod");
  const [container, setContainer] = useParam("container");
  const [search, setSearch] = useParam("find");
  const [clusters, clusterField] = useClusterChoice(placements, MOST_CLUSTERS, () => setPod(""));
  const pods = usePods(ref, clusters).data;
  const stream = useMemo(
    (): Stream<LogBatch, NumberedLine[]> => ({
      open: (observer) => api.workloads.logs.subscribe({ ref, clusters, pod, container }, observer),
      fold: appended,
    }),
    [ref, clusters, pod, container],
  );
  const log = useStream(stream);
  // The hub reads on from a cluster that comes back only in a new call. Its watch of the pods shows when that is.
  const failing = pods?.failures.length ?? 0;
  const wereFailing = useRef(failing);
  useEffect(() => {
    if (failing < wereFailing.current) log.retry();
    wereFailing.current = failing;
  });
  const [pause, setPause] = useState<{ stream: object; lines: readonly NumberedLine[] }>();
  const paused = pause?.stream === stream ? pause.lines : undefined;
  const all = paused ?? log.data;
  const lines = useMemo(() => (all ?? []).filter((line) => matchesSearch(search, [line.text])), [all, search]);

  const rows = pods?.rows ?? [];
  const podNames = distinct(rows.map(({ name }) => name));
  const containers = distinct(rows.flatMap((each) => (!pod || each.name === pod ? each.containers : [])));
  const hasNoPods = pods?.total === 0 && pods.awaited.length === 0;
  const empty = all?.length ? "No line matches." : hasNoPods ? "It has no pods." : "Waiting for the first line…";
  const hasSource = !pod || clusters.length > 1;
  return (
    <>
      <Toolbar>
        {clusterField}
        <Select label="Pod" value={pod} options={[{ value: "", title: "All" }, ...podNames]} onChange={setPod} />
        <Select
          label="Container"
          value={container}
          options={[{ value: "", title: "Default" }, ...containers]}
          onChange={setContainer}
        />
        <SearchBox label="Search lines" value={search} onChange={setSearch} />
        <Button onClick={() => setPause(paused ? undefined : { stream, lines: all ?? [] })}>
          {paused ? "Resume" : "Pause"}
        </Button>
      </Toolbar>
      {/* A quiet log sends nothing, so there is no telling it from one that loads. */}
      <Loaded source={log.state === "loading" ? { state: "ready", stale: false } : log} what="logs">
        {log.isOver && !log.error && (
          <Notice tone="neutral">
            <div className="row">
              No cluster sends any more.
              <Button small onClick={log.retry}>
                Try again
              </Button>
            </div>
          </Notice>
        )}
        <LogView lines={lines} hasSource={hasSource} empty={empty} />
        <div className="row">
          <CopyButton
            label="Copy lines"
            text={lines.map((line) => (hasSource ? `${sourceOf(line)} ${line.text}` : line.text)).join("\n")}
          />
          <span className="muted small">
            {counted(lines.length, "line")}. The last {counted(MOST_LINES, "line")} are kept.
          </span>
        </div>
      </Loaded>
    </>
  );
}
