import { LRUCache } from "lru-cache";
import { Finalizer } from "../../kube/api/keys.ts";
import { type ReportedStatus, WORKS, type WorkStatus } from "../../kube/api/work.ts";
import { type ConditionDraft, findCondition, isTrue, stampConditions } from "../../kube/meta/conditions.ts";
import { hasStatus, ignoring, isRejection, messageOf, truncate } from "../../kube/meta/errors.ts";
import { isObject, jsonEqual, parseJson } from "../../kube/meta/json.ts";
import { keyOf } from "../../kube/meta/objects.ts";
import { setFinalizer } from "../../kube/runtime/finalizers.ts";
import type { WorkRemoved, WorkReport } from "../../proto/towline/v1/agent.ts";
import { isEndpointWork } from "../model/fairness.ts";
import type { WorkEntry } from "../model/work.ts";
import { timeStatuses } from "../state/metrics.ts";
import type { Uses } from "../state/state.ts";
import type { WriteQueue } from "../state/write-scheduler.ts";
import { EDIT_STATUS_DEADLINE_MS, ENDPOINT_STATUS_DEADLINE_MS, STATUS_DEADLINE_MS } from "../timings.ts";

/** The agent's latest report on a Work. No status means that it has removed the Work's objects. */
interface Pending {
  readonly uid: string;
  readonly statusJson?: string;
}

function unusable(why: string): ReportedStatus {
  const message = truncate(`The hub cannot store the agent's report: ${why}`, 1_000);
  return {
    conditions: [{ type: "Applied", status: "Unknown", reason: "ReportRejected", message }],
    manifestStatuses: [],
  };
}

function parseReport(json: string): ReportedStatus {
  try {
    const { conditions, manifestStatuses, tally, heldVersion } = parseJson<ReportedStatus>(json);
    if ([conditions, manifestStatuses].every((list) => list.every(isObject))) {
      return { conditions, manifestStatuses, tally, heldVersion };
    }
  } catch {
    // The same answer as for JSON of the wrong shape.
  }
  return unusable("it is malformed");
}

/** Whether the report is about the Work's latest generation. */
function answers({ statusJson }: Pending, { metadata }: WorkEntry): boolean {
  const conditions = statusJson === undefined ? [] : parseReport(statusJson).conditions;
  return conditions.some(({ observedGeneration }) => observedGeneration === metadata.generation);
}

/** Whether the Work was applied, and the report says that it is. */
function isStillApplied({ statusJson }: Pending, work: WorkEntry): boolean {
  const conditions = statusJson === undefined ? [] : parseReport(statusJson).conditions;
  return isTrue(work.status?.conditions, "Applied") && findCondition(conditions, "Applied")?.status === "True";
}

/**
 * Stores what agents report: a Work's status, or the removal that releases its finalizer. A report waits in `#pending`
 * until the scheduler of writes lets it go, and a newer one replaces it meanwhile. Only Works that exist have one.
 */
export class ReportWriter {
  readonly #hub: Uses<"works" | "writes">;
  readonly #pending = new Map<string, Pending>();
  /** Works whose last write failed but may have landed, so that the cache says nothing of their status. */
  readonly #unsure = new Set<string>();
  /** The texts that were reported last. A burst leaves thousands of reports waiting, and most say the same. */
  readonly #texts = new LRUCache<string, string>({ maxSize: 2 ** 18, sizeCalculation: (text) => text.length + 1 });
  readonly #statuses = timeStatuses("work");
  readonly #writes: WriteQueue;

  constructor(hub: Uses<"works" | "writes">) {
    this.#hub = hub;
    this.#writes = hub.writes.queue({
      name: "work-status",
      workers: 8,
      groupOf: (key) => (isEndpointWork(hub.works.get(key)?.metadata ?? { name: key }) ? "endpoints" : ""),
      log: hub.log,
      reconcile: (key) => this.#reconcile(key),
    });
  }

  run(): Promise<void> {
    return this.#writes.run(this.#hub.client.signal);
  }

  status(namespace: string, { name, uid, statusJson }: WorkReport): void {
    const text = statusJson.toString();
    const shared = this.#texts.get(text) ?? text;
    this.#texts.set(shared, shared);
    this.#accept(keyOf({ namespace, name }), { uid, statusJson: shared });
  }

  removed(namespace: string, { name, uid }: WorkRemoved): void {
    this.#accept(keyOf({ namespace, name }), { uid });
  }

  #accept(key: string, pending: Pending): void {
    const work = this.#hub.works.get(key);
    if (work?.metadata.uid !== pending.uid) return;
    this.#pending.set(key, pending);
    this.#statuses.start(key);
    if (isEndpointWork(work.metadata)) {
      const canWait = this.#hub.writes.isChurning && isStillApplied(pending, work);
      this.#writes.enqueue(key, canWait ? { priority: "batch", deadlineMs: ENDPOINT_STATUS_DEADLINE_MS } : undefined);
    } else if (this.#hub.writes.awaitsAnswer(key) && answers(pending, work)) {
      this.#hub.writes.noteAnswer(key);
      const deadlineMs = work.status ? EDIT_STATUS_DEADLINE_MS : STATUS_DEADLINE_MS;
      const passesBurst = this.#hub.writes.isBystander(work) && this.#hub.writes.isBurst;
      this.#writes.enqueue(key, passesBurst ? { priority: "urgent" } : { priority: "low", deadlineMs });
    } else {
      // News of what was running already goes ahead of a backlog of first reports.
      this.#writes.enqueue(key, { priority: work.status ? "urgent" : "normal" });
    }
  }

  async #reconcile(key: string): Promise<void> {
    const { client, works } = this.#hub;
    const pending = this.#pending.get(key);
    const work = works.get(key);
    if (pending && work?.metadata.uid === pending.uid) {
      if (pending.statusJson !== undefined) {
        this.#writes.coolDown(key);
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
    this.#writes.noteStored(keyOf(metadata), work.specJson.length);
    works.absorb(written);

    const applied = findCondition<ConditionDraft>(status.conditions, "Applied");
    const failedBefore = findCondition(work.status?.conditions, "Applied")?.status === "False";
    if (applied && (applied.status === "False" || failedBefore)) {
      const { reason, message } = applied;
      events.record(written, { type: applied.status === "True" ? "Normal" : "Warning", reason, message });
    }
  }
}
