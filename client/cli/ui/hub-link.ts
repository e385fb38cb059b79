import { pause } from "../../../kube/meta/timing.ts";
import { type Hub, type HubFlags, hasCode } from "../connection.ts";
import { problemOf } from "./problems.ts";
import type { HubState } from "./wire.ts";

const CHECK_MS = 2_000;
const CHECK_TIMEOUT_MS = 10_000;

/** Rejects unless the hub and its API server both answer, and know the caller. */
async function probe({ api, kube }: Hub): Promise<void> {
  const askHub = api.listClusters({ pageSize: 1 }, { timeoutMs: CHECK_TIMEOUT_MS }).catch((error: unknown) => {
    if (!hasCode(error, "PERMISSION_DENIED", "RESOURCE_EXHAUSTED")) throw error;
  });
  await Promise.all([askHub, kube.text({ method: "GET", path: "/api", timeoutMs: CHECK_TIMEOUT_MS })]);
}

/**
 * The connections to the hub, for as long as `towline ui` runs. When they fail, the kubeconfig and hub-info are read
 * again, so a new certificate, token, authority or address is taken up.
 */
export class HubLink {
  readonly flags: HubFlags;
  readonly #reopen: () => Promise<Hub>;
  #hub: Hub;
  #replaced = new AbortController();
  #state: HubState = { lost: false };
  #checking: Promise<HubState> | undefined;

  constructor(flags: HubFlags, hub: Hub, reopen: () => Promise<Hub>) {
    this.flags = flags;
    this.#hub = hub;
    this.#reopen = reopen;
  }

  get hub(): Hub {
    return this.#hub;
  }

  /** Ends when `hub` gives way to another. */
  get replaced(): AbortSignal {
    return this.#replaced.signal;
  }

  /** Finds out whether the hub answers, and mends the link if it can. Those who ask at once share one attempt. */
  check(): Promise<HubState> {
    this.#checking ??= this.#check().finally(() => {
      this.#checking = undefined;
    });
    return this.#checking;
  }

  /** The state, and then each change. The hub is checked only while someone follows this. */
  async *states(signal: AbortSignal): AsyncGenerator<HubState> {
    for (let told: HubState | undefined; !signal.aborted; ) {
      const state = await this.check();
      if (state !== told) yield state;
      told = state;
      await pause(CHECK_MS, signal);
    }
  }

  async #check(): Promise<HubState> {
    const before = this.#state;
    try {
      await probe(this.#hub).catch(() => this.#replace());
      if (before.lost) this.#state = { lost: false };
    } catch (cause) {
      const error = { ...problemOf(cause), kind: "unavailable" } as const;
      if (!before.lost) this.#state = { lost: true, since: new Date(), error };
      else if (before.error.message !== error.message) this.#state = { ...before, error };
    }
    return this.#state;
  }

  async #replace(): Promise<void> {
    const fresh = await this.#reopen();
    try {
      const { server } = this.#hub.kube;
      // An open page must never come to act on another hub than the one that it names.
      if (fresh.kube.server !== server) throw new Error(`the kubeconfig no longer leads to ${server}`);
      await probe(fresh);
    } catch (error) {
      fresh.api.close();
      throw error;
    }
    const [old, replaced] = [this.#hub, this.#replaced];
    [this.#hub, this.#replaced] = [fresh, new AbortController()];
    replaced.abort();
    old.api.close();
  }
}
