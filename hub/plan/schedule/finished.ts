import type { Binding, TargetCluster } from "../../../kube/api/binding.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { packAnnotation, unpackAnnotation } from "../../../kube/api/packed-annotation.ts";
import { manifestIn } from "../../../kube/api/work.ts";
import { unlessFailing } from "../../../kube/kinds/failure.ts";
import type { KindRules } from "../../../kube/kinds/rules.ts";
import { portion } from "../../../kube/kinds/workload.ts";
import { condition } from "../../../kube/meta/conditions.ts";
import { canonicalJson, isObject, type JsonObject } from "../../../kube/meta/json.ts";
import { compareText, type ObjectMeta } from "../../../kube/meta/objects.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import { manifestOf, type Template } from "../../model/template.ts";
import { specOf, statusIn } from "../../model/work.ts";
import { JOB_OUTCOME_RECHECK_MS } from "../../timings.ts";
import { DRAINED, isDrained } from "../failover/causes.ts";
import { noReplacement, type Relocation } from "../failover/relocate.ts";
import type { Workload } from "./model.ts";

/**
 * A Job runs once. From the moment that it has finished in any cluster, it is never divided again: a finished part
 * starts nowhere else, and an unfinished one moves only as a whole.
 */

/** What the binding remembers, since a finished copy may leave its cluster. */
export interface Run {
  /** The clusters in which it has finished. */
  readonly finished: readonly string[];
  /** For a divided Job: each cluster's completions, also of those that it has left. */
  readonly parts?: Readonly<Record<string, number>> | undefined;
}

export interface RunInput {
  readonly hub: HubSnapshot;
  readonly template: Template;
  readonly current: Binding | undefined;
  readonly previous: readonly TargetCluster[];
  readonly isDivided: boolean;
}

/** Stands in `parts` for clusters whose names were lost with the binding. */
const FORGOTTEN = "";

export const FINISHED = condition("Scheduled", true, "Finished", "It has finished, and starts in no other cluster.");

export function storedRun(metadata: Pick<ObjectMeta, "annotations">): Run | undefined {
  const stored = unpackAnnotation(metadata, Annotation.run);
  if (!isObject(stored) || !Array.isArray(stored.finished)) return undefined;
  const isValid = isObject(stored.parts) && Object.values(stored.parts).every(Number.isInteger);
  return { finished: stored.finished.map(String), parts: isValid ? (stored.parts as Run["parts"]) : undefined };
}

export const runAnnotation = (run: Run | undefined): string | undefined => run && packAnnotation(canonicalJson(run));

/** Whether a workload has finished, or started again, between two statuses. Its binding has to record that. */
export function runChanged(
  { hasRun }: KindRules,
  after: JsonObject | undefined,
  before: JsonObject | undefined,
): boolean {
  if (!hasRun || after === before) return false;
  const [now, then] = [after, before].map((status) => Boolean(status && unlessFailing(() => hasRun(status))));
  return now !== then;
}

function stateIn({ hub, template }: RunInput): (cluster: string) => string {
  const works = hub.worksOf(template.identity);
  const { runState, hasRun } = hub.interpreter.rulesOf(template);
  return (cluster) => {
    const work = works.get(cluster);
    const reported = work?.metadata.deletionTimestamp ? undefined : statusIn(work, template.identity);
    return runState?.(reported?.status) ?? (hasRun?.(reported?.status ?? {}) ? "Complete" : "Unfinished");
  };
}

/** Unlike a Job, a custom kind may be started again where it has finished, by an edit or a retry. */
function runsAgain({ hub, template }: RunInput, cluster: string): boolean {
  const { origins, hasRun } = hub.interpreter.rulesOf(template);
  const status = origins?.hasRun && statusIn(hub.worksOf(template.identity).get(cluster), template.identity)?.status;
  return isObject(status) && Object.keys(status).length > 0 && !hasRun?.(status);
}

/** The division as it has been delivered. The Works still know it if the binding has been lost. */
function presentParts({ hub, template, current, previous, isDivided }: RunInput): Run["parts"] {
  const { usableReplicas } = hub.interpreter.rulesOf(template);
  const total = isDivided ? usableReplicas?.(manifestOf(template)) : undefined;
  if (total === undefined) return undefined;
  const shares = new Map(previous.map(({ name, replicas = 0 }) => [name, replicas]));
  const works = hub.worksOf(template.identity);
  const parts = previous.map(({ name }): [string, number] => {
    const work = current ? undefined : works.get(name);
    const delivered = work && manifestIn(specOf(work), template.identity);
    return [name, (delivered && usableReplicas?.(delivered)) ?? portion(total, name, shares)];
  });
  const rest = parts.reduce((left, [, part]) => left - part, total);
  return Object.fromEntries(rest > 0 ? [...parts, [FORGOTTEN, rest]] : parts);
}

/** Undefined until the workload has finished somewhere. */
export function runOf(input: RunInput): Run | undefined {
  const { hub, template, current, previous } = input;
  const { hasRun } = hub.interpreter.rulesOf(template);
  if (!hasRun) return undefined;
  // A binding can outlast its template for a moment, and says nothing about the next of that name.
  if (current && current.spec.resource.uid !== template.metadata.uid && !hasRun(template.status)) return undefined;
  const stored = current && storedRun(current.metadata);
  const state = stateIn(input);
  const ended = previous.filter(({ name }) => hasRun(template.status) || state(name) !== "Unfinished");
  const earlier = stored?.finished.filter((name) => !runsAgain(input, name)) ?? [];
  const isRemembered = stored && (earlier.length > 0 || stored.finished.length === 0);
  if (!isRemembered && ended.length === 0 && !hasRun(template.status)) return undefined;
  const finished = [...new Set([...earlier, ...ended.map(({ name }) => name)])].sort();
  return { finished, parts: stored ? stored.parts : presentParts(input) };
}

/** An unfinished part follows an edit of the workload's count, in proportion to its completions. */
function resize({ current, previous, isDivided }: RunInput, run: Run, { replicas }: Workload): TargetCluster[] {
  if (!current || replicas === undefined || replicas === current.spec.replicas) return [...previous];
  const weights = new Map(Object.entries(run.parts ?? {}));
  if (!run.parts) for (const each of previous) weights.set(each.name, each.replicas ?? 0);
  const share = (name: string): number => Math.max(portion(replicas, name, weights), Math.min(replicas, 1));
  const finished = new Set(run.finished);
  return previous.map((each) =>
    finished.has(each.name)
      ? each
      : { name: each.name, replicas: run.parts || isDivided ? share(each.name) : replicas },
  );
}

/**
 * Corrects `fresh`, which is what the scheduler would choose for a workload that had yet to start. Finished copies hold
 * their logs, so they stay, except in a cluster that is drained, that they are evicted from or that leaves the fleet.
 */
export function keepFinished(
  input: RunInput,
  run: Run,
  workload: Workload,
  fresh: Relocation,
): Relocation & { run: Run } {
  const { hub, template, previous } = input;
  const finished = new Set(run.finished);
  const hasRun = hub.interpreter.rulesOf(template).hasRun?.(template.status);
  const state = stateIn(input);
  const chosen = new Set((fresh.targets ?? previous).map(({ name }) => name));
  const targets = new Map(resize(input, run, workload).map((each) => [each.name, each]));
  const parts = run.parts && new Map(Object.entries(run.parts));
  const replacements = [...chosen].filter((name) => !targets.has(name) && !finished.has(name));
  const evicted = new Map(fresh.evicted);

  for (const part of [...targets.values()].filter(({ name }) => !finished.has(name) && !chosen.has(name))) {
    const replacement = replacements.shift();
    // Nobody else would do a divided part's work, nor that of the last copy.
    if (replacement === undefined && (parts || input.isDivided || targets.size === 1)) continue;
    targets.delete(part.name);
    if (replacement === undefined) continue;
    targets.set(replacement, { ...part, name: replacement });
    parts?.set(replacement, parts.get(part.name) ?? 0).delete(part.name);
  }
  let awaitsVerdict = false;
  for (const { name } of previous.filter((each) => finished.has(each.name))) {
    const cluster = hub.cluster(name);
    if (isDrained(cluster)) evicted.set(name, DRAINED.message);
    if (cluster && !cluster.metadata.deletionTimestamp && !evicted.has(name)) continue;
    // The template's status is summed from the targets, so the copy that decides it stays until it has.
    const isSummed = hub.interpreter.rulesOf(template).sumStatus !== undefined;
    if (cluster && isSummed && !hasRun && (state(name) === "Failed" || targets.size === 1)) awaitsVerdict = true;
    else targets.delete(name);
  }

  const stuck = [...targets.keys()].filter(
    (name) => !finished.has(name) && (evicted.has(name) || isDrained(hub.cluster(name))),
  );
  const unreplaced = noReplacement(stuck.map((name) => [name, evicted.get(name) ?? DRAINED.message]));
  const others = hub.clusters().flatMap(({ metadata: { name } }) => (targets.has(name) ? [] : name));
  const why = hasRun ? "the workload has finished" : "a part of the workload has finished";
  const recheckAtMs = Math.min(fresh.recheckAtMs ?? Infinity, hub.clock().nowMs + JOB_OUTCOME_RECHECK_MS);
  return {
    ...fresh,
    run: { ...run, parts: parts && Object.fromEntries(parts) },
    targets: [...targets.values()].sort((a, b) => compareText(a.name, b.name)),
    passedOver: new Map(others.sort().map((name) => [name, fresh.passedOver.get(name) ?? why])),
    evicted,
    // No replacement is coming for a finished copy, so it has nothing to wait for.
    tasks: fresh.tasks.filter(({ fromCluster }) => !finished.has(fromCluster) && !targets.has(fromCluster)),
    memory: {
      ...fresh.memory,
      left: fresh.memory.left.filter((name) => !targets.has(name)),
      stuckInDrain: stuck.filter((name) => isDrained(hub.cluster(name))),
    },
    held: unreplaced ?? (hasRun ? undefined : fresh.held),
    recheckAtMs: awaitsVerdict ? recheckAtMs : fresh.recheckAtMs,
  };
}
