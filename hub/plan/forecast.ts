import type { Binding } from "../../kube/api/binding.ts";
import type { Cluster } from "../../kube/api/cluster.ts";
import { executionNamespace } from "../../kube/api/keys.ts";
import type { OverridePolicy } from "../../kube/api/override-policy.ts";
import type { PropagationPolicy } from "../../kube/api/propagation-policy.ts";
import type { ReplicaSchedulingPolicy } from "../../kube/api/replica-scheduling-policy.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { type KubeObject, keyOf, type StringMap } from "../../kube/meta/objects.ts";
import type { Clock, HubSnapshot, RolloutRecords } from "../model/snapshot.ts";
import type { WorkEntry } from "../model/work.ts";
import { templateOf } from "../model/work.ts";
import type { Plan } from "./model.ts";
import type { RenderedWork } from "./render/render.ts";

/** Whether an object decides where templates go, or how they look there. */
export function isPolicy({ apiVersion, kind }: KubeObject): boolean {
  const isOurs = /^(policy|cluster)\.karmada\.io\//.test(apiVersion);
  return isOurs && /^(Cluster|(Cluster)?(Propagation|Override)Policy|ReplicaSchedulingPolicy)$/.test(kind);
}

/** A draft as a Work, as far as its dependencies look at one. */
function asWritten(cluster: string, name: string, { annotations, specHash, dependencies }: RenderedWork): WorkEntry {
  const metadata = { namespace: executionNamespace(cluster), name, annotations: annotations as StringMap };
  return { metadata, specJson: "{}", specHash, status: undefined, uses: dependencies, livesIn: [], podsIn: [] };
}

export interface Assumptions {
  /** Taken as applied. */
  readonly policies?: readonly KubeObject[];
  /** How far the clock has moved on. */
  readonly aheadMs?: number;
  /** Without these, every rollout is taken as through. */
  readonly rollouts?: RolloutRecords;
}

/** The hub as it would be with some policies applied, and with the plans that would follow carried out. */
export class Forecast implements HubSnapshot {
  readonly rollouts: RolloutRecords | undefined;
  readonly #now: HubSnapshot;
  readonly #policies: readonly KubeObject[];
  readonly #aheadMs: number;
  readonly #bindings = new Map<string, Binding>();
  /** The templates whose plans are taken as carried out. */
  readonly #assumed = new Set<string>();
  /** Their Works, by what they would use. */
  readonly #users = new Map<string, WorkEntry[]>();

  constructor(now: HubSnapshot, { policies = [], aheadMs = 0, rollouts }: Assumptions) {
    this.#now = now;
    this.#policies = policies;
    this.#aheadMs = aheadMs;
    this.rollouts = rollouts;
  }

  /** Takes the plan as carried out to its end, when the workload runs nothing else and has left where it must. */
  assume(identity: string, plan: Plan): void {
    if (plan.action === "hold" || !plan.binding) return;
    const { namespace, name, spec, annotations } = plan.binding;
    const metadata = { namespace, name, annotations: annotations as StringMap };
    this.#bindings.set(keyOf(metadata), { apiVersion: "", kind: "", metadata, spec });
    this.#assumed.add(identity);
    const existing = this.#now.worksOf(identity);
    for (const [cluster, draft] of plan.works) {
      const work = "blocked" in draft ? existing.get(cluster) : asWritten(cluster, identity, draft);
      for (const used of work?.uses ?? []) {
        if (!this.#users.has(used)) this.#users.set(used, []);
        this.#users.get(used)?.push(work as WorkEntry);
      }
    }
  }

  clock(): Clock {
    const clock = this.#now.clock();
    return { ...clock, nowMs: clock.nowMs + this.#aheadMs };
  }

  cluster(name: string): Cluster | undefined {
    const proposed = this.#policies.find(({ kind, metadata }) => kind === "Cluster" && metadata.name === name);
    return proposed ?? this.#now.cluster(name);
  }

  clusters(): Cluster[] {
    return this.#overlay(this.#now.clusters(), /^Cluster$/, undefined);
  }

  policies(namespace: string | undefined): PropagationPolicy[] {
    return this.#overlay(this.#now.policies(namespace), /PropagationPolicy$/, namespace);
  }

  policyGoneAfter(key: string): string | undefined {
    return this.#now.policyGoneAfter(key);
  }

  overrides(namespace: string | undefined): OverridePolicy[] {
    return this.#overlay(this.#now.overrides(namespace), /OverridePolicy$/, namespace);
  }

  replicaPolicies(namespace: string | undefined): ReplicaSchedulingPolicy[] {
    return this.#overlay(this.#now.replicaPolicies(namespace), /^ReplicaSchedulingPolicy$/, namespace);
  }

  get interpreter(): Interpreter {
    return this.#now.interpreter;
  }

  binding(key: string): Binding | undefined {
    return this.#bindings.get(key) ?? this.#now.binding(key);
  }

  isEditable(type: { apiVersion: string; kind: string }): boolean {
    return this.#now.isEditable(type);
  }

  bindingOf(identity: string): Binding | undefined {
    return this.#now.bindingOf(identity);
  }

  worksOf(identity: string): ReadonlyMap<string, WorkEntry> {
    return this.#now.worksOf(identity);
  }

  worksUsing(identity: string): WorkEntry[] {
    const stored = this.#now.worksUsing(identity).filter((work) => !this.#assumed.has(templateOf(work) ?? ""));
    return [...stored, ...(this.#users.get(identity) ?? [])];
  }

  worksInside(holder: string): readonly WorkEntry[] {
    return this.#now.worksInside(holder);
  }

  workloadsIn(cluster: string, namespace: string | undefined): readonly WorkEntry[] {
    return this.#now.workloadsIn(cluster, namespace);
  }

  #overlay<T extends KubeObject>(stored: readonly T[], kinds: RegExp, namespace: string | undefined): T[] {
    const proposed = this.#policies.filter(
      ({ kind, metadata }) => kinds.test(kind) && (!metadata.namespace || metadata.namespace === namespace),
    ) as T[];
    return [...new Map([...stored, ...proposed].map((each) => [keyOf(each.metadata), each])).values()];
  }
}
