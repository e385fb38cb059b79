import { status } from "@grpc/grpc-js";
import { boundIdentity } from "../../../kube/api/binding.ts";
import type { OverridePolicy } from "../../../kube/api/override-policy.ts";
import type { PropagationPolicy, ResourceSelector } from "../../../kube/api/propagation-policy.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import { digObjects } from "../../../kube/meta/json.ts";
import { keyOf, type Manifest, nameOfKey, splitIdentity } from "../../../kube/meta/objects.ts";
import { forEachOrThrow, timeSlicer } from "../../../kube/meta/timing.ts";
import { isBundle } from "../../model/bundle.ts";
import { isDeleted, type Template, toTemplate } from "../../model/template.ts";
import { isSelectedBy, isSelection } from "../../model/uses.ts";
import { allUses } from "../../model/work.ts";
import { forecastOf, isPropagationPolicy } from "../../plan/forecast.ts";
import { selects } from "../../plan/match.ts";
import type { Plan } from "../../plan/model.ts";
import { type InVain, selectedInVain } from "../../plan/never-propagated.ts";
import { planTemplate } from "../../plan/plan.ts";
import { overridesFor } from "../../plan/render/override/select.ts";
import { dependenciesOf } from "../../plan/render/render.ts";
import { fitsWildcard, kindsReached } from "../../plan/wildcard.ts";
import { Refusal } from "../../server/handlers.ts";
import type { Catalog } from "../../state/catalog.ts";
import { Inquiry } from "../../state/estimates.ts";
import type { Uses } from "../../state/state.ts";
import { readTemplate } from "./lookup.ts";

/** What a caller's files come to, once the hub's API server has had its say. */
export interface Changes {
  readonly templates: readonly Template[];
  /** Each as it would be, and as it is. */
  readonly policies: readonly { readonly after: Manifest; readonly before: Manifest | undefined }[];
}

export interface Foreseen {
  readonly template: Template;
  readonly plan: Plan;
  readonly vain?: InVain | undefined;
}

const MAX_TEMPLATES = 5_000;

type Sources = Uses<"discovery" | "interpreter">;

/** The templates that a diff has to look at, by identity. */
type Affected = Map<string, Template>;

/** The first version to arrive stands. */
function add(hub: Sources, affected: Affected, template: Template): void {
  if (affected.has(template.identity) || isDeleted(hub.interpreter, template)) return;
  if (affected.set(template.identity, template).size > MAX_TEMPLATES) {
    throw new Refusal(status.RESOURCE_EXHAUSTED, `a diff may affect at most ${MAX_TEMPLATES} objects`);
  }
}

async function addNamed(hub: Sources, affected: Affected, identities: Iterable<string>): Promise<void> {
  const missing = [...new Set(identities)].filter((identity) => !affected.has(identity));
  await forEachOrThrow(missing, 8, async (identity) => {
    const { groupKind: kind, key } = splitIdentity(identity);
    const [resource] = hub.discovery.versionsOf(kind);
    const template = resource && (await readTemplate(hub, resource, nameOfKey(key)));
    if (template) add(hub, affected, template);
  });
}

/** Adds the objects that these uses stand for, by name or by a label selector. */
async function addUsed(hub: Sources, affected: Affected, uses: readonly string[]): Promise<void> {
  await addNamed(
    hub,
    affected,
    uses.filter((use) => !isSelection(use)),
  );
  const selections = uses.filter(isSelection);
  // Beside each selector stands the bare mark, once for each kind and namespace.
  for (const mark of selections.filter((use) => !use.endsWith("}"))) {
    const { groupKind: kind, key } = splitIdentity(mark);
    const resource = hub.discovery.versionsOf(kind).find(({ watchable, namespaced }) => watchable && namespaced);
    if (!resource) continue;
    const { namespace } = nameOfKey(key);
    const own = selections.filter((use) => use.startsWith(mark));
    for await (const { items } of hub.client.pages(resource as Resource<Manifest>, { namespace })) {
      for (const item of items) if (isSelectedBy(own, item)) add(hub, affected, toTemplate(hub.interpreter, item));
    }
  }
}

async function* selected(
  hub: Sources,
  catalog: Catalog,
  selectors: ResourceSelector[],
  namespace?: string,
): AsyncGenerator<Template> {
  for (const [kind, ofKind] of kindsReached(catalog, selectors, hub.discovery.served)) {
    const versions = hub.discovery.versionsOf(kind).filter(({ watchable }) => watchable);
    const resource = versions.find(({ apiVersion }) => apiVersion === ofKind[0]?.apiVersion) ?? versions[0];
    if (!resource || (namespace && !resource.namespaced)) continue;
    for await (const { items } of hub.client.pages(resource as Resource<Manifest>, { namespace })) {
      for (const item of items.filter((each) => ofKind.some((selector) => selects(selector, each, true)))) {
        const template = toTemplate(hub.interpreter, item);
        if (ofKind.some((selector) => selects(selector, template, fitsWildcard(catalog, template)))) yield template;
      }
    }
  }
}

/** An override selects a Bundle's manifests, which no list of the hub's objects shows. */
async function addOverridden(hub: Sources, catalog: Catalog, affected: Affected, { policies }: Changes): Promise<void> {
  const overrides = policies
    .flatMap(({ after, before }) => (before ? [after, before] : [after]))
    .filter((each): each is Manifest & OverridePolicy => each.kind.endsWith("OverridePolicy"));
  if (overrides.length === 0) return;
  const within = (namespace: string | undefined): OverridePolicy[] =>
    overrides.filter(({ metadata }) => !metadata.namespace || metadata.namespace === namespace);
  const withOnlyThese = { ...forecastOf(catalog, {}), overrides: within };
  const bindings = catalog.bindings
    .list()
    .filter(({ metadata, spec }) => isBundle(spec.resource) && within(metadata.namespace).length > 0);
  const bundles: Affected = new Map();
  await addNamed(hub, bundles, bindings.map(boundIdentity));
  for (const bundle of bundles.values()) if (overridesFor(withOnlyThese, bundle).length > 0) add(hub, affected, bundle);
}

/** The plan for each template that the changes reach: their own, what their policies select, and what those need. */
export async function foresee(hub: Sources, catalog: Catalog, changes: Changes): Promise<Foreseen[]> {
  const affected: Affected = new Map();
  for (const template of changes.templates) add(hub, affected, template);
  for (const policy of changes.policies.flatMap(({ after, before }) => (before ? [after, before] : [after]))) {
    const { namespace } = policy.metadata;
    const selectors = digObjects(policy, "spec", "resourceSelectors") as ResourceSelector[];
    for await (const template of selected(hub, catalog, selectors, namespace)) add(hub, affected, template);
    // A Cluster, or an override without selectors, reaches whatever is placed.
    if (selectors.length > 0) continue;
    const bindings = catalog.bindings.list().filter(({ metadata }) => !namespace || metadata.namespace === namespace);
    await addNamed(hub, affected, bindings.map(boundIdentity));
    if (namespace) continue;
    for await (const template of selected(hub, catalog, [{ apiVersion: "v1", kind: "Namespace" }]))
      add(hub, affected, template);
  }

  await addOverridden(hub, catalog, affected, changes);

  const forecast = forecastOf(catalog, { policies: changes.policies.map(({ after }) => after) });
  const planFor = (template: Template): Promise<Plan> =>
    catalog.estimates.settle(new Inquiry(template.identity), () => planTemplate(forecast, template));
  const giveWay = timeSlicer(hub.client.signal);
  const needed = new Set<string>();
  for (const template of affected.values()) {
    const plan = await planFor(template);
    forecast.assume(template.identity, plan);
    const drafts = plan.action === "sync" && plan.binding?.spec.propagateDeps ? [...plan.works.values()] : [];
    const now = [...catalog.worksOf(template.identity).values()].flatMap(allUses);
    for (const use of now.filter((each) => isSelection(each) || catalog.worksOf(each).size > 0)) needed.add(use);
    for (const use of drafts.flatMap(dependenciesOf)) needed.add(use);
    await giveWay();
  }
  await addUsed(hub, affected, [...needed]);
  const proposed = changes.policies.map(({ after }) => after).filter(isPropagationPolicy);
  const aimedAt = (template: Template): readonly PropagationPolicy[] => {
    if (template.metadata.namespace) return forecast.policies(template.metadata.namespace);
    const all = [...catalog.policiesAimedAt(template), ...proposed];
    return [...new Map(all.map((policy) => [keyOf(policy.metadata), policy])).values()];
  };
  const foreseen: Foreseen[] = [];
  for (const template of affected.values()) {
    const plan = await planFor(template);
    foreseen.push({ template, plan, vain: selectedInVain(forecast, template, plan, () => aimedAt(template)) });
    await giveWay();
  }
  return foreseen;
}
