import { type ReactNode, useMemo } from "react";
import {
  ClusterLink,
  type Column,
  DataTable,
  Empty,
  formatCount,
  Loaded,
  labelTexts,
  Meter,
  matchesSearch,
  Page,
  SEVERITY,
  SearchBox,
  Select,
  StaleMark,
  StateBadge,
  shownOf,
  Toolbar,
  useParam,
} from "../components/index.ts";
import { useClusters, useWorkloads } from "../hub/index.ts";
import { requested, searchTexts } from "./facts.ts";
import { JoinButton, NoClusters } from "./join.tsx";
import { type Member, membersOf } from "./members.ts";

const FILTERS: readonly { value: string; title: string; keeps: (member: Member) => boolean }[] = [
  { value: "", title: "All", keeps: () => true },
  { value: "ready", title: "Ready", keeps: ({ ready }) => ready },
  { value: "not-ready", title: "Not Ready", keeps: ({ ready }) => !ready },
  { value: "tainted", title: "Cordoned or tainted", keeps: ({ taints }) => taints.length > 0 },
  { value: "unhealthy", title: "Has unhealthy workloads", keeps: ({ failing }) => failing > 0 },
];

function resourceColumn(id: string, title: string): Column<Member> {
  return {
    id,
    title,
    width: 124,
    optional: true,
    cell: (member) => {
      if (member.stale) return id === "cpu" && <StaleMark stale={member.stale} />;
      const use = requested(member, id);
      return use.total > 0 && <Meter label={`${title} requested`} {...use} />;
    },
    sortBy: (member) => {
      const { used, total } = requested(member, id);
      return total > 0 && !member.stale ? used / total : -1;
    },
  };
}

const COLUMNS: readonly Column<Member>[] = [
  { id: "name", title: "Name", cell: ({ name }) => <ClusterLink name={name} />, sortBy: ({ name }) => name },
  {
    id: "state",
    title: "State",
    width: 132,
    cell: ({ state }) => <StateBadge state={state} />,
    sortBy: ({ state }) => SEVERITY[state.tone],
  },
  {
    id: "workloads",
    title: "Workloads",
    width: 150,
    optional: true,
    cell: ({ workloads, failing }) => (
      <>
        {workloads !== undefined && formatCount(workloads)}
        {failing > 0 && (
          <span className="tone-text small" data-tone="bad">
            {" "}
            · {formatCount(failing)} unhealthy
          </span>
        )}
      </>
    ),
    sortBy: ({ workloads = 0 }) => workloads,
  },
  {
    id: "nodes",
    title: "Nodes",
    width: 80,
    optional: true,
    cell: ({ nodes, readyNodes }) => `${readyNodes}/${nodes}`,
    sortBy: ({ nodes }) => nodes,
  },
  resourceColumn("cpu", "CPU"),
  resourceColumn("memory", "Memory"),
  {
    id: "version",
    title: "Version",
    width: 96,
    optional: true,
    cell: ({ kubernetesVersion }) => kubernetesVersion,
    sortBy: ({ kubernetesVersion }) => kubernetesVersion,
  },
  { id: "labels", title: "Labels", optional: true, cell: ({ labels }) => labelTexts(labels).join(", ") },
];

function ClusterList({ fleet }: { fleet: readonly Member[] }): ReactNode {
  const [search, setSearch] = useParam("q");
  const [state, setState] = useParam("state");
  const rows = useMemo(() => {
    const filter = FILTERS.find(({ value }) => value === state);
    return fleet.filter((member) => filter?.keeps(member) && matchesSearch(search, searchTexts(member)));
  }, [fleet, search, state]);
  return (
    <>
      <Toolbar summary={shownOf(rows.length, fleet.length, "cluster")}>
        <SearchBox label="Search clusters" placeholder="Name, label or version" value={search} onChange={setSearch} />
        <Select label="State" value={state} options={FILTERS} onChange={setState} />
      </Toolbar>
      <DataTable
        label="Clusters"
        rows={rows}
        columns={COLUMNS}
        rowKey={({ name }) => name}
        defaultSort="name"
        empty={<Empty title="No cluster matches">Change the search or the state.</Empty>}
      />
    </>
  );
}

export function ClustersPage(): ReactNode {
  const clusters = useClusters();
  const workloads = useWorkloads();
  const fleet = useMemo(() => membersOf(clusters.items, workloads), [clusters.items, workloads]);
  return (
    <Page title="Clusters" actions={fleet.length > 0 && <JoinButton />}>
      <Loaded source={clusters} what="clusters">
        {fleet.length > 0 ? <ClusterList fleet={fleet} /> : <NoClusters />}
      </Loaded>
    </Page>
  );
}
