import { type ReactNode, useMemo } from "react";
import { Link } from "react-router";
import { keyOf } from "../../../kube/meta/objects.ts";
import type { Exporter, Service } from "../../index.ts";
import {
  type Column,
  DataTable,
  Empty,
  formatCount,
  Loaded,
  listed,
  Meter,
  matchesSearch,
  Page,
  SEVERITY,
  SearchBox,
  StateBadge,
  shownOf,
  Toolbar,
  useParam,
} from "../components/index.ts";
import { useServices } from "../hub/index.ts";
import { endpointsOf, servicePath, serviceState } from "./state.ts";

function Endpoints({ exporters }: { readonly exporters: readonly Exporter[] }): ReactNode {
  const { ready, total } = endpointsOf(exporters);
  const isStale = exporters.some(({ stale }) => stale);
  const text = `${formatCount(ready)}/${formatCount(total)}${isStale ? " (stale)" : ""}`;
  return (
    <Meter
      label="Endpoints ready"
      used={ready}
      total={total}
      text={text}
      tone={isStale ? "unknown" : ready === total ? "good" : "warn"}
    />
  );
}

const exportersOf = ({ exporters }: Service): string[] => exporters.map(({ cluster }) => cluster);

const COLUMNS: readonly Column<Service>[] = [
  { id: "name", title: "Service", cell: (item) => <Link to={servicePath(item)}>{keyOf(item)}</Link>, sortBy: keyOf },
  {
    id: "state",
    title: "State",
    width: 150,
    cell: (item) => <StateBadge state={serviceState(item)} />,
    sortBy: (item) => SEVERITY[serviceState(item).tone],
  },
  {
    id: "endpoints",
    title: "Endpoints ready",
    width: 200,
    optional: true,
    cell: ({ exporters }) => <Endpoints exporters={exporters} />,
    sortBy: ({ exporters }) => endpointsOf(exporters).ready,
  },
  {
    id: "exporters",
    title: "Exported from",
    optional: true,
    cell: (item) => listed(exportersOf(item)),
    sortBy: ({ exporters }) => exporters.length,
  },
  {
    id: "importers",
    title: "Imported into",
    optional: true,
    cell: ({ importers }) => listed(importers),
    sortBy: ({ importers }) => importers.length,
  },
];

export function ServicesPage(): ReactNode {
  const services = useServices();
  const [search, setSearch] = useParam("q");
  const all = services.items;
  const rows = useMemo(
    () => all.filter((each) => matchesSearch(search, [keyOf(each), ...exportersOf(each), ...each.importers])),
    [all, search],
  );
  return (
    <Page title="Services">
      <Loaded source={services} what="shared Services">
        {all.length === 0 ? (
          <Empty title="No Service is shared between clusters">
            To share one, place a ServiceExport where its pods run, and a ServiceImport where they are called.
          </Empty>
        ) : (
          <>
            <Toolbar summary={shownOf(rows.length, all.length, "Service")}>
              <SearchBox label="Search Services and clusters" value={search} onChange={setSearch} />
            </Toolbar>
            <DataTable label="Services" rows={rows} columns={COLUMNS} rowKey={keyOf} defaultSort="name" />
          </>
        )}
      </Loaded>
    </Page>
  );
}
