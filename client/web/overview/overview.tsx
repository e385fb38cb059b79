import "./overview.css";
import { type ReactNode, useEffect, useMemo } from "react";
import { Link } from "react-router";
import { NoClusters } from "../clusters/join.tsx";
import { membersOf } from "../clusters/members.ts";
import { formatCount, Icon, Loaded, listed, Notice, Page, type State } from "../components/index.ts";
import { refresh, type Source, trpc, useAnswer, useClusters, useWorkloads } from "../hub/index.ts";
import { FleetGrid } from "./grid.tsx";
import { isUnhealthy, lostOf, waitsForSomeone } from "./problems.ts";
import { Holds, RetainedObjects } from "./removals.tsx";
import { LostClusters, UnhealthyWorkloads, WaitingRollouts } from "./troubles.tsx";

/** Listing what is retained may ask agents, and it seldom changes. */
const RETAINED_REFRESH_MS = 30_000;
const ABSENCES = { loading: "Loading…", denied: "Not permitted", failed: "Could not load" };

interface StatProps {
  readonly title: string;
  readonly to: string;
  readonly source: Source;
  readonly figure: number;
  readonly note: State;
}

function Stat({ title, to, source: { state, stale }, figure, note }: StatProps): ReactNode {
  const { tone, word } = state === "ready" ? note : { tone: "unknown" as const, word: ABSENCES[state] };
  return (
    <Link className="stat" to={to}>
      <span className="muted">{title}</span>
      <span className="stat-figure">{state === "ready" ? formatCount(figure) : "–"}</span>
      <span className="stat-note" data-tone={stale ? "unknown" : tone}>
        <Icon name={stale ? "clock" : tone} size={13} />
        {word}
        {stale && " (stale)"}
      </span>
    </Link>
  );
}

/** The first of the notes whose count is not zero. */
function noteOf(fallback: string, ...notes: [count: number, tone: State["tone"], word: string][]): State {
  const [count, tone, word] = notes.find(([each]) => each > 0) ?? [];
  return count && tone ? { tone, word: `${formatCount(count)} ${word}` } : { tone: "good", word: fallback };
}

/** Says that a list is missing from the overview, so that its absence is not taken for good news. */
function Gap({ source: { state, error }, what }: { source: Source; what: string }): ReactNode {
  if (state !== "denied" && state !== "failed") return null;
  return (
    <Notice tone={state === "denied" ? "neutral" : "warn"}>
      {state === "denied" ? "You may not see" : "Could not load"} {what}.{" "}
      <span className="small">{error?.message}</span>
    </Notice>
  );
}

export function OverviewPage(): ReactNode {
  const clusters = useClusters();
  const workloads = useWorkloads();
  const holds = useAnswer(trpc.removals.holds.queryOptions());
  const retained = useAnswer(trpc.removals.retained.queryOptions(undefined, { refetchInterval: RETAINED_REFRESH_MS }));
  const heldWorkloads = workloads.items.filter(({ leaving }) => leaving.some(({ held }) => held)).length;
  // biome-ignore lint/correctness/useExhaustiveDependencies: holds cannot be watched, but most show in a workload at once
  useEffect(() => void refresh(trpc.removals.holds.queryFilter()), [heldWorkloads]);
  const fleet = useMemo(() => membersOf(clusters.items, workloads), [clusters.items, workloads]);
  const lost = lostOf(fleet);
  const unready = workloads.items.filter(({ ready }) => !ready);
  const unhealthy = unready.filter(isUnhealthy);
  const rolling = unready.filter(({ rollout }) => rollout && rollout.phase !== "Complete");
  const waiting = rolling.filter(waitsForSomeone);
  const isKnown = [clusters, workloads, holds].every(({ state, stale }) => state === "ready" && !stale);
  const isCalm = isKnown && [lost, unhealthy, waiting, holds.data].every((list) => list?.length === 0);
  const isEmpty = clusters.state === "ready" && fleet.length === 0;
  return (
    <Page title="Overview" subtitle={workloads.namespaces && `Workloads in ${listed(workloads.namespaces, 5)}`}>
      {isEmpty ? (
        <NoClusters />
      ) : (
        <div className="stats">
          <Stat
            title="Clusters"
            to={lost.length > 0 ? "/clusters?sort=state" : "/clusters"}
            source={clusters}
            figure={fleet.length}
            note={noteOf("All Ready", [lost.length, "bad", "not Ready"])}
          />
          <Stat
            title="Workloads"
            to="/workloads"
            source={workloads}
            figure={workloads.items.length}
            note={noteOf(
              "None unhealthy",
              [unhealthy.length, "bad", "unhealthy"],
              [unready.length, "busy", "not ready"],
            )}
          />
          <Stat
            title="Rollouts"
            to="/rollouts"
            source={workloads}
            figure={workloads.items.filter(({ rollout }) => rollout).length}
            note={noteOf("None waiting", [waiting.length, "warn", "waiting"], [rolling.length, "busy", "under way"])}
          />
        </div>
      )}
      <Gap source={workloads} what="workloads" />
      <Gap source={holds} what="held withdrawals" />
      <Gap source={retained} what="retained objects" />
      {isCalm && !isEmpty && <Notice tone="good">Nothing needs your attention.</Notice>}
      <div className="columns problems">
        <div className="stack">
          <LostClusters clusters={lost} />
          <UnhealthyWorkloads workloads={unhealthy} />
        </div>
        <div className="stack">
          <WaitingRollouts workloads={waiting} />
          <Holds holds={holds.data ?? []} />
          {retained.data && <RetainedObjects {...retained.data} />}
        </div>
      </div>
      <Loaded source={clusters} what="clusters">
        {!isEmpty && <FleetGrid fleet={fleet} />}
      </Loaded>
    </Page>
  );
}
