import { boundIdentity } from "../../../kube/api/binding.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { nameOfKey, splitIdentity } from "../../../kube/meta/objects.ts";
import { latest } from "../../../kube/runtime/cache.ts";
import { BUNDLE_KINDS, isBundleIdentity } from "../../model/bundle.ts";
import { templateOf } from "../../model/work.ts";
import type { Ports, Propagator } from "./propagator.ts";

/** Queues the Bundles that a change bears on, beyond the changes that bear on any template. */
export function watchBundles(hub: Ports, { queue, followsHealth }: Propagator): void {
  const { signal } = hub.client;
  const { catalog, templates } = hub;

  const touchAll = (namespace?: string): void => {
    for (const { identity } of BUNDLE_KINDS.flatMap((kind) => templates.list(kind, namespace))) queue.add(identity);
  };
  // An override's selectors name the manifests, and not the Bundle.
  catalog.overridePolicies.subscribe((after, before) => touchAll(latest(after, before).metadata.namespace), signal);
  catalog.editableKinds.onChange(() => touchAll(), signal);
  hub.contents.subscribe((owner) => queue.add(owner), signal);

  // Any Bundle may close or break a cycle that others are part of.
  catalog.bundles.subscribe((after, before) => {
    const isAlike = after && before && jsonEqual([after.content, after.dependsOn], [before.content, before.dependsOn]);
    if (!isAlike) for (const { identity } of catalog.bundles.dependents()) queue.add(identity);
  }, signal);
  const touchWaiting = (dependency: string | undefined): void => {
    if (!dependency || !isBundleIdentity(dependency)) return;
    const { name } = nameOfKey(splitIdentity(dependency).key);
    for (const { identity } of catalog.bundles.dependents(name)) if (followsHealth.has(identity)) queue.add(identity);
  };
  hub.works.subscribe((after, before) => touchWaiting(templateOf(latest(after, before))), signal);
  catalog.bindings.subscribe((after, before) => touchWaiting(boundIdentity(latest(after, before))), signal);
}
