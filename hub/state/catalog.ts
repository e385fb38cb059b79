import { AUTOSCALERS, type FederatedHpa, targetOf } from "../../kube/api/autoscaling.ts";
import { type Binding, boundIdentity, CLUSTER_RESOURCE_BINDINGS, RESOURCE_BINDINGS } from "../../kube/api/binding.ts";
import type { Cluster } from "../../kube/api/cluster.ts";
import type { Content } from "../../kube/api/content.ts";
import { CRON_AUTOSCALERS, type CronFederatedHpa } from "../../kube/api/cron-autoscaling.ts";
import { Finalizer } from "../../kube/api/keys.ts";
import { MULTI_CLUSTER_SERVICES, type MultiClusterService } from "../../kube/api/multi-cluster-service.ts";
import { CLUSTER_OVERRIDE_POLICIES, OVERRIDE_POLICIES, type OverridePolicy } from "../../kube/api/override-policy.ts";
import { PRIORITY_CLASSES, type PriorityClass } from "../../kube/api/priority-class.ts";
import {
  CLUSTER_PROPAGATION_POLICIES,
  PROPAGATION_POLICIES,
  type PropagationPolicy,
} from "../../kube/api/propagation-policy.ts";
import { type FederatedResourceQuota, QUOTAS } from "../../kube/api/quota.ts";
import { REPLICA_SCHEDULING_POLICIES, type ReplicaSchedulingPolicy } from "../../kube/api/replica-scheduling-policy.ts";
import { hashPolicyCrds, POLICY_CRDS } from "../../kube/api/restore.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { compareText, groupKind, type KubeObject, keyOf, nameOfKey } from "../../kube/meta/objects.ts";
import { byNamespace, changedKey, type Indexer, lruCache } from "../../kube/runtime/cache.ts";
import { hasFinalizer } from "../../kube/runtime/finalizers.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import type { BundleEntry } from "../model/bundle.ts";
import { asPolicy } from "../model/multi-cluster-service.ts";
import type { Peer } from "../model/peers.ts";
import type { Clock, HubSnapshot } from "../model/snapshot.ts";
import type { Tenancy } from "../model/tenancy.ts";
import { clusterOf, type WorkEntry } from "../model/work.ts";
import { newestVersion } from "../plan/succession.ts";
import { BundleCache } from "./bundles.ts";
import { EditableKinds } from "./editable-kinds.ts";
import { Estimates } from "./estimates.ts";
import { InterpreterCache } from "./interpreters.ts";
import { Ledger } from "./ledger.ts";
import { PeerIndex } from "./peers.ts";
import { RolloutCache } from "./rollouts.ts";
import { ScopedCaches } from "./scoped-caches.ts";
import type { Uses } from "./state.ts";
import { TenantCache } from "./tenants.ts";
import { byBinding, byHolder, byTemplate, byUse, byWorkloadPlace } from "./work-cache.ts";

type Sources = Uses<
  | "contents"
  | "discovery"
  | "crds"
  | "clusters"
  | "works"
  | "watches"
  | "interpreter"
  | "requiresTenant"
  | "automaticImports"
>;

const MAX_REMEMBERED = 10_000;

const byBoundTemplate: Indexer<Binding> = (binding) => [boundIdentity(binding)];
const bySelectedKind: Indexer<PropagationPolicy> = ({ spec }) => [...new Set(spec.resourceSelectors.map(groupKind))];
const byScaleTarget: Indexer<FederatedHpa | CronFederatedHpa> = (autoscaler) => [targetOf(autoscaler)];
const byRequirer: Indexer<Binding> = ({ spec }) => spec.requiredBy?.map(keyOf) ?? [];

const servicePolicies = new WeakMap<MultiClusterService, PropagationPolicy>();

/** Every plan in the namespace reads it, so it is made once. */
function policyOf(service: MultiClusterService): PropagationPolicy {
  const policy = servicePolicies.get(service) ?? asPolicy(service);
  servicePolicies.set(service, policy);
  return policy;
}

/** The policies and bindings on the hub, from caches. */
export class Catalog implements HubSnapshot {
  readonly propagationPolicies: ScopedCaches<PropagationPolicy>;
  readonly overridePolicies: ScopedCaches<OverridePolicy>;
  readonly replicaSchedulingPolicies: Informer<ReplicaSchedulingPolicy>;
  readonly quotas: Informer<FederatedResourceQuota>;
  readonly ledger: Ledger;
  readonly estimates: Estimates = new Estimates(this);
  readonly autoscalers: Informer<FederatedHpa>;
  readonly cronAutoscalers: Informer<CronFederatedHpa>;
  readonly multiClusterServices: Informer<MultiClusterService>;
  readonly bindings: ScopedCaches<Binding>;
  readonly peers: PeerIndex;
  readonly priorityClasses: Informer<PriorityClass>;
  readonly bundles: BundleCache;
  readonly interpreter: Interpreter;
  readonly interpreters: InterpreterCache;
  readonly editableKinds: EditableKinds;
  readonly rollouts: RolloutCache;
  readonly tenants: TenantCache;
  readonly automaticImports: boolean | undefined;
  /** The leader sets this at the start of each term. */
  term: Omit<Clock, "nowMs"> = { judgingFromMs: 0 };
  /**
   * Stands for the UIDs of the policy CRDs, and changes when one of them is made again. A template's Work keeps the one
   * that it was placed under, so a Work with another may have lost its policy by accident.
   */
  policyCrdsHash = "";
  #lostPolicyCrd: string | undefined;
  readonly #hub: Sources;
  readonly #caches: readonly Pick<Informer<Binding>, "isFollowing" | "synced">[];
  readonly #policiesGoneAfter = lruCache<string>(MAX_REMEMBERED);

  constructor(hub: Sources) {
    this.#hub = hub;
    this.automaticImports = hub.automaticImports;
    this.propagationPolicies = new ScopedCaches(hub, PROPAGATION_POLICIES, CLUSTER_PROPAGATION_POLICIES);
    this.overridePolicies = new ScopedCaches(hub, OVERRIDE_POLICIES, CLUSTER_OVERRIDE_POLICIES);
    this.replicaSchedulingPolicies = new Informer(hub.client, REPLICA_SCHEDULING_POLICIES, {
      log: hub.log,
      watches: hub.watches,
    });
    this.quotas = new Informer(hub.client, QUOTAS, { log: hub.log, watches: hub.watches });
    this.cronAutoscalers = new Informer(hub.client, CRON_AUTOSCALERS, { log: hub.log, watches: hub.watches });
    this.autoscalers = new Informer(hub.client, AUTOSCALERS, { log: hub.log, watches: hub.watches });
    this.multiClusterServices = new Informer(hub.client, MULTI_CLUSTER_SERVICES, {
      log: hub.log,
      watches: hub.watches,
    });
    this.bindings = new ScopedCaches(hub, RESOURCE_BINDINGS, CLUSTER_RESOURCE_BINDINGS);
    this.ledger = new Ledger(hub, this);
    this.peers = new PeerIndex(this.bindings);
    this.priorityClasses = new Informer(hub.client, PRIORITY_CLASSES, { log: hub.log, watches: hub.watches });
    this.bundles = new BundleCache(hub);
    this.rollouts = new RolloutCache(hub);
    this.tenants = new TenantCache(hub);
    this.interpreter = hub.interpreter;
    this.interpreters = new InterpreterCache(hub);
    this.propagationPolicies.subscribe((after, before, inferred) => {
      const key = changedKey(after, before);
      if (after || inferred) this.#policiesGoneAfter.delete(key);
      else this.#policiesGoneAfter.set(key, newestVersion(this.propagationPolicies.list()));
    }, hub.client.signal);
    this.editableKinds = new EditableKinds(hub);
    const { policies, rollouts, revisions } = this.rollouts;
    const scoped = [
      ...this.propagationPolicies.informers,
      ...this.overridePolicies.informers,
      ...this.bindings.informers,
      ...this.bundles.informers,
      ...this.tenants.informers,
      this.priorityClasses,
      this.multiClusterServices,
    ];
    const others = [this.replicaSchedulingPolicies, this.quotas, this.editableKinds.roles, hub.contents, hub.crds];
    this.#caches = [...scoped, ...others, ...policies.informers, ...rollouts.informers, revisions, this.interpreters];
    this.#hub.crds.subscribe(() => this.#checkPolicyCrds(), hub.client.signal);
  }

  /** Also false while a policy CRD is missing or being deleted: its policies vanish, though nobody deleted them. */
  get isFollowing(): boolean {
    return this.policyCrdsHash !== "" && !this.#lostPolicyCrd && this.#caches.every((cache) => cache.isFollowing);
  }

  #checkPolicyCrds(): void {
    const crds = POLICY_CRDS.map((name) => this.#hub.crds.get(name)?.metadata);
    const crd = POLICY_CRDS.find((_, index) => !crds[index] || crds[index].deletionTimestamp);
    if (!crd) this.policyCrdsHash = hashPolicyCrds((name) => this.#hub.crds.get(name)?.metadata.uid);
    else if (crd !== this.#lostPolicyCrd)
      this.#hub.log.error({ crd }, "a policy CRD was deleted; nothing is placed until it is back");
    this.#lostPolicyCrd = crd;
  }

  async synced(): Promise<void> {
    await Promise.all([...this.#caches, this.autoscalers, this.cronAutoscalers].map((cache) => cache.synced()));
  }

  clock(): Clock {
    return { nowMs: Date.now(), ...this.term };
  }

  clusters(): Cluster[] {
    return this.#hub.clusters.list();
  }

  cluster(name: string): Cluster | undefined {
    return this.#hub.clusters.get(name);
  }

  policies(namespace: string | undefined): PropagationPolicy[] {
    const ofServices = this.multiClusterServices.find(byNamespace, namespace ?? "").map(policyOf);
    return [...this.propagationPolicies.reaching(namespace), ...ofServices];
  }

  /** The policies whose authors may mean this object. For a cluster-scoped one, they include some that cannot reach it. */
  policiesAimedAt(object: KubeObject): PropagationPolicy[] {
    const { namespace } = object.metadata;
    return namespace ? this.policies(namespace) : this.propagationPolicies.find(bySelectedKind, groupKind(object));
  }

  policyGoneAfter(key: string): string | undefined {
    return this.#policiesGoneAfter.get(key);
  }

  overrides(namespace: string | undefined): OverridePolicy[] {
    return this.overridePolicies.reaching(namespace);
  }

  replicaPolicies(namespace: string | undefined): ReplicaSchedulingPolicy[] {
    return this.replicaSchedulingPolicies.find(byNamespace, namespace ?? "");
  }

  tenancyOf(namespace: string | undefined): Tenancy {
    return this.tenants.tenancyOf(namespace);
  }

  isEditable(type: { apiVersion: string; kind: string }): boolean {
    return this.editableKinds.isEditable(type);
  }

  content(owner: string, hash: string): Content | undefined {
    return this.#hub.contents.get(owner, hash);
  }

  bundle(identity: string): BundleEntry | undefined {
    return this.bundles.get(identity);
  }

  binding(key: string): Binding | undefined {
    return this.bindings.cacheFor(nameOfKey(key).namespace).get(key);
  }

  /**
   * Bindings are found by their template, never by their name, which may have been taken. Of several, one that waits
   * for us to let it go comes first, and then the oldest.
   */
  bindingOf(identity: string): Binding | undefined {
    const rank = ({ metadata }: Binding): string =>
      `${metadata.deletionTimestamp ? 0 : 1} ${metadata.creationTimestamp} ${metadata.name}`;
    return this.bindings
      .find(byBoundTemplate, identity)
      .filter((binding) => !binding.metadata.deletionTimestamp || hasFinalizer(binding, Finalizer.binding))
      .sort((a, b) => compareText(rank(a), rank(b)))[0];
  }

  peersIn(key: string): Peer[] {
    return this.peers.membersOf(key);
  }

  priorityOf(className: string): number | undefined {
    const found = this.priorityClasses.get(className);
    return found && (found.value ?? 0);
  }

  /** The bindings that list this one in `requiredBy`. */
  requiredFor(key: string): Binding[] {
    return this.bindings.find(byRequirer, key);
  }

  /** The CronFederatedHPAs that name this template or FederatedHPA. */
  cronAutoscalersOf(identity: string): CronFederatedHpa[] {
    return this.cronAutoscalers.find(byScaleTarget, identity);
  }

  /** The FederatedHPAs that name this template. */
  autoscalersOf(identity: string): FederatedHpa[] {
    return this.autoscalers.find(byScaleTarget, identity);
  }

  worksOf(identity: string): Map<string, WorkEntry> {
    return new Map(this.#hub.works.find(byTemplate, identity).map((work) => [clusterOf(work), work]));
  }

  worksUsing(identity: string): WorkEntry[] {
    return this.#hub.works.find(byUse, identity);
  }

  worksInside(holder: string): WorkEntry[] {
    return this.#hub.works.find(byHolder, holder);
  }

  workloadsIn(cluster: string, namespace = ""): WorkEntry[] {
    return this.#hub.works.find(byWorkloadPlace, `${cluster}/${namespace}`);
  }

  worksOfBinding(key: string): WorkEntry[] {
    return this.#hub.works.find(byBinding, key);
  }
}
