import type { Binding } from "../../../kube/api/binding.ts";
import { executionNamespace, Label } from "../../../kube/api/keys.ts";
import { chooseName } from "../../../kube/api/names.ts";
import { hasStatus, isRejection, messageOf } from "../../../kube/meta/errors.ts";
import { keyOf, nameOfKey, refOf, splitIdentity } from "../../../kube/meta/objects.ts";
import { Controller, type Requeue } from "../../../kube/runtime/controller.ts";
import { isOrphaned } from "../../model/binding.ts";
import { customaryWorkName } from "../../model/names.ts";
import { isDeleted, type Template } from "../../model/template.ts";
import type { Plan, PlannedBinding, Sync } from "../../plan/model.ts";
import { planTemplate } from "../../plan/plan.ts";
import { departuresOf, heldConditions } from "../../plan/withdraw.ts";
import { recordDepartures } from "../../state/gate.ts";
import type { TemplateState, Uses } from "../../state/state.ts";
import { type Draft, syncWorks, templateOwner, throwAny } from "../../state/sync.ts";
import { worksOf } from "../../state/work-cache.ts";
import { recoverBinding, removeBinding, writeBinding } from "./binding-writer.ts";
import { hasLostKind, replaceBinding, retire, retireUnlessRestored } from "./retirement.ts";
import { forgetRollout, writeRollout, writeVersions } from "./rollout-writer.ts";
import { connectTriggers } from "./triggers.ts";

export type Ports = Uses<"discovery" | "crds" | "clusters" | "works" | "interpreter" | "caches"> & TemplateState;

const STALE_RETRY_MS = 500;
/** A template that goes to more clusters than this is a backlog by itself. */
const WIDE_CLUSTERS = 100;

function namespaceOf(identity: string): string {
  return nameOfKey(splitIdentity(identity).key).namespace ?? "";
}

/** A Work keeps the name that it has. A new one gets Karmada's, where that is free. */
function draftsOf(hub: Ports, template: Template, { works, deferred }: Sync): Draft[] {
  const existing = worksOf(hub, template.identity);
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

/** Carries out the plan for each template: its binding, then its Works. Its key is a template's identity. */
export class Propagator {
  readonly queue: Controller;
  /** Templates that we saw being deleted, as they last were, until their copies have been withdrawn. */
  readonly deleted = new Map<string, Template>();
  /** Templates whose plan depends on the readiness of clusters and the status of Works. */
  readonly watchful = new Set<string>();
  /** The plans that are being carried out. What they write calls for no second look. */
  readonly underWay = new Map<string, Plan>();
  readonly #hub: Ports;
  /** Templates that are being dispatched to many clusters. */
  readonly #wide = new Set<string>();

  constructor(hub: Ports) {
    this.#hub = hub;
    const reconcile = (identity: string): Promise<Requeue | undefined> =>
      this.#reconcile(identity).finally(() => this.underWay.delete(identity));
    this.queue = new Controller({ name: "propagation", workers: 24, log: hub.log, reconcile, groupOf: namespaceOf });
  }

  /** Whether Works are waiting to be written. */
  get hasBacklog(): boolean {
    return this.queue.depth > 0 || this.#wide.size > 0;
  }

  async run(): Promise<void> {
    await Promise.all([connectTriggers(this.#hub, this), this.queue.run(this.#hub.client.signal)]);
  }

  async #reconcile(identity: string): Promise<Requeue | undefined> {
    const { catalog, templates } = this.#hub;
    await this.#hub.caches.waitForSync(this.#hub.client.signal, catalog);
    const { policyCrdsHash } = catalog;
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
      (template && (isDeleted(this.#hub.interpreter, template) || isDoomed) ? template : undefined);
    const gone = { identity, binding, last };
    const owner = templateOwner(identity, policyCrdsHash);
    if (last || binding?.metadata.deletionTimestamp || !template) {
      this.#hub.outcomes.record(identity, undefined);
      this.watchful.delete(identity);
    }

    if (last) {
      await retire(this.#hub, owner, gone);
      if (this.deleted.get(identity) === last && this.deleted.delete(identity)) this.queue.add(identity);
    } else if (template) {
      // The garbage collector may have acted on a deletion that the template's cache has yet to hear of.
      const isSuspect = binding && (binding.metadata.deletionTimestamp || isOrphaned(binding));
      if (isSuspect && !(await templates.confirmAlive(template))) return { afterMs: STALE_RETRY_MS };
      if (binding?.metadata.deletionTimestamp) await replaceBinding(this.#hub, owner, template, binding);
      else if (await recoverBinding(this.#hub, identity)) this.queue.add(identity);
      else await this.#place(template, policyCrdsHash);
    } else if (binding || catalog.worksOf(identity).size > 0) {
      const isGone = templates.isServed(identity)
        ? await templates.confirmGone(identity)
        : Boolean(binding?.metadata.deletionTimestamp) || (await hasLostKind(this.#hub, gone));
      if (isGone) await retireUnlessRestored(this.#hub, owner, gone);
    }
    return undefined;
  }

  async #place(anyVersion: Template, policyCrdsHash: string): Promise<void> {
    const { catalog } = this.#hub;
    const first = planTemplate(catalog, anyVersion);
    // Members get the version that the policy names.
    const template = this.#hub.templates.get(
      anyVersion.identity,
      first.match?.selector.apiVersion ?? anyVersion.apiVersion,
    );
    // That version's cache is behind, and will call again.
    if (template)
      await this.#carryOut(template, template === anyVersion ? first : planTemplate(catalog, template), policyCrdsHash);
  }

  async #carryOut(template: Template, plan: Plan, policyCrdsHash: string): Promise<void> {
    const hub = this.#hub;
    const { catalog } = this.#hub;
    const { identity, apiVersion, hash, metadata } = template;
    const current = catalog.bindingOf(identity);
    const departures = departuresOf(catalog, template, plan);
    const drafts = plan.action === "sync" ? draftsOf(hub, template, plan) : [];
    if (plan.recheck.onHealth || departures.length > 0) this.watchful.add(identity);
    else this.watchful.delete(identity);
    if (!this.watchful.has(identity)) this.underWay.set(identity, plan);
    if (plan.recheck.atMs) this.queue.addAfter(identity, plan.recheck.atMs - Date.now());

    // The old binding is all that shows what has changed, so the causes are stored before it is replaced.
    await recordDepartures(hub, departures, policyCrdsHash);
    const binding = plan.binding && (await this.#writeBinding(template, current, plan.binding));
    if (plan.action === "sync" && plan.versions)
      await writeVersions(hub.client, catalog.rollouts, identity, plan.versions);
    else if (plan.action === "sync" && !plan.rollout) await forgetRollout(hub.client, catalog.rollouts, identity);
    if (plan.action === "sync" && binding && plan.rollout?.record) {
      await writeRollout(hub.client, catalog.rollouts, binding, plan.rollout.record);
    }

    if (drafts.length > WIDE_CLUSTERS) this.#wide.add(identity);
    const synced = await syncWorks(hub, templateOwner(identity, policyCrdsHash), drafts, departures).finally(() =>
      this.#wide.delete(identity),
    );
    if (binding) {
      hub.outcomes.record(identity, {
        template: { apiVersion, hash, generation: metadata.generation },
        bindingGeneration: binding.metadata.generation,
        conditions:
          plan.action === "sync"
            ? plan.conditions
            : [...plan.conditions, ...heldConditions(departures.map(({ work }) => work))],
        deliveries: new Map(Array.from(synced.deliveries, ([{ cluster }, delivery]) => [cluster, delivery])),
      });
    } else {
      this.#hub.outcomes.record(identity, undefined);
      for (const { reason, message } of plan.conditions)
        hub.events.record(template, { type: "Warning", reason, message });
    }
    throwAny(synced.errors);
    if (current && !binding) await removeBinding(hub.client, catalog.bindings, current);
  }

  /** A binding that is refused cannot say so itself, so its template gets an event. */
  async #writeBinding(template: Template, current: Binding | undefined, planned: PlannedBinding): Promise<Binding> {
    try {
      return await writeBinding(this.#hub.client, this.#hub.catalog.bindings, { template, current }, planned);
    } catch (error) {
      const message = `The hub cannot store its binding: ${messageOf(error)}`;
      const isRefused = isRejection(error) || hasStatus(error, 403);
      if (isRefused) this.#hub.events.record(template, { type: "Warning", reason: "BindingRefused", message });
      throw error;
    }
  }
}
