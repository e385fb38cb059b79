import { Propagator } from "../../../hub/controllers/propagation/propagator.ts";
import { runQuotaController } from "../../../hub/controllers/quotas/controller.ts";
import { runServiceController } from "../../../hub/controllers/services/controller.ts";
import { runMultiClusterServiceController } from "../../../hub/controllers/services/multi-cluster-controller.ts";
import { runStatusController } from "../../../hub/controllers/status/controller.ts";
import { runTenantController } from "../../../hub/controllers/tenants/controller.ts";
import { runWithdrawalController } from "../../../hub/controllers/withdrawals/controller.ts";
import type { Catalog } from "../../../hub/state/catalog.ts";
import { startTemplateState, type Uses } from "../../../hub/state/state.ts";
import { AUTOSCALERS } from "../../../kube/api/autoscaling.ts";
import { CLUSTER_RESOURCE_BINDINGS, RESOURCE_BINDINGS } from "../../../kube/api/binding.ts";
import { BUNDLES, CLUSTER_BUNDLES } from "../../../kube/api/bundle.ts";
import { CRON_AUTOSCALERS } from "../../../kube/api/cron-autoscaling.ts";
import { CUSTOMIZATIONS } from "../../../kube/api/customization.ts";
import { HUB_NAMESPACE } from "../../../kube/api/keys.ts";
import { KIND_RULES } from "../../../kube/api/kind-rule.ts";
import { MULTI_CLUSTER_SERVICES } from "../../../kube/api/multi-cluster-service.ts";
import { CLUSTER_OVERRIDE_POLICIES, OVERRIDE_POLICIES } from "../../../kube/api/override-policy.ts";
import { PRIORITY_CLASSES } from "../../../kube/api/priority-class.ts";
import { CLUSTER_PROPAGATION_POLICIES, PROPAGATION_POLICIES } from "../../../kube/api/propagation-policy.ts";
import { QUOTAS } from "../../../kube/api/quota.ts";
import { REPLICA_SCHEDULING_POLICIES } from "../../../kube/api/replica-scheduling-policy.ts";
import { CLUSTER_ROLLOUT_POLICIES, CLUSTER_ROLLOUTS, ROLLOUT_POLICIES, ROLLOUTS } from "../../../kube/api/rollout.ts";
import { TENANTS } from "../../../kube/api/tenant.ts";
import { CLAIMS, CLUSTER_ROLES, CONFIG_MAPS, NAMESPACES, SECRETS } from "../../../kube/client/builtin.ts";
import type { KubeClient } from "../../../kube/client/client.ts";
import { furnishHub, HUB_KINDS, startHub } from "../hub.ts";
import { nameOf } from "../manifests.ts";
import { bindClaims, collectGarbage, furnishNamespaces, runNamespaces } from "../memory/controllers.ts";
import { rollOutDeployments } from "../memory/deployments.ts";
import { DEPLOYMENTS, SERVICE_KINDS } from "../memory/kinds.ts";
import { AGENT_NAMESPACE, memoryMember } from "../memory/member.ts";
import { MemoryObjects } from "../memory/objects.ts";
import { Network } from "../network.ts";
import { Process } from "../process.ts";
import type { Random } from "../random.ts";
import type { Trace } from "../trace.ts";
import { Surroundings } from "../weather.ts";
import { Oracle } from "./oracle.ts";
import { isApp, mountsOf } from "./templates.ts";

const KINDS = [
  ...HUB_KINDS,
  ...[PROPAGATION_POLICIES, CLUSTER_PROPAGATION_POLICIES, OVERRIDE_POLICIES, CLUSTER_OVERRIDE_POLICIES],
  ...[REPLICA_SCHEDULING_POLICIES, QUOTAS, RESOURCE_BINDINGS, CLUSTER_RESOURCE_BINDINGS],
  ...[ROLLOUT_POLICIES, CLUSTER_ROLLOUT_POLICIES, ROLLOUTS, CLUSTER_ROLLOUTS],
  ...[BUNDLES, CLUSTER_BUNDLES],
  AUTOSCALERS,
  CRON_AUTOSCALERS,
  MULTI_CLUSTER_SERVICES,
  PRIORITY_CLASSES,
  ...[TENANTS, KIND_RULES, CUSTOMIZATIONS],
  ...[DEPLOYMENTS, CONFIG_MAPS, CLAIMS, CLUSTER_ROLES],
];
const RECONNECT_GRACE_MS = 5_000;
const SERVICE_OPTIONS = { endpointGraceMs: 300_000 };

interface Extras {
  /** With these, members report their capacity, and each runs only so many replicas of a Deployment. */
  readonly slots?: ReadonlyMap<string, number>;
  /** The hub imports Services by itself, and the members may export their own. */
  readonly hasServices?: boolean;
}

export interface Member {
  readonly name: string;
  readonly objects: MemoryObjects;
  readonly network: Network;
  readonly agent: Process;
}

/** The rule of the stock role `edit`, as far as it concerns the kinds that are served. */
const EDIT_RULE = {
  apiGroups: ["", "apps"],
  resources: [DEPLOYMENTS, CONFIG_MAPS, CLAIMS, SECRETS].map(({ plural }) => plural),
  verbs: ["create", "delete", "patch", "update"],
};

/** A hub that places templates, and two or three members, joined and running. */
export class World extends Surroundings {
  readonly clusters: readonly [string, ...string[]];
  /** Whether every policy for workloads says `purgeMode: Directly`. */
  readonly purgesDirectly: boolean;
  readonly withdrawalLimit: number;
  /** Whether the second Bundle depends on the first. */
  chainsBundles = false;
  readonly hubObjects: MemoryObjects;
  readonly members: readonly Member[];
  readonly oracle: Oracle;
  readonly hub: Process;
  readonly processes: readonly Process[];
  /** What the hub last ran with. Only `towline confirm` may use it. */
  leader: Uses<"clusters" | "works" | "catalog" | "interpreter"> | undefined;
  /** When anything that an API server stores last changed. */
  changedAtMs = 0;
  /** The names of the templates and policies that have existed at any time. */
  readonly everWritten = new Set<string>();
  /** As `app/object`, what any version of each workload has mounted, by its template or by an override. */
  readonly everMounted = new Set<string>();
  /** The templates that have, since the last rest, had their binding deleted, and those that have had no policy. */
  readonly lately = { unbound: new Set<string>(), unselected: new Set<string>() };
  /** How to take back each edit to a policy, the latest last. */
  readonly undos: (() => void)[] = [];
  readonly #hasServices: boolean;

  constructor(random: Random, trace?: Trace, { slots, hasServices = false }: Extras = {}) {
    super(random, trace);
    this.#hasServices = hasServices;
    this.hubObjects = new MemoryObjects("hub", hasServices ? [...KINDS, ...SERVICE_KINDS] : KINDS);
    this.clusters = random.chance(0.3) ? ["east", "west", "north"] : ["east", "west"];
    this.purgesDirectly = random.chance(0.1);
    this.withdrawalLimit = random.pick([1, 2, 20]);
    this.#runKubernetes(this.hubObjects);
    furnishHub(this.hubObjects, this.clusters);
    for (const name of ["default", HUB_NAMESPACE]) this.hubObjects.install(NAMESPACES, name);
    this.hubObjects.install(CLUSTER_ROLES, "edit", { rules: [EDIT_RULE] });
    this.members = this.clusters.map((name) => this.#join(name, slots?.get(name)));
    this.oracle = new Oracle(this);
    this.hub = new Process("hub", this, this.hubObjects, (client) => this.#startHub(client));
    this.processes = [this.hub, ...this.members.map(({ agent }) => agent)];
  }

  #runKubernetes(objects: MemoryObjects): void {
    runNamespaces(objects, () => this.random.delayMs(1_000));
    collectGarbage(objects, () => this.random.delayMs(1_000));
    objects.listeners.add(({ after }) => {
      this.changedAtMs = Date.now();
      if (after && isApp(after)) for (const name of mountsOf(after)) this.everMounted.add(`${nameOf(after)}/${name}`);
    });
  }

  #join(name: string, slots: number | undefined): Member {
    const objects = memoryMember(name, this.#hasServices);
    this.#runKubernetes(objects);
    objects.install(NAMESPACES, AGENT_NAMESPACE);
    furnishNamespaces(objects, () => this.random.delayMs(100));
    bindClaims(objects, () => this.random.delayMs(1_000));
    rollOutDeployments(objects, () => this.random.delayMs(5_000), slots);
    const network = new Network(this, name, name);
    return {
      name,
      objects,
      network,
      agent: new Process(name, this, objects, (client) => network.startAgent(client, slots !== undefined)),
    };
  }

  /** Wires the leader's controllers as hub/leadership.ts does. */
  async #startHub(client: KubeClient): Promise<{ running: Promise<unknown> }> {
    const networks = this.members.map(({ network }) => network);
    const { hub, running } = await startHub(client, networks, {
      keepsTemplates: true,
      withdrawalLimit: this.withdrawalLimit,
      automaticImports: this.#hasServices,
    });
    const state = { ...hub, ...startTemplateState(hub, hub.catalog as Catalog) };
    state.catalog.term = { leadingSinceMs: Date.now(), judgingFromMs: Date.now() + RECONNECT_GRACE_MS };
    this.leader = state;
    const controllers = [
      runStatusController(state),
      runTenantController(state),
      new Propagator(state).run(),
      runWithdrawalController(state),
      runQuotaController(state),
    ];
    if (this.#hasServices)
      controllers.push(
        runServiceController(state, SERVICE_OPTIONS),
        runMultiClusterServiceController(state, SERVICE_OPTIONS),
      );
    return { running: Promise.all([running, ...controllers]) };
  }
}
