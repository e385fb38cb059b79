import { HUB_NAMESPACE } from "../kube/api/keys.ts";
import { shortHash } from "../kube/api/names.ts";
import { LEADER_LEASE } from "../kube/api/restore.ts";
import type { KubeClient } from "../kube/client/client.ts";
import { aborted, pause } from "../kube/meta/timing.ts";
import { Election } from "../kube/runtime/lease.ts";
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
import { abilitiesOf, FOLLOWER_LEASE_PREFIX } from "./state/replicas.ts";
import { type HubState, type Io, startTemplateState, type TemplateState } from "./state/state.ts";
import { FOLLOWER_DELAY_MS } from "./timings.ts";

type Hub = Io & HubState;

type LeadershipOptions = AutoscalingOptions & ServiceOptions & FailoverOptions & { readonly leaseDurationMs: number };

/** Runs the controllers while this replica leads. Leading or not, it renews exactly one Lease, as its sign of life. */
export class Leadership {
  isLeading = false;
  readonly #hub: Hub;
  readonly #lasting: KubeClient;
  readonly #options: LeadershipOptions;
  #propagator: Propagator | undefined;

  /** `lasting` outlives the hub's own client, so that Leases can be handed back. */
  constructor(hub: Hub, lasting: KubeClient, options: LeadershipOptions) {
    this.#hub = hub;
    this.#lasting = lasting;
    this.#options = options;
  }

  /** Whether templates are waiting to be turned into Works. */
  isDelivering(): boolean {
    return this.#propagator?.hasBacklog ?? false;
  }

  async run(): Promise<void> {
    trackFleet(this.#hub);
    trackAutoscalers(() => this.#hub.catalog?.autoscalers.list() ?? []);
    trackQuotas(() => this.#hub.catalog?.quotas.list() ?? []);
    let stopFollowing = this.#follow();
    const listedMs = performance.now();
    await this.#election(LEADER_LEASE.name).run(async (term, fence) => {
      const hub = { ...this.#hub, client: fence(this.#hub.client.until(term)) };
      await stopFollowing();
      try {
        // From a cache that lacks the last leader's writes, the controllers would undo them. At the start it is new.
        if (performance.now() > listedMs + FOLLOWER_DELAY_MS) await hub.caches.catchUp(hub.client.signal);
        leader.set(1);
        this.isLeading = true;
        await this.#lead(hub);
      } finally {
        leader.set(0);
        this.isLeading = false;
        this.#propagator = undefined;
        stopFollowing = this.#follow();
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

  #follow(): () => Promise<void> {
    const stop = new AbortController();
    const signal = AbortSignal.any([stop.signal, this.#hub.client.signal]);
    const own = this.#election(FOLLOWER_LEASE_PREFIX + shortHash(this.#hub.replica));
    const following = pause(FOLLOWER_DELAY_MS, signal).then(() => own.run(aborted, signal));
    return () => {
      stop.abort();
      return following;
    };
  }

  #election(name: string): Election {
    const { replica: identity, log } = this.#hub;
    const lease = { namespace: HUB_NAMESPACE, name };
    const [annotations, durationMs] = [abilitiesOf(identity), this.#options.leaseDurationMs];
    return new Election(this.#lasting, { lease, identity, annotations, log, durationMs });
  }
}
