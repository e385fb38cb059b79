import type { Binding } from "../../../kube/api/binding.ts";
import { WORKS } from "../../../kube/api/work.ts";
import type { ConditionDraft } from "../../../kube/conditions.ts";
import { Controller, type Requeue } from "../../../kube/controller.ts";
import { isRejection, TerminalError } from "../../../kube/errors.ts";
import type { HubContext } from "../../context.ts";
import { ownerOf } from "../../model/binding.ts";
import { isRestored, type Placer } from "../../model/provenance.ts";
import { goesEverywhere, isDeleted, isReserved, type Template } from "../../model/template.ts";
import { dependenciesOf } from "../../plan/dependencies.ts";
import { choosePolicy } from "../../plan/match.ts";
import { type Plan, planTemplate } from "../../plan/plan.ts";
import type { Catalog } from "../../state/catalog.ts";
import { Freshness } from "../../state/freshness.ts";
import { type Delivery, dispatch, withdraw } from "../../state/sync.ts";
import { TemplateStore } from "../../state/template-store.ts";
import { clusterUidFor } from "../../state/work-writer.ts";
import { removeBinding, writeBinding } from "./binding-writer.ts";
import { forgetRollout, writeRollout } from "./rollout-writer.ts";
import { connectTriggers } from "./triggers.ts";

/** What the last reconcile of a bound template came to. It is derived, so a new leader rebuilds it without a write. */
export interface Outcome {
  readonly template: Pick<Template, "apiVersion" | "hash"> & { readonly generation: number | undefined };
  readonly bindingGeneration: number | undefined;
  readonly conditions: readonly ConditionDraft[];
  /** Undefined where the Works were left as they are. */
  readonly deliveries: ReadonlyMap<string, Delivery> | undefined;
}

const STALE_RETRY_MS = 500;
/** A template that goes to more clusters than this is a backlog by itself. */
const WIDE_CLUSTERS = 100;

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
  /** The plans that are being carried out. What they write calls for no second look. */
  readonly underWay = new Map<string, Plan>();
  /** Called after each reconcile. */
  onOutcome: (identity: string) => void = () => {};
  readonly #hub: HubContext;
  readonly #freshness: Freshness;
  /** Objects that an orphaned workload needed, until they have been let go with it. */
  readonly #spared = new Set<string>();
  /** Templates that are being dispatched to many clusters. */
  readonly #wide = new Set<string>();

  constructor(hub: HubContext, catalog: Catalog) {
    this.#hub = hub;
    this.catalog = catalog;
    this.templates = new TemplateStore(hub);
    this.#freshness = new Freshness(hub, catalog);
    const reconcile = (identity: string): Promise<Requeue | undefined> =>
      this.#reconcile(identity).finally(() => {
        this.underWay.delete(identity);
        this.onOutcome(identity);
      });
    this.queue = new Controller({ name: "propagation", workers: 24, log: hub.log, reconcile });
  }

  /** Whether Works are waiting to be written. */
  get hasBacklog(): boolean {
    return this.queue.depth > 0 || this.#wide.size > 0;
  }

  async run(): Promise<void> {
    await Promise.all([connectTriggers(this.#hub, this), this.queue.run(this.#hub.client.signal)]);
  }

  async #reconcile(identity: string): Promise<Requeue | undefined> {
    const { catalog, templates } = this;
    const era = await this.#freshness.waitForSync();
    if (this.deleted.get(identity)?.vanished) this.deleted.delete(identity);
    if (!this.deleted.has(identity) && templates.isStale(identity)) return { afterMs: STALE_RETRY_MS };
    const binding = catalog.bindingOf(identity);
    const template = templates.get(identity, binding?.spec.resource.apiVersion);
    const deleted = this.deleted.get(identity) ?? (template && isDeleted(template) ? template : undefined);
    if (deleted) {
      // `kubectl delete --cascade=orphan` asks to keep what the object made.
      if (deleted.metadata.finalizers?.includes("orphan")) await this.#orphan(identity, binding);
      else await this.#retire(identity, binding);
      if (this.deleted.delete(identity)) this.queue.add(identity);
    } else if (template) {
      await this.#place(template, binding, era);
    } else if (binding?.metadata.deletionTimestamp && !templates.isServed(identity)) {
      await this.#retire(identity, binding);
    } else if ((binding || catalog.worksOf(identity).size > 0) && (await templates.confirmGone(identity))) {
      await this.#retireUnlessRestored(identity, binding, { era, bindingUid: binding?.metadata.uid });
    }
    return undefined;
  }

  /** For a template that is absent, but was not seen being deleted. In a restore it may simply come later. */
  async #retireUnlessRestored(identity: string, binding: Binding | undefined, placer: Placer): Promise<void> {
    const hub = this.#hub;
    const works = [...this.catalog.worksOf(identity).values()];
    const restored = works.filter(
      ({ metadata }) => !metadata.deletionTimestamp && isRestored(metadata, clusterUidFor(hub, metadata), placer),
    );
    // A binding that comes before its Works has lost its status on the way, and still says what its workload needs.
    const isEarly = binding && !binding.status && works.length === 0;
    if ((restored.length === 0 && !isEarly) || binding?.metadata.deletionTimestamp)
      return this.#retire(identity, binding);
    this.outcomes.delete(identity);
    const message = `This Work was restored without its template, ${identity}. It stays until that is back, or until you delete the Work.`;
    for (const { metadata } of restored) {
      const subject = { apiVersion: WORKS.apiVersion, kind: WORKS.kind, metadata };
      hub.events.record(subject, { type: "Warning", reason: "TemplateMissing", message });
    }
  }

  async #retire(
    identity: string,
    binding: Binding | undefined,
    options?: { readonly preserve: boolean; readonly placer?: Placer },
  ): Promise<void> {
    this.outcomes.delete(identity);
    this.watchful.delete(identity);
    await withdraw(this.#hub, identity, options);
    await forgetRollout(this.#hub.client, this.catalog.rollouts, identity);
    if (binding) await removeBinding(this.#hub.client, this.catalog.bindings, binding);
  }

  /** The copies stay, and so does whatever they need. */
  async #orphan(identity: string, binding: Binding | undefined): Promise<void> {
    for (const needed of binding ? dependenciesOf(binding).keys() : []) this.#spared.add(needed);
    await this.#retire(identity, binding, { preserve: true });
  }

  async #place(anyVersion: Template, current: Binding | undefined, era: string): Promise<void> {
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
    const placer = { era, bindingUid: current?.metadata.uid };
    if (plan) await this.#carryOut(template, current, plan, era);
    else if (current) await this.#retire(identity, current, { preserve: this.#spared.has(identity), placer });
    if (!plan) this.#spared.delete(identity);
  }

  async #carryOut(template: Template, current: Binding | undefined, plan: Plan, era: string): Promise<void> {
    const hub = this.#hub;
    const { identity, apiVersion, hash, metadata } = template;
    if (plan.watchful) this.watchful.add(identity);
    else this.watchful.delete(identity);
    if (!plan.watchful) this.underWay.set(identity, plan);
    if (plan.recheckAtMs) this.queue.addAfter(identity, plan.recheckAtMs - Date.now());
    const binding = plan.binding && (await writeBinding(hub.client, this.catalog.bindings, current, plan.binding));
    const { rollouts } = this.catalog;
    if (binding && plan.rollout?.record) await writeRollout(hub.client, rollouts, binding, plan.rollout.record);
    else if (plan.renderings && !plan.rollout) await forgetRollout(hub.client, rollouts, identity);
    const placer = { era, bindingUid: binding?.metadata.uid };
    if ((plan.renderings?.size ?? 0) > WIDE_CLUSTERS) this.#wide.add(identity);
    const dispatching = plan.renderings && dispatch(hub, template, plan.renderings, placer);
    const deliveries = await dispatching?.finally(() => this.#wide.delete(identity));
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
    if (plan.exhaustive) await withdraw(hub, identity, { keep: plan.keep, placer });
  }
}
