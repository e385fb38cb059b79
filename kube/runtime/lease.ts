import { LEASES, type Lease } from "../client/builtin.ts";
import type { KubeClient } from "../client/client.ts";
import { hasStatus, messageOf } from "../meta/errors.ts";
import type { ObjectMeta, ObjectName, StringMap } from "../meta/objects.ts";
import { pause } from "../meta/timing.ts";
import type { Logger } from "../telemetry/log.ts";

export interface ElectionOptions {
  readonly lease: ObjectName;
  /** A process that restarts with the same identity resumes its Lease at once, so no two live ones may share it. */
  readonly identity: string;
  /** Set on the Lease whenever we take or renew it. */
  readonly annotations?: StringMap;
  readonly log: Logger;
  readonly durationMs: number;
  /**
   * While the Lease cannot be renewed, a term goes on with its writes held: until the Lease shows that another leads,
   * or for this long. By default it ends at once.
   */
  readonly patienceMs?: number;
  /** Called when another replica is first seen to hold the Lease, and then, `isAtWork`, whenever it takes or renews it. */
  readonly onRival?: (isAtWork: boolean) => void;
  /** While this holds, a Lease that we saw a rival renew is left free for a while, for that rival's replacement. */
  readonly defers?: () => boolean;
}

/** Gives a client that writes only while the Lease is certainly ours, and ends once it is lost. */
export type Fence = (client: KubeClient) => KubeClient;

interface Sighting {
  readonly lease: Lease;
  readonly sinceMs: number;
}

/** The part of a Lease in which writes may start. The rest is a margin for those in flight. */
const SAFE_PART = 0.8;
/** In durations of the Lease. By default that is a minute, in which a pod is usually replaced. */
const DEFERRAL = 4;
const RELEASE_TIMEOUT_MS = 2_000;
const HELD_WRITE_POLL_MS = 100;

/** Leader election on a Lease. It trusts only the local clock: a Lease has lapsed once we saw it unchanged for long. */
export class Election {
  /** Why the Lease could not be read or written at the last attempt. */
  problem: string | undefined;
  readonly #client: KubeClient;
  readonly #options: ElectionOptions;
  readonly #durationMs: number;
  #seen: Sighting | undefined;
  #safeUntilMs = 0;
  /** Ends at that time, and with it the writes that are still under way. */
  #safe = new AbortController();
  #expiry: NodeJS.Timeout | undefined;
  #sawLiveRival = false;

  /** `client` should outlive `run`, so that the Lease can be handed back. */
  constructor(client: KubeClient, options: ElectionOptions) {
    this.#client = client;
    this.#options = options;
    this.#durationMs = options.durationMs;
  }

  /** Who else held the Lease when we last saw it. */
  get rival(): string | undefined {
    const holder = this.#seen?.lease.spec.holderIdentity;
    return holder && holder !== this.#options.identity ? holder : undefined;
  }

  get rivalsLease(): Lease | undefined {
    return this.rival ? this.#seen?.lease : undefined;
  }

  /**
   * Calls `lead` for each term that we win, until `signal` ends. `lead` must return once the term's signal has ended,
   * and write only through the fence, which stays open for its last writes when we are stopping. If it fails, we stand
   * for election again.
   */
  async run(lead: (term: AbortSignal, fence: Fence) => Promise<void>, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    while (!signal.aborted) {
      if (await this.#claim(signal, false)) await this.#serve(lead, signal);
      const lapsesInMs = this.#lapsesAtMs() - performance.now();
      await pause(Math.min(this.#durationMs / 15, lapsesInMs > 0 ? lapsesInMs + 1 : Number.POSITIVE_INFINITY), signal);
    }
    // Even without a term: a claim that was cancelled may have landed.
    await this.#release();
  }

  async #serve(lead: (term: AbortSignal, fence: Fence) => Promise<void>, signal: AbortSignal): Promise<void> {
    const { log, lease } = this.#options;
    log.info({ lease: lease.name }, "leading");
    const lost = new AbortController();
    const term = AbortSignal.any([signal, lost.signal]);
    // A process that was frozen handles its sockets before its timers, so each write has to look at the clock itself.
    const whileSafe = async (): Promise<AbortSignal> => {
      while (!this.#isSafe() && !lost.signal.aborted) {
        if (signal.aborted) lost.abort();
        else await pause(HELD_WRITE_POLL_MS, term);
      }
      return this.#safe.signal;
    };
    const leading = lead(term, (client) => client.until(lost.signal).beforeWrites(whileSafe))
      .catch((error: unknown) => term.aborted || log.error({ error: messageOf(error) }, "term failed"))
      .finally(() => lost.abort());
    await this.#hold(lost, term);
    await leading;
    if (!signal.aborted) log.warn({ lease: lease.name }, "no longer leading");
  }

  async #hold(lost: AbortController, term: AbortSignal): Promise<void> {
    const { identity, patienceMs = 0 } = this.#options;
    let givingUp: NodeJS.Timeout | undefined;
    for (let renewed = true; !term.aborted; ) {
      if (renewed && Number.isFinite(patienceMs)) {
        clearTimeout(givingUp);
        givingUp = setTimeout(() => lost.abort(), this.#safeUntilMs + patienceMs - performance.now());
      }
      await pause(this.#durationMs / (renewed ? 3 : 30), term);
      renewed = !term.aborted && (await this.#claim(term, true, renewed ? this.#seen?.lease : undefined));
      if (this.#seen?.lease.spec.holderIdentity !== identity) lost.abort();
    }
    clearTimeout(givingUp);
  }

  #isSafe(): boolean {
    return !this.#safe.signal.aborted && performance.now() < this.#safeUntilMs;
  }

  #setSafeUntil(ms: number): void {
    this.#safeUntilMs = ms;
    if (this.#safe.signal.aborted) this.#safe = new AbortController();
    clearTimeout(this.#expiry);
    const expire = (): void => this.#safe.abort(new Error("the Lease was not renewed in time"));
    this.#expiry = setTimeout(expire, ms - performance.now()).unref();
  }

  /** When a rival's Lease may be taken. */
  #lapsesAtMs(): number {
    if (!this.#seen) return 0;
    const heldMs = this.rival ? (this.#seen.lease.spec.leaseDurationSeconds ?? 0) * 1000 : 0;
    const deferredMs = this.#sawLiveRival && this.#options.defers?.() ? DEFERRAL * this.#durationMs : 0;
    return this.#seen.sinceMs + heldMs + deferredMs;
  }

  /**
   * A renewal succeeds only if nobody else can have led since the last one. The Lease as we last `wrote` it saves a
   * read, for which a busy replica would wait long. The write fails if it has changed since.
   */
  async #claim(signal: AbortSignal, isRenewal: boolean, wrote?: Lease): Promise<boolean> {
    const { lease: name, identity, annotations, log } = this.#options;
    const askedMs = performance.now();
    const client = this.#client.until(AbortSignal.any([signal, AbortSignal.timeout(Math.ceil(this.#durationMs / 2))]));
    try {
      const lease = wrote ?? (await client.get(LEASES, name));
      // The holder of a Lease that was deleted still leads, so what we last saw of it counts.
      if (lease) this.#see(lease);
      else if (isRenewal && !this.#isSafe()) this.#seen = undefined;
      const isOurs = this.#seen?.lease.spec.holderIdentity === identity;
      const isFree = isRenewal ? isOurs : performance.now() >= this.#lapsesAtMs();
      if (isFree) {
        const spec = {
          holderIdentity: identity,
          leaseDurationSeconds: Math.ceil(this.#durationMs / 1000),
          renewTime: new Date().toISOString().replace("Z", "000Z"),
        };
        const held: ObjectMeta = lease?.metadata ?? name;
        const metadata = annotations ? { ...held, annotations: { ...held.annotations, ...annotations } } : held;
        const draft = { metadata, spec };
        this.#see(await (lease ? client.replace(LEASES, draft) : client.create(LEASES, draft)));
        this.#setSafeUntil(askedMs + this.#durationMs * SAFE_PART);
      }
      this.problem = undefined;
      return isFree;
    } catch (error) {
      if (signal.aborted || hasStatus(error, 409)) return false;
      if (!this.problem) log.warn({ lease: name.name, error: messageOf(error) }, "cannot claim the Lease");
      this.problem = `cannot claim the Lease ${name.name}: ${messageOf(error)}`;
      return false;
    }
  }

  #see(lease: Lease): void {
    if (this.#seen?.lease.metadata.resourceVersion === lease.metadata.resourceVersion) return;
    const isChange = this.#seen !== undefined;
    this.#seen = { lease, sinceMs: performance.now() };
    if (lease.spec.holderIdentity) this.#sawLiveRival = isChange && this.rival !== undefined;
    if (this.rival) this.#options.onRival?.(isChange);
  }

  /** Best effort: failing that, the Lease lapses. */
  async #release(): Promise<void> {
    const client = this.#client.until(AbortSignal.timeout(RELEASE_TIMEOUT_MS));
    const release = async (): Promise<void> => {
      const lease = await client.get(LEASES, this.#options.lease);
      if (lease?.spec.holderIdentity !== this.#options.identity) return;
      await client.replace(LEASES, { metadata: lease.metadata, spec: {} });
    };
    try {
      // A renewal that was cancelled may land between the read and the write.
      await release().catch((error: unknown) => (hasStatus(error, 409) ? release() : Promise.reject(error)));
    } catch (error) {
      this.#options.log.debug({ error: messageOf(error) }, "cannot release the Lease");
    }
  }
}
