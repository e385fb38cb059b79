import { Fragment, type ReactNode, useState } from "react";
import { keyOf } from "../../../kube/meta/objects.ts";
import type { Quota, ResourceUse } from "../../index.ts";
import { Badge, Button, ClusterLink, counted, Items, Meter, Notice, Section, StaleMark } from "../components/index.ts";
import { useClusters } from "../hub/index.ts";
import { amountText, fullness, shareOf } from "./use.ts";
import "./tenants.css";

const CARDS_AT_A_TIME = 12;
const FIRST_CLUSTERS = 5;

export function UseMeter({ use, named }: { readonly use: ResourceUse; readonly named?: boolean }): ReactNode {
  const { resource } = use;
  const text = `${named ? `${resource} ` : ""}${amountText(use)}`;
  return <Meter label={`Use of ${resource}`} used={shareOf(use) ?? 0} total={1} text={text} />;
}

function Uses({ resources }: { resources: readonly ResourceUse[] }): ReactNode {
  return (
    <dl className="facts quota-uses">
      {resources.map((use) => (
        <Fragment key={use.resource}>
          <dt>{use.resource}</dt>
          <dd>
            <UseMeter use={use} />
          </dd>
        </Fragment>
      ))}
    </dl>
  );
}

function Staleness({ cluster }: { cluster: string }): ReactNode {
  return <StaleMark stale={useClusters().items.find(({ name }) => name === cluster)?.stale} />;
}

/** One quota's use against its limits: across all clusters, and then in each that has limits of its own. */
function QuotaCard({ quota, brief }: { readonly quota: Quota; readonly brief?: boolean }): ReactNode {
  const { overall, assignments, waiting, conditions } = quota;
  const problem = conditions.find(({ status }) => status === "False")?.message;
  const badge = waiting > 0 && (
    <Badge tone="warn">{counted(waiting, "workload waits", "workloads wait")} for room</Badge>
  );
  return (
    <Section flush title={`Quota ${keyOf(quota)}`} badge={badge}>
      <div className="section-body stack">
        {problem && <Notice tone="bad">{problem}</Notice>}
        {overall.length > 0 ? <Uses resources={overall} /> : <p className="muted">It has no limit across clusters.</p>}
      </div>
      {assignments.length > 0 && (!brief || overall.length === 0) && (
        <div className="quota-clusters">
          <Items items={assignments} itemKey={({ cluster }) => cluster} first={FIRST_CLUSTERS}>
            {({ cluster, resources }) => (
              <div className="item-text stack">
                <span>
                  In <ClusterLink name={cluster} /> <Staleness cluster={cluster} />
                </span>
                <Uses resources={resources} />
              </div>
            )}
          </Items>
        </div>
      )}
    </Section>
  );
}

/** The fullest come first. */
export function QuotaCards({
  quotas,
  brief,
}: {
  readonly quotas: readonly Quota[];
  readonly brief?: boolean;
}): ReactNode {
  const [most, setMost] = useState(CARDS_AT_A_TIME);
  const sorted = quotas.map((quota) => ({ quota, share: fullness([quota]) })).sort((a, b) => b.share - a.share);
  return (
    <>
      <div className="quota-cards">
        {sorted.slice(0, most).map(({ quota }) => (
          <QuotaCard key={keyOf(quota)} quota={quota} brief={brief} />
        ))}
      </div>
      {quotas.length > most && (
        <div>
          <Button onClick={() => setMost(most + CARDS_AT_A_TIME)}>
            Show more ({counted(quotas.length - most, "quota")} left)
          </Button>
        </div>
      )}
    </>
  );
}
