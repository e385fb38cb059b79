import { type ReactNode, useDeferredValue, useMemo } from "react";
import {
  counted,
  Empty,
  Loaded,
  listed,
  Page,
  SearchBox,
  Select,
  shownOf,
  Toolbar,
  useParam,
} from "../components/index.ts";
import { useClusters, useWorkloads } from "../hub/index.ts";
import { Matrix } from "./matrix.tsx";
import { BUNDLE_KINDS, matrixOf, rowsOf, worstFirst } from "./matrix-model.ts";
import { Legend } from "./matrix-parts.tsx";
import { distinct } from "./values.ts";
import "./workloads.css";

const ALL = { value: "", title: "All" };
const HEALTHS = [ALL, { value: "unwell", title: "Not healthy" }, { value: "healthy", title: "Healthy" }];

export function WorkloadsPage(): ReactNode {
  const workloads = useWorkloads();
  const clusters = useClusters().items;
  const [search, setSearch] = useParam("q");
  const [clusterSearch, setClusterSearch] = useParam("clusters");
  const [namespace, setNamespace] = useParam("namespace");
  const [kind, setKind] = useParam("kind");
  const [health, setHealth] = useParam("health");
  const [order, setOrder] = useParam("sort", "state");

  // Scrolling and typing go ahead of a large fleet's updates.
  const items = useDeferredValue(workloads.items);
  const byName = useMemo(() => rowsOf(items), [items]);
  const all = useMemo(() => (order === "name" ? byName : worstFirst(byName)), [byName, order]);
  const { rows, columns } = useMemo(
    () => matrixOf(all, clusters, { search, namespace, kind, health, clusters: clusterSearch }),
    [all, clusters, search, namespace, kind, health, clusterSearch],
  );
  const namespaces = useMemo(() => [ALL, ...distinct(byName.map(({ ref }) => ref.namespace))], [byName]);
  const kinds = useMemo(() => {
    const present = distinct(byName.map(({ ref }) => ref.kind));
    const others = present.filter((each) => !BUNDLE_KINDS.includes(each));
    return [ALL, ...(others.length < present.length ? [{ value: "bundles", title: "Bundles" }] : []), ...others];
  }, [byName]);

  const isCatchingUp = items.length === 0 && workloads.items.length > 0;
  return (
    <Page
      title="Workloads"
      subtitle={
        workloads.namespaces?.length
          ? `In the namespaces that you may see: ${listed(workloads.namespaces, 8)}`
          : undefined
      }
      actions={
        all.length > 0 && (
          <span className="muted">
            {shownOf(rows.length, all.length, "workload")} · {counted(columns.length, "cluster")}
          </span>
        )
      }
    >
      <Loaded source={isCatchingUp ? { state: "loading", stale: false } : workloads} what="workloads">
        {all.length === 0 ? (
          <Empty title="No workload is placed yet">
            Apply a template and a PropagationPolicy that selects it to the hub, or run{" "}
            <code>towline bundle apply</code>.
          </Empty>
        ) : (
          <>
            <Toolbar>
              <SearchBox label="Search workloads" placeholder="Workload or label" value={search} onChange={setSearch} />
              <SearchBox
                label="Search clusters"
                placeholder="Cluster or label"
                value={clusterSearch}
                onChange={setClusterSearch}
              />
              <Select label="Namespace" value={namespace} options={namespaces} onChange={setNamespace} />
              <Select label="Kind" value={kind} options={kinds} onChange={setKind} />
              <Select label="State" value={health} options={HEALTHS} onChange={setHealth} />
            </Toolbar>
            {rows.length === 0 ? (
              <Empty title="No workload matches these filters" />
            ) : (
              <>
                <Matrix rows={rows} columns={columns} order={order} onOrder={setOrder} />
                <Legend />
              </>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
