import type { TargetCluster } from "../../../kube/api/binding.ts";
import type { ClusterTraits } from "../../../kube/api/cluster.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import type { OverridePolicy } from "../../../kube/api/override-policy.ts";
import { memoryOf } from "../../../kube/api/scheduling.ts";
import { InterpreterError, unlessFailing } from "../../../kube/kinds/failure.ts";
import { causeOf, TerminalError } from "../../../kube/meta/errors.ts";
import type { StringMap } from "../../../kube/meta/objects.ts";
import { isBundle } from "../../model/bundle.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import { manifestOf, type Template } from "../../model/template.ts";
import { usesOf } from "../../model/uses.ts";
import type { WorkDraft } from "../../model/work.ts";
import { replicasOf, withReplicas } from "../replicas.ts";
import { storedRun } from "../schedule/finished.ts";
import { isRankEnforced } from "../succession.ts";
import { Budget, OverBudget } from "./budget.ts";
import { renderBundle } from "./bundle.ts";
import { defaultsFollower } from "./defaults.ts";
import { Draft } from "./draft.ts";
import { type Effect, Overrider } from "./override/apply.ts";
import { openMap } from "./override/metadata.ts";
import { type OverrideRule, overridesFor } from "./override/select.ts";
import { targetRules } from "./override/targets.ts";
import { Serialiser } from "./serialiser.ts";
import { substitutes, Variables } from "./variables.ts";
import { type BindingDraft, trackingKeys, workMaker } from "./work.ts";

/** render/ turns a template into each cluster's Work: its share of the replicas, its variables and its overrides. */

/** One cluster's Work, with the identities of the objects that it names. */
export type RenderedWork = WorkDraft & { readonly dependencies: readonly string[] };

/** One cluster's Work, or why there can be none. */
export type Rendering = RenderedWork | { readonly blocked: string; readonly reason?: string };

export function dependenciesOf(rendering: Rendering): readonly string[] {
  return "blocked" in rendering ? [] : rendering.dependencies;
}

export type { BindingDraft };

/** A count that an override has changed does not yield. An earlier revision may bring the mark along. */
function markYielding(draft: Draft, yields: boolean): void {
  const isMarked = draft.manifest.metadata.annotations?.[Annotation.yieldsReplicas] !== undefined;
  if (yields) openMap(draft, "annotations")[Annotation.yieldsReplicas] = "true";
  else if (isMarked) delete openMap(draft, "annotations")[Annotation.yieldsReplicas];
}

function sharesOf(
  binding: BindingDraft | undefined,
  targets: readonly TargetCluster[],
): Map<string, number> | undefined {
  const run = binding?.annotations?.[Annotation.run];
  if (run) {
    const parts = storedRun({ annotations: { [Annotation.run]: run } })?.parts;
    return parts && new Map(Object.entries(parts));
  }
  const strategy = binding?.spec.placement?.replicaScheduling;
  if (!strategy || strategy.replicaSchedulingType === "Duplicated") return undefined;
  return new Map(targets.map(({ name, replicas = 0 }) => [name, replicas]));
}

/** By cluster: the labels that a copy got from the one that it replaced in a failover. */
function preservedIn(binding: BindingDraft | undefined): ReadonlyMap<string, StringMap> | undefined {
  const stored = binding?.annotations?.[Annotation.failover];
  const preserved =
    stored && memoryOf({ metadata: { name: "", annotations: { [Annotation.failover]: stored } } }).preserved;
  return preserved ? new Map(Object.entries(preserved)) : undefined;
}

/** The targets that are in the fleet, as they are now or as an earlier revision has them. */
export function clustersOf(
  hub: HubSnapshot,
  targets: readonly TargetCluster[],
  past?: Past,
): Map<string, ClusterTraits> {
  const names = new Set(targets.map(({ name }) => name));
  const clusters = hub.clusters().filter(({ metadata }) => names.has(metadata.name));
  return new Map(clusters.map((each) => [each.metadata.name, past?.clusters?.get(each.metadata.name) ?? each]));
}

/** For an earlier revision: the overrides that were selected then, and the count that each cluster must have now. */
export interface Past {
  readonly overrides: readonly OverridePolicy[];
  readonly replicasIn: (cluster: string) => number | undefined;
  /** What it read of each cluster. One that is not here is taken as it is now. */
  readonly clusters?: ReadonlyMap<string, ClusterTraits>;
  /** The manifest was taken from a Work, so its variables have been replaced already. */
  readonly isRendered?: boolean;
}

function renderWithinBudget(
  hub: HubSnapshot,
  template: Template,
  binding: BindingDraft | undefined,
  targets: readonly TargetCluster[],
  { past, effects }: { readonly past?: Past | undefined; readonly effects?: Map<string, Effect[]> },
): Map<string, Rendering> {
  const overrides = past?.overrides ?? overridesFor(hub, template);
  if (isBundle(template))
    return renderBundle({
      hub,
      template,
      binding,
      targets,
      clusters: clustersOf(hub, targets, past),
      overrides,
      effects,
    });
  const rules = hub.interpreter.rulesOf(template);
  const shares = rules.divide && sharesOf(binding, targets);
  const tracking = trackingKeys(binding);
  const preserved = preservedIn(binding);
  const budget = new Budget();
  const serialiser = new Serialiser(budget);
  const overrider = new Overrider(budget, serialiser);
  const toWork = workMaker(hub, template, binding, serialiser);
  const untouched = manifestOf(template);
  const variables = new Variables(untouched, substitutes(untouched) && !past?.isRendered, rules, budget);
  const clusters = overrides.length > 0 || !variables.isConstant ? clustersOf(hub, targets, past) : undefined;
  const traitsOf = (name: string): ClusterTraits => clusters?.get(name) ?? { metadata: { name } };
  const targeting = targetRules(overrides, clusters ?? new Map(), budget);
  const followDefaults = defaultsFollower(rules, untouched, template.defaulted);
  budget.spend("char", 5 * template.manifestJson.length);

  const renderOne = (target: TargetCluster, applicable: readonly OverrideRule[], suspended: boolean): Rendering => {
    budget.spend("variant");
    const draft = new Draft(untouched, rules, budget);
    const scale = (replicas: number | undefined): void => {
      draft.manifest = withReplicas(draft.manifest, rules, replicas);
    };
    scale(target.replicas);
    if (shares) rules.divide?.(draft.writable(), target.name, shares);
    const annotations = variables.apply(draft, traitsOf(target.name), applicable, (filled) =>
      overrider.apply(draft, filled, effects?.get(target.name)),
    );
    if (applicable.length > 0 || !variables.isConstant) followDefaults(draft);
    scale(past?.replicasIn(target.name));
    markYielding(
      draft,
      template.yieldingCount !== undefined && replicasOf(draft.manifest, rules) === template.yieldingCount,
    );
    // The agent would take the manifest's word over the policy's.
    if (isRankEnforced(binding?.annotations)) delete openMap(draft, "annotations")[Annotation.conflictResolution];
    if (preserved?.has(target.name)) Object.assign(openMap(draft, "labels"), preserved.get(target.name));
    if (binding) Object.assign(openMap(draft, "annotations"), tracking);
    const { manifest } = draft;
    return {
      ...toWork({ workload: { manifests: [manifest] } }, annotations, suspended),
      // Where they are not brought, dependencies only keep what is there from leaving first.
      dependencies: binding?.spec.propagateDeps
        ? usesOf(manifest, rules, { brought: true })
        : (unlessFailing(() => usesOf(manifest, rules)) ?? []),
    };
  };

  // In a large fleet, most clusters get the very same Work.
  const variants = new Map<string, Rendering>();
  const effectsOf = new Map<string, Effect[]>();
  const renderings = new Map<string, Rendering>();
  const { dispatching, dispatchingOnClusters } = binding?.spec.suspension ?? {};
  const suspendedIn = new Set(dispatchingOnClusters?.clusterNames);
  for (const target of targets) {
    const { name, replicas } = target;
    const suspended = Boolean(dispatching) || suspendedIn.has(name);
    const differences = [targeting.keyFor(name), variables.keyFor(traitsOf(name), targeting.substitutingFor(name))];
    const variant = [
      (shares || preserved?.has(name)) && name,
      replicas,
      past?.replicasIn(name),
      suspended,
      ...differences,
    ].join(" ");
    if (effects) {
      if (!effectsOf.has(variant)) effectsOf.set(variant, []);
      effects.set(name, effectsOf.get(variant) as Effect[]);
    }
    try {
      if (!variants.has(variant)) variants.set(variant, renderOne(target, targeting.rulesFor(name), suspended));
    } catch (error) {
      const failure = causeOf(error, TerminalError);
      if (!failure) throw error;
      variants.set(variant, { blocked: failure.message, reason: failure.reason });
    }
    renderings.set(target.name, variants.get(variant) as Rendering);
  }
  return renderings;
}

/**
 * Each target's Work, always from the untouched template: replicas, variables, overrides, tracking keys. The manifests
 * share parts with each other and with policies, so they must not be changed. A workload that costs more than its
 * budget is blocked in every target, not just in those that happened to come last. Throws an InterpreterError.
 */
export function render(
  hub: HubSnapshot,
  template: Template,
  binding: BindingDraft | undefined,
  targets: readonly TargetCluster[],
  past?: Past,
): Map<string, Rendering> {
  try {
    return renderWithinBudget(hub, template, binding, targets, { past });
  } catch (error) {
    if (!(error instanceof OverBudget)) throw error;
    const blocked = `${error.message}; make it or its overrides smaller, or let fewer clusters differ`;
    return new Map(targets.map(({ name }) => [name, { blocked }]));
  }
}

/** What each overrider does in each target, in order. Targets that get the same Work share a list. Empty where none can be rendered. */
export function overrideEffects(
  hub: HubSnapshot,
  template: Template,
  binding: BindingDraft | undefined,
  targets: readonly TargetCluster[],
): ReadonlyMap<string, readonly Effect[]> {
  const effects = new Map<string, Effect[]>();
  try {
    renderWithinBudget(hub, template, binding, targets, { effects });
    return effects;
  } catch (error) {
    if (error instanceof OverBudget || error instanceof InterpreterError) return new Map();
    throw error;
  }
}
