import type { Binding } from "../../kube/api/binding.ts";
import { executionNamespace } from "../../kube/api/keys.ts";
import type { PropagationPolicy } from "../../kube/api/propagation-policy.ts";
import { type KubeObject, keyOf, type StringMap } from "../../kube/meta/objects.ts";
import { groupKeys, type Peer } from "../model/peers.ts";
import type { HubSnapshot, RolloutRecords } from "../model/snapshot.ts";
import { templateOf, type WorkEntry } from "../model/work.ts";
import type { Plan } from "./model.ts";
import { LedgerForecast } from "./quota/forecast.ts";
import type { RenderedWork } from "./render/render.ts";

/** Whether an object decides where templates go, or how they look there. */
export function isPolicy({ apiVersion, kind }: KubeObject): boolean {
  const isOurs = /^(policy|cluster)\.karmada\.io\//.test(apiVersion);
  return isOurs && /^(Cluster|(Cluster)?(Propagation|Override)Policy|ReplicaSchedulingPolicy)$/.test(kind);
}

export function isPropagationPolicy<T extends KubeObject>(object: T): object is T & PropagationPolicy {
  return isPolicy(object) && object.kind.endsWith("PropagationPolicy");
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

export interface Forecast extends HubSnapshot {
  /** Takes the plan as carried out to its end, when the workload runs nothing else and has left where it must. */
  assume(identity: string, plan: Plan): void;
}

/** The hub as it would be with some policies applied, and with the plans that would follow carried out. */
export function forecastOf(now: HubSnapshot, { policies = [], aheadMs = 0, rollouts }: Assumptions): Forecast {
  const bindings = new Map<string, Binding>();
  /** The templates whose plans are taken as carried out. */
  const assumed = new Set<string>();
  /** Their Works, by what they would use. */
  const users = new Map<string, WorkEntry[]>();
  /** Their bindings, by group of `workloadAffinity`. */
  const peers = new Map<string, Map<string, Peer>>();
  const ledger = now.ledger && new LedgerForecast(now.ledger);

  function assume(identity: string, plan: Plan): void {
    if (plan.quota) ledger?.assume(identity, plan.quota.charge);
    if (plan.action === "hold" || !plan.binding) return;
    const { namespace, name, spec, annotations } = plan.binding;
    const metadata = { namespace, name, annotations: annotations as StringMap };
    bindings.set(keyOf(metadata), { apiVersion: "", kind: "", metadata, spec });
    assumed.add(identity);
    for (const key of groupKeys(namespace, spec))
      peers.set(key, (peers.get(key) ?? new Map<string, Peer>()).set(identity, { identity, spec }));
    const existing = now.worksOf(identity);
    for (const [cluster, draft] of plan.works) {
      const work = "blocked" in draft ? existing.get(cluster) : asWritten(cluster, identity, draft);
      for (const used of work?.uses ?? []) {
        if (!users.has(used)) users.set(used, []);
        users.get(used)?.push(work as WorkEntry);
      }
    }
  }

  function overlay<T extends KubeObject>(stored: readonly T[], kinds: RegExp, namespace?: string): T[] {
    const proposed = policies.filter(
      ({ kind, metadata }) => kinds.test(kind) && (!metadata.namespace || metadata.namespace === namespace),
    ) as T[];
    return [
      ...new Map([...stored, ...proposed].map((each) => [`${each.kind}/${keyOf(each.metadata)}`, each])).values(),
    ];
  }

  return {
    assume,
    rollouts,
    ledger,
    clock() {
      const clock = now.clock();
      return { ...clock, nowMs: clock.nowMs + aheadMs };
    },
    cluster: (name) =>
      policies.find(({ kind, metadata }) => kind === "Cluster" && metadata.name === name) ?? now.cluster(name),
    clusters: () => overlay(now.clusters(), /^Cluster$/),
    policies: (namespace) => overlay(now.policies(namespace), /PropagationPolicy$/, namespace),
    overrides: (namespace) => overlay(now.overrides(namespace), /OverridePolicy$/, namespace),
    replicaPolicies: (namespace) => overlay(now.replicaPolicies(namespace), /^ReplicaSchedulingPolicy$/, namespace),
    binding: (key) => bindings.get(key) ?? now.binding(key),
    worksUsing(identity) {
      const stored = now.worksUsing(identity).filter((work) => !assumed.has(templateOf(work) ?? ""));
      return [...stored, ...(users.get(identity) ?? [])];
    },
    peersIn: (key) => [
      ...now.peersIn(key).filter(({ identity }) => !assumed.has(identity)),
      ...(peers.get(key)?.values() ?? []),
    ],
    // The rest is as it is now.
    priorityOf: (className) => now.priorityOf(className),
    interpreter: now.interpreter,
    estimates: now.estimates,
    automaticImports: now.automaticImports,
    policyGoneAfter: (key) => now.policyGoneAfter(key),
    tenancyOf: (namespace) => now.tenancyOf(namespace),
    isEditable: (type) => now.isEditable(type),
    content: (owner, hash) => now.content(owner, hash),
    bundle: (identity) => now.bundle(identity),
    bindingOf: (identity) => now.bindingOf(identity),
    worksOf: (identity) => now.worksOf(identity),
    worksInside: (holder) => now.worksInside(holder),
    workloadsIn: (cluster, namespace) => now.workloadsIn(cluster, namespace),
  };
}
