import { skipToken } from "@tanstack/react-query";
import { type ReactNode, useEffect, useMemo, useRef, useState } from "react";
import { describe, identityOf } from "../../../kube/meta/objects.ts";
import type { LogBatch } from "../../cli/ui/workloads/log-lines.ts";
import type { ObjectRef } from "../../index.ts";
import {
  Button,
  CopyButton,
  counted,
  Loaded,
  matchesSearch,
  Notice,
  SearchBox,
  Select,
  Toolbar,
  useParam,
} from "../components/index.ts";
import { api, trpc, useAnswer } from "../hub/index.ts";
import { appended, MOST_LINES, type NumberedLine } from "./log-tail.ts";
import { LogView, sourceOf } from "./log-view.tsx";
import { BUNDLE_KINDS } from "./matrix-model.ts";
import { MOST_CLUSTERS, type TabProps, useClusterChoice, usePods } from "./members.tsx";
import { type Stream, useStream } from "./stream.ts";
import { distinct, mayHavePods, refOfIdentity } from "./values.ts";

/** The workload in a Bundle that the address names, and the field that changes it. */
function useWorkloadChoice(ref: ObjectRef, cluster: string, onChange: () => void): [ObjectRef | undefined, ReactNode] {
  const [identity, setIdentity] = useParam("workload");
  const request = BUNDLE_KINDS.includes(ref.kind) ? { ref, cluster } : skipToken;
  const { data } = useAnswer(trpc.workloads.manifest.queryOptions(request, { refetchInterval: 60_000 }));
  const options = (data?.objects ?? []).flatMap(({ ref: each }) =>
    each && mayHavePods(each) ? { value: identityOf(each), title: describe(each) } : [],
  );
  const choose = (value: string): void => {
    setIdentity(value);
    onChange();
  };
  const field = (options.length > 1 || identity) && (
    <Select label="Workload" value={identity} options={[{ value: "", title: "All" }, ...options]} onChange={choose} />
  );
  return [useMemo(() => (identity ? refOfIdentity(identity) : undefined), [identity]), field];
}

/** The pods' logs as they are written. */
export function LogsTab({ object: ref, placements }: TabProps): ReactNode {
  const [pod, setPod] = useParam("pod");
  const [container, setContainer] = useParam("container");
  const [search, setSearch] = useParam("find");
  const [clusters, clusterField] = useClusterChoice(placements, MOST_CLUSTERS, () => setPod(""));
  const [object, workloadField] = useWorkloadChoice(ref, clusters[0] ?? "", () => setPod(""));
  const pods = usePods(object ?? ref, clusters).data;
  const stream = useMemo(
    (): Stream<LogBatch, NumberedLine[]> => ({
      open: (observer) => api.workloads.logs.subscribe({ ref, object, clusters, pod, container }, observer),
      fold: appended,
    }),
    [ref, object, clusters, pod, container],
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
        {workloadField}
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
        {/* The log's own line about a lost cluster soon scrolls out of sight. */}
        {pods?.failures.map(({ cluster, error }) => (
          <Notice key={cluster} tone="warn">
            The lines of {cluster} may be missing: {error}
          </Notice>
        ))}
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
