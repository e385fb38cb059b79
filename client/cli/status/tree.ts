import { policyRefOf } from "../../../kube/api/rollout.ts";
import { describe } from "../../../kube/meta/objects.ts";
import { printable } from "../../../kube/program/terminal.ts";
import { duration } from "../../duration.ts";
import { detailsOf, problemsOf, sharedCauses, tallyOf } from "../../findings.ts";
import {
  type ExplainResponse,
  Health,
  type Leaving,
  type ObjectRef,
  type PlacedObject,
  type Placement,
  type Rollout,
  type Workload,
} from "../../index.ts";
import {
  drawn,
  healthOf,
  joined,
  leavingLine,
  PLAIN,
  paintPhase,
  readyOf,
  type Style,
  type TreeNode,
  titleOf,
} from "../text.ts";
import type { Layout } from "../wait.ts";
import type { Ending } from "./expiry.ts";

/** What the hub says of a template at one moment. One without a binding has no workload. */
export interface View {
  readonly ref: ObjectRef;
  readonly workload?: Workload | undefined;
  /** The copies that are still in members, of a template without a binding. */
  readonly remains?: readonly Leaving[] | undefined;
  /** The template no longer exists, and only `remains` are left. */
  readonly isDeleted?: boolean;
  /** It was a Job, which ended so, and was deleted when its time to live ran out. */
  readonly expired?: Ending;
  readonly explanation?: Pick<ExplainResponse, "pending" | "blockers" | "failure"> | undefined;
}

export function isReady({ workload, explanation, expired }: View): boolean {
  if (expired) return expired === "Complete";
  return Boolean(workload?.ready) && !explanation?.pending && !explanation?.blockers.length;
}

function whatInstead({ workload, explanation, isDeleted, expired }: View): string {
  if (expired || explanation?.failure) return "Failed";
  if (explanation?.pending) return "Pending";
  if (!workload) return isDeleted ? "Deleting" : "NotPlaced";
  return workload.failure ? "Failed" : "NotReady";
}

function leavingOf({ workload, remains }: View): string[] {
  return (workload?.leaving ?? remains ?? []).map((each) => printable(leavingLine(each)));
}

function headline(view: View, style: Style): string {
  const { ref, workload } = view;
  const state = isReady(view) ? style.green("Ready") : style.yellow(whatInstead(view));
  return joined(
    style.bold(printable(titleOf(ref))),
    state,
    workload?.replicas && `${readyOf(workload.replicas)} ready`,
    view.expired && "finished, and deleted after its time to live",
  );
}

function stateOf({ applied, observed, health, replicas, stale, tally }: Placement, style: Style): string {
  const word = applied ? (observed ? healthOf(health) : "Updating") : "NotApplied";
  const isWell = applied && observed && health === Health.HEALTH_HEALTHY;
  const paint = stale ? style.dim : isWell ? style.green : style.yellow;
  const behind = replicas && replicas.updated < replicas.desired ? `, ${replicas.updated} updated` : "";
  return joined(paint(word), replicas && `${readyOf(replicas)} ready${behind}`, tally && tallyOf(tally));
}

function objectLine({ ref, health, replicas, error }: PlacedObject, style: Style): string {
  const paint = health === Health.HEALTH_HEALTHY ? style.green : style.yellow;
  const ready = replicas && `${readyOf(replicas)} ready`;
  return joined(printable(titleOf(ref)), paint(healthOf(health)), ready, error && style.red(printable(error)));
}

function rolloutLine(rollout: Rollout, { namespace }: ObjectRef, style: Style): string {
  const { stage, revision, message } = rollout;
  const detail = rollout.phase === "Complete" ? "" : `${stage && `, stage ${stage}`}: ${message}`;
  const origin = printable(describe(policyRefOf(rollout, namespace)));
  return joined(origin, paintPhase(rollout, style), printable(`revision ${revision}${detail}`));
}

const revisionOf = ({ revision }: Placement): string => (revision ? `revision ${revision}` : "");

/** From the policy, to each cluster, to the object there. It needs no Work, which few users may read. */
export function treeOf(view: View, style: Style): string[] {
  const { ref, workload } = view;
  const problems = [...problemsOf(view), ...sharedCauses(view)].map((problem) => ({ text: style.red(problem) }));
  const leaving = leavingOf(view).map((line) => ({ text: style.yellow(line) }));
  if (!workload) return [headline(view, style), ...drawn([...problems, ...leaving])];
  const clusters = workload.placements.map((placement): TreeNode => {
    const { cluster, stale } = placement;
    const { messages, objects } = detailsOf(view, placement);
    const object = {
      text: joined(printable(titleOf(ref)), stateOf(placement, style)),
      children: [
        ...messages.map((message) => ({ text: style.red(printable(message)) })),
        ...objects.map((each) => ({ text: objectLine(each, style) })),
      ],
    };
    const age = stale && style.yellow(`stale: not Ready for ${duration(stale.ageSeconds)}`);
    return { text: joined(style.cyan(printable(cluster)), revisionOf(placement), age), children: [object] };
  });
  const unplaced = workload.binding ? `Binding ${workload.binding} (no policy)` : "Every cluster";
  const origin = workload.policy ? titleOf(workload.policy) : unplaced;
  const rollout = workload.rollout ? [{ text: rolloutLine(workload.rollout, ref, style) }] : [];
  const placed = { text: printable(origin), children: [...problems, ...clusters, ...leaving] };
  return [headline(view, style), ...drawn([...rollout, placed])];
}

/** The verdict comes last. */
export function factsOf(view: View): string[] {
  const placements = (view.workload?.placements ?? []).flatMap((placement) => {
    const { cluster, stale } = placement;
    const { messages, objects } = detailsOf(view, placement);
    const state = joined(revisionOf(placement), stateOf(placement, PLAIN), stale && "stale", messages.join("; "));
    const lines = [...objects.map((each) => objectLine(each, PLAIN)), state];
    return lines.map((line) => printable(joined(`${cluster}:`, line)));
  });
  const rollout = view.workload?.rollout ? [rolloutLine(view.workload.rollout, view.ref, PLAIN)] : [];
  return [
    ...problemsOf(view),
    ...rollout,
    ...placements,
    ...sharedCauses(view),
    ...leavingOf(view),
    headline(view, PLAIN),
  ];
}

/** For the one workload that was named. */
export const WORKLOAD_LAYOUT: Layout<readonly View[]> = {
  tree: (views, style) => views.flatMap((view) => treeOf(view, style)),
  facts: (views) => views.flatMap(factsOf),
};

/** Of several workloads, one that is ready takes a single line, and each fact says whose it is. */
export const APP_LAYOUT: Layout<readonly View[]> = {
  tree: (views, style) => views.flatMap((view) => (isReady(view) ? headline(view, style) : treeOf(view, style))),
  facts: (views) =>
    views.flatMap((view) => {
      const details = factsOf(view).slice(0, -1);
      return [...details.map((fact) => `${printable(titleOf(view.ref))}: ${fact}`), headline(view, PLAIN)];
    }),
};
