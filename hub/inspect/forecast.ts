import type { Binding } from "../../kube/api/binding.ts";
import type { Cluster } from "../../kube/api/cluster.ts";
import type { OverridePolicy } from "../../kube/api/override-policy.ts";
import type { PropagationPolicy } from "../../kube/api/propagation-policy.ts";
import type { ReplicaSchedulingPolicy } from "../../kube/api/replica-scheduling-policy.ts";
import type { KindRules } from "../../kube/kinds/rules.ts";
import { type KubeObject, keyOf, type StringMap } from "../../kube/objects.ts";
import type { Clock, HubSnapshot } from "../model/snapshot.ts";
import type { WorkEntry } from "../model/work.ts";
import { dependenciesOf } from "../plan/dependencies.ts";
import type { Plan } from "../plan/plan.ts";

/** Whether an object decides where templates go, or how they look there. */
export function isPolicy({ apiVersion, kind }: KubeObject): boolean {
  const isOurs = /^(policy|cluster)\.karmada\.io\//.test(apiVersion);
  return isOurs && /^(Cluster|(Cluster)?(Propagation|Override)Policy|ReplicaSchedulingPolicy)$/.test(kind);
}

/** The hub as it would be with some policies applied, and with the bindings that would follow. */
export class Forecast implements HubSnapshot {
  readonly #now: HubSnapshot;
  readonly #policies: readonly KubeObject[];
  readonly #bindings = new Map<string, Binding>();

  constructor(now: HubSnapshot, policies: readonly KubeObject[]) {
    this.#now = now;
    this.#policies = policies;
  }

  /** Takes the binding as written, and returns it. */
  assume({ namespace, name, spec, annotations }: NonNullable<Plan["binding"]>): Binding {
    const binding = {
      apiVersion: "",
      kind: "",
      metadata: { namespace, name, annotations: annotations as StringMap },
      spec,
    };
    this.#bindings.set(keyOf(binding.metadata), binding);
    return binding;
  }

  clock(): Clock {
    return this.#now.clock();
  }

  clusters(): Cluster[] {
    return this.#overlay(this.#now.clusters(), /^Cluster$/, undefined);
  }

  policies(namespace: string | undefined): PropagationPolicy[] {
    return this.#overlay(this.#now.policies(namespace), /PropagationPolicy$/, namespace);
  }

  overrides(namespace: string | undefined): OverridePolicy[] {
    return this.#overlay(this.#now.overrides(namespace), /OverridePolicy$/, namespace);
  }

  replicaPolicies(namespace: string | undefined): ReplicaSchedulingPolicy[] {
    return this.#overlay(this.#now.replicaPolicies(namespace), /^ReplicaSchedulingPolicy$/, namespace);
  }

  rulesOf(type: { apiVersion: string; kind: string }): KindRules {
    return this.#now.rulesOf(type);
  }

  binding(key: string): Binding | undefined {
    return this.#bindings.get(key) ?? this.#now.binding(key);
  }

  usersOf(identity: string): Binding[] {
    return [
      ...this.#now.usersOf(identity).filter(({ metadata }) => !this.#bindings.has(keyOf(metadata))),
      ...this.#bindings.values().filter((binding) => dependenciesOf(binding).has(identity)),
    ];
  }

  worksOf(identity: string): ReadonlyMap<string, WorkEntry> {
    return this.#now.worksOf(identity);
  }

  /** A forecast is of the end state, when a workload has left the clusters that it was told to leave. */
  worksOfBinding(key: string): readonly WorkEntry[] {
    return this.#bindings.has(key) ? [] : this.#now.worksOfBinding(key);
  }

  #overlay<T extends KubeObject>(stored: readonly T[], kinds: RegExp, namespace: string | undefined): T[] {
    const proposed = this.#policies.filter(
      ({ kind, metadata }) => kinds.test(kind) && (!metadata.namespace || metadata.namespace === namespace),
    ) as T[];
    return [...new Map([...stored, ...proposed].map((each) => [keyOf(each.metadata), each])).values()];
  }
}
