import { type ReactNode, useMemo } from "react";
import { identityOf, keyOf } from "../../../kube/meta/objects.ts";
import type { ObjectRef, Rollout, Workload } from "../../index.ts";
import {
  type Column,
  DataTable,
  Empty,
  Loaded,
  Meter,
  matchesSearch,
  Page,
  rolloutPath,
  rolloutState,
  SEVERITY,
  SearchBox,
  Select,
  StateBadge,
  shownOf,
  Toolbar,
  useParam,
  WorkloadLink,
} from "../components/index.ts";
import { useWorkloads } from "../hub/index.ts";

type Staged = Workload & { readonly ref: ObjectRef; readonly rollout: Rollout };

const isStaged = (workload: Workload): workload is Staged => Boolean(workload.ref && workload.rollout);

function Updated({ placements, rollout }: Staged): ReactNode {
  const updated = placements.filter(({ revision }) => revision === rollout.revision).length;
  const total = placements.length;
  return (
    <Meter
      label="Clusters updated"
      used={updated}
      total={total}
      text={`${updated}/${total}`}
      tone={rolloutState(rollout).tone}
    />
  );
}

function revisionText({ phase, revision, stableRevision }: Rollout): string {
  if (phase === "Complete") return String(revision);
  return phase === "RolledBack" ? `${revision} → ${stableRevision}` : `${stableRevision} → ${revision}`;
}

const COLUMNS: readonly Column<Staged>[] = [
  {
    id: "name",
    title: "Workload",
    cell: ({ ref }) => <WorkloadLink object={ref} to={rolloutPath(ref)} />,
    sortBy: ({ ref }) => keyOf(ref),
  },
  {
    id: "state",
    title: "State",
    width: 185,
    cell: ({ rollout }) => <StateBadge state={rolloutState(rollout)} />,
    sortBy: ({ rollout }) => SEVERITY[rolloutState(rollout).tone],
  },
  {
    id: "stage",
    title: "Stage",
    width: 120,
    optional: true,
    cell: ({ rollout }) => rollout.stage,
    sortBy: ({ rollout }) => rollout.stage,
  },
  { id: "revision", title: "Revision", width: 90, optional: true, cell: ({ rollout }) => revisionText(rollout) },
  { id: "updated", title: "Clusters updated", width: 170, optional: true, cell: (item) => <Updated {...item} /> },
  { id: "message", title: "Message", optional: true, cell: ({ rollout }) => rollout.message },
];

const SHOWN = [
  { value: "", title: "All" },
  { value: "warn", title: "Waiting for a person" },
  { value: "busy", title: "Under way" },
  { value: "bad", title: "Failed" },
  { value: "good", title: "Complete" },
];

export function RolloutsPage(): ReactNode {
  const workloads = useWorkloads();
  const [search, setSearch] = useParam("q");
  const [tone, setTone] = useParam("state");
  const all = useMemo(() => workloads.items.filter(isStaged), [workloads.items]);
  const rows = useMemo(
    () =>
      all.filter(
        ({ ref, rollout }) =>
          (!tone || rolloutState(rollout).tone === tone) &&
          matchesSearch(search, [keyOf(ref), ref.kind, rollout.stage, rollout.policy]),
      ),
    [all, search, tone],
  );
  return (
    <Page title="Rollouts">
      <Loaded source={workloads} what="rollouts">
        {all.length === 0 ? (
          <Empty title="No workload is rolled out in stages">
            A change reaches every cluster at once, unless a RolloutPolicy selects its workload.
          </Empty>
        ) : (
          <>
            <Toolbar summary={shownOf(rows.length, all.length, "rollout")}>
              <SearchBox label="Search rollouts" value={search} onChange={setSearch} />
              <Select label="State" value={tone} options={SHOWN} onChange={setTone} />
            </Toolbar>
            <DataTable
              label="Rollouts"
              rows={rows}
              columns={COLUMNS}
              rowKey={({ ref }) => identityOf(ref)}
              defaultSort="state"
            />
          </>
        )}
      </Loaded>
    </Page>
  );
}
