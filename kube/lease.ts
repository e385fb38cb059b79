import { LEASES, type Lease } from "./builtin.ts";
import type { KubeClient } from "./client.ts";
import { hasStatus, messageOf } from "./errors.ts";
import type { ObjectName } from "./objects.ts";
import type { Logger } from "./program/log.ts";
import { pause } from "./timing.ts";

export interface ElectionOptions {
  readonly lease: ObjectName;
  /** A process that restarts with the same identity resumes its Lease at once, so no two live ones may share it. */
  readonly identity: string;
  readonly log: Logger;
  readonly durationMs?: number;
}

interface Sighting {
  readonly lease: Lease;
  readonly sinceMs: number;
}

const DEFAULT_DURATION_MS = 15_000;
const RELEASE_TIMEOUT_MS = 2_000;

/** Leader election on a Lease. It trusts only the local clock: a Lease has lapsed once we saw it unchanged for long. */
export class Election {
  readonly #client: KubeClient;
  readonly #options: ElectionOptions;
  readonly #durationMs: number;
  #seen: Sighting | undefined;

  /** `client` should outlive `run`, so that the Lease can be handed back. */
  constructor(client: KubeClient, options: ElectionOptions) {
    this.#client = client;
    this.#options = options;
    this.#durationMs = options.durationMs ?? DEFAULT_DURATION_MS;
  }

  /**
   * Calls `lead` for each term that we win, until `signal` ends. The term's signal ends before anyone else can win,
   * and `lead` must then return. If it fails, we stand for election again.
   */
  async run(lead: (term: AbortSignal) => Promise<void>, signal: AbortSignal): Promise<void> {
    const { log } = this.#options;
    while (!signal.aborted) {
      const askedMs = performance.now();
      if (await this.#claim(signal)) {
        log.info({ lease: this.#options.lease.name }, "leading");
        const lost = new AbortController();
        const term = AbortSignal.any([signal, lost.signal]);
        const leading = lead(term)
          .catch((error: unknown) => term.aborted || log.error({ error: messageOf(error) }, "term failed"))
          .finally(() => lost.abort());
        await this.#hold(askedMs, lost, term);
        await leading;
        if (signal.aborted) await this.#release();
        else log.warn({ lease: this.#options.lease.name }, "no longer leading");
      }
      await pause(this.#durationMs / 15, signal);
    }
  }

  async #hold(wonMs: number, lost: AbortController, term: AbortSignal): Promise<void> {
    // A fifth of the Lease is left as a margin for writes in flight.
    const expire = (fromMs: number): NodeJS.Timeout =>
      setTimeout(() => lost.abort(), fromMs + this.#durationMs * 0.8 - performance.now());
    let expiry = expire(wonMs);
    for (let renewed = true; !term.aborted; ) {
      await pause(this.#durationMs / (renewed ? 3 : 30), term);
      const askedMs = performance.now();
      renewed = !term.aborted && (await this.#claim(term));
      if (renewed) {
        clearTimeout(expiry);
        expiry = expire(askedMs);
      } else if (this.#seen && this.#seen.lease.spec.holderIdentity !== this.#options.identity) {
        lost.abort();
      }
    }
    clearTimeout(expiry);
  }

  async #claim(signal: AbortSignal): Promise<boolean> {
    const { lease: name, identity, log } = this.#options;
    const client = this.#client.until(AbortSignal.any([signal, AbortSignal.timeout(Math.ceil(this.#durationMs / 3))]));
    try {
      const lease = await client.get(LEASES, name);
      // The holder of a Lease that was deleted still leads, so what we last saw of it counts.
      const seen = lease ? this.#see(lease) : this.#seen;
      if (seen) {
        const { holderIdentity, leaseDurationSeconds = 0 } = seen.lease.spec;
        const lapsed = performance.now() - seen.sinceMs > leaseDurationSeconds * 1000;
        if (holderIdentity && holderIdentity !== identity && !lapsed) return false;
      }
      const spec = {
        holderIdentity: identity,
        leaseDurationSeconds: Math.ceil(this.#durationMs / 1000),
        renewTime: new Date().toISOString().replace("Z", "000Z"),
      };
      const draft = { metadata: lease?.metadata ?? name, spec };
      this.#see(await (lease ? client.replace(LEASES, draft) : client.create(LEASES, draft)));
      return true;
    } catch (error) {
      if (!signal.aborted && !hasStatus(error, 409)) log.warn({ error: messageOf(error) }, "cannot claim the Lease");
      return false;
    }
  }

  #see(lease: Lease): Sighting {
    if (this.#seen && this.#seen.lease.metadata.resourceVersion === lease.metadata.resourceVersion) return this.#seen;
    this.#seen = { lease, sinceMs: performance.now() };
    return this.#seen;
  }

  /** Best effort: failing that, the Lease lapses. */
  async #release(): Promise<void> {
    const client = this.#client.until(AbortSignal.timeout(RELEASE_TIMEOUT_MS));
    try {
      const lease = await client.get(LEASES, this.#options.lease);
      if (lease?.spec.holderIdentity !== this.#options.identity) return;
      await client.replace(LEASES, { metadata: lease.metadata, spec: {} });
    } catch (error) {
      this.#options.log.debug({ error: messageOf(error) }, "cannot release the Lease");
    }
  }
}
