import { clusterOfNamespace, Finalizer } from "../../kube/api/keys.ts";
import { type ReportedStatus, WORKS, type WorkStatus } from "../../kube/api/work.ts";
import { type ConditionDraft, findCondition, stampConditions } from "../../kube/meta/conditions.ts";
import { hasStatus, ignoring, isRejection, messageOf, truncate } from "../../kube/meta/errors.ts";
import { isObject, jsonEqual, parseJson } from "../../kube/meta/json.ts";
import { keyOf, nameOfKey } from "../../kube/meta/objects.ts";
import { changedKey } from "../../kube/runtime/cache.ts";
import { Controller, type Requeue } from "../../kube/runtime/controller.ts";
import { setFinalizer } from "../../kube/runtime/finalizers.ts";
import { Pacer } from "../../kube/runtime/pacer.ts";
import type { WorkRemoved, WorkReport } from "../../proto/towline/v1/agent.ts";
import { isReported, isSuppressed, type WorkEntry } from "../model/work.ts";
import type { HubContext } from "../state/context.ts";
import { timeDeliveries, timeStatuses } from "../state/metrics.ts";
import { RightOfWay } from "./right-of-way.ts";

/** The agent's last word on a Work. No status means that it has removed the Work. */
interface Pending {
  readonly uid: string;
  readonly statusJson?: string;
}

const MIN_GAP_MS = 250;
/** An answer waits this long, for the other members to apply the change and for its own controller to see it. */
const COURTESY_MS = 60;

function unusable(why: string): ReportedStatus {
  const message = truncate(`The hub cannot store the agent's report: ${why}`, 1_000);
  return {
    conditions: [{ type: "Applied", status: "Unknown", reason: "ReportRejected", message }],
    manifestStatuses: [],
  };
}

function parseReport(json: string): ReportedStatus {
  try {
    const { conditions, manifestStatuses, heldVersion } = parseJson<ReportedStatus>(json);
    if ([conditions, manifestStatuses].every((list) => list.every(isObject))) {
      return { conditions, manifestStatuses, heldVersion };
    }
  } catch {
    // The same answer as for JSON of the wrong shape.
  }
  return unusable("it is malformed");
}

function answers({ statusJson }: Pending, { metadata }: WorkEntry): boolean {
  const conditions = statusJson === undefined ? [] : parseReport(statusJson).conditions;
  return conditions.some(({ observedGeneration }) => observedGeneration === metadata.generation);
}

/** Writes what agents say of their Works. It keeps only the latest word on each, and only for Works that exist. */
export class ReportWriter {
  readonly #hub: HubContext;
  readonly #rightOfWay: RightOfWay;
  readonly #pending = new Map<string, Pending>();
  /** Works whose last write failed but may have landed, so that the cache says nothing of their status. */
  readonly #unsure = new Set<string>();
  readonly #pacer = new Pacer(MIN_GAP_MS);
  readonly #deliveries = timeDeliveries();
  readonly #statuses = timeStatuses("work");
  readonly #controller: Controller;

  constructor(hub: HubContext, isDelivering: () => boolean) {
    this.#hub = hub;
    const traffic = { isDelivering, unanswered: (enough: number) => this.#unanswered(enough) };
    this.#rightOfWay = new RightOfWay(traffic, (key) => this.#controller.add(key));
    const reconcile = (key: string): Promise<Requeue | undefined> => this.#reconcile(key);
    this.#controller = new Controller({ name: "work-status", workers: 8, log: hub.log, reconcile });
  }

  run(): Promise<void> {
    const { client, works } = this.#hub;
    // Nobody knows how long the Works that are there already have waited.
    let isNews = false;
    works.subscribe((after, before) => {
      const key = changedKey(after, before);
      const isAwaited = after && !isReported(after) && !isSuppressed(after) && !after.metadata.deletionTimestamp;
      const isNewOrder = after?.metadata.generation !== before?.metadata.generation;
      if (isNewOrder || !isAwaited) this.#deliveries.cancel(key);
      if (!isNewOrder || !isAwaited || !isNews) return;
      this.#deliveries.start(key);
      this.#rightOfWay.moved();
    }, client.signal);
    isNews = true;
    return this.#controller.run(client.signal).finally(() => this.#rightOfWay.stop());
  }

  status(namespace: string, { name, uid, statusJson }: WorkReport): void {
    this.#accept(keyOf({ namespace, name }), { uid, statusJson: statusJson.toString() });
  }

  removed(namespace: string, { name, uid }: WorkRemoved): void {
    this.#accept(keyOf({ namespace, name }), { uid });
  }

  /** What waits for a cluster that is away, or at another replica, says nothing of the load here. */
  #unanswered(enough: number): number {
    const { clusters, replica } = this.#hub;
    let count = 0;
    for (const key of this.#deliveries.keys()) {
      const cluster = clusters.get(clusterOfNamespace(nameOfKey(key).namespace) ?? "");
      if (cluster?.status?.connection?.replica === replica && ++count >= enough) break;
    }
    return count;
  }

  #accept(key: string, pending: Pending): void {
    const work = this.#hub.works.get(key);
    if (work?.metadata.uid !== pending.uid) return;
    this.#pending.set(key, pending);
    this.#statuses.start(key);
    const isAnswer = this.#deliveries.has(key) && answers(pending, work);
    if (isAnswer) {
      this.#deliveries.stop(key);
      this.#rightOfWay.moved();
    }
    if (isAnswer ? this.#rightOfWay.holds(key, !work.status) : this.#rightOfWay.has(key)) return;
    if (isAnswer) this.#controller.addAfter(key, COURTESY_MS);
    // News of what was running already goes ahead of a backlog of first reports.
    else this.#controller.add(key, work.status ? "urgent" : "normal");
  }

  async #reconcile(key: string): Promise<Requeue | undefined> {
    const { client, works } = this.#hub;
    const pending = this.#pending.get(key);
    const work = works.get(key);
    if (pending && work?.metadata.uid === pending.uid) {
      if (pending.statusJson !== undefined) {
        const afterMs = this.#pacer.reserve(key);
        if (afterMs > 0) return { afterMs };
        await this.#write(work, parseReport(pending.statusJson)).catch((error: unknown) => {
          if (!isRejection(error)) {
            if (!hasStatus(error, 409)) this.#unsure.add(key);
            throw error;
          }
          return this.#write(work, unusable(messageOf(error))).catch((again: unknown) => {
            if (!isRejection(again)) throw again;
            const subject = { apiVersion: WORKS.apiVersion, kind: WORKS.kind, metadata: work.metadata };
            const message = `The hub cannot store any status for this Work: ${messageOf(again)}`;
            this.#hub.events.record(subject, { type: "Warning", reason: "ReportRejected", message });
          });
        });
      } else if (work.metadata.deletionTimestamp) {
        await setFinalizer(client, WORKS, work, Finalizer.work, false);
      }
    }
    this.#unsure.delete(key);
    if (this.#pending.get(key) === pending) {
      this.#pending.delete(key);
      this.#statuses.cancel(key);
    } else {
      this.#statuses.start(key);
    }
    return undefined;
  }

  async #write(work: WorkEntry, reported: ReportedStatus): Promise<void> {
    const { client, works, events } = this.#hub;
    const { metadata } = work;
    const status: WorkStatus = {
      ...reported,
      conditions: stampConditions(reported.conditions, work.status?.conditions),
    };
    if (jsonEqual(status, work.status) && !this.#unsure.has(keyOf(metadata))) return;
    const written = await client.replace(WORKS, { metadata, status }, "status").catch(ignoring(404));
    if (!written) return;
    this.#statuses.stop(keyOf(metadata));
    works.absorb(written);

    const applied = findCondition<ConditionDraft>(status.conditions, "Applied");
    const failedBefore = findCondition(work.status?.conditions, "Applied")?.status === "False";
    if (applied && (applied.status === "False" || failedBefore)) {
      const { reason, message } = applied;
      events.record(written, { type: applied.status === "True" ? "Normal" : "Warning", reason, message });
    }
  }
}
