import { HUB_NAMESPACE } from "../kube/api/keys.ts";
import { shortHash } from "../kube/api/names.ts";
import { LEADER_LEASE } from "../kube/api/restore.ts";
import type { KubeClient } from "../kube/client/client.ts";
import type { StringMap } from "../kube/meta/objects.ts";
import { aborted, pause, unlessAborted } from "../kube/meta/timing.ts";
import { Election, type ElectionOptions } from "../kube/runtime/lease.ts";
import { type AutoscalingOptions, runAutoscalingController } from "./controllers/autoscaling/controller.ts";
import { trackAutoscalers } from "./controllers/autoscaling/metrics.ts";
import { runTokenSweeper } from "./controllers/clusters/join.ts";
import { runClusterLifecycle } from "./controllers/clusters/lifecycle.ts";
import { runClusterMonitor } from "./controllers/clusters/monitor.ts";
import { runContentCollector } from "./controllers/contents/controller.ts";
import { runCronController } from "./controllers/cron/controller.ts";
import { runFooController } from "./controllers/foo/controller.ts";
import { runInterpreterController } from "./controllers/interpreters/controller.ts";
import { Propagator } from "./controllers/propagation/propagator.ts";
import { runQuotaController } from "./controllers/quotas/controller.ts";
import { trackQuotas } from "./controllers/quotas/metrics.ts";
import { runRebalancerController } from "./controllers/rebalancers/controller.ts";
import { runServiceController, type ServiceOptions } from "./controllers/services/controller.ts";
import { runMultiClusterServiceController } from "./controllers/services/multi-cluster-controller.ts";
import { reportPodRanges } from "./controllers/services/pod-ranges.ts";
import { runStatusController } from "./controllers/status/controller.ts";
import { type FailoverOptions, runTaintController } from "./controllers/taints/controller.ts";
import { runTenantController } from "./controllers/tenants/controller.ts";
import { runWithdrawalController } from "./controllers/withdrawals/controller.ts";
import { runWorkFinalizers } from "./controllers/work-finalizers/controller.ts";
import { leader, trackFleet } from "./state/metrics.ts";
import { addressIn, annotationsOf, FOLLOWER_LEASE_PREFIX } from "./state/replicas.ts";
import { type HubState, type Io, startTemplateState, type TemplateState } from "./state/state.ts";
import { FOLLOWER_DELAY_MS, UNRENEWED_TERM_MS } from "./timings.ts";

type Hub = Io & HubState;

type LeadershipOptions = AutoscalingOptions & ServiceOptions & FailoverOptions & { readonly leaseDurationMs: number };

/**
 * Runs the controllers while this replica leads. Leading or not, it renews exactly one Lease, as its sign of life. It
 * caches all Works from its start, and from the start of each term, until it sees a rival at work.
 */
export class Leadership {
  isLeading = false;
  readonly #hub: Hub;
  readonly #lasting: KubeClient;
  readonly #options: LeadershipOptions;
  #propagator: Propagator | undefined;
  #contest: Election | undefined;
  /** Ends this replica's hold on all Works. */
  #allWorks = new AbortController();

  /** `lasting` outlives the hub's own client, so that Leases can be handed back. */
  constructor(hub: Hub, lasting: KubeClient, options: LeadershipOptions) {
    this.#hub = hub;
    this.#lasting = lasting;
    this.#options = options;
    void hub.works.hold(undefined, this.#allWorks.signal);
  }

  /** Whether templates are waiting to be turned into Works. */
  isDelivering(): boolean {
    return this.#propagator?.hasBacklog ?? false;
  }

  /** Undefined unless another replica leads, and takes calls that are passed on. */
  get leaderAddress(): string | undefined {
    const lease = this.#contest?.rivalsLease;
    return lease && addressIn(lease);
  }

  /** `address` is where the other replicas reach this one. */
  async run(address: string): Promise<void> {
    trackFleet(this.#hub);
    trackAutoscalers(() => this.#hub.catalog?.autoscalers.list() ?? []);
    trackQuotas(() => this.#hub.catalog?.quotas.list() ?? []);
    const annotations = annotationsOf(this.#hub.replica, address);
    let stopFollowing = this.#follow(annotations);
    const listedMs = performance.now();
    let isInTerm = false;
    this.#contest = this.#election(LEADER_LEASE.name, {
      annotations,
      // The controllers of a term that was just lost may still be reading.
      onRival: (isAtWork) => isAtWork && !isInTerm && this.#allWorks.abort(),
    });
    await this.#contest.run(async (term, fence) => {
      const hub = { ...this.#hub, client: fence(this.#hub.client.until(term)) };
      isInTerm = true;
      await stopFollowing();
      try {
        if (this.#allWorks.signal.aborted) this.#allWorks = new AbortController();
        const loaded = await unlessAborted(hub.works.hold(undefined, this.#allWorks.signal), term);
        // From a cache that lacks the last leader's writes, the controllers would undo them. At the start it is new.
        if (!loaded && performance.now() > listedMs + FOLLOWER_DELAY_MS) await hub.caches.catchUp(hub.client.signal);
        leader.set(1);
        this.isLeading = true;
        await this.#lead(hub);
      } finally {
        leader.set(0);
        [isInTerm, this.isLeading] = [false, false];
        this.#propagator = undefined;
        stopFollowing = this.#follow(annotations);
      }
    }, this.#hub.client.signal);
    await stopFollowing();
  }

  async #lead(hub: Hub): Promise<void> {
    const templateState = hub.catalog && startTemplateState(hub, hub.catalog);
    const propagate = (state: Hub & TemplateState): Promise<unknown> => {
      state.catalog.term = { leadingSinceMs: Date.now(), judgingFromMs: Date.now() + this.#options.reconnectGraceMs };
      const propagator = new Propagator(state);
      this.#propagator = propagator;
      return Promise.all([
        runStatusController(state),
        runTenantController(state),
        runCronController(state),
        runRebalancerController(state),
        runQuotaController(state),
        runMultiClusterServiceController(state, this.#options),
        runInterpreterController(state),
        runAutoscalingController(state, this.#options),
        propagator.run(),
      ]);
    };
    reportPodRanges(hub);
    await Promise.all([
      runClusterLifecycle(hub),
      runClusterMonitor(hub),
      runTaintController(hub, this.#options),
      runTokenSweeper(hub),
      runWorkFinalizers(hub),
      runContentCollector(hub),
      runFooController(hub),
      runServiceController(hub, this.#options),
      runWithdrawalController({ ...hub, ...templateState }),
      templateState && propagate({ ...hub, ...templateState }),
    ]);
  }

  #follow(annotations: StringMap): () => Promise<void> {
    const stop = new AbortController();
    const signal = AbortSignal.any([stop.signal, this.#hub.client.signal]);
    const own = this.#election(FOLLOWER_LEASE_PREFIX + shortHash(this.#hub.replica), { annotations });
    const following = pause(FOLLOWER_DELAY_MS, signal).then(() => own.run(aborted, signal));
    return () => {
      stop.abort();
      return following;
    };
  }

  #election(name: string, options: Pick<ElectionOptions, "annotations" | "onRival">): Election {
    const { replica: identity, log } = this.#hub;
    const lease = { namespace: HUB_NAMESPACE, name };
    const timings = { durationMs: this.#options.leaseDurationMs, patienceMs: UNRENEWED_TERM_MS };
    return new Election(this.#lasting, { lease, identity, log, ...timings, ...options });
  }
}
