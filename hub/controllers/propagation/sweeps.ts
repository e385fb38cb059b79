import { boundIdentity } from "../../../kube/api/binding.ts";
import { findCondition } from "../../../kube/meta/conditions.ts";
import { groupKind, nameOfKey, splitIdentity } from "../../../kube/meta/objects.ts";
import type { Indexer } from "../../../kube/runtime/cache.ts";
import { Controller } from "../../../kube/runtime/controller.ts";
import type { Priority } from "../../../kube/runtime/turns.ts";
import { BUNDLE_KINDS } from "../../model/bundle.ts";
import { asPolicy } from "../../model/multi-cluster-service.ts";
import { removalOf } from "../../model/removal.ts";
import { isReserved } from "../../model/template.ts";
import { isSelection } from "../../model/uses.ts";
import { allUses, bindingKeyOf, objectsIn, templateOf, type WorkEntry } from "../../model/work.ts";
import { type ClusterChange, mayAffect } from "../../plan/cluster-change.ts";
import { EXPORT_KIND } from "../../plan/exports.ts";
import { isWildcard, kindsReached } from "../../plan/wildcard.ts";
import type { Catalog } from "../../state/catalog.ts";
import type { Need } from "../../state/template-store.ts";
import { KIND_LINGER_MS, NEW_KIND_BATCH_MS, PLACEMENT_BATCH_MS } from "../../timings.ts";
import type { Ports, Propagator } from "./propagator.ts";

type Sweep = "kinds" | "placed" | "clusters" | "health" | "holders" | "unserved" | "unscheduled";

/** More changes than this come at once only with a new list of the Clusters, and all is then planned again. */
const MAX_CLUSTER_CHANGES = 1_000;

/** Whether the Work is of a workload whose dependencies are propagated with it. */
export function bringsDependencies(catalog: Catalog, work: WorkEntry): boolean {
  return Boolean(catalog.binding(bindingKeyOf(work) ?? "")?.spec.propagateDeps);
}

/** Every template that has a binding or a Work, or that a workload needs. */
export function placedIdentities({ works, catalog }: Ports): Set<string> {
  return new Set([
    ...catalog.bindings.list().map(boundIdentity),
    ...works
      .list()
      .flatMap((work) => [templateOf(work) ?? [], bringsDependencies(catalog, work) ? allUses(work) : []].flat()),
  ]);
}

function neededKinds(hub: Ports): Need[] {
  const policies = [
    ...hub.catalog.propagationPolicies.list(),
    ...hub.catalog.multiClusterServices.list().map(asPolicy),
  ];
  const selectors = policies.flatMap(({ spec }) => spec.resourceSelectors);
  const wild = [...kindsReached(hub.catalog, selectors.filter(isWildcard), hub.discovery.served).keys()];
  const named = [
    ...selectors.filter((selector) => !isWildcard(selector)),
    // A wildcard takes a kind in its preferred version.
    ...wild.flatMap((kind) => hub.discovery.versionsOf(kind).slice(0, 1)),
    ...hub.catalog.bindings.list().map(({ spec }) => spec.resource),
  ];
  return [
    // A Bundle has a status even where no policy selects it.
    ...["Namespace", ...BUNDLE_KINDS].map((kind) => ({ groupKind: kind })),
    ...(hub.catalog.automaticImports ? [{ groupKind: EXPORT_KIND }] : []),
    ...named.map((type) => ({ groupKind: groupKind(type), apiVersion: type.apiVersion })),
    ...Array.from(placedIdentities(hub), splitIdentity),
  ];
}

/**
 * The passes over all templates that some changes call for. Each is costly, so a burst of changes shares one.
 *
 * A pass finds its templates by what their plans have left: bindings, Works and outcomes. A plan that is being carried
 * out may be from before the change and have left nothing yet, so each pass also repeats those.
 */
export class Sweeps {
  readonly #hub: Ports;
  readonly #queue: Controller;
  readonly #pending: Controller;
  /** What has changed in Clusters since the last sweep for that. */
  readonly #clusterChanges: ClusterChange[] = [];

  constructor(hub: Ports, { queue, followsHealth }: Pick<Propagator, "queue" | "followsHealth">) {
    this.#hub = hub;
    this.#queue = queue;
    const byLeavingHolder: Indexer<WorkEntry> = (work) => {
      if (!removalOf(work) || !templateOf(work)) return [];
      const isHolder = objectsIn(hub.interpreter, work)?.some((each) => hub.interpreter.rulesOf(each).holdsOthers);
      return isHolder || work.content ? ["leaving"] : [];
    };
    const sweeps: Record<Sweep, () => void> = {
      kinds: () => hub.templates.watch(neededKinds(hub)),
      placed: () => this.placed(),
      clusters: () => {
        const changes = this.#clusterChanges.splice(0);
        for (const identity of [...hub.catalog.bindings.list().map(boundIdentity), ...this.#namespaces()]) {
          const [template, conditions] = [hub.templates.get(identity), hub.outcomes.get(identity)?.conditions];
          if (!template || mayAffect(hub.catalog, template, conditions, changes)) queue.add(identity);
        }
        sweeps.unscheduled();
      },
      health() {
        for (const identity of followsHealth) queue.add(identity);
      },
      // A Namespace or a CRD that is leaving waits for the Works inside it, and a Bundle for those that use its objects.
      holders() {
        for (const work of hub.works.find(byLeavingHolder, "leaving")) queue.add(templateOf(work) ?? "");
      },
      // Nothing announces the end of the templates whose kind is no longer served.
      unserved() {
        for (const identity of placedIdentities(hub)) if (!hub.templates.isServed(identity)) queue.add(identity);
      },
      unscheduled() {
        for (const [identity, { conditions }] of hub.outcomes.entries()) {
          const reason = findCondition(conditions, "Scheduled")?.reason;
          const isStuck = findCondition(conditions, "Evicted")?.reason === "NoReplacement";
          if (reason === "NoClusterFit" || reason === "MissingOverrides" || isStuck) queue.add(identity);
        }
      },
    };
    const reconcile = async (sweep: string): Promise<void> => {
      if (sweep !== "kinds") queue.repeatActive();
      sweeps[sweep as Sweep]();
    };
    this.#pending = new Controller({ name: "propagation-chores", workers: 1, log: hub.log, reconcile });
  }

  run(): Promise<void> {
    this.request("kinds");
    return this.#pending.run(this.#hub.client.signal);
  }

  request(sweep: Sweep, afterMs?: number): void {
    if (afterMs) this.#pending.addAfter(sweep, afterMs);
    else this.#pending.add(sweep);
  }

  /** Queues, after a short wait for more, the templates that this change may affect. */
  clusterChanged(change: ClusterChange): void {
    const hasRoom = this.#clusterChanges.length < MAX_CLUSTER_CHANGES;
    if (hasRoom) this.#clusterChanges.push(change);
    this.request(hasRoom ? "clusters" : "placed", PLACEMENT_BATCH_MS);
  }

  /** Queues a template whose binding or Work has changed, or all that a selection may match.
   * Its kind may need watching now, or with `isGone` no more. */
  touch(identity: string, isGone: boolean): void {
    if (isSelection(identity)) {
      const { groupKind: kind, key } = splitIdentity(identity);
      for (const each of this.#hub.templates.list(kind, nameOfKey(key).namespace)) this.#queue.add(each.identity);
    } else this.#queue.add(identity);
    if (isGone) this.request("kinds", KIND_LINGER_MS);
    else if (!this.#hub.templates.cacheOf(splitIdentity(identity).groupKind)) this.request("kinds", NEW_KIND_BATCH_MS);
  }

  /** Queues at once every template that is placed: in one namespace, or else in all, and the Namespaces too. */
  placed(namespace?: string, priority?: Priority): void {
    this.#queue.repeatActive();
    for (const binding of this.#hub.catalog.bindings.list()) {
      if (!namespace || binding.metadata.namespace === namespace) this.#queue.add(boundIdentity(binding), priority);
    }
    for (const identity of namespace ? [] : this.#namespaces()) this.#queue.add(identity, priority);
  }

  /** Those that are propagated. Each cluster has a reserved Namespace, so a large fleet has many others. */
  #namespaces(): string[] {
    const { templates, interpreter } = this.#hub;
    return templates.list("Namespace").flatMap((each) => (isReserved(interpreter, each) ? [] : each.identity));
  }
}
