import { Counter } from "prom-client";
import { targetOf } from "../../../kube/api/autoscaling.ts";
import { CRON_AUTOSCALERS, type CronFederatedHpa, type CronStatus } from "../../../kube/api/cron-autoscaling.ts";
import { findCondition, timestamp } from "../../../kube/meta/conditions.ts";
import { causeOf, hasStatus, isRejection, messageOf, TerminalError } from "../../../kube/meta/errors.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { nameOfKey } from "../../../kube/meta/objects.ts";
import { changedKey } from "../../../kube/runtime/cache.ts";
import { Controller, type Requeue } from "../../../kube/runtime/controller.ts";
import { groupOfNamespace } from "../../model/fairness.ts";
import { type Counts, describeCounts, dueFirings } from "../../plan/cron/firings.ts";
import { cronStatus, type Execution, whyNotDone } from "../../plan/cron/status.ts";
import { CRON_RECHECK_MS } from "../../timings.ts";
import { fireOnce } from "./fire.ts";
import { readTarget, type TargetPorts } from "./target.ts";

/** This controller carries out the rules of each CronFederatedHPA. It remembers nothing: the status says what is due. */

const firingsTotal = new Counter({
  name: "towline_cron_firings_total",
  help: "Firings of the rules of CronFederatedHPAs, by how they ended.",
  labelNames: ["result"],
});
for (const result of ["ok", "failed", "late", "overtaken"]) firingsTotal.inc({ result }, 0);

/** The message of an error that trying again would not cure. Any other is thrown on. */
function refusalIn(error: unknown): string {
  if (causeOf(error, TerminalError) || isRejection(error) || hasStatus(error, 403, 404)) return messageOf(error);
  throw error;
}

const noProblem = (): undefined => undefined;

function announce({ events }: TargetPorts, cron: CronFederatedHpa, execution: Execution): void {
  const { rule, atMs, counts, skipped } = execution.firing;
  const { kind, name } = cron.spec.scaleTargetRef;
  const subject = `The rule ${rule.name}, due at ${timestamp(new Date(atMs))},`;
  const why = whyNotDone(execution);
  firingsTotal.inc({ result: skipped?.why ?? (why ? "failed" : "ok") });
  events.record(
    cron,
    why
      ? { type: "Warning", reason: skipped ? "ScaleSkipped" : "ScaleFailed", message: `${subject} did not act: ${why}` }
      : { type: "Normal", reason: "Scaled", message: `${subject} set ${describeCounts(counts)} on ${kind} ${name}` },
  );
}

async function reconcile(hub: TargetPorts, key: string): Promise<Requeue | undefined> {
  const { client, catalog, events } = hub;
  const cron = catalog.cronAutoscalers.get(key);
  if (!cron || cron.metadata.deletionTimestamp) return undefined;
  let { metadata } = cron;
  const store = async (status: CronStatus): Promise<void> => {
    const written = await client.replace(CRON_AUTOSCALERS, { metadata, status }, "status");
    metadata = catalog.cronAutoscalers.absorb(written).metadata;
  };
  const read = (): ReturnType<typeof readTarget> => readTarget(hub, cron);

  const nowMs = Date.now();
  const firings = dueFirings(cron, catalog.cronAutoscalersOf(targetOf(cron)), nowMs);
  const last = firings.findLast(({ skipped }) => !skipped);
  let failure: string | undefined;
  if (last) {
    const counts: Counts = Object.assign({}, ...firings.map((each) => each.counts));
    const claim = (firing: CronStatus["firing"]): Promise<void> =>
      store({ ...(cron.status ?? cronStatus(cron, [], undefined, nowMs)), firing });
    failure = await fireOnce({ read, claim }, counts, timestamp(new Date(last.atMs)), cron.status?.firing)
      .then(noProblem, refusalIn)
      .catch((error: unknown) => {
        const message = `The rule ${last.rule.name} is tried again: ${messageOf(error)}`;
        if (!hasStatus(error, 409)) events.record(cron, { type: "Warning", reason: "ScaleDelayed", message });
        throw error;
      });
  }

  // A typo in the target shows at once, and not only when the first rule fires.
  const ready = findCondition(cron.status?.conditions, "Ready");
  const isKnownGood = ready?.status === "True" && ready.observedGeneration === metadata.generation && !failure;
  const targetProblem = isKnownGood ? undefined : await read().then(noProblem, refusalIn);
  const executions = firings.map((firing) => ({ firing, failure }));
  const status = cronStatus(cron, executions, targetProblem, nowMs);
  if (!jsonEqual(status, cron.status)) await store(status);
  for (const execution of executions) announce(hub, cron, execution);

  const nextMs = (status.executionHistories ?? []).flatMap(({ nextExecutionTime: next }) =>
    next ? Date.parse(next) : [],
  );
  return { afterMs: Math.min(Math.min(...nextMs) - Date.now(), CRON_RECHECK_MS) };
}

export async function runCronController(hub: TargetPorts): Promise<void> {
  const { client, catalog, log } = hub;
  const queue = new Controller({
    name: "cron-autoscaler",
    workers: 4,
    log,
    groupOf: (key) => groupOfNamespace(catalog, nameOfKey(key).namespace),
    reconcile: (key) => reconcile(hub, key),
  });
  catalog.cronAutoscalers.subscribe((after, before) => queue.add(changedKey(after, before)), client.signal);
  await queue.run(client.signal);
}
