import { type ReactNode, useState } from "react";
import { Link } from "react-router";
import { describe, keyOf } from "../../../kube/meta/objects.ts";
import type { MemberList, PodRow } from "../../cli/ui/workloads/member-rows.ts";
import { detailsOf, tallyOf } from "../../findings.ts";
import type { PlacedObject, Placement, Replicas, Workload } from "../../index.ts";
import {
  Ago,
  Badge,
  Button,
  ClusterLink,
  counted,
  HealthBadge,
  placementState,
  StaleMark,
  StateBadge,
  type Tone,
  ToneIcon,
} from "../components/index.ts";
import { podTone, readyOf } from "./values.ts";

const FIRST_PODS = 6;

export function Problem({ text, tone = "bad" }: { readonly text: string; readonly tone?: Tone }): ReactNode {
  return (
    <li>
      <div className="tree-node tree-problem" data-tone={tone}>
        <ToneIcon tone={tone} size={14} />
        <span>{text}</span>
      </div>
    </li>
  );
}

function Counts({ replicas }: { replicas: Replicas | undefined }): ReactNode {
  if (!replicas) return null;
  const behind = replicas.updated < replicas.desired ? `, ${replicas.updated} updated` : "";
  return <span className="muted">{`${readyOf(replicas)} ready${behind}`}</span>;
}

function ObjectNode({ object: { ref, health, replicas, error } }: { object: PlacedObject }): ReactNode {
  return (
    <li>
      <div className="tree-node">
        <span className="tree-kind">{ref?.kind}</span>
        <span>{ref && keyOf(ref)}</span>
        <HealthBadge health={health} />
        <Counts replicas={replicas} />
        {error && <span className="muted">{error}</span>}
      </div>
    </li>
  );
}

function PodNode({ pod, isStale }: { pod: PodRow; isStale: boolean }): ReactNode {
  const { cluster, name, status, ready, restarts, node, created } = pod;
  const facts = [`${ready} ready`, restarts > 0 && counted(restarts, "restart"), node && `on ${node}`];
  return (
    <li>
      <div className="tree-node">
        <span className="tree-kind">Pod</span>
        <Link to={`?${new URLSearchParams({ tab: "logs", cluster, pod: name })}`} title="Show its log">
          {name}
        </Link>
        <Badge tone={isStale ? "unknown" : podTone(pod)}>{isStale ? `${status} (stale)` : status}</Badge>
        <span className="muted">
          {facts.filter(Boolean).join(" · ")} · <Ago time={created} bare />
        </span>
      </div>
    </li>
  );
}

interface BranchProps {
  readonly workload: Workload;
  readonly placement: Placement;
  readonly pods: MemberList<PodRow> | undefined;
}

/** One cluster, with what is wrong there, a Bundle's objects, and the pods. */
export function ClusterBranch({ workload, placement, pods }: BranchProps): ReactNode {
  const { cluster, revision, replicas, tally, stale } = placement;
  const { messages, objects } = detailsOf({ workload }, placement);
  const state = placementState(placement);
  const own = pods?.rows.filter((pod) => pod.cluster === cluster) ?? [];
  const failure = pods?.failures.find((each) => each.cluster === cluster);
  const [showsAll, setShowsAll] = useState(false);
  const left = showsAll ? 0 : own.length - FIRST_PODS;
  return (
    <li>
      <div className="tree-node">
        <span className="tree-kind">Cluster</span>
        <strong>
          <ClusterLink name={cluster} />
        </strong>
        {stale ? <StaleMark stale={stale} /> : <StateBadge state={state} />}
        <Counts replicas={replicas} />
        {tally && <span className="muted">{tallyOf(tally)}</span>}
        {Boolean(revision) && <Badge>revision {revision}</Badge>}
      </div>
      <ul>
        {messages.map((text) => (
          <Problem key={text} text={text} tone={state.tone === "good" ? "warn" : state.tone} />
        ))}
        {objects.map((each) => (
          <ObjectNode key={each.ref && describe(each.ref)} object={each} />
        ))}
        {failure && <Problem tone="unknown" text={`Its pods cannot be listed: ${failure.error}`} />}
        {(left > 0 ? own.slice(0, FIRST_PODS) : own).map((pod) => (
          <PodNode key={pod.key} pod={pod} isStale={Boolean(failure)} />
        ))}
        {left > 0 && (
          <li>
            <div className="tree-node">
              <Button small onClick={() => setShowsAll(true)}>
                Show {counted(left, "more pod")}
              </Button>
            </div>
          </li>
        )}
      </ul>
    </li>
  );
}
