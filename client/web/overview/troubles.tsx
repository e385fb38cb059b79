// The overview's lists of what is wrong. Each shows nothing while it is empty.

import type { ReactNode } from "react";
import { identityOf } from "../../../kube/meta/objects.ts";
import type { Cluster, Workload } from "../../index.ts";
import { whyNotReady } from "../clusters/facts.ts";
import {
  Ago,
  ClusterLink,
  Items,
  rolloutPath,
  rolloutState,
  Section,
  StateBadge,
  ToneIcon,
  WorkloadLink,
} from "../components/index.ts";
import { troubleOf } from "./problems.ts";

const FIRST = 5;
const keyOfWorkload = ({ ref }: Workload): string => (ref ? identityOf(ref) : "");

function Detail({ text }: { text: string }): ReactNode {
  return (
    <div className="problem-detail" title={text}>
      {text}
    </div>
  );
}

export function LostClusters({ clusters }: { readonly clusters: readonly Cluster[] }): ReactNode {
  if (clusters.length === 0) return null;
  return (
    <Section title="Clusters not Ready" count={clusters.length} flush>
      <Items items={clusters} itemKey={({ name }) => name} first={FIRST}>
        {(cluster) => (
          <>
            <ToneIcon tone="bad" />
            <div className="item-text">
              <span className="problem-title">
                <ClusterLink name={cluster.name} />
              </span>
              <Detail text={whyNotReady(cluster)} />
            </div>
            <span className="muted small">
              <Ago time={cluster.stale?.since ?? cluster.created} />
            </span>
          </>
        )}
      </Items>
    </Section>
  );
}

export function UnhealthyWorkloads({ workloads }: { readonly workloads: readonly Workload[] }): ReactNode {
  if (workloads.length === 0) return null;
  return (
    <Section title="Unhealthy workloads" count={workloads.length} flush>
      <Items items={workloads} itemKey={keyOfWorkload} first={FIRST}>
        {(workload) => {
          const { message, where } = troubleOf(workload);
          return (
            <>
              <ToneIcon tone="bad" />
              <div className="item-text">
                <span className="problem-title">
                  <WorkloadLink object={workload.ref} />
                </span>
                {where && <span className="muted small"> in {where}</span>}
                <Detail text={message} />
              </div>
            </>
          );
        }}
      </Items>
    </Section>
  );
}

export function WaitingRollouts({ workloads }: { readonly workloads: readonly Workload[] }): ReactNode {
  if (workloads.length === 0) return null;
  return (
    <Section title="Rollouts that wait" count={workloads.length} flush>
      <Items items={workloads} itemKey={keyOfWorkload} first={FIRST}>
        {({ ref, rollout }) =>
          ref &&
          rollout && (
            <>
              <ToneIcon tone={rolloutState(rollout).tone} />
              <div className="item-text">
                <span className="problem-title">
                  <WorkloadLink object={ref} to={rolloutPath(ref)} />
                </span>
                <Detail text={rollout.message} />
              </div>
              <StateBadge state={rolloutState(rollout)} />
            </>
          )
        }
      </Items>
    </Section>
  );
}
