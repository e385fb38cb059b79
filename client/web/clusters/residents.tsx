import { type ReactNode, useMemo } from "react";
import { identityOf, keyOf } from "../../../kube/meta/objects.ts";
import type { ObjectRef, Replicas, Workload } from "../../index.ts";
import {
  type Column,
  DataTable,
  Empty,
  Loaded,
  matchesSearch,
  placementState,
  SEVERITY,
  SearchBox,
  Section,
  type State,
  StateBadge,
  useParam,
  WorkloadLink,
} from "../components/index.ts";
import { useWorkloads } from "../hub/index.ts";

/** A workload, as it fares in one cluster. */
interface Resident {
  readonly ref: ObjectRef;
  readonly state: State;
  readonly replicas?: Replicas | undefined;
  readonly message: string;
}

function residentOf({ ref, placements, leaving }: Workload, cluster: string): Resident | undefined {
  const placement = placements.find((each) => each.cluster === cluster);
  const copy = leaving.find((each) => each.cluster === cluster);
  if (!ref) return undefined;
  if (placement)
    return { ref, state: placementState(placement), replicas: placement.replicas, message: placement.error };
  const state: State = copy?.held ? { tone: "warn", word: "Held" } : { tone: "busy", word: "Leaving" };
  return copy && { ref, state, message: copy.message };
}

const COLUMNS: readonly Column<Resident>[] = [
  { id: "name", title: "Workload", cell: ({ ref }) => <WorkloadLink object={ref} />, sortBy: ({ ref }) => keyOf(ref) },
  {
    id: "state",
    title: "State",
    width: 140,
    cell: ({ state }) => <StateBadge state={state} />,
    sortBy: ({ state }) => SEVERITY[state.tone],
  },
  {
    id: "ready",
    title: "Ready",
    width: 84,
    optional: true,
    cell: ({ replicas }) => replicas && `${replicas.ready}/${replicas.desired}`,
  },
  { id: "message", title: "Message", optional: true, cell: ({ message }) => message },
];

export function Residents({ cluster }: { readonly cluster: string }): ReactNode {
  const workloads = useWorkloads();
  const [search, setSearch] = useParam("q");
  const all = useMemo(
    () => workloads.items.flatMap((workload) => residentOf(workload, cluster) ?? []),
    [workloads.items, cluster],
  );
  const rows = useMemo(
    () => all.filter(({ ref, state }) => matchesSearch(search, [keyOf(ref), ref.kind, state.word])),
    [all, search],
  );
  return (
    <Section
      title="Workloads"
      count={workloads.state === "ready" ? all.length : undefined}
      actions={all.length > 0 && <SearchBox label="Search workloads" value={search} onChange={setSearch} />}
      flush
    >
      <Loaded source={workloads} what="workloads">
        <DataTable
          label={`Workloads in ${cluster}`}
          rows={rows}
          columns={COLUMNS}
          rowKey={({ ref }) => identityOf(ref)}
          defaultSort="state"
          maxRows={15}
          empty={<Empty title={all.length > 0 ? "No workload matches" : "No workload is placed here"} />}
        />
      </Loaded>
    </Section>
  );
}
