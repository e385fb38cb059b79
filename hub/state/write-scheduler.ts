import { clusterOfNamespace } from "../../kube/api/keys.ts";
import { nameOfKey } from "../../kube/meta/objects.ts";
import { changedKey, latest } from "../../kube/runtime/cache.ts";
import { Controller, type ControllerOptions, type Requeue } from "../../kube/runtime/controller.ts";
import { RateLimiter } from "../../kube/runtime/rate-limiter.ts";
import { groupOfWork, isEndpointWork, isTenantGroup } from "../model/fairness.ts";
import { isReported, isSuppressed, type WorkEntry } from "../model/work.ts";
import { BURST_LULL_MS, BURST_WRITE_GAP_MS, STATUS_GAP_MS } from "../timings.ts";
import { deliverySeconds } from "./metrics.ts";
import type { Uses } from "./state.ts";
import { type Deferrable, type Load, type WriteRequest, writeDelayMs } from "./write-priority.ts";

/** So many Works that wait for their agents' answers are a burst. */
const BURST_SIZE = 24;
/** The bytes that one object's status may cost etcd. The burst covers the writes of a large object's rollout. */
const STORED_BYTES = { perSecond: 64 * 1024, burst: 8 * 2 ** 20 };

type Watched = Uses<"clusters" | "works" | "replica" | "catalog">;

/**
 * Decides when each status write goes out. It measures the hub's load, and gives each writer a queue in which a key
 * waits for as long as `writeDelayMs` says.
 */
export class WriteScheduler implements Load {
  readonly #hub: Watched;
  /** The Works whose latest generation no agent has answered yet, each with since when. */
  readonly #unanswered = new Map<string, number>();
  /** How many Works each Tenant has had written since the last lull. */
  readonly #written = new Map<string, number>();
  #hasBacklog = (): boolean => false;
  /** When a Work last got a new generation, or an answer. */
  #activeAtMs = Number.NEGATIVE_INFINITY;
  #answerStoredAtMs = Number.NEGATIVE_INFINITY;
  /** How often imported endpoints have changed since their last lull, and when they last did. */
  #churn = { count: 0, atMs: Number.NEGATIVE_INFINITY };

  constructor(hub: Watched) {
    this.#hub = hub;
  }

  /** Call it once the caches are full. `hasBacklog` says whether templates are waiting to be turned into Works. */
  start(hasBacklog: () => boolean): void {
    this.#hasBacklog = hasBacklog;
    // Nobody knows how long the Works that are there already have waited.
    let isLive = false;
    this.#hub.works.subscribe((after, before) => {
      const key = changedKey(after, before);
      const isAwaited = after && !isReported(after) && !isSuppressed(after) && !after.metadata.deletionTimestamp;
      const isNewGeneration = after?.metadata.generation !== before?.metadata.generation;
      // Endpoints may never come to rest, so they make no burst that a template's status would wait for.
      if (isEndpointWork(latest(after, before).metadata)) {
        if (isAwaited && before && isNewGeneration) this.#noteChurn();
        return;
      }
      if (after && before && isReported(after) && !isReported(before)) this.#answerStoredAtMs = performance.now();
      if (isNewGeneration || !isAwaited) this.#unanswered.delete(key);
      if (!isNewGeneration || !isAwaited || !isLive) return;
      this.#unanswered.set(key, performance.now());
      if (performance.now() >= this.#activeAtMs + BURST_LULL_MS) this.#written.clear();
      const group = groupOfWork(this.#hub.catalog, after.metadata);
      if (isTenantGroup(group)) this.#written.set(group, (this.#written.get(group) ?? 0) + 1);
      this.#activeAtMs = performance.now();
    }, this.#hub.client.signal);
    isLive = true;
  }

  awaitsAnswer(workKey: string): boolean {
    return this.#unanswered.has(workKey);
  }

  /** Whether the Work is of a Tenant that has no part in a burst. Its answer then does not wait for one to end. */
  isBystander({ metadata }: WorkEntry): boolean {
    const group = groupOfWork(this.#hub.catalog, metadata);
    return isTenantGroup(group) && (this.#written.get(group) ?? 0) < BURST_SIZE;
  }

  noteAnswer(workKey: string): void {
    const sinceMs = this.#unanswered.get(workKey);
    this.#unanswered.delete(workKey);
    this.#activeAtMs = performance.now();
    if (sinceMs !== undefined) deliverySeconds.observe((this.#activeAtMs - sinceMs) / 1_000);
  }

  /** `reconcile` makes one key's write, once that is due. */
  queue(options: ControllerOptions): WriteQueue {
    return new WriteQueue(options, this);
  }

  get isBurst(): boolean {
    return performance.now() < this.#activeAtMs + BURST_LULL_MS && (this.#hasBacklog() || this.#awaitsMany());
  }

  /** Whether imported endpoints keep changing, as they do while many pods restart. */
  get isChurning(): boolean {
    return performance.now() < this.#churn.atMs + BURST_LULL_MS && this.#churn.count >= BURST_SIZE;
  }

  get quietMs(): number {
    return performance.now() - this.#answerStoredAtMs;
  }

  #noteChurn(): void {
    const atMs = performance.now();
    this.#churn = { count: atMs < this.#churn.atMs + BURST_LULL_MS ? this.#churn.count + 1 : 1, atMs };
  }

  /** A Work whose cluster is away, or is served by another replica, says nothing of the load here. */
  #awaitsMany(): boolean {
    const { clusters, replica } = this.#hub;
    let count = 0;
    for (const key of this.#unanswered.keys()) {
      const cluster = clusters.get(clusterOfNamespace(nameOfKey(key).namespace) ?? "");
      if (cluster?.status?.connection?.replica === replica && ++count >= BURST_SIZE) return true;
    }
    return false;
  }
}

/** One writer's keys. */
export class WriteQueue {
  readonly #controller: Controller;
  readonly #load: Load;
  /** The keys that wait for a burst to end. */
  readonly #held = new Map<string, { readonly request: Deferrable; readonly sinceMs: number }>();
  /** Oldest first. */
  readonly #coolsUntilMs = new Map<string, number>();
  readonly #stored = new RateLimiter(STORED_BYTES);
  #timer: NodeJS.Timeout | undefined;

  constructor(options: ControllerOptions, load: Load) {
    this.#load = load;
    const reconcile: ControllerOptions["reconcile"] = async (key) => this.#cooling(key) ?? options.reconcile(key);
    this.#controller = new Controller({ ...options, reconcile });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#controller.run(signal).finally(() => clearTimeout(this.#timer));
  }

  /** A key that waits for a burst to end goes on waiting, whatever is asked for it meanwhile. */
  enqueue(key: string, request: WriteRequest = { priority: "normal" }): void {
    if (this.#held.has(key) || ("deadlineMs" in request && this.defer(key, request, performance.now()))) return;
    this.#controller.add(key, request.priority === "urgent" ? "urgent" : "normal");
  }

  /**
   * For a reconciler that learns a write's priority only by looking. Returns whether a write that has waited since
   * `sinceMs` must wait on. The key then runs again later.
   */
  defer(key: string, request: Deferrable, sinceMs: number): boolean {
    const delayMs = writeDelayMs(request, performance.now() - sinceMs, this.#load);
    if (delayMs === "after the burst") {
      this.#held.set(key, { request, sinceMs });
      this.#timer ??= setTimeout(() => this.#release(), BURST_WRITE_GAP_MS);
    } else if (delayMs > 0) this.#controller.addAfter(key, delayMs);
    return delayMs !== 0;
  }

  /** The key does not run again for this long. So its first write after a quiet spell is prompt, and the rest are few. */
  coolDown(key: string, gapMs: number = STATUS_GAP_MS): void {
    const untilMs = Math.max(performance.now() + gapMs, this.#coolsUntilMs.get(key) ?? 0);
    this.#coolsUntilMs.delete(key);
    this.#coolsUntilMs.set(key, untilMs);
  }

  /** A status write stores the whole object again, so a large one whose status keeps changing cools down for longer. */
  noteStored(key: string, bytes: number): void {
    const debtMs = this.#stored.borrow(bytes, key);
    if (debtMs > 0) this.coolDown(key, debtMs);
  }

  /** While the burst lasts, the key with the nearest deadline goes all the same, so that status never stops. */
  #release(): void {
    const load = { isBurst: this.#load.isBurst, quietMs: this.#load.quietMs };
    const nowMs = performance.now();
    const held = [...this.#held].sort(
      ([, a], [, b]) => a.sinceMs + a.request.deadlineMs - b.sinceMs - b.request.deadlineMs,
    );
    for (const [index, [key, { request, sinceMs }]] of held.entries()) {
      if (index > 0 && writeDelayMs(request, nowMs - sinceMs, load) === "after the burst") continue;
      this.#held.delete(key);
      this.#controller.add(key);
    }
    this.#timer = this.#held.size > 0 ? setTimeout(() => this.#release(), BURST_WRITE_GAP_MS) : undefined;
  }

  #cooling(key: string): Requeue | undefined {
    const nowMs = performance.now();
    for (const [each, untilMs] of this.#coolsUntilMs) {
      if (untilMs > nowMs) break;
      this.#coolsUntilMs.delete(each);
    }
    const afterMs = Math.ceil((this.#coolsUntilMs.get(key) ?? 0) - nowMs);
    return afterMs > 0 ? { afterMs } : undefined;
  }
}
