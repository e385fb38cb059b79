import { AUTOSCALERS, type AutoscalerStatus, type FederatedHpa, targetOf } from "../../../kube/api/autoscaling.ts";
import { isReady } from "../../../kube/api/cluster.ts";
import { InterpreterError } from "../../../kube/kinds/failure.ts";
import {
  type ConditionDraft,
  condition,
  findCondition,
  stampConditions,
  timestamp,
} from "../../../kube/meta/conditions.ts";
import { causeOf, hasStatus, messageOf, TerminalError } from "../../../kube/meta/errors.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { keyOf, nameOfKey } from "../../../kube/meta/objects.ts";
import { forEachBounded } from "../../../kube/meta/timing.ts";
import { changedKey } from "../../../kube/runtime/cache.ts";
import { Controller, type Requeue } from "../../../kube/runtime/controller.ts";
import type { LoadAnswer, LoadQuestion } from "../../../proto/towline/v1/load.ts";
import { groupOfNamespace } from "../../model/fairness.ts";
import { type History, startHistory, withChange } from "../../plan/autoscale/behavior.ts";
import { decide } from "../../plan/autoscale/decide.ts";
import type { Loads } from "../../plan/autoscale/recommend.ts";
import { type Copy, spreadOf } from "../../plan/autoscale/spread.ts";
import { named } from "../../plan/model.ts";
import { readScale, type Scale, writeScale } from "../../state/scale.ts";
import type { TemplateState, Uses } from "../../state/state.ts";
import { LOAD_TIMEOUT_MS } from "../../timings.ts";
import { rescales } from "./metrics.ts";

/**
 * This controller looks at each FederatedHPA once a period: it asks the workload's clusters for their load, lets
 * plan/autoscale/ decide, and sets the template's count. Propagation does the rest, as for a count that a user sets.
 */

type Ports = Uses<"discovery" | "interpreter" | "caches"> & Pick<TemplateState, "catalog">;

export interface AutoscalingOptions {
  readonly autoscalerPeriodMs: number;
  readonly askLoad: (cluster: string, question: LoadQuestion, signal: AbortSignal) => Promise<LoadAnswer>;
}

type Outcome = Omit<AutoscalerStatus, "conditions"> & { readonly conditions: readonly ConditionDraft[] };

const PARALLEL_CALLS = 64;

function stopped(reason: string, message: string): Outcome {
  const inactive = condition("ScalingActive", false, reason, "The count is left as it is.");
  return { conditions: [inactive, condition("AbleToScale", false, reason, `${message}.`)] };
}

class Autoscaling {
  readonly #hub: Ports;
  readonly #options: AutoscalingOptions;
  /** By key. `subject` tells when the autoscaler was made again, or turned to another workload. */
  readonly #memory = new Map<string, { readonly subject: string; history: History }>();

  constructor(hub: Ports, options: AutoscalingOptions) {
    this.#hub = hub;
    this.#options = options;
  }

  async reconcile(key: string): Promise<Requeue | undefined> {
    const { client, caches, catalog } = this.#hub;
    await caches.waitForSync(client.signal, catalog);
    const autoscaler = catalog.autoscalers.get(key);
    if (!autoscaler || autoscaler.metadata.deletionTimestamp) {
      this.#memory.delete(key);
      return undefined;
    }
    const outcome = await this.#look(autoscaler);
    try {
      if (this.#isCurrent(autoscaler)) await this.#report(autoscaler, outcome);
    } catch (error) {
      // It has been deleted, and the cache is about to say so.
      if (!hasStatus(error, 404)) throw error;
    }
    return { afterMs: this.#options.autoscalerPeriodMs };
  }

  /** Asking takes a while, in which it may have been edited or deleted. */
  #isCurrent({ metadata }: FederatedHpa): boolean {
    const { autoscalers } = this.#hub.catalog;
    const latest = autoscalers.get(keyOf(metadata))?.metadata;
    return autoscalers.isFollowing && latest?.uid === metadata.uid && latest?.generation === metadata.generation;
  }

  async #look(autoscaler: FederatedHpa): Promise<Outcome> {
    const { metadata, spec } = autoscaler;
    const rivals = this.#hub.catalog
      .autoscalersOf(targetOf(autoscaler))
      .flatMap((each) => (each.metadata.deletionTimestamp ? [] : each.metadata.name));
    try {
      if (rivals.length > 1)
        throw new TerminalError(
          "AmbiguousSelector",
          `The FederatedHPAs ${named(rivals.sort())} name one workload; keep one`,
        );
      return await this.#scale(autoscaler, await readScale(this.#hub, metadata.namespace ?? "", spec.scaleTargetRef));
    } catch (error) {
      const reason = causeOf(error, TerminalError)?.reason ?? (causeOf(error, InterpreterError) && "FailedGetScale");
      if (!reason) throw error;
      // Nothing is known of the load meanwhile, so the windows start afresh.
      this.#memory.delete(keyOf(metadata));
      return stopped(reason, messageOf(error));
    }
  }

  async #scale(autoscaler: FederatedHpa, { object, replicas: count }: Scale): Promise<Outcome> {
    const { metadata, spec, status } = autoscaler;
    const spread = spreadOf(this.#hub.catalog, object, count);
    const loads = await this.#ask(autoscaler, spread.copies);
    const [key, subject, nowMs] = [keyOf(metadata), `${metadata.uid} ${object.metadata.uid}`, Date.now()];
    const known = this.#memory.get(key);
    const history = known?.subject === subject ? known.history : startHistory(count, status?.lastScaleTime, nowMs);
    const decision = decide({ spec, count, spread, loads, history, nowMs });
    const memory = { subject, history: decision.history };
    this.#memory.set(key, memory);

    let { conditions } = decision;
    try {
      if (decision.count !== count && (await this.#write(autoscaler, count, decision.count))) {
        memory.history = withChange(memory.history, decision.count - count, nowMs);
        rescales.inc({ direction: decision.count > count ? "up" : "down" });
        const message = `Scaled from ${count} to ${decision.count}: ${decision.why}`;
        this.#hub.events.record(autoscaler, { type: "Normal", reason: "SuccessfulRescale", message });
      }
    } catch (error) {
      if (hasStatus(error, 409)) throw error;
      const failed = condition("AbleToScale", false, "FailedUpdateScale", `Cannot set the count: ${messageOf(error)}`);
      conditions = conditions.map((each) => (each.type === failed.type ? failed : each));
    }
    const changed = memory.history.changes.findLast(({ by }) => by !== undefined);
    return {
      currentReplicas: count,
      desiredReplicas: decision.count,
      currentMetrics: decision.metrics,
      conditions,
      ...(changed && { lastScaleTime: timestamp(new Date(changed.atMs)) }),
    };
  }

  async #ask(autoscaler: FederatedHpa, copies: readonly Copy[]): Promise<Loads> {
    const { client, catalog } = this.#hub;
    const late = AbortSignal.timeout(LOAD_TIMEOUT_MS);
    const signal = AbortSignal.any([client.signal, late]);
    const question = { identity: targetOf(autoscaler), metricsJson: JSON.stringify(autoscaler.spec.metrics ?? []) };
    const whyNot = (error: unknown): string =>
      late.aborted ? `the agent gave no answer within ${LOAD_TIMEOUT_MS / 1_000} s` : messageOf(error);
    const loads = new Map<string, LoadAnswer | string>();
    await forEachBounded(copies, PARALLEL_CALLS, async ({ cluster, workName }) => {
      const load = isReady(catalog.cluster(cluster))
        ? await this.#options.askLoad(cluster, { ...question, workName }, signal).catch(whyNot)
        : "the cluster is not Ready";
      loads.set(cluster, load);
    });
    client.signal.throwIfAborted();
    return loads;
  }

  /** The template's status changes all the time, so it is read again. A count that someone has set meanwhile stays. */
  async #write(autoscaler: FederatedHpa, from: number, to: number): Promise<boolean> {
    const scale = await readScale(this.#hub, autoscaler.metadata.namespace ?? "", autoscaler.spec.scaleTargetRef);
    if (scale.replicas !== from || !this.#isCurrent(autoscaler)) return false;
    await writeScale(this.#hub, scale, to);
    return true;
  }

  async #report(autoscaler: FederatedHpa, outcome: Outcome): Promise<void> {
    const { client, catalog, events } = this.#hub;
    const { metadata, status: before } = catalog.autoscalers.get(keyOf(autoscaler.metadata)) ?? autoscaler;
    const conditions = stampConditions(outcome.conditions, before?.conditions);
    const status = {
      lastScaleTime: before?.lastScaleTime,
      ...outcome,
      conditions,
      observedGeneration: metadata.generation,
    };
    if (jsonEqual(status, before)) return;
    catalog.autoscalers.absorb(await client.replace(AUTOSCALERS, { metadata, status }, "status"));
    const trouble = conditions.findLast(
      ({ type, status, reason }) => (status === "False" && type !== "ScalingLimited") || reason === "IncompleteMetrics",
    );
    if (trouble && trouble.reason !== findCondition(before?.conditions, trouble.type)?.reason)
      events.record(autoscaler, { type: "Warning", reason: trouble.reason, message: trouble.message });
  }
}

export async function runAutoscalingController(hub: Ports, options: AutoscalingOptions): Promise<void> {
  const { client, log, catalog } = hub;
  const autoscaling = new Autoscaling(hub, options);
  const controller = new Controller({
    name: "autoscaler",
    // A worker mostly waits for agents.
    workers: 32,
    share: 16,
    groupOf: (key) => groupOfNamespace(catalog, nameOfKey(key).namespace),
    log,
    reconcile: (key) => autoscaling.reconcile(key),
  });
  catalog.autoscalers.subscribe((after, before) => {
    const [now, then] = [after?.metadata, before?.metadata];
    if (now?.uid !== then?.uid || now?.generation !== then?.generation) controller.add(changedKey(after, before));
  }, client.signal);
  await controller.run(client.signal);
}
