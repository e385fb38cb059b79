import type { ReactNode } from "react";
import type { Placement } from "../../index.ts";
import {
  Ago,
  Badge,
  Chips,
  ClusterLink,
  counted,
  Items,
  Meter,
  placementState,
  Section,
  StaleMark,
  type State,
  StateBadge,
} from "../components/index.ts";
import { OrderButton } from "./actions.tsx";
import { Causes } from "./history.tsx";
import { type Entry, isManual, isUnderWay, type Progress, type Stage, useRights } from "./model.ts";

interface Props {
  readonly progress: Progress;
  readonly placements: readonly Placement[];
}

interface Row {
  readonly name: string;
  readonly revision: number;
  readonly placement: Placement | undefined;
}

const FIRST_CLUSTERS = 8;

function ClusterRow({ progress, row, maySkip }: { progress: Progress; row: Row; maySkip: boolean }): ReactNode {
  const { name, revision, placement } = row;
  const { status, controls } = progress;
  const isSkipped = isUnderWay(status) && controls.skipped?.includes(name);
  const { replicas, stale, error } = placement ?? {};
  const isHealthy = placement && placementState(placement).tone === "good";
  return (
    <div className="item-text">
      <div className="rollout-cluster">
        <span className="truncate">
          <ClusterLink name={name} />
        </span>
        <span className={revision === status.revision ? undefined : "muted"}>
          {revision > 0 ? `Revision ${revision}` : "Nothing yet"}
        </span>
        {replicas && (
          <span className="muted">
            {replicas.ready}/{replicas.desired} ready
          </span>
        )}
        {stale ? <StaleMark stale={stale} /> : placement && <StateBadge state={placementState(placement)} />}
        {isSkipped && <Badge>Skipped</Badge>}
        {status.blockedBy?.includes(name) && <Badge tone="warn">Blocks the stage</Badge>}
        {maySkip && !isSkipped && (!isHealthy || status.blockedBy?.includes(name)) && (
          <OrderButton
            small
            label="Skip"
            aria-label={`Skip ${name}`}
            progress={progress}
            order={{ verb: "skip", clusters: [name] }}
          />
        )}
      </div>
      {error && <div className="muted small">{error}</div>}
    </div>
  );
}

function Clusters({
  progress,
  rows,
  maySkip = false,
}: {
  progress: Progress;
  rows: Row[];
  maySkip?: boolean;
}): ReactNode {
  if (rows.length === 0) return <p className="section-body muted">The workload has no cluster here.</p>;
  const blockers = new Set(progress.status.blockedBy);
  // In a stage of hundreds, those that need a look must be among the first.
  const rank = ({ name, placement }: Row): number =>
    blockers.has(name) ? 0 : placement && placementState(placement).tone === "good" ? 2 : 1;
  return (
    <Items items={rows.toSorted((a, b) => rank(a) - rank(b))} itemKey={({ name }) => name} first={FIRST_CLUSTERS}>
      {(row) => <ClusterRow progress={progress} row={row} maySkip={maySkip} />}
    </Items>
  );
}

function stageState({ status, controls }: Progress, { name, state }: Stage): State {
  if (name === status.stage && status.phase === "AwaitingApproval") return { tone: "warn", word: "Awaiting approval" };
  if (state === "Passed") return { tone: "good", word: "Passed" };
  if (state === "Waiting") {
    const asks = isManual(status, name) && (controls.approved?.includes(name) ? "Approved" : "Manual");
    return { tone: "neutral", word: asks || "Not started" };
  }
  if (status.phase === "Paused" || status.phase === "Blocked") return { tone: "warn", word: status.phase };
  return { tone: "busy", word: status.phase === "Soaking" ? "Soaking" : "Running" };
}

function StageCard({
  progress,
  stage,
  ordinal,
  rows,
}: {
  progress: Progress;
  stage: Stage;
  ordinal: number;
  rows: Row[];
}): ReactNode {
  const { status, controls } = progress;
  const { name, clusters, updated, healthy, healthySince } = stage;
  const rights = useRights(progress);
  const state = stageState(progress, stage);
  const isAhead =
    stage.state === "Waiting" && isManual(status, name) && !controls.approved?.includes(name) && state.tone !== "warn";
  const approver = controls.approved?.includes(name) && controls.approvedBy?.[name];
  const approve = rights.approve && isAhead && (
    <OrderButton small label="Approve ahead" progress={progress} order={{ verb: "approve", stage: name }} />
  );
  return (
    <Section flush title={`${ordinal}. ${name}`} badge={<StateBadge state={state} />} actions={approve}>
      <div className="rollout-progress">
        <Meter
          label="Clusters updated and healthy"
          used={healthy}
          total={clusters.length}
          tone={stage.state === "Passed" ? "good" : "busy"}
          text={`${updated}/${clusters.length} updated${updated > 0 ? `, ${healthy} healthy` : ""}`}
        />
        {healthySince && (
          <p className="muted small">
            Healthy for <Ago time={healthySince} bare />
          </p>
        )}
        {approver && <p className="muted small wrap">Approved by {approver}</p>}
      </div>
      <Clusters
        progress={progress}
        rows={rows}
        maySkip={rights.skip && name === status.stage && stage.state !== "Waiting"}
      />
    </Section>
  );
}

/** What a revision's number stands for. */
function RevisionCard({ title, entry }: { title: string; entry: Entry | undefined }): ReactNode {
  if (!entry) return null;
  const { revision, startedAt, images = [] } = entry;
  return (
    <Section title={title}>
      <div className="row">
        <strong>Revision {revision}</strong>
        {images.length > 0 && <Chips texts={images} />}
        <span className="muted">
          <Ago time={startedAt} />
        </span>
      </div>
    </Section>
  );
}

export function Stages({ progress, placements }: Props): ReactNode {
  const { status } = progress;
  const placed = new Map(placements.map((placement) => [placement.cluster, placement]));
  const revisions = new Map(status.clusters?.map(({ name, revision }) => [name, revision]));
  const rowOf = (name: string): Row => ({
    name,
    revision: revisions.get(name) ?? status.stableRevision,
    placement: placed.get(name),
  });
  const entryOf = (wanted: number): Entry | undefined => status.history.find(({ revision }) => revision === wanted);
  const causes = entryOf(status.revision)?.causes;
  return (
    <>
      <div className="rollout-stages">
        <RevisionCard title="The template" entry={entryOf(status.revision)} />
        {status.phase !== "Complete" && (
          <RevisionCard title="The last good revision" entry={entryOf(status.stableRevision)} />
        )}
      </div>
      {causes && causes.length > 0 && (
        <Section title={`Why revision ${status.revision} ${status.phase === "RolledBack" ? "did" : "does"} not run`}>
          <Causes causes={causes} />
        </Section>
      )}
      {status.stages ? (
        <div className="rollout-stages">
          {status.stages.map((stage, at) => (
            <StageCard
              key={stage.name}
              progress={progress}
              stage={stage}
              ordinal={at + 1}
              rows={stage.clusters.map(rowOf)}
            />
          ))}
        </div>
      ) : (
        <Section
          flush
          title="No stage is under way"
          badge={<span className="muted">{counted(placed.size, "cluster")}</span>}
        >
          <Clusters progress={progress} rows={[...placed.keys()].map(rowOf)} />
        </Section>
      )}
    </>
  );
}
