import type { TargetCluster } from "../../../kube/api/binding.ts";
import type { ClusterTraits } from "../../../kube/api/cluster.ts";
import type { OverridePolicy } from "../../../kube/api/override-policy.ts";
import { causeOf, TerminalError } from "../../../kube/meta/errors.ts";
import { keyOf, refOf } from "../../../kube/meta/objects.ts";
import { type OutlinedObject, usesOutside } from "../../model/outline.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import { manifestOf, type Template } from "../../model/template.ts";
import { contentMissing, openBundle } from "../bundle/contents.ts";
import { Budget } from "./budget.ts";
import { BundleManifest, type BundleRender, type ManifestVariant, mayHoldVariables } from "./bundle-manifest.ts";
import { type Effect, Overrider } from "./override/apply.ts";
import { overridesOfManifest } from "./override/select.ts";
import { type Targeting, targetRules } from "./override/targets.ts";
import type { Rendering } from "./render.ts";
import { Serialiser } from "./serialiser.ts";
import { substitutes } from "./variables.ts";
import { type BindingDraft, workMaker } from "./work.ts";

/** A Bundle's Work names the content that all clusters share, and lists the edits that its own cluster needs. */

/** A Work must fit in etcd together with its status. */
export const MAX_EDITS_BYTES = 768 * 1024;

export interface BundleInput {
  readonly hub: HubSnapshot;
  readonly template: Template;
  readonly binding: BindingDraft | undefined;
  readonly targets: readonly TargetCluster[];
  readonly clusters: ReadonlyMap<string, ClusterTraits>;
  /** Those that select any of its manifests. */
  readonly overrides: readonly OverridePolicy[];
  readonly effects?: Map<string, Effect[]> | undefined;
}

/** The manifests that the same overrides select. */
interface Group {
  readonly targeting: Targeting;
  readonly manifests: BundleManifest[];
}

function groupsOf(input: BundleInput, render: BundleRender, objects: readonly OutlinedObject[]): Group[] {
  const { hub, template, overrides, clusters } = input;
  const selectors = overrides.reduce((sum, { spec }) => sum + 1 + (spec.resourceSelectors?.length ?? 0), 0);
  render.budget.spend("check", objects.length * selectors);
  // An earlier revision is selected by the labels that it had.
  const bundle = manifestOf(template);
  const groups = new Map<string, Group>();
  for (const object of objects) {
    const policies = overrides.length > 0 ? overridesOfManifest(hub, bundle, object, overrides) : [];
    if (policies.length === 0 && !mayHoldVariables(render, object)) continue;
    const key = policies.map(({ metadata }) => keyOf(metadata)).join();
    const group = groups.get(key) ?? { targeting: targetRules(policies, clusters, render.budget), manifests: [] };
    const manifest = new BundleManifest(render, object, policies, group.targeting);
    if (policies.length > 0 || manifest.hasVariables) group.manifests.push(manifest);
    groups.set(key, group);
  }
  return [...groups.values()];
}

/** Equal for clusters that get the same edits. */
function keyFor(groups: readonly Group[], cluster: ClusterTraits, budget: Budget): string {
  const { name } = cluster.metadata;
  const keys = groups.map(({ targeting, manifests }) => {
    budget.spend("item", manifests.length);
    const varying =
      targeting.substitutingFor(name).length > 0 ? manifests : manifests.filter((each) => each.hasVariables);
    return [targeting.keyFor(name), ...varying.map((each) => each.valuesIn(cluster))];
  });
  return JSON.stringify(keys);
}

/** One for each overrider, which has changed the Bundle if it has changed any manifest. */
function mergeEffects(variants: readonly ManifestVariant[]): Effect[] {
  const all = variants.flatMap(({ effects, object }) => effects.map((effect) => ({ effect, object })));
  const alike = Map.groupBy(all, ({ effect: { rule, overrider } }) => `${rule.id} ${overrider}`);
  return Array.from(alike.values(), (own) => {
    const manifests = own.flatMap(({ effect, object }) => (effect.changed ? refOf(object) : []));
    return { ...(own[0]?.effect as Effect), changed: manifests.length > 0, manifests };
  });
}

/** Each target's Work. Throws OverBudget. */
export function renderBundle(input: BundleInput): Map<string, Rendering> {
  const { hub, template, binding, targets, clusters, effects } = input;
  const bundle = openBundle(hub, template);
  if (!bundle) {
    const missing = { blocked: contentMissing(template), reason: "ContentMissing" };
    return new Map(targets.map(({ name }) => [name, missing]));
  }
  const { content, objects, terms } = bundle;
  const budget = new Budget();
  const serialiser = new Serialiser(budget);
  const overrider = new Overrider(budget, serialiser);
  const toWork = workMaker(hub, template, binding, serialiser);
  const options = { substitutes: substitutes(manifestOf(template)), wantsEffects: effects !== undefined };
  const groups = groupsOf(input, { interpreter: hub.interpreter, content, budget, overrider, ...options }, objects);
  const manifests = groups.flatMap((group) => group.manifests);
  const where = {
    defaultNamespace: terms.defaultNamespace,
    confined: Boolean(template.metadata.namespace) || undefined,
  };

  const renderOne = (cluster: ClusterTraits, suspended: boolean): [Rendering, Effect[]] => {
    budget.spend("variant");
    budget.spend("check", objects.length);
    const variants = manifests.map((manifest) => manifest.variantFor(cluster));
    const edits = variants.flatMap((variant) => variant.edits).sort((a, b) => a.ordinal - b.ordinal);
    const bytes = Buffer.byteLength(serialiser.text(edits));
    if (bytes > MAX_EDITS_BYTES) {
      const size = `${Math.ceil(bytes / 1024)} KiB, and a Work holds at most ${MAX_EDITS_BYTES / 1024} KiB`;
      throw new TerminalError("EditsTooLarge", `what overrides and variables change for this cluster takes ${size}`);
    }
    const rules = new Map(variants.flatMap((variant) => variant.rules).map((rule) => [rule.id, rule]));
    const secret = manifests.some((manifest, index) => manifest.isSecret && variants[index]?.rules.length);
    const workload = { content: { hash: content.hash, edits: edits.length > 0 ? edits : undefined } };
    const work = toWork({ workload, bundle: where }, overrider.recordsOf([...rules.values()], { secret }), suspended);
    const edited = new Map(variants.map(({ object }) => [object.ordinal, object]));
    const dependencies = usesOutside(objects.map((object) => edited.get(object.ordinal) ?? object));
    return [{ ...work, dependencies }, mergeEffects(variants)];
  };
  const tryOne = (cluster: ClusterTraits, suspended: boolean): [Rendering, Effect[]] => {
    try {
      return renderOne(cluster, suspended);
    } catch (error) {
      const failure = causeOf(error, TerminalError);
      if (!failure) throw error;
      return [{ blocked: failure.message, reason: failure.reason }, []];
    }
  };

  // In a large fleet, most clusters get the very same Work.
  const variants = new Map<string, [Rendering, Effect[]]>();
  const renderings = new Map<string, Rendering>();
  const { dispatching, dispatchingOnClusters } = binding?.spec.suspension ?? {};
  const suspendedIn = new Set(dispatchingOnClusters?.clusterNames);
  for (const { name } of targets) {
    const cluster = clusters.get(name) ?? { metadata: { name } };
    const suspended = Boolean(dispatching) || suspendedIn.has(name);
    const key = `${suspended} ${keyFor(groups, cluster, budget)}`;
    const variant = variants.get(key) ?? tryOne(cluster, suspended);
    variants.set(key, variant);
    renderings.set(name, variant[0]);
    effects?.set(name, variant[1]);
  }
  return renderings;
}
