import type { ReactNode } from "react";
import { useParams } from "react-router";
import type { Tenant } from "../../index.ts";
import {
  Ago,
  Chips,
  ClusterLink,
  Empty,
  Facts,
  formatCount,
  Items,
  Labels,
  Loaded,
  Notice,
  Page,
  Section,
  StateBadge,
} from "../components/index.ts";
import { useQuotas, useTenants } from "../hub/index.ts";
import { QuotaCards } from "./quota.tsx";
import { tenantState } from "./use.ts";

const CRUMBS = [{ title: "Tenants", to: "/tenants" }];
const FIRST_CLUSTERS = 8;

function Details({ tenant }: { tenant: Tenant }): ReactNode {
  const { name, namespaces, clusters, workloads, unplacedWorkloads, limitsKinds, allowedKinds, deniedKinds, labels } =
    tenant;
  const quotas = useQuotas();
  const own = quotas.items.filter(({ namespace }) => namespaces.includes(namespace));
  const problem = tenant.conditions.find(({ status }) => status === "False");
  const facts = {
    Namespaces: <Chips texts={namespaces} />,
    Workloads: `${formatCount(workloads - unplacedWorkloads)} of ${formatCount(workloads)} placed`,
    "Allowed kinds": limitsKinds ? (
      <Chips texts={allowedKinds} />
    ) : deniedKinds.length > 0 ? (
      "All that are not denied"
    ) : (
      "All"
    ),
    "Denied kinds": deniedKinds.length > 0 && <Chips texts={deniedKinds} />,
    "Applied as": tenant.serviceAccountName ? `ServiceAccount ${tenant.serviceAccountName}` : "The agent itself",
    Labels: Object.keys(labels).length > 0 && <Labels labels={labels} />,
    Created: tenant.created && <Ago time={tenant.created} />,
  };
  return (
    <>
      {tenant.deleted && (
        <Notice tone="warn">
          It was deleted, and binds its namespaces until someone runs <code>towline confirm tenant/{name}</code>.
        </Notice>
      )}
      {problem && <Notice tone="bad">{problem.message || problem.reason}</Notice>}
      <div className="columns">
        <Section title="Details">
          <Facts facts={facts} />
        </Section>
        <Section flush title="Clusters that it may use" count={clusters.length}>
          {clusters.length === 0 && (
            <p className="section-body muted">No cluster matches, so nothing of it is placed.</p>
          )}
          <Items items={clusters} itemKey={String} first={FIRST_CLUSTERS}>
            {(cluster) => <ClusterLink name={cluster} />}
          </Items>
        </Section>
      </div>
      <Loaded source={quotas} what="its quotas">
        {own.length > 0 ? (
          <QuotaCards quotas={own} />
        ) : (
          <Empty title="It has no quota">
            A FederatedResourceQuota limits what one namespace sends to all clusters together.
          </Empty>
        )}
      </Loaded>
    </>
  );
}

export function TenantPage(): ReactNode {
  const { name = "" } = useParams();
  const tenants = useTenants();
  const tenant = tenants.items.find((each) => each.name === name);
  return (
    <Page title={name} crumbs={CRUMBS} badge={tenant && <StateBadge state={tenantState(tenant)} />}>
      <Loaded source={tenants} what="this Tenant">
        {tenant ? (
          <Details tenant={tenant} />
        ) : (
          <Empty title="No such Tenant">It does not exist, or you belong to another.</Empty>
        )}
      </Loaded>
    </Page>
  );
}
