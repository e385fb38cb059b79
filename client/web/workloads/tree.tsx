import { type ReactNode, useState } from "react";
import { Link } from "react-router";
import { describe } from "../../../kube/meta/objects.ts";
import { problemsOf, sharedCauses } from "../../findings.ts";
import type { ObjectRef, Workload } from "../../index.ts";
import {
  Button,
  compareNames,
  formatCount,
  placementState,
  rolloutPath,
  rolloutState,
  SEVERITY,
  Section,
  Select,
  StateBadge,
  useParam,
} from "../components/index.ts";
import { MOST_CLUSTERS, usePods } from "./members.tsx";
import { ClusterBranch, Problem } from "./tree-branch.tsx";
import { mayHavePods } from "./values.ts";

function RolloutNode({ object, workload: { rollout } }: { object: ObjectRef; workload: Workload }): ReactNode {
  if (!rollout) return null;
  const { policy, clusterPolicy, revision, phase, stage, message } = rollout;
  return (
    <li>
      <div className="tree-node">
        <span className="tree-kind">{clusterPolicy ? "ClusterRolloutPolicy" : "RolloutPolicy"}</span>
        <Link to={rolloutPath(object)}>{policy}</Link>
        <StateBadge state={rolloutState(rollout)} />
        <span className="muted">
          revision {revision}
          {phase !== "Complete" && `${stage && `, stage ${stage}`}: ${message}`}
        </span>
      </div>
    </li>
  );
}

/** From the policy, to each cluster, to the pods there. Of many clusters it shows a page, with the worst first. */
export function Tree({ object, workload }: { readonly object: ObjectRef; readonly workload: Workload }): ReactNode {
  const { policy, placements, binding } = workload;
  const [cluster, setCluster] = useParam("cluster");
  const [wantedPage, setPage] = useState(0);
  const chosen = placements
    .filter((each) => !cluster || each.cluster === cluster)
    .map((placement) => ({ placement, severity: SEVERITY[placementState(placement).tone] }))
    .sort((a, b) => a.severity - b.severity || compareNames(a.placement.cluster, b.placement.cluster));
  const lastPage = Math.max(0, Math.ceil(chosen.length / MOST_CLUSTERS) - 1);
  const page = Math.min(wantedPage, lastPage);
  const shown = chosen.slice(page * MOST_CLUSTERS, (page + 1) * MOST_CLUSTERS).map(({ placement }) => placement);
  const pods = usePods(object, mayHavePods(object) ? shown.map((each) => each.cluster) : []);

  const names = placements.map((each) => each.cluster).sort(compareNames);
  const actions = (names.length > 1 || cluster) && (
    <>
      {lastPage > 0 && (
        <>
          <span className="muted">
            {page * MOST_CLUSTERS + 1}–{page * MOST_CLUSTERS + shown.length} of {formatCount(chosen.length)}
          </span>
          <Button small disabled={page === 0} onClick={() => setPage(page - 1)}>
            Previous
          </Button>
          <Button small disabled={page === lastPage} onClick={() => setPage(page + 1)}>
            Next
          </Button>
        </>
      )}
      <Select label="Cluster" value={cluster} options={[{ value: "", title: "All" }, ...names]} onChange={setCluster} />
    </>
  );
  return (
    <Section title="From policy to pods" actions={actions}>
      <ul className="tree">
        <RolloutNode object={object} workload={workload} />
        <li>
          <div className="tree-node" title={policy && describe(policy)}>
            <span className="tree-kind">{policy?.kind ?? (binding && "Binding")}</span>
            <strong>{policy?.name ?? (binding ? `${binding} (no policy)` : "Every cluster")}</strong>
          </div>
          <ul>
            {[...new Set([...problemsOf({ workload }), ...sharedCauses({ workload })])].map((text) => (
              <Problem key={text} text={text} />
            ))}
            {shown.map((placement) => (
              <ClusterBranch key={placement.cluster} workload={workload} placement={placement} pods={pods.data} />
            ))}
            {cluster && shown.length === 0 && <Problem tone="neutral" text={`It is not placed in ${cluster}.`} />}
          </ul>
        </li>
      </ul>
      {pods.error && (
        <p className="muted wrap" role="status">
          {pods.stale ? "The pods are no longer up to date" : "The pods are left out"}: {pods.error.message}
        </p>
      )}
    </Section>
  );
}
