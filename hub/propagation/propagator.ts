import type { Binding } from "../../kube/api/binding.ts";
import type { ConditionDraft } from "../../kube/conditions.ts";
import { Controller } from "../../kube/controller.ts";
import { isRejection, TerminalError } from "../../kube/errors.ts";
import type { HubContext } from "../context.ts";
import { ownerOf } from "./binding.ts";
import { removeBinding, writeBinding } from "./binding-writer.ts";
import type { Catalog } from "./catalog.ts";
import { dependenciesOf } from "./dependencies.ts";
import { type Delivery, dispatch, withdraw } from "./dispatch.ts";
import { choosePolicy } from "./match.ts";
import { type Plan, planTemplate } from "./plan.ts";
import { goesEverywhere, isDeleted, isReserved, type Template } from "./template.ts";
import { TemplateStore } from "./template-store.ts";
import { connectTriggers } from "./triggers.ts";

/** What the last reconcile of a bound template came to. It is derived, so a new leader rebuilds it without a write. */
export interface Outcome {
  readonly template: Pick<Template, "apiVersion" | "hash"> & { readonly generation: number | undefined };
  readonly bindingGeneration: number | undefined;
  readonly conditions: readonly ConditionDraft[];
  /** Undefined where the Works were left as they are. */
  readonly deliveries: ReadonlyMap<string, Delivery> | undefined;
}

/** Carries out the plan for each template: its binding, then its Works. Its key is a template's identity. */
export class Propagator {
  readonly queue: Controller;
  readonly templates: TemplateStore;
  readonly catalog: Catalog;
  readonly outcomes = new Map<string, Outcome>();
  /** Templates that we saw being deleted, as they last were, until their copies have been withdrawn. */
  readonly deleted = new Map<string, Template>();
  /** Templates whose plan depends on the readiness of clusters and the status of Works. */
  readonly watchful = new Set<string>();
  /** Called after each reconcile. */
  onOutcome: (identity: string) => void = () => {};
  readonly #hub: HubContext;
  /** Objects that an orphaned workload needed, until they have been let go with it. */
  readonly #spared = new Set<string>();

  constructor(hub: HubContext, catalog: Catalog) {
    this.#hub = hub;
    this.catalog = catalog;
    this.templates = new TemplateStore(hub);
    const reconcile = (identity: string): Promise<void> =>
      this.#reconcile(identity).finally(() => this.onOutcome(identity));
    this.queue = new Controller({ name: "propagation", workers: 8, log: hub.log, reconcile });
  }

  async run(): Promise<void> {
    await Promise.all([connectTriggers(this.#hub, this), this.queue.run(this.#hub.client.signal)]);
  }

  async #reconcile(identity: string): Promise<void> {
    const { catalog, templates } = this;
    const binding = catalog.bindingOf(identity);
    const template = templates.get(identity, binding?.spec.resource.apiVersion);
    const deleted = this.deleted.get(identity) ?? (template && isDeleted(template) ? template : undefined);
    if (deleted) {
      // `kubectl delete --cascade=orphan` asks to keep what the object made.
      if (deleted.metadata.finalizers?.includes("orphan")) await this.#orphan(identity, binding);
      else await this.#retire(identity, binding);
      if (this.deleted.delete(identity)) this.queue.add(identity);
    } else if (template) {
      await this.#place(template, binding);
    } else if (binding?.metadata.deletionTimestamp && !templates.isServed(identity)) {
      await this.#retire(identity, binding);
    } else if ((binding || catalog.worksOf(identity).size > 0) && (await templates.confirmGone(identity))) {
      await this.#retire(identity, binding);
    }
  }

  async #retire(identity: string, binding: Binding | undefined, preserve = false): Promise<void> {
    this.outcomes.delete(identity);
    this.watchful.delete(identity);
    await withdraw(this.#hub, identity, { preserve });
    if (binding) await removeBinding(this.#hub.client, this.catalog.bindings, binding);
  }

  /** The copies stay, and so does whatever they need. */
  async #orphan(identity: string, binding: Binding | undefined): Promise<void> {
    for (const needed of binding ? dependenciesOf(binding).keys() : []) this.#spared.add(needed);
    await this.#retire(identity, binding, true);
  }

  async #place(anyVersion: Template, current: Binding | undefined): Promise<void> {
    const { catalog } = this;
    const { identity } = anyVersion;
    const policies = isReserved(anyVersion) ? [] : catalog.policies(anyVersion.metadata.namespace);
    const match = choosePolicy(anyVersion, policies, current && ownerOf(current));
    const template = match ? this.templates.get(identity, match.selector.apiVersion) : anyVersion;
    // That version's cache is behind, and will call again.
    if (!template) return;

    if (current && (current.metadata.deletionTimestamp || goesEverywhere(template))) {
      // Where something would only bring everything back, the Works stay and the binding is made anew.
      const isWanted = match || goesEverywhere(template) || catalog.usersOf(identity).length > 0;
      this.outcomes.delete(identity);
      return isWanted ? removeBinding(this.#hub.client, catalog.bindings, current) : this.#retire(identity, current);
    }
    const plan = planTemplate(catalog, template, match?.policy, current);
    if (plan) await this.#carryOut(template, current, plan);
    else if (current) await this.#retire(identity, current, this.#spared.has(identity));
    if (!plan) this.#spared.delete(identity);
  }

  async #carryOut(template: Template, current: Binding | undefined, plan: Plan): Promise<void> {
    const hub = this.#hub;
    const { identity, apiVersion, hash, metadata } = template;
    if (plan.watchful) this.watchful.add(identity);
    else this.watchful.delete(identity);
    if (plan.recheckAtMs) this.queue.addAfter(identity, plan.recheckAtMs - Date.now());
    const binding = plan.binding && (await writeBinding(hub.client, this.catalog.bindings, current, plan.binding));
    const deliveries = plan.renderings && (await dispatch(hub, template, plan.renderings));
    const { conditions } = plan;
    if (binding) {
      const rendered = { apiVersion, hash, generation: metadata.generation };
      this.outcomes.set(identity, {
        template: rendered,
        bindingGeneration: binding.metadata.generation,
        conditions,
        deliveries,
      });
    } else {
      for (const { reason, message } of conditions) hub.events.record(template, { type: "Warning", reason, message });
    }

    const errors = [...(deliveries?.values() ?? [])].flatMap((each) => ("error" in each ? [each.error] : []));
    const retryable = errors.find((error) => !isRejection(error));
    if (retryable) throw retryable;
    if (errors[0]) throw new TerminalError("WorkRejected", "the hub cannot store the Work", { cause: errors[0] });
    // Only now, so that a refused write leaves the old placement standing.
    if (plan.exhaustive) await withdraw(hub, identity, { keep: plan.keep });
  }
}
