import { status } from "@grpc/grpc-js";
import { boundIdentity } from "../../../kube/api/binding.ts";
import type { ResourceSelector } from "../../../kube/api/propagation-policy.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import { digObjects } from "../../../kube/meta/json.ts";
import { groupKind, type Manifest, nameOfKey, splitIdentity } from "../../../kube/meta/objects.ts";
import { forEachBounded, timeSlicer } from "../../../kube/meta/timing.ts";
import { isDeleted, type Template, toTemplate } from "../../model/template.ts";
import { allUses } from "../../model/work.ts";
import { Forecast } from "../../plan/forecast.ts";
import { selects } from "../../plan/match.ts";
import type { Plan } from "../../plan/model.ts";
import { planTemplate } from "../../plan/plan.ts";
import { Refusal } from "../../server/handlers.ts";
import type { Catalog } from "../../state/catalog.ts";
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
}

const MAX_TEMPLATES = 5_000;

/** The templates that a diff has to look at, by identity. The first version to arrive stands. */
class Affected {
  readonly templates = new Map<string, Template>();
  readonly #hub: Uses<"discovery" | "interpreter">;

  constructor(hub: Uses<"discovery" | "interpreter">) {
    this.#hub = hub;
  }

  add(template: Template): void {
    if (!this.templates.has(template.identity) && !isDeleted(this.#hub.interpreter, template))
      this.templates.set(template.identity, template);
    if (this.templates.size > MAX_TEMPLATES) {
      throw new Refusal(status.RESOURCE_EXHAUSTED, `a diff may affect at most ${MAX_TEMPLATES} objects`);
    }
  }

  async read(identities: Iterable<string>): Promise<void> {
    const missing = [...new Set(identities)].filter((identity) => !this.templates.has(identity));
    const [failure] = await forEachBounded(missing, 8, async (identity) => {
      const { groupKind: kind, key } = splitIdentity(identity);
      const [resource] = this.#hub.discovery.versionsOf(kind);
      const template = resource && (await readTemplate(this.#hub, resource, nameOfKey(key)));
      if (template) this.add(template);
    });
    if (failure) throw failure.error;
  }

  async select(namespace: string | undefined, selectors: readonly ResourceSelector[]): Promise<void> {
    for (const [kind, ofKind] of Map.groupBy(selectors, groupKind)) {
      const versions = this.#hub.discovery.versionsOf(kind).filter(({ watchable }) => watchable);
      const resource = versions.find(({ apiVersion }) => apiVersion === ofKind[0]?.apiVersion) ?? versions[0];
      if (!resource || (namespace && !resource.namespaced)) continue;
      for await (const { items } of this.#hub.client.pages(resource as Resource<Manifest>, { namespace })) {
        for (const item of items)
          if (ofKind.some((selector) => selects(selector, item))) this.add(toTemplate(this.#hub.interpreter, item));
      }
    }
  }
}

/** The plan for each template that the changes reach: their own, what their policies select, and what those need. */
export async function foresee(
  hub: Uses<"discovery" | "interpreter">,
  catalog: Catalog,
  changes: Changes,
): Promise<Foreseen[]> {
  const affected = new Affected(hub);
  for (const template of changes.templates) affected.add(template);
  for (const policy of changes.policies.flatMap(({ after, before }) => (before ? [after, before] : [after]))) {
    const { namespace } = policy.metadata;
    const selectors = digObjects(policy, "spec", "resourceSelectors") as ResourceSelector[];
    await affected.select(namespace, selectors);
    // A Cluster, or an override without selectors, reaches whatever is placed.
    if (selectors.length > 0) continue;
    const bindings = catalog.bindings.list().filter(({ metadata }) => !namespace || metadata.namespace === namespace);
    await affected.read(bindings.map(boundIdentity));
    if (!namespace) await affected.select(undefined, [{ apiVersion: "v1", kind: "Namespace" }]);
  }

  const forecast = new Forecast(catalog, { policies: changes.policies.map(({ after }) => after) });
  const giveWay = timeSlicer(hub.client.signal);
  const needed = new Set<string>();
  for (const template of affected.templates.values()) {
    const plan = planTemplate(forecast, template);
    forecast.assume(template.identity, plan);
    const drafts = plan.action === "sync" && plan.binding?.spec.propagateDeps ? [...plan.works.values()] : [];
    const now = [...catalog.worksOf(template.identity).values()].flatMap(allUses);
    for (const identity of now.filter((each) => catalog.worksOf(each).size > 0)) needed.add(identity);
    for (const identity of drafts.flatMap((draft) => ("blocked" in draft ? [] : draft.dependencies)))
      needed.add(identity);
    await giveWay();
  }
  await affected.read(needed);
  const foreseen: Foreseen[] = [];
  for (const template of affected.templates.values()) {
    foreseen.push({ template, plan: planTemplate(forecast, template) });
    await giveWay();
  }
  return foreseen;
}
