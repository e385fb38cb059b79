import { type ReactNode, useMemo } from "react";
import { Link, useParams } from "react-router";
import { TaintKey } from "../../../kube/api/keys.ts";
import type { Cluster, Condition } from "../../index.ts";
import {
  Ago,
  Chips,
  Conditions,
  counted,
  Empty,
  Facts,
  hasTaint,
  Labels,
  Loaded,
  Meter,
  Notice,
  Page,
  Section,
  StaleMark,
  StateBadge,
  type Tone,
} from "../components/index.ts";
import { useClusters, useWorkloads } from "../hub/index.ts";
import { ClusterActions, DrainProgress } from "./actions.tsx";
import { describeUse, requested, resourcesOf, taintTexts, whyNotReady } from "./facts.ts";
import { membersOf } from "./members.ts";
import { Residents } from "./residents.tsx";

const CRUMBS = [{ title: "Clusters", to: "/clusters" }];
const RESOURCE_TITLES: Readonly<Record<string, string>> = {
  cpu: "CPU",
  memory: "Memory",
  pods: "Pods",
  "ephemeral-storage": "Local storage",
};

function toneOf({ type, status }: Condition): Tone {
  if (type === "Duplicate") return status === "True" ? "bad" : "good";
  if (status === "True") return "good";
  return type === "Ready" ? "bad" : "warn";
}

function Details({ cluster }: { cluster: Cluster }): ReactNode {
  const { kubernetesVersion, agentVersion, provider, region, zones, orphanedWorks, created } = cluster;
  const facts = {
    Kubernetes: kubernetesVersion,
    Agent: agentVersion,
    Provider: provider,
    Region: region,
    Zones: zones.join(", "),
    Created: created && <Ago time={created} />,
    Orphans: orphanedWorks > 0 && `${counted(orphanedWorks, "Work")} that the hub does not know`,
    Labels: <Labels labels={cluster.labels} />,
    Taints: <Chips texts={taintTexts(cluster)} />,
  };
  return (
    <Section title="Details">
      <Facts facts={facts} />
    </Section>
  );
}

function Gauge(props: { title: string; text: string; used: number; total: number; tone?: Tone }): ReactNode {
  const { title, text, ...meter } = props;
  return (
    <div>
      <div className="row">
        <span className="item-text">{title}</span>
        <span className="muted">{text}</span>
      </div>
      <Meter label={title} {...meter} />
    </div>
  );
}

function Capacity({ cluster }: { cluster: Cluster }): ReactNode {
  const { nodes, readyNodes, stale } = cluster;
  const tone = stale && "unknown";
  return (
    <Section title="Capacity" badge={<StaleMark stale={stale} />}>
      {nodes === 0 ? (
        <p className="muted">It has reported no nodes.</p>
      ) : (
        <Gauge
          title="Nodes Ready"
          text={`${readyNodes} of ${nodes}`}
          used={readyNodes}
          total={nodes}
          tone={tone ?? (readyNodes === nodes ? "good" : "warn")}
        />
      )}
      {resourcesOf(cluster).map((resource) => {
        const use = requested(cluster, resource);
        const title = `${RESOURCE_TITLES[resource] ?? resource}${resource === "pods" ? "" : " requested"}`;
        return <Gauge key={resource} title={title} text={describeUse(resource, use)} tone={tone} {...use} />;
      })}
    </Section>
  );
}

export function ClusterPage(): ReactNode {
  const { name = "" } = useParams();
  const clusters = useClusters();
  const workloads = useWorkloads();
  const found = clusters.items.find((each) => each.name === name);
  const cluster = useMemo(() => found && membersOf([found], workloads)[0], [found, workloads]);
  return (
    <Page
      title={name}
      crumbs={CRUMBS}
      badge={cluster && <StateBadge state={cluster.state} />}
      actions={cluster && <ClusterActions cluster={cluster} />}
    >
      <Loaded source={clusters} what="this cluster">
        {cluster ? (
          <>
            {!cluster.ready && (
              <Notice tone="bad">
                {whyNotReady(cluster)} {cluster.kubernetesVersion && "This screen shows what it last reported."}
              </Notice>
            )}
            {hasTaint(cluster, TaintKey.drain) && <DrainProgress name={name} />}
            <div className="columns">
              <Details cluster={cluster} />
              <Capacity cluster={cluster} />
              <Section title="Conditions" flush>
                <Conditions conditions={cluster.conditions} toneOf={toneOf} />
              </Section>
            </div>
            <Residents cluster={name} />
          </>
        ) : (
          <Empty title="No such cluster">
            <p>
              It has not joined, has left, or is not one that you may see. <Link to="/clusters">List the clusters</Link>
            </p>
          </Empty>
        )}
      </Loaded>
    </Page>
  );
}
