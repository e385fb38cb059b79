import type { ReactNode } from "react";
import { keyOf } from "../../../kube/meta/objects.ts";
import type { ObjectRef } from "../../index.ts";
import { type Action, ActionButton, type ButtonProps, Chips, counted, formatCount } from "../components/index.ts";
import { api, type Inputs, type Outputs } from "../hub/index.ts";
import { Changes } from "./changes.tsx";
import { isUnderWay, type Progress, useRights } from "./model.ts";

type Order = Inputs["rollouts"]["preview"]["order"];
type Preview = Outputs["rollouts"]["preview"];

const NAMED_CLUSTERS = 60;
const VERBS = { approve: "Approve", skip: "Skip", pause: "Pause", resume: "Resume", undo: "Undo" };

function sentenceOf(order: Order, { effect: { toRevision, clusters, retry }, status }: Preview): string {
  const some = counted(clusters.length, "cluster");
  if (order.verb === "approve")
    return `Stage ${order.stage} may start, in your name. It lets revision ${toRevision} go to ${some}.`;
  if (order.verb === "skip")
    return `Revision ${toRevision} goes on without waiting for ${some}. A skipped cluster gets it once its stage has passed.`;
  if (order.verb === "undo" && toRevision === 0) {
    return `The workload has no earlier revision, so no further cluster gets it. It stays in the ${some} that it has reached.`;
  }
  if (order.verb === "undo") {
    const gated = status.guard
      ? " A cluster in or behind a Manual stage goes only if that revision was approved for it."
      : "";
    return `Every cluster goes to revision ${toRevision} at once, without stages. The template stays as it is.${gated} That changes ${some} now.`;
  }
  if (order.verb === "pause") {
    const held = clusters.length > 0 ? ` That keeps revision ${toRevision} from ${some}.` : "";
    return `No further cluster changes, for this revision or a later one, until the rollout is resumed.${held}`;
  }
  if (retry === "restart")
    return `Revision ${toRevision} starts again from the first stage, with no approvals. It is to reach ${some}.`;
  if (clusters.length === 0 && !retry) return "The pause ends, and later revisions go through their stages.";
  return `Revision ${toRevision} goes on through its stages${retry ? ", with a new deadline" : ""}. It has yet to reach ${some}.`;
}

function describeOrder(object: ObjectRef, order: Order, preview: Preview): ReactNode {
  const { clusters, toRevision, retry } = preview.effect;
  const { stableRevision, revision } = preview.status;
  const from = order.verb === "undo" && isUnderWay(preview.status) ? revision : stableRevision;
  const showsChanges = order.verb === "approve" || order.verb === "undo" || retry === "restart";
  const more = clusters.length - NAMED_CLUSTERS;
  return (
    <>
      <p>{sentenceOf(order, preview)}</p>
      {clusters.length > 0 && (
        <Chips texts={[...clusters.slice(0, NAMED_CLUSTERS), ...(more > 0 ? [`and ${formatCount(more)} more`] : [])]} />
      )}
      {showsChanges && from > 0 && toRevision > 0 && <Changes object={object} from={from} to={toRevision} />}
    </>
  );
}

function actionFor(object: ObjectRef, order: Order): Action<Preview, string> {
  return {
    title: `${VERBS[order.verb]} ${order.verb === "skip" ? "in " : ""}the rollout of ${keyOf(object)}`,
    confirm: VERBS[order.verb],
    danger: order.verb === "undo",
    preview: () => api.rollouts.preview.query({ ref: object, order }),
    describe: (preview) => describeOrder(object, order, preview),
    run: ({ effect }) => api.rollouts.steer.mutate({ ref: object, order, shown: effect }),
    result: (done) => `${keyOf(object)}: ${done}.`,
  };
}

interface OrderProps extends ButtonProps {
  readonly label: string;
  readonly progress: Progress;
  readonly order: Order;
}

export function OrderButton({ progress, order, ...button }: OrderProps): ReactNode {
  return <ActionButton {...button} action={actionFor(progress.object, order)} />;
}

/** What this user can do to the rollout as it stands. */
export function Actions({ progress }: { readonly progress: Progress }): ReactNode {
  const { status, controls } = progress;
  const { phase, stage, blockedBy, stableRevision } = status;
  const { steer, approve, skip } = useRights(progress);
  const hasGoodPast =
    isUnderWay(status) ||
    status.history.some(({ revision, outcome }) => revision < stableRevision && outcome === "Complete");
  const offers: [unknown, string, Order][] = [
    [steer && hasGoodPast, "Undo", { verb: "undo" }],
    [steer && !controls.paused, "Pause", { verb: "pause" }],
    [
      steer && (controls.paused || status.expired || phase === "RolledBack"),
      phase === "RolledBack" ? "Start again" : "Resume",
      { verb: "resume" },
    ],
    [skip && blockedBy?.length, "Skip what blocks it", { verb: "skip", clusters: blockedBy ?? [] }],
    [approve && phase === "AwaitingApproval", `Approve ${stage}`, { verb: "approve", stage: stage ?? "" }],
  ];
  // Without a policy or a workload there are no stages to steer.
  if (status.policyGone || status.deletedAt) return null;
  return offers.map(([isOffered, label, order]) =>
    isOffered ? (
      <OrderButton
        key={order.verb}
        label={label}
        kind={order.verb === "approve" ? "primary" : undefined}
        progress={progress}
        order={order}
      />
    ) : null,
  );
}
