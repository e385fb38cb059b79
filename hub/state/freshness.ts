import { shortHash } from "../../kube/api/names.ts";
import { CRDS } from "../../kube/client/builtin.ts";
import type { Manifest } from "../../kube/meta/objects.ts";
import { pause } from "../../kube/meta/timing.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import { POLICY_CRDS } from "./accidents.ts";
import type { Catalog } from "./catalog.ts";
import type { HubContext } from "./context.ts";

const POLL_MS = 50;

/**
 * Whether the caches are fit to plan from. After a restore they catch up one by one, and a plan from a mixture would
 * first bring back what was lost, and then withdraw it. While a policy CRD is being deleted, its policies vanish.
 */
export class Freshness {
  readonly #hub: HubContext;
  readonly #crds: Informer<Manifest>;
  readonly #caches: readonly { readonly isFollowing: boolean }[];
  #lost: string | undefined;

  constructor(hub: HubContext, catalog: Catalog) {
    this.#hub = hub;
    this.#crds = new Informer(hub.client, CRDS, { log: hub.log, metadataOnly: true });
    const twins = [catalog.propagationPolicies, catalog.overridePolicies, catalog.bindings];
    this.#caches = [
      ...twins.flatMap((each) => [each.cacheFor("any"), each.cacheFor(undefined)]),
      catalog.replicaSchedulingPolicies,
      catalog.customKinds,
      catalog.rollouts,
      catalog.editableKinds,
      this.#crds,
      hub.clusters,
      hub.works,
    ];
  }

  /** Waits until they are, and resolves with the era of the policy CRDs. */
  async waitForSync(): Promise<string> {
    const { signal } = this.#hub.client;
    while (this.#lacksPolicies() || !this.#caches.every(({ isFollowing }) => isFollowing)) {
      await pause(POLL_MS, signal);
      signal.throwIfAborted();
    }
    return shortHash(POLICY_CRDS.map((name) => this.#crds.get(name)?.metadata.uid).join());
  }

  #lacksPolicies(): boolean {
    const isLost = (name: string): boolean =>
      !this.#crds.get(name) || !!this.#crds.get(name)?.metadata.deletionTimestamp;
    const crd = this.#crds.hasSynced ? POLICY_CRDS.find(isLost) : undefined;
    if (crd && crd !== this.#lost)
      this.#hub.log.error({ crd }, "a policy CRD was deleted; nothing is placed until it is back");
    this.#lost = crd;
    return crd !== undefined;
  }
}
