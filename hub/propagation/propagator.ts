import type { Binding, TargetCluster } from "../../kube/api/binding.ts";
import { PROPAGATION_POLICIES, type PropagationPolicy } from "../../kube/api/propagation-policy.ts";
import { byNamespace } from "../../kube/cache.ts";
import { type ConditionDraft, condition } from "../../kube/conditions.ts";
import { Controller } from "../../kube/controller.ts";
import { isRejection, TerminalError } from "../../kube/errors.ts";
import { Informer } from "../../kube/informer.ts";
import type { HubContext } from "../context.ts";
import type { WorkDraft } from "../works/writer.ts";
import { ownerOf, planBinding } from "./binding-plan.ts";
import { Bindings } from "./bindings.ts";
import { type Delivery, dispatch, withdraw, worksOf } from "./dispatch.ts";
import { choosePolicy, type Match } from "./match.ts";
import { render } from "./render.ts";
import { goesEverywhere, isDeleted, isReserved, type Template } from "./template.ts";
import { TemplateStore } from "./template-store.ts";
import { connectTriggers } from "./triggers.ts";

/** What the last reconcile of a bound template came to. It is derived, so a new leader rebuilds it without a write. */
export interface Outcome {
  readonly template: Pick<Template, "apiVersion" | "hash"> & { readonly generation: number | undefined };
  readonly bindingGeneration: number | undefined;
  /** Undefined where someone else schedules the binding. */
  readonly scheduled: ConditionDraft | undefined;
  /** Undefined where the Works were left as they are. */
  readonly deliveries: ReadonlyMap<string, Delivery> | undefined;
}

const RELEASED = condition(
  "Scheduled",
  false,
  "NoPolicy",
  "No policy selects the template any more. Its copies stay as they are until one does, or until it is deleted.",
);

/** Turns templates and policies into bindings and Works. Its key is a template's identity. */
export class Propagator {
  readonly queue: Controller;
  readonly templates: TemplateStore;
  readonly bindings: Bindings;
  readonly policies: Informer<PropagationPolicy>;
  readonly outcomes = new Map<string, Outcome>();
  /** Templates that we saw being deleted, as they last were, until their copies have been withdrawn. */
  readonly deleted = new Map<string, Template>();
  /** Called after each reconcile. */
  onOutcome: (identity: string) => void = () => {};
  readonly #hub: HubContext;

  private constructor(hub: HubContext) {
    const { client, log } = hub;
    this.#hub = hub;
    this.templates = new TemplateStore(hub);
    this.bindings = new Bindings(hub);
    this.policies = new Informer(client, PROPAGATION_POLICIES, { log });
    const reconcile = (identity: string): Promise<void> =>
      this.#reconcile(identity).finally(() => this.onOutcome(identity));
    this.queue = new Controller({ name: "propagation", workers: 8, log, reconcile });
  }

  /** Resolves with warm caches: a cold one would look like a fleet without policies. */
  static async load(hub: HubContext): Promise<Propagator> {
    const propagator = new Propagator(hub);
    await Promise.all([propagator.policies.synced(), propagator.bindings.cache.synced()]);
    return propagator;
  }

  async run(): Promise<void> {
    await Promise.all([connectTriggers(this.#hub, this), this.queue.run(this.#hub.client.signal)]);
  }

  async #reconcile(identity: string): Promise<void> {
    const binding = this.bindings.of(identity);
    const template = this.templates.get(identity, binding?.spec.resource.apiVersion);
    const deleted = this.deleted.get(identity) ?? (template && isDeleted(template) ? template : undefined);
    if (deleted) {
      // `kubectl delete --cascade=orphan` asks to keep what the object made.
      await this.#retire(identity, binding, deleted.metadata.finalizers?.includes("orphan"));
      if (this.deleted.delete(identity)) this.queue.add(identity);
    } else if (template) {
      await this.#place(template, binding);
    } else if (binding?.metadata.deletionTimestamp && !this.templates.isServed(identity)) {
      await this.#retire(identity, binding);
    } else if ((binding || worksOf(this.#hub, identity).size > 0) && (await this.templates.confirmGone(identity))) {
      await this.#retire(identity, binding);
    }
  }

  async #retire(identity: string, binding: Binding | undefined, preserve = false): Promise<void> {
    this.outcomes.delete(identity);
    await withdraw(this.#hub, identity, { preserve });
    if (binding) await this.bindings.remove(binding);
  }

  async #place(template: Template, binding: Binding | undefined): Promise<void> {
    const policies = isReserved(template) ? [] : this.policies.find(byNamespace, template.metadata.namespace ?? "");
    const match = choosePolicy(template, policies, binding && ownerOf(binding));
    if (binding?.metadata.deletionTimestamp) {
      // Its policy would only bring everything back, so the Works stay and the binding is made anew.
      await (match ? this.bindings.remove(binding) : this.#retire(template.identity, binding));
    } else if (goesEverywhere(template)) {
      const targets = this.#hub.clusters.list().flatMap(({ metadata: { name }, spec }) => (spec?.id ? { name } : []));
      await this.#deliver(template, undefined, targets, undefined);
    } else if (match) {
      await this.#bind(template, match, binding);
    } else if (binding && (ownerOf(binding) || isReserved(template))) {
      this.#record(template, binding, RELEASED, undefined);
    } else if (binding) {
      await this.bindings.hold(binding);
      await this.#deliver(template, binding, binding.spec.clusters, undefined);
    }
  }

  async #bind(anyVersion: Template, { policy, selector }: Match, current: Binding | undefined): Promise<void> {
    const template = this.templates.get(anyVersion.identity, selector.apiVersion);
    // That version's cache is behind, and will call again.
    if (!template) return;
    const plan = planBinding(template, policy, this.#hub.clusters.list(), current?.spec);
    const binding = await this.bindings.write(template, current, plan);
    await this.#deliver(template, binding, binding.spec.clusters, plan.scheduled);
  }

  async #deliver(
    template: Template,
    binding: Binding | undefined,
    targets: readonly TargetCluster[] | undefined,
    scheduled: ConditionDraft | undefined,
  ): Promise<void> {
    // Not scheduled yet is not scheduled nowhere: only the latter may remove Works.
    if (!targets) return this.#record(template, binding, scheduled, undefined);

    const byReplicas = new Map<number | undefined, WorkDraft>();
    const drafts = new Map<string, WorkDraft>();
    for (const target of targets) {
      const draft = byReplicas.get(target.replicas) ?? render(template, binding, target);
      byReplicas.set(target.replicas, draft);
      drafts.set(target.name, draft);
    }
    const deliveries = await dispatch(this.#hub, template, drafts);
    this.#record(template, binding, scheduled, deliveries);

    const errors = [...deliveries.values()].flatMap((each) => ("error" in each ? [each.error] : []));
    const retryable = errors.find((error) => !isRejection(error));
    if (retryable) throw retryable;
    if (errors[0]) throw new TerminalError("WorkRejected", "the hub cannot store the Work", { cause: errors[0] });
    // Only now, so that a refused write leaves the old placement standing.
    await withdraw(this.#hub, template.identity, { keep: drafts });
  }

  #record(
    { identity, apiVersion, hash, metadata }: Template,
    binding: Binding | undefined,
    scheduled: ConditionDraft | undefined,
    deliveries: Outcome["deliveries"],
  ): void {
    if (!binding) return;
    const template = { apiVersion, hash, generation: metadata.generation };
    this.outcomes.set(identity, { template, bindingGeneration: binding.metadata.generation, scheduled, deliveries });
  }
}
