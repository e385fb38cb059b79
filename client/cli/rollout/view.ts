import { describeGroup } from "../../../kube/api/causes.ts";
import { policyRefOf, type RolloutStatus, type StageStatus } from "../../../kube/api/rollout.ts";
import { describe } from "../../../kube/meta/objects.ts";
import { printable } from "../../../kube/program/terminal.ts";
import type { ExplainResponse, ObjectRef } from "../../index.ts";
import { Table } from "../output.ts";
import { ageOf, drawn, hasFailed, joined, PLAIN, paintPhase, type Style, titleOf } from "../text.ts";
import type { Layout } from "../wait.ts";
import { type Controls, currentControls, hasOpenRequest } from "./controls.ts";

/** A rollout at one moment. The hub's explanation, where there is one, is no newer than the rollout. */
export interface RolloutView {
  readonly ref: ObjectRef;
  readonly rollout?: { readonly spec: Controls; readonly status: RolloutStatus } | undefined;
  readonly explanation?: Pick<ExplainResponse, "pending" | "blockers" | "rollout"> | undefined;
}

/** Whether the stored progress may be about an earlier change, or an earlier request. */
export function isOutdated({ rollout, explanation }: RolloutView): boolean {
  if (!rollout || hasOpenRequest(rollout.spec, rollout.status)) return true;
  return explanation !== undefined && (explanation.pending || !explanation.rollout);
}

/** Undefined while the rollout goes on. */
export function resultOf(view: RolloutView): "complete" | "failed" | undefined {
  if (!view.rollout || isOutdated(view)) return undefined;
  const { status } = view.rollout;
  return status.phase === "Complete" ? "complete" : hasFailed(status) ? "failed" : undefined;
}

function stageLine({ name, state, clusters, updated, healthy }: StageStatus, style: Style): string {
  const paint = { Waiting: style.dim, Running: style.yellow, Passed: style.green }[state];
  return joined(printable(name), paint(state), `${updated}/${clusters.length} updated, ${healthy} healthy`);
}

function headline({ ref, rollout }: RolloutView, style: Style): string {
  const title = style.bold(printable(titleOf(ref)));
  if (!rollout) return joined(title, style.yellow("Pending"));
  const { status } = rollout;
  return joined(title, paintPhase(status, style), printable(status.message));
}

function pendingLines({ ref, explanation }: RolloutView, style: Style): string[] {
  const blockers = explanation?.rollout ? [] : (explanation?.blockers ?? []);
  return [headline({ ref }, style), ...drawn(blockers.map((text) => ({ text: style.red(printable(text)) })))];
}

/** Why the template's revision does not run, or did not when it was rolled back. */
function causeLines({ history, revision }: RolloutStatus): string[] {
  const causes = history.find((entry) => entry.revision === revision)?.causes ?? [];
  return causes.map((cause) => printable(describeGroup(cause)));
}

function tree(view: RolloutView, style: Style): string[] {
  if (!view.rollout || isOutdated(view)) return pendingLines(view, style);
  const { spec, status } = view.rollout;
  const { paused, skipped } = currentControls(spec, status);
  const revisions = new Map(status.clusters?.map(({ name, revision }) => [name, revision]));
  const stages = (status.stages ?? []).map((stage) => ({
    text: stageLine(stage, style),
    children: stage.clusters.map((name) => ({
      text: joined(
        style.cyan(printable(name)),
        `revision ${revisions.get(name) ?? status.stableRevision}`,
        skipped?.includes(name) ? "skipped" : status.blockedBy?.includes(name) ? style.red("blocks it") : undefined,
      ),
    })),
  }));
  const causes = causeLines(status).map((line) => ({ text: style.red(line) }));
  const policy = joined(
    printable(describe(policyRefOf(status, view.ref.namespace))),
    `revision ${status.revision}, stable ${status.stableRevision}`,
    paused ? style.yellow("paused") : undefined,
  );
  return [headline(view, style), ...drawn([{ text: policy, children: [...stages, ...causes] }])];
}

function facts(view: RolloutView): string[] {
  if (!view.rollout || isOutdated(view)) return pendingLines(view, PLAIN);
  const { revision, stages = [] } = view.rollout.status;
  const progress = stages.map((stage) => `Revision ${revision}, stage ${stageLine(stage, PLAIN)}`);
  return [...progress, ...causeLines(view.rollout.status), headline(view, PLAIN)];
}

export const ROLLOUT_LAYOUT: Layout<RolloutView> = { tree, facts };

export function historyLines({ history, revision, stableRevision }: RolloutStatus, nowMs: number): string[] {
  const rows = history.map((entry) => [
    String(entry.revision),
    entry.outcome,
    [entry.revision === stableRevision ? "stable" : [], entry.revision === revision ? "template" : []].flat().join(","),
    ageOf(new Date(entry.startedAt), nowMs),
    entry.images?.join(",") ?? "",
  ]);
  const causes = history.flatMap(({ revision, causes = [] }) =>
    causes.map((cause) => printable(`Revision ${revision} in ${describeGroup(cause)}`)),
  );
  const approvals = history.flatMap(({ revision, approvals = [] }) =>
    approvals.map(({ stage, by = "an admin who gave no name", at }) =>
      printable(`Revision ${revision}: stage ${stage} was approved by ${by} at ${at.replace(/\.\d+Z$/, "Z")}`),
    ),
  );
  const notes = [...approvals, ...causes];
  const table = new Table().lines([["REVISION", "OUTCOME", "ROLE", "AGE", "IMAGES"], ...rows]);
  return notes.length > 0 ? [...table, "", ...notes] : table;
}
