import type { Customization } from "../../../kube/api/customization.ts";
import { type Definition, targetOf } from "../../../kube/api/definitions.ts";
import type { KindRuleObject } from "../../../kube/api/kind-rule.ts";
import { stampConditions } from "../../../kube/meta/conditions.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { Controller } from "../../../kube/runtime/controller.ts";
import type { Informer } from "../../../kube/runtime/informer.ts";
import type { Catalog } from "../../state/catalog.ts";
import type { Uses } from "../../state/state.ts";
import { conditionsOf } from "./plan.ts";

type Stored = KindRuleObject | Customization;

/**
 * Keeps the status of each KindRule and ResourceInterpreterCustomization. Its key is the kind and the name. Every
 * replica compiles them for itself, in hub/state/interpreters.ts.
 */
export async function runInterpreterController(
  hub: Uses<"caches" | "discovery" | "interpreter"> & { readonly catalog: Catalog },
): Promise<void> {
  const { client, log } = hub;
  const { interpreters } = hub.catalog;
  const caches = [interpreters.rules, interpreters.customizations] as Informer<Stored>[];

  const reconcile = async (key: string): Promise<void> => {
    await hub.caches.waitForSync(client.signal, interpreters);
    const [kind, name = ""] = key.split("/");
    const cache = caches.find(({ resource }) => resource.kind === kind);
    const stored = cache?.get(name);
    if (!cache || !stored) return;
    const { metadata, spec } = stored;
    const definition = { kind, name, spec } as Definition;
    const findings = interpreters.compiled.findingsOf(definition);
    const observedGeneration = metadata.generation;
    const drafts = conditionsOf(definition, findings, hub.discovery.versionsOf(targetOf(definition)));
    const conditions = stampConditions(
      drafts.map((each) => ({ ...each, observedGeneration })),
      stored.status?.conditions,
    );
    const status = { observedGeneration, conditions };
    if (jsonEqual(status, stored.status)) return;
    const written = await client.replace(cache.resource, { metadata, status }, "status").catch(ignoring(404));
    if (written) cache.absorb(written);
  };

  const controller = new Controller({ name: "interpreter", workers: 2, log, reconcile });
  const touchAll = (): void => {
    for (const cache of caches)
      for (const { metadata } of cache.list()) controller.add(`${cache.resource.kind}/${metadata.name}`);
  };
  for (const cache of caches)
    cache.subscribe((after) => after && controller.add(`${cache.resource.kind}/${after.metadata.name}`), client.signal);
  // One that comes or goes may outrank the others of its kind.
  hub.interpreter.subscribe(touchAll, client.signal);
  hub.discovery.onChange(touchAll, client.signal);
  await controller.run(client.signal);
}
