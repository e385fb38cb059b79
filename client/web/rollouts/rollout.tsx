import type { ReactNode } from "react";
import { Link } from "react-router";
import { describe, identityOf, keyOf } from "../../../kube/meta/objects.ts";
import type { Workload } from "../../index.ts";
import {
  Badge,
  Empty,
  Loaded,
  Notice,
  Page,
  rolloutState,
  StateBadge,
  Tabs,
  useRouteRef,
  useTab,
  workloadPath,
} from "../components/index.ts";
import { trpc, useAnswer, useWorkloads } from "../hub/index.ts";
import { Actions } from "./actions.tsx";
import { Compare } from "./changes.tsx";
import { History } from "./history.tsx";
import type { Progress } from "./model.ts";
import { Stages } from "./stages.tsx";
import "./rollouts.css";

/** The watch API has only a summary of the stages, so their record is asked for this often. */
const REFRESH_MS = 1_000;
const CRUMBS = [{ title: "Rollouts", to: "/rollouts" }];

function Details({ progress, workload }: { progress: Progress; workload: Workload | undefined }): ReactNode {
  const { status } = progress;
  const tabs = [
    { id: "stages", title: "Stages" },
    { id: "history", title: "History", count: status.history.length },
    { id: "changes", title: "Changes" },
  ] as const;
  const tab = useTab(tabs);
  return (
    <>
      <Notice tone={rolloutState(status).tone}>{status.message}</Notice>
      <Tabs label="Rollout" tabs={tabs} current={tab} />
      {tab === "stages" && <Stages progress={progress} placements={workload?.placements ?? []} />}
      {tab === "history" && <History progress={progress} />}
      {tab === "changes" && <Compare progress={progress} />}
    </>
  );
}

export function RolloutPage(): ReactNode {
  const object = useRouteRef();
  const answer = useAnswer(trpc.rollouts.get.queryOptions(object, { refetchInterval: REFRESH_MS }));
  const workload = useWorkloads().items.find(({ ref }) => ref && identityOf(ref) === identityOf(object));
  const progress = answer.data && { ...answer.data, object };
  const badges = progress && (
    <>
      <StateBadge state={rolloutState(progress.status)} />
      {progress.controls.paused && progress.status.phase !== "Paused" && <Badge tone="warn">Paused</Badge>}
    </>
  );
  const subtitle = (
    <>
      <Link to={workloadPath(object)}>{describe(object)}</Link>
      {progress &&
        ` · staged by ${progress.status.clusterPolicy ? "Cluster" : ""}RolloutPolicy ${progress.status.policy}`}
    </>
  );
  return (
    <Page
      title={keyOf(object)}
      crumbs={CRUMBS}
      badge={badges}
      subtitle={subtitle}
      actions={progress && <Actions progress={progress} />}
    >
      <Loaded source={answer} what="this rollout">
        {progress ? (
          <Details progress={progress} workload={workload} />
        ) : (
          <Empty title={`${describe(object)} has no rollout`}>It is not placed, or no RolloutPolicy selects it.</Empty>
        )}
      </Loaded>
    </Page>
  );
}
