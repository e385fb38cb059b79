import { type Binding, type BindingStatus, boundIdentity } from "../../../kube/api/binding.ts";
import { isReady } from "../../../kube/api/cluster.ts";
import { executionNamespace } from "../../../kube/api/keys.ts";
import { attempt, INTERPRETER_FAILED, INTERPRETER_RETRY_MS, InterpreterError } from "../../../kube/kinds/failure.ts";
import { holds } from "../../../kube/kinds/status.ts";
import { condition, timestamp } from "../../../kube/meta/conditions.ts";
import { ignoring, isRejection, TerminalError } from "../../../kube/meta/errors.ts";
import { type JsonObject, jsonEqual } from "../../../kube/meta/json.ts";
import { groupKind } from "../../../kube/meta/objects.ts";
import { byNamespace, latest } from "../../../kube/runtime/cache.ts";
import { Controller } from "../../../kube/runtime/controller.ts";
import { targetsOf } from "../../model/binding.ts";
import { isBundle, isBundleIdentity } from "../../model/bundle.ts";
import { storedCauses } from "../../model/causes.ts";
import { manifestOf, type Template } from "../../model/template.ts";
import { templateOf } from "../../model/work.ts";
import { openBundle } from "../../plan/bundle/contents.ts";
import { isRoutine } from "../../plan/rollout/outcome.ts";
import { WITHDRAWAL_HELD } from "../../plan/withdraw.ts";
import { timeStatuses } from "../../state/metrics.ts";
import type { Outcome } from "../../state/outcomes.ts";
import type { TemplateState, Uses } from "../../state/state.ts";
import { STATUS_DEADLINE_MS, WIDE_STATUS_GAP_MS } from "../../timings.ts";
import { bindingStatus, STATUS_SUMMED, type TargetState, targetState, templateStatus } from "./aggregate.ts";
import { bundleStatus, type MemberState } from "./bundle.ts";
import { CauseEvents } from "./cause-events.ts";
import { viewOf } from "./view.ts";

/** A binding's status has an entry for each cluster, so one with more than these is looked at less often. */
const WIDE_CLUSTERS = 100;

/**
 * Carries status from Works back to their binding and their template. Its key is the template's identity. The gateway
 * stores each agent's report in its Work. This controller sets those against the outcome of the last plan, which says
 * what generation each Work should have, and sums them up over the target clusters (aggregate.ts).
 */
export async function runStatusController(hub: Uses<"clusters" | "works" | "writes"> & TemplateState): Promise<void> {
  const { client, log, events, catalog, templates, outcomes } = hub;
  /** Since when each template has lacked an answer from a Ready cluster. */
  const awaitedSinceMs = new Map<string, number>();
  /** For the metric: from a report reaching its Work to the template showing it. */
  const waits = timeStatuses("template");
  const causeEvents = new CauseEvents();

  const writeBinding = async (binding: Binding, status: BindingStatus): Promise<void> => {
    const cache = catalog.bindings.cacheFor(binding.metadata.namespace);
    const written = await client
      .replace(cache.resource, { metadata: binding.metadata, status }, "status")
      .catch(ignoring(404));
    if (written) cache.absorb(written);
    const failed = status.conditions?.find(
      (each) =>
        each.type === WITHDRAWAL_HELD ||
        (each.status === "False" &&
          each.type !== "FullyApplied" &&
          each.reason !== "DependencyNotReady" &&
          !isRoutine(each)),
    );
    if (failed) events.record(binding, { type: "Warning", reason: failed.reason, message: failed.message });
  };

  const writeTemplate = async (template: Template, status: JsonObject): Promise<void> => {
    const cache = templates.cacheOf(groupKind(template), template.apiVersion);
    // A patch, since a replace would also write the annotations; and no version check, since the status is all ours.
    const patch = [
      { op: "test", path: "/metadata/uid", value: template.metadata.uid },
      { op: "add", path: "/status", value: status },
    ];
    const written =
      cache && (await client.patch(cache.resource, template.metadata, patch, "status").catch(ignoring(404)));
    writes.noteStored(template.identity, template.manifestJson.length);
    if (written) cache.absorb(written);
  };

  /** An older API server may refuse a status that a newer member reports, so the kind may offer an older form. */
  const writeInAcceptedForm = (template: Template, status: JsonObject): Promise<void> =>
    writeTemplate(template, status).catch((error: unknown) => {
      const older = isRejection(error) && catalog.interpreter.rulesOf(template).olderStatus?.(status);
      if (!older || jsonEqual(older, status)) throw error;
      return writeTemplate(template, older);
    });

  const summedStatus = (
    template: Template,
    binding: Binding,
    outcome: Outcome,
    targets: readonly TargetState[],
  ): JsonObject | undefined => {
    const rules = catalog.interpreter.rulesOf(template);
    const view = rules.sumStatus && viewOf(manifestOf(template), binding, outcome.conditions);
    if (view?.problem) events.record(template, { type: "Warning", reason: "InvalidStatusView", message: view.problem });
    return templateStatus(template, rules, view, outcome, targets, timestamp());
  };

  const reconcile = async (identity: string): Promise<void> => {
    const outcome = outcomes.get(identity);
    const binding = catalog.bindingOf(identity);
    const template = templates.get(identity, outcome?.template.apiVersion);
    // Where the binding has changed since the last plan, the next outcome queues the template again.
    if (!outcome || !template || binding?.metadata.generation !== outcome.bindingGeneration) {
      awaitedSinceMs.delete(identity);
      waits.cancel(identity);
      return;
    }
    if (outcome.deliveries.size > WIDE_CLUSTERS) writes.coolDown(identity, WIDE_STATUS_GAP_MS);
    const works = catalog.worksOf(identity);
    const targets = (binding ? targetsOf(binding.spec) : []).map(({ name }) =>
      targetState(name, works.get(name), outcome.deliveries.get(name)),
    );
    if (!targets.some(({ awaited, entry }) => awaited && isReady(hub.clusters.get(entry.clusterName)))) {
      awaitedSinceMs.delete(identity);
    } else {
      // The answers that are on their way are waited for, so that one write holds them all.
      const sinceMs = awaitedSinceMs.get(identity) ?? performance.now();
      awaitedSinceMs.set(identity, sinceMs);
      // A Bundle must not go on saying Ready meanwhile.
      const isGreen = isBundle(template) && holds(template.status, "Ready");
      if (!isGreen && writes.defer(identity, { priority: "idle", deadlineMs: STATUS_DEADLINE_MS }, sinceMs)) return;
    }

    const memberOf = (name: string): MemberState => ({
      work: works.get(name),
      isReady: isReady(hub.clusters.get(name)),
    });
    const causes = storedCauses(targets.map(({ entry }) => works.get(entry.clusterName)));
    const summed = isBundle(template)
      ? bundleStatus(template, outcome, targets, memberOf, openBundle(catalog, template)?.content.manifests.length)
      : binding && attempt(() => summedStatus(template, binding, outcome, targets));
    const hasFailed = summed instanceof InterpreterError;
    const ofTemplate = hasFailed ? undefined : summed;
    const conditions = hasFailed
      ? [...outcome.conditions, condition(STATUS_SUMMED, false, INTERPRETER_FAILED, summed.message)]
      : outcome.conditions;
    if (hasFailed) retries.addAfter(identity, INTERPRETER_RETRY_MS);
    const ofBinding = binding && { ...bindingStatus(binding, { ...outcome, conditions }, targets), causes };
    const bindingDiffers = binding && ofBinding && !jsonEqual(ofBinding, binding.status);
    const templateDiffers = ofTemplate !== undefined && !jsonEqual(ofTemplate, template.status);
    if (!bindingDiffers && !templateDiffers) {
      waits.cancel(identity);
      return;
    }
    writes.coolDown(identity);
    // The template goes first, since that is where people look; its failure must not keep the binding stale.
    try {
      if (templateDiffers) await writeInAcceptedForm(template, ofTemplate);
    } catch (error) {
      throw isRejection(error)
        ? new TerminalError("StatusRejected", "the template's status is refused", { cause: error })
        : error;
    } finally {
      if (bindingDiffers) {
        await writeBinding(binding, ofBinding);
        const notes = causeEvents.notesFor(template.metadata.uid ?? "", Date.now(), binding.status?.causes, causes);
        for (const note of notes) events.record(template, note);
      }
    }
    waits.stop(identity);
  };

  const writes = hub.writes.queue({ name: "status", workers: 4, log, reconcile });
  const retries = new Controller({
    name: "status-retries",
    workers: 1,
    log,
    reconcile: async (identity) => touch(identity),
  });
  const touch = (identity: string | undefined): void => {
    if (!identity) return;
    if (outcomes.has(identity) || awaitedSinceMs.has(identity)) writes.enqueue(identity);
    else waits.cancel(identity);
  };
  outcomes.onChange(touch);
  templates.onChange((after) => touch(after?.identity));
  catalog.bindings.subscribe((after) => touch(after && boundIdentity(after)), client.signal);
  // A Bundle is not ready in a cluster whose last report may be out of date.
  hub.clusters.subscribe((after, before) => {
    if (isReady(after) === isReady(before)) return;
    const namespace = executionNamespace(latest(after, before).metadata.name);
    for (const identity of hub.works.find(byNamespace, namespace).map(templateOf))
      if (identity && isBundleIdentity(identity)) touch(identity);
  }, client.signal);
  hub.works.subscribe((after, before) => {
    const identity = templateOf(latest(after, before));
    const isReport = after?.status && after.metadata.generation === before?.metadata.generation;
    if (isReport && identity && outcomes.has(identity)) waits.start(identity);
    touch(identity);
  }, client.signal);
  await Promise.all([writes.run(client.signal), retries.run(client.signal)]);
}
