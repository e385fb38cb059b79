import { type ReactNode, useMemo } from "react";
import { Link } from "react-router";
import { keyOf } from "../../../kube/meta/objects.ts";
import type { Tenant } from "../../index.ts";
import {
  type Column,
  DataTable,
  Empty,
  formatCount,
  Loaded,
  listed,
  matchesSearch,
  Page,
  SEVERITY,
  SearchBox,
  StateBadge,
  shownOf,
  Toolbar,
  useParam,
} from "../components/index.ts";
import { useQuotas, useTenants } from "../hub/index.ts";
import { QuotaCards, UseMeter } from "./quota.tsx";
import { fullest, fullness, tenantPath, tenantState } from "./use.ts";

function Fullest({ quotas }: Tenant): ReactNode {
  const use = fullest(quotas);
  return use ? <UseMeter named use={use} /> : <span className="muted">No quota</span>;
}

const COLUMNS: readonly Column<Tenant>[] = [
  {
    id: "name",
    title: "Tenant",
    cell: ({ name }) => <Link to={tenantPath(name)}>{name}</Link>,
    sortBy: ({ name }) => name,
  },
  {
    id: "state",
    title: "State",
    width: 150,
    cell: (item) => <StateBadge state={tenantState(item)} />,
    sortBy: (item) => SEVERITY[tenantState(item).tone],
  },
  {
    id: "namespaces",
    title: "Namespaces",
    optional: true,
    cell: ({ namespaces }) => listed(namespaces),
    sortBy: ({ namespaces }) => namespaces.length,
  },
  {
    id: "clusters",
    title: "Clusters",
    width: 100,
    align: "right",
    optional: true,
    cell: ({ clusters }) => formatCount(clusters.length),
    sortBy: ({ clusters }) => clusters.length,
  },
  {
    id: "placed",
    title: "Workloads placed",
    width: 160,
    align: "right",
    optional: true,
    cell: ({ workloads, unplacedWorkloads }) =>
      `${formatCount(workloads - unplacedWorkloads)}/${formatCount(workloads)}`,
    sortBy: ({ workloads }) => workloads,
  },
  {
    id: "quota",
    title: "Nearest limit",
    width: 320,
    optional: true,
    cell: (item) => <Fullest {...item} />,
    sortBy: ({ quotas }) => fullness(quotas),
  },
];

export function TenantsPage(): ReactNode {
  const tenants = useTenants();
  const quotas = useQuotas();
  const [search, setSearch] = useParam("q");
  const all = tenants.items;
  const rows = useMemo(
    () => all.filter(({ name, namespaces }) => matchesSearch(search, [name, ...namespaces])),
    [all, search],
  );
  // A namespace in no Tenant may have a quota too.
  const shownQuotas = useMemo(() => {
    const namespaces = new Set(rows.flatMap((each) => each.namespaces));
    return quotas.items.filter((each) => namespaces.has(each.namespace) || matchesSearch(search, [keyOf(each)]));
  }, [quotas.items, rows, search]);
  return (
    <Page title="Tenants">
      <Loaded source={tenants} what="tenants">
        {all.length === 0 ? (
          <Empty title="There are no Tenants">
            A Tenant gives a team its namespaces, and says which clusters and kinds they may use.
          </Empty>
        ) : (
          <>
            <Toolbar summary={shownOf(rows.length, all.length, "tenant")}>
              <SearchBox label="Search tenants and namespaces" value={search} onChange={setSearch} />
            </Toolbar>
            <DataTable
              label="Tenants"
              rows={rows}
              columns={COLUMNS}
              rowKey={({ name }) => name}
              defaultSort="name"
              maxRows={12}
            />
          </>
        )}
      </Loaded>
      {tenants.state === "ready" && quotas.state !== "ready" ? (
        <Loaded source={quotas} what="quotas">
          {null}
        </Loaded>
      ) : (
        <QuotaCards brief quotas={shownQuotas} />
      )}
    </Page>
  );
}
