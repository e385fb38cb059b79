import { bundleTermsOf } from "../../hub/model/bundle.ts";
import { asPolicy } from "../../hub/model/multi-cluster-service.ts";
import { groupKeys } from "../../hub/model/peers.ts";
import { type Departure, isCounted, mergeRemoval, removalOf } from "../../hub/model/removal.ts";
import type { HubSnapshot, RolloutRecords } from "../../hub/model/snapshot.ts";
import { toTemplate } from "../../hub/model/template.ts";
import { tenancyFrom } from "../../hub/model/tenancy.ts";
import { allUses, clusterOf, specOf, templateOf, type WorkEntry, workloadNamespaces } from "../../hub/model/work.ts";
import type { Plan } from "../../hub/plan/model.ts";
import { planTemplate } from "../../hub/plan/plan.ts";
import { departuresOf } from "../../hub/plan/withdraw.ts";
import { howItStays, judge } from "../../hub/state/gate.ts";
import { boundIdentity } from "../../kube/api/binding.ts";
import { BUNDLES, CLUSTER_BUNDLES } from "../../kube/api/bundle.ts";
import type { Content } from "../../kube/api/content.ts";
import { Annotation, executionNamespace } from "../../kube/api/keys.ts";
import { manifestsIn } from "../../kube/api/work.ts";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { timestamp } from "../../kube/meta/conditions.ts";
import { canonicalJson } from "../../kube/meta/json.ts";
import { identityOf, keyOf, refOf, splitApiVersion, splitIdentity } from "../../kube/meta/objects.ts";
import { APIS, cluster, workEntry } from "./hub-objects.ts";
import type { Json } from "./server.ts";

const idOf = (object: Json): string => identityOf(refOf(object));
const identifierOf = (object: Json): Json => ({ ...refOf(object), ...splitApiVersion(object.apiVersion) });
/** As an API server stores it: a copy, without the keys that are undefined. */
const stored = (value: Json): Json => JSON.parse(JSON.stringify(value));

/**
 * A hub in memory, for the planner's tests. It stores what a plan asks for, as the propagation controller does. Members
 * say nothing until `report`, a counted withdrawal is held until `confirm`, and a Work that is removed goes at once.
 */
export class MemoryHub implements HubSnapshot {
  nowMs = Date.parse("2030-01-01T00:00:00Z");
  /** What has left, as in "web a PolicyChanged deleted". */
  readonly removed: string[] = [];
  readonly #objects = new Map<string, Map<string, Json>>();
  readonly #bindings = new Map<string, Json>();
  readonly #works = new Map<string, Map<string, WorkEntry>>();
  readonly #rollouts = new Map<string, Json>();
  readonly #versions = new Map<string, Json[]>();
  #version = 0;

  readonly rollouts: RolloutRecords = {
    policiesIn: (namespace) => this.#reaching(namespace, "RolloutPolicy", "ClusterRolloutPolicy"),
    rolloutOf: (identity) => this.#rollouts.get(identity),
    revisionsOf: (identity) => this.#rollouts.get(identity)?.revisions ?? this.#versions.get(identity) ?? [],
  };

  /** It starts with the clusters a, b and c. */
  constructor(...objects: Json[]) {
    this.apply(cluster("a"), cluster("b"), cluster("c"), ...objects);
  }

  clock = () => ({ nowMs: this.nowMs, judgingFromMs: 0 });
  clusters = () => this.#reaching(undefined, "Cluster");
  cluster = (name: string) => this.#objects.get("Cluster")?.get(name);
  policies = (namespace?: string) => [
    ...this.#reaching(namespace, "PropagationPolicy", "ClusterPropagationPolicy"),
    ...this.#reaching(namespace, "MultiClusterService").map(asPolicy),
  ];
  policyGoneAfter = () => undefined;
  overrides = (namespace?: string) => this.#reaching(namespace, "OverridePolicy", "ClusterOverridePolicy");
  replicaPolicies = (namespace?: string) => this.#reaching(namespace, "ReplicaSchedulingPolicy");
  readonly interpreter = new Interpreter();
  /** By owner and hash, with a space between them. */
  readonly contents = new Map<string, Content>();
  content = (owner: string, hash: string) => this.contents.get(`${owner} ${hash}`);
  bundle = (identity: string) => {
    const { groupKind: kind, key } = splitIdentity(identity);
    const object = this.#objects.get(kind.split(".")[0] ?? "")?.get(key);
    if (!object) return undefined;
    const { content, dependsOn = [] } = bundleTermsOf(this.template(object));
    return { metadata: object.metadata, identity, content, dependsOn };
  };
  requiresTenant = false;
  tenancyOf = (namespace?: string) =>
    tenancyFrom(
      { tenants: this.#reaching(undefined, "Tenant"), records: [], isRequired: this.requiresTenant },
      namespace,
      this.#objects.get("Namespace")?.get(namespace ?? "")?.metadata ?? { name: namespace },
    );
  isEditable = () => true;
  binding = (key: string) => this.#bindings.get(key);
  bindingOf = (identity: string) => this.#bindings.values().find((each) => boundIdentity(each) === identity);
  peersIn = (key: string) =>
    [...this.#bindings.values()]
      .filter(({ metadata, spec }) => groupKeys(metadata.namespace, spec).includes(key))
      .map((binding) => ({ identity: boundIdentity(binding), spec: binding.spec }));
  priorityOf = (name: string) => this.#objects.get("PriorityClass")?.get(name)?.value;
  worksOf = (identity: string) => new Map(this.#works.get(identity));
  worksUsing = (identity: string) => this.#allWorks().filter((work) => allUses(work).includes(identity));
  worksInside = (holder: string) => this.#allWorks().filter((work) => work.livesIn.includes(holder));
  workloadsIn = (cluster: string, namespace?: string) =>
    this.#allWorks().filter(
      (work) => clusterOf(work) === cluster && workloadNamespaces(work).some((each) => each === (namespace ?? each)),
    );

  /** Creates or replaces templates, policies and Clusters. Each write takes a minute. */
  apply(...objects: Json[]): this {
    this.nowMs += 60_000;
    for (const object of objects) {
      const metadata = { ...object.metadata, uid: idOf(object), resourceVersion: String(++this.#version) };
      const ofKind = this.#objects.get(object.kind) ?? new Map();
      this.#objects.set(object.kind, ofKind.set(keyOf(metadata), stored({ ...object, metadata })));
    }
    return this;
  }

  /** Deletes a policy. */
  delete({ kind, metadata }: Json): this {
    this.#objects.get(kind)?.delete(keyOf(metadata));
    return this;
  }

  loseBinding(object: Json): this {
    const binding = this.bindingOf(idOf(object));
    if (binding) this.#bindings.delete(keyOf(binding.metadata));
    return this;
  }

  template({ kind, metadata }: Json) {
    return toTemplate(this.interpreter, stored(this.#objects.get(kind)?.get(keyOf(metadata))));
  }

  plan(object: Json): Plan {
    return planTemplate(this, this.template(object));
  }

  /** The clusters in which the template has a Work. */
  where(object: Json): string[] {
    return [...this.worksOf(idOf(object)).keys()].sort();
  }

  /** The members of these clusters, or of all, say that they have applied their Works. */
  report(health = "Healthy", ...clusters: string[]): this {
    for (const work of this.#allWorks()) {
      if (clusters.length > 0 && !clusters.includes(clusterOf(work))) continue;
      const conditions = [{ type: "Applied", status: "True", observedGeneration: work.metadata.generation }];
      if (work.content) {
        const tally = {
          healthy: 0,
          progressing: 0,
          unhealthy: 0,
          unknown: 0,
          [health.toLowerCase()]: work.objects?.length,
        };
        this.#put({ ...work, status: { conditions, tally } as Json });
        continue;
      }
      const identifier = identifierOf(manifestsIn(specOf(work))[0]);
      this.#put({ ...work, status: { conditions, manifestStatuses: [{ identifier, health }] } as Json });
    }
    return this;
  }

  /** The member of this cluster reports the status of its copy. */
  reportStatus(object: Json, cluster: string, status: Json): this {
    const work = this.worksOf(idOf(object)).get(cluster) as WorkEntry;
    const identifier = identifierOf(object);
    const conditions = [{ type: "Applied", status: "True", observedGeneration: work.metadata.generation }];
    this.#put({
      ...work,
      status: { conditions, manifestStatuses: [{ identifier, health: "Healthy", status }] } as Json,
    });
    return this;
  }

  /** Sets the controls of a workload's rollout, for its present revision. */
  steer(object: Json, controls: Json): this {
    const rollout = this.#rollouts.get(idOf(object));
    rollout.spec = { revision: rollout.status.revision, ...controls };
    return this;
  }

  confirm(): this {
    for (const work of this.#allWorks()) {
      const removal = removalOf(work);
      if (removal?.state === "Held")
        this.#annotate(work, { [Annotation.removal]: canonicalJson({ ...removal, state: "Confirmed" }) });
    }
    return this;
  }

  /** All that plans have stored, as text. */
  state(): string {
    const rollouts = [...this.#rollouts].map(([identity, { status }]) => [identity, status]);
    return JSON.stringify([
      [...this.#bindings],
      this.#allWorks(),
      rollouts,
      [...this.#versions.values()].flat().map(({ hash }) => hash),
    ]);
  }

  /** Reconciles every template until nothing changes. */
  settle(): this {
    const kinds = [...APIS.flatMap(({ resources }) => resources), BUNDLES, CLUSTER_BUNDLES];
    const templates = kinds.flatMap(({ kind }) => [...(this.#objects.get(kind)?.values() ?? [])]);
    for (let round = 0, before = this.state(); round < 10; round++) {
      for (const template of templates) this.reconcile(template);
      const after = this.state();
      if (after === before) return this;
      before = after;
    }
    throw new Error("the plans do not settle");
  }

  /** Carries out one plan. */
  reconcile(object: Json, plan: Plan = this.plan(object)): this {
    const template = this.template(object);
    const { identity } = template;
    const departures = departuresOf(this, template, plan);
    if (plan.binding) {
      const { namespace, name, spec } = plan.binding;
      const annotations = { ...this.bindingOf(identity)?.metadata.annotations, ...plan.binding.annotations };
      const binding = { metadata: { namespace, name, annotations }, spec, status: { conditions: plan.conditions } };
      this.#bindings.set(keyOf(plan.binding), stored(binding));
    } else {
      this.loseBinding(object);
    }
    if (plan.action === "sync") {
      if (template.inline) this.contents.set(`${identity} ${template.inline.hash}`, template.inline);
      if (!plan.rollout) this.#rollouts.delete(identity);
      if (plan.rollout?.record) {
        const { status, drafts } = plan.rollout.record;
        const revisions = new Map(
          [...this.rollouts.revisionsOf(identity), ...drafts].map((each) => [each.number, each]),
        );
        const { metadata } = template;
        this.#rollouts.set(identity, {
          metadata,
          spec: this.#rollouts.get(identity)?.spec ?? {},
          status: stored(status),
          revisions: [...revisions.values()],
        });
      }
      const all = [this.#versions.get(identity) ?? [], plan.versions?.drafts ?? []].flat();
      const versions = [...new Map(all.map((each) => [each.number, each])).values()];
      this.#versions.set(
        identity,
        versions.filter(({ number }) => plan.versions && !plan.versions.obsolete.includes(number)),
      );
      for (const [name, draft] of plan.works) {
        const blocked = plan.deferred?.get(name);
        this.#write(identity, name, blocked ? { blocked } : draft);
      }
    }
    for (const departure of departures) this.#passGate(template.metadata.name, departure);
    return this;
  }

  #write(identity: string, name: string, draft: Json): void {
    const old = this.#works.get(identity)?.get(name);
    const wanted = { ...draft.annotations, [Annotation.removal]: undefined };
    if (this.cluster(name)?.metadata.deletionTimestamp) return;
    if (draft.blocked) {
      if (old) this.#annotate(old, wanted);
      return;
    }
    const metadata = {
      namespace: executionNamespace(name),
      name: identity,
      creationTimestamp: old?.metadata.creationTimestamp ?? timestamp(new Date(this.nowMs)),
      generation: (old?.metadata.generation ?? 0) + Number(old?.specHash !== draft.specHash),
      labels: draft.labels,
      annotations: { ...old?.metadata.annotations, ...wanted },
    };
    const content = this.content(identity, draft.spec.workload?.content?.hash);
    this.#put(workEntry(stored(draft.spec), stored(metadata), old?.status, content));
  }

  #passGate(name: string, planned: Departure): void {
    const { work } = planned;
    const removal = mergeRemoval(planned.removal, removalOf(work), timestamp(new Date(this.nowMs)));
    if (judge({ ...planned, removal }, false) === "remove") {
      this.#works.get(templateOf(work) ?? "")?.delete(clusterOf(work));
      this.removed.push(
        `${name} ${clusterOf(work)} ${removal.reason} ${howItStays(this.interpreter, planned) ?? "deleted"}`,
      );
    } else {
      const state = removal.state ?? (isCounted(removal) ? "Held" : undefined);
      this.#annotate(work, { [Annotation.removal]: canonicalJson({ ...removal, state }) });
    }
  }

  #annotate(work: WorkEntry, changes: Json): void {
    const annotations = stored({ ...work.metadata.annotations, ...changes });
    this.#put({ ...work, metadata: { ...work.metadata, annotations } });
  }

  #put(work: WorkEntry): void {
    const identity = templateOf(work) ?? "";
    this.#works.set(identity, (this.#works.get(identity) ?? new Map()).set(clusterOf(work), work));
  }

  #allWorks(): WorkEntry[] {
    return [...this.#works.values()].flatMap((works) => [...works.values()]);
  }

  #reaching(namespace: string | undefined, ...kinds: string[]): Json[] {
    const all = kinds.flatMap((kind) => [...(this.#objects.get(kind)?.values() ?? [])]);
    return all.filter(({ metadata }) => !metadata.namespace || metadata.namespace === namespace);
  }
}
