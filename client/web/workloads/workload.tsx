import { skipToken } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { identityOf, keyOf } from "../../../kube/meta/objects.ts";
import type { Leaving, ObjectRef, Workload } from "../../index.ts";
import {
  counted,
  Empty,
  Loaded,
  Page,
  rolloutPath,
  StateBadge,
  Tabs,
  useRouteRef,
  useTab,
  workloadState,
} from "../components/index.ts";
import { type Source, trpc, useAnswer, useWorkloads } from "../hub/index.ts";
import { EventsTab } from "./events.tsx";
import { LogsTab } from "./logs.tsx";
import { ManifestTab } from "./manifest.tsx";
import { ReasonsTab } from "./reasons.tsx";
import { StatusTab, Unplaced } from "./status.tsx";
import { mayHavePods, readyOf } from "./values.ts";
import "./workloads.css";

const TABS = [
  { id: "status", title: "Status" },
  { id: "reasons", title: "Reasons" },
  { id: "manifest", title: "Manifest" },
  { id: "events", title: "Events" },
  { id: "logs", title: "Logs" },
] as const;
const MEMBER_TABS = { manifest: ManifestTab, events: EventsTab, logs: LogsTab };

/** The live list has every placed workload. The hub is asked about any other, and until that list has come. */
function useWorkload(object: ObjectRef): { source: Source; workload?: Workload; leaving: readonly Leaving[] } {
  const list = useWorkloads();
  const identity = identityOf(object);
  const workload = list.items.find(({ ref }) => ref?.name === object.name && identityOf(ref) === identity);
  // With skipToken the key is another, so an answer from before the list had it is not kept for when it has gone.
  const asked = useAnswer(trpc.workloads.get.queryOptions(workload ? skipToken : object, { gcTime: 0 }));
  if (workload) return { source: list, workload, leaving: workload.leaving };
  return { source: asked, workload: asked.data?.workload, leaving: asked.data?.leaving ?? [] };
}

function summaryOf({ kind }: ObjectRef, workload: Workload | undefined): string {
  return [
    kind,
    workload && counted(workload.placements.length, "cluster"),
    workload?.replicas && `${readyOf(workload.replicas)} ready`,
  ]
    .filter(Boolean)
    .join(" · ");
}

export function WorkloadPage(): ReactNode {
  const object = useRouteRef();
  const { source, workload, leaving } = useWorkload(object);
  // A Foo has no template to compare, and the hub reads no logs of one.
  const isFoo = object.kind === "Foo" && workload?.binding === "";
  const has = {
    status: true,
    reasons: true,
    manifest: !isFoo,
    events: Boolean(object.namespace) || mayHavePods(object),
    logs: mayHavePods(object) && !isFoo,
  };
  const tabs = TABS.filter(({ id }) => has[id]);
  const tab = useTab(tabs);

  const content = (): ReactNode => {
    if (tab === "reasons") return <ReasonsTab object={object} />;
    if (!workload) return <Unplaced object={object} leaving={leaving} />;
    if (tab === "status") return <StatusTab object={object} workload={workload} />;
    const placements = workload.placements.filter(({ work }) => work || isFoo);
    const MemberTab = MEMBER_TABS[tab];
    if (placements.length > 0) return <MemberTab object={object} placements={placements} />;
    return <Empty title="No cluster has a copy yet">The Reasons tab says why.</Empty>;
  };
  return (
    <Page
      title={keyOf(object)}
      crumbs={[{ title: "Workloads", to: "/workloads" }]}
      badge={workload && <StateBadge state={workloadState(workload)} />}
      subtitle={summaryOf(object, workload)}
      actions={
        workload?.rollout && (
          <Link className="button" to={rolloutPath(object)}>
            Open its rollout
          </Link>
        )
      }
    >
      <Loaded source={source} what="this workload">
        <Tabs label="About this workload" tabs={tabs} current={tab} />
        {content()}
      </Loaded>
    </Page>
  );
}
