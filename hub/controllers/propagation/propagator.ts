import { Annotation, executionNamespace, Label } from "../../../kube/api/keys.ts";
import { chooseName } from "../../../kube/api/names.ts";
import { keyOf, nameOfKey, refOf, splitIdentity } from "../../../kube/meta/objects.ts";
import { Controller, type Requeue } from "../../../kube/runtime/controller.ts";
import { isOrphaned } from "../../model/binding.ts";
import { isBundle } from "../../model/bundle.ts";
import { groupOfNamespace } from "../../model/fairness.ts";
import { customaryWorkName } from "../../model/names.ts";
import { isDeleted, type Template } from "../../model/template.ts";
import { clusterOf } from "../../model/work.ts";
import { versionIn } from "../../plan/match.ts";
import type { Hold, Plan, Sync } from "../../plan/model.ts";
import { NEVER_PROPAGATED, selectedInVain } from "../../plan/never-propagated.ts";
import { planTemplate } from "../../plan/plan.ts";
import { departuresOf, heldConditions } from "../../plan/withdraw.ts";
import { Inquiry } from "../../state/estimates.ts";
import { recordDepartures } from "../../state/gate.ts";
import type { TemplateState, Uses } from "../../state/state.ts";
import { type Delivery, type Draft, type Owner, syncWorks, throwAny } from "../../state/sync.ts";
import { DELETED_ROLLOUT_MS, ESTIMATES, STALE_RETRY_MS } from "../../timings.ts";
import { recoverBinding, removeBinding, writeBinding } from "./binding-writer.ts";
import { watchBundles } from "./bundle-triggers.ts";
import { watchInterpreters } from "./interpreter-triggers.ts";
import { watchOutputs } from "./output-triggers.ts";
import { watchPeers } from "./peer-triggers.ts";
import { watchQuotas } from "./quota-triggers.ts";
import { rankTemplates } from "./ranks.ts";
import { hasLostKind, replaceBinding, retire, retireUnlessRestored } from "./retirement.ts";
import { retireRollout, writeRecords } from "./rollout-writer.ts";
import { recordStuckMoves } from "./stuck-events.ts";
import { Sweeps } from "./sweeps.ts";
import { watchTenants } from "./tenant-triggers.ts";
import { watchInputs } from "./triggers.ts";

/**
 * This controller turns templates into Works. A change queues a template's identity (triggers.ts). `#reconcile` finds
 * out whether the template is alive, `planTemplate` decides all that should exist for it, and `#carryOut` writes that:
 * the binding, the rollout's record, and then the Works. It leaves the outcome for the status controller.
 */

export type Ports = Uses<"discovery" | "crds" | "clusters" | "works" | "interpreter" | "caches" | "contents"> &
  TemplateState;

/** A template that goes to more clusters than this is a backlog by itself. */
const WIDE_CLUSTERS = 100;

function namespaceOf(identity: string): string {
  return nameOfKey(splitIdentity(identity).key).namespace ?? "";
}

/** A Work keeps the name that it has. A new one gets Karmada's, where that is free. */
function draftsOf(hub: Ports, template: Template, { works, deferred }: Sync): Draft[] {
  const existing = hub.catalog.worksOf(template.identity);
  const customary = customaryWorkName(refOf(template));
  return Array.from(works, ([cluster, content]) => {
    const isTaken = (name: string): boolean =>
      hub.works.get(keyOf({ namespace: executionNamespace(cluster), name })) !== undefined;
    return {
      cluster,
      content,
      deferred: deferred?.get(cluster),
      name: existing.get(cluster)?.metadata.name ?? chooseName(customary, template.identity, isTaken),
    };
  });
}

/** A plan on hold writes no Work, but tells those that it takes back that they stay. */
function reprievesOf({ reprieved = [], message }: Hold): Draft[] {
  return reprieved.map((work) => ({
    cluster: clusterOf(work),
    name: work.metadata.name,
    content: { blocked: message },
  }));
}

/** No Work or revision may name content that is not stored. A Bundle's first plan also saves it from the collector. */
async function storeInline({ contents, outcomes, client }: Ports, { identity, hash, inline }: Template): Promise<void> {
  if (!inline) return;
  const last = outcomes.get(identity);
  const isStored = last?.template.hash === hash && last.deliveries.size > 0 && contents.packed(identity, inline.hash);
  if (!isStored) await contents.put(identity, inline, client);
}

/** Carries out the plan for each template: its binding, then its Works. Its key is a template's identity. */
export class Propagator {
  readonly queue: Controller;
  readonly sweeps: Sweeps;
  /** Templates that we saw being deleted, as they last were, until their copies have been withdrawn. */
  readonly deleted = new Map<string, Template>();
  /** Templates whose plan depends on the readiness of clusters and the status of Works. */
  readonly followsHealth = new Set<string>();
  /** The plans that are being carried out. What they write calls for no second look. */
  readonly underWay = new Map<string, Plan>();
  readonly #hub: Ports;
  /** Templates that are being dispatched to many clusters. */
  readonly #wide = new Set<string>();

  constructor(hub: Ports) {
    this.#hub = hub;
    const reconcile = (identity: string): Promise<Requeue | undefined> =>
      this.#reconcile(identity).finally(() => this.underWay.delete(identity));
    const groupOf = (identity: string): string => groupOfNamespace(hub.catalog, namespaceOf(identity));
    const order = { groupOf, rankOf: rankTemplates(hub) };
    // A few keys keep an API server busy. Any more only queue there, ahead of other groups' requests.
    this.queue = new Controller({ name: "propagation", workers: 28, share: 8, log: hub.log, reconcile, ...order });
    this.sweeps = new Sweeps(hub, this);
  }

  /** Whether Works are waiting to be written. */
  get hasBacklog(): boolean {
    return this.queue.depth > 0 || this.#wide.size > 0;
  }

  async run(): Promise<void> {
    watchInputs(this.#hub, this);
    watchOutputs(this.#hub, this);
    watchBundles(this.#hub, this);
    watchTenants(this.#hub, this);
    watchInterpreters(this.#hub, this);
    await Promise.all([
      watchQuotas(this.#hub, this),
      watchPeers(this.#hub, this),
      this.sweeps.run(),
      this.queue.run(this.#hub.client.signal),
    ]);
  }

  async #reconcile(identity: string, inquiry = new Inquiry(identity)): Promise<Requeue | undefined> {
    const hub = this.#hub;
    const { catalog, templates } = hub;
    await hub.caches.waitForSync(hub.client.signal, catalog);
    const owner = { annotation: Annotation.template, key: identity, policyCrdsHash: catalog.policyCrdsHash };
    // One that is merely missing from a new list may have been lost in a restore, which is no deletion.
    if (this.deleted.get(identity)?.vanished) this.deleted.delete(identity);
    if (!this.deleted.has(identity) && templates.isStale(identity)) return { afterMs: STALE_RETRY_MS };
    const binding = catalog.bindingOf(identity);
    const template = templates.get(identity, binding?.spec.resource.apiVersion);
    // A Namespace is emptied in no particular order, and no plan must be made from what is left in it.
    const isDoomed = templates.get(`Namespace/${namespaceOf(identity)}`)?.metadata.deletionTimestamp !== undefined;
    // A protected template outlasts that, and so do its copies, as they are.
    const isProtected = template?.metadata.labels?.[Label.deletionProtected] === "Always";
    if (isDoomed && isProtected && !this.deleted.has(identity)) return undefined;
    const last =
      this.deleted.get(identity) ??
      (template && (isDeleted(hub.interpreter, template) || isDoomed) ? template : undefined);
    const gone = { identity, binding, last };
    if (last || binding?.metadata.deletionTimestamp || !template) {
      hub.outcomes.record(identity, undefined);
      this.followsHealth.delete(identity);
      catalog.ledger.drop(identity);
      catalog.estimates.release(identity);
      catalog.peers.drop(identity);
    }

    if (last) {
      await retire(hub, owner, gone);
      if (this.deleted.get(identity) === last && this.deleted.delete(identity)) this.queue.add(identity);
    } else if (template) {
      // The garbage collector may have acted on a deletion that the template's cache has yet to hear of.
      const isSuspect = binding && (binding.metadata.deletionTimestamp || isOrphaned(binding));
      if (isSuspect && !(await templates.confirmAlive(template))) return { afterMs: STALE_RETRY_MS };
      if (binding?.metadata.deletionTimestamp) await replaceBinding(hub, owner, template, binding);
      else if (await recoverBinding(hub, identity)) this.queue.add(identity);
      // Anything may have changed while the agents were asked.
      else if ((await this.#place(template, owner, inquiry)) === "asked") return this.#reconcile(identity, inquiry);
    } else if (binding || catalog.worksOf(identity).size > 0) {
      // Copies are left of a template that the cache lacks. Only the API server itself can say that it has gone.
      const isGone = templates.isServed(identity)
        ? await templates.confirmGone(identity)
        : Boolean(binding?.metadata.deletionTimestamp) || (await hasLostKind(hub, gone));
      if (isGone) await retireUnlessRestored(hub, owner, gone);
    } else if (catalog.rollouts.rolloutOf(identity)?.status?.deletedAt) await retireRollout(hub, identity);
    // The note of a deleted workload's rollout is removed when its time is up.
    const deletedAt = catalog.rollouts.rolloutOf(identity)?.status?.deletedAt;
    const leftMs = deletedAt ? Date.parse(deletedAt) + DELETED_ROLLOUT_MS - Date.now() : 0;
    return leftMs > 0 ? { afterMs: leftMs } : undefined;
  }

  /** Plans a live template. Where the plan needs to know what fits, it asks the agents instead, and writes nothing. */
  async #place(anyVersion: Template, owner: Owner, inquiry: Inquiry): Promise<"asked" | undefined> {
    const { catalog, templates } = this.#hub;
    const { estimates } = catalog;
    const planFor = (template: Template): Plan => estimates.during(inquiry, () => planTemplate(catalog, template));
    const first = planFor(anyVersion);
    // Members get the version that the policy names.
    const template = templates.get(anyVersion.identity, versionIn(first.match) ?? anyVersion.apiVersion);
    // That version's cache is behind, and will call again.
    if (!template) return undefined;
    const plan = template === anyVersion ? first : planFor(template);
    if (inquiry.lacking.size > 0) {
      await estimates.gather(inquiry);
      return "asked";
    }
    estimates.reserve(inquiry, plan.binding?.spec.clusters);
    // A workload that has its place by then reads no estimate, which ends these retries.
    if (inquiry.read.size > 0) this.queue.addAfter(template.identity, ESTIMATES.retryMs);
    await this.#carryOut(template, plan, owner);
    return undefined;
  }

  async #carryOut(template: Template, plan: Plan, owner: Owner): Promise<void> {
    const hub = this.#hub;
    const { catalog } = hub;
    const { identity, apiVersion, hash, metadata } = template;
    const current = catalog.bindingOf(identity);
    catalog.ledger.reserve(identity, plan.quota);
    catalog.peers.reserve(identity, plan.binding);
    // The Works that are no longer wanted, each with its reason, and those that are.
    const departures = departuresOf(catalog, template, plan);
    const drafts = plan.action === "sync" ? draftsOf(hub, template, plan) : reprievesOf(plan);
    if (plan.recheck.onHealth || departures.length > 0) this.followsHealth.add(identity);
    else this.followsHealth.delete(identity);
    if (!this.followsHealth.has(identity)) this.underWay.set(identity, plan);
    if (plan.recheck.atMs) this.queue.addAfter(identity, plan.recheck.atMs - Date.now());

    if (plan.action === "sync") await storeInline(hub, template);

    // The old binding is all that shows what has changed, so the causes are stored before it is replaced.
    await recordDepartures(hub, departures, owner.policyCrdsHash);
    const binding = plan.binding && (await writeBinding(hub, template, current, plan.binding));
    catalog.ledger.release(identity);
    catalog.peers.release(identity);
    if (binding) recordStuckMoves(hub, template, current, binding);
    if (plan.action === "sync") await writeRecords(hub, identity, plan, binding);

    // Each Work that differs from its draft is written, and the gateway sends it on once its watch brings it.
    if (drafts.length > WIDE_CLUSTERS) this.#wide.add(identity);
    const synced = await syncWorks(hub, owner, drafts, departures).finally(() => this.#wide.delete(identity));
    if (binding || isBundle(template)) {
      hub.outcomes.record(identity, {
        template: { apiVersion, hash, generation: metadata.generation },
        bindingGeneration: binding?.metadata.generation,
        conditions:
          plan.action === "sync"
            ? plan.conditions
            : [...plan.conditions, ...heldConditions(departures.map(({ work }) => work))],
        deliveries: new Map<string, Delivery>([
          ...Array.from(plan.refused ?? [], ([cluster, { message }]) => [cluster, { blocked: message }] as const),
          ...Array.from(synced.deliveries, ([{ cluster }, delivery]) => [cluster, delivery] as const),
        ]),
      });
    } else {
      hub.outcomes.record(identity, undefined);
      for (const { reason, message } of plan.conditions)
        hub.events.record(template, { type: "Warning", reason, message });
      const vain = selectedInVain(catalog, template, plan, () => catalog.policiesAimedAt(template));
      if (vain && !vain.isIncidental)
        hub.events.record(template, { type: "Warning", reason: NEVER_PROPAGATED, message: vain.message });
    }
    throwAny(synced.errors);
    if (current && !binding) await removeBinding(hub, current);
  }
}
