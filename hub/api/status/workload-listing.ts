import { type Binding, boundIdentity } from "../../../kube/api/binding.ts";
import { rolledIdentity } from "../../../kube/api/rollout.ts";
import { identityOf, keyOf, splitApiVersion } from "../../../kube/meta/objects.ts";
import { byNamespace, type Indexer, latest } from "../../../kube/runtime/cache.ts";
import { type ListWorkloadsRequest, type ObjectRef, Workload } from "../../../proto/towline/v1/status.ts";
import { targetsOf } from "../../model/binding.ts";
import { templateOf } from "../../model/work.ts";
import type { Catalog } from "../../state/catalog.ts";
import { type Caches, followStaleness, joinKey, type Listing, labelFilter, splitKey } from "./listing.ts";
import { blank } from "./parts.ts";
import { workloadView } from "./workloads.ts";

const byName: Indexer<Binding> = ({ metadata, spec }) => [
  keyOf({ namespace: metadata.namespace, name: spec.resource.name }),
];

function isOfKind({ spec }: Binding, kind: string): boolean {
  return spec.resource.kind.toLowerCase() === kind.toLowerCase();
}

function isPlacedIn({ spec }: Binding, cluster: string): boolean {
  return targetsOf(spec).some(({ name }) => name === cluster);
}

function keyFor({ metadata, spec: { resource } }: Binding): string {
  return joinKey(metadata.namespace ?? "", resource.name, resource.kind, resource.apiVersion);
}

function refFor(key: string): ObjectRef {
  const [namespace = "", name = "", kind = "", apiVersion = ""] = splitKey(key);
  return { apiVersion, kind, namespace, name };
}

/** The bindings that a request may mean: one for each API group that has such an object. */
export function findBindings(catalog: Catalog, ref: ObjectRef): Binding[] {
  const groupOf = ({ apiVersion }: { apiVersion: string }): string => splitApiVersion(apiVersion).group;
  return catalog.bindings
    .find(byName, keyOf(ref))
    .filter((binding) => (binding.metadata.namespace ?? "") === ref.namespace && isOfKind(binding, ref.kind))
    .filter(({ spec }) => !ref.apiVersion || groupOf(spec.resource) === groupOf(ref))
    .filter((binding) => catalog.bindingOf(boundIdentity(binding)) === binding);
}

/** `scopes` says which kinds of binding the caller may see. */
export function workloadListing(
  caches: Caches,
  catalog: Catalog,
  { namespace, kind, name, cluster, labelSelector, ready }: ListWorkloadsRequest,
  scopes: { readonly clusterWide: boolean },
): Listing<Workload> {
  const hasLabels = labelFilter(labelSelector);
  const isWanted = (binding: Binding): boolean => {
    const own = binding.metadata.namespace;
    const isInScope = namespace ? own === namespace : Boolean(own) || scopes.clusterWide;
    return isInScope && (!kind || isOfKind(binding, kind)) && (!name || binding.spec.resource.name === name);
  };
  const wanted = (): Binding[] =>
    (namespace ? catalog.bindings.find(byNamespace, namespace) : catalog.bindings.list()).filter(isWanted);
  const placedIn = (name: string): Binding[] => wanted().filter((binding) => isPlacedIn(binding, name));
  return {
    keys: () => wanted().map(keyFor),
    get(key) {
      const binding = catalog.bindingOf(identityOf(refFor(key)));
      if (!binding || keyFor(binding) !== key || (cluster && !isPlacedIn(binding, cluster))) return undefined;
      const view = workloadView(caches, catalog, binding);
      return hasLabels(view.labels) && (ready === undefined || view.ready === ready) ? view : undefined;
    },
    tombstone: (key) => ({ ...blank(Workload), ref: refFor(key) }),
    follow(changed, signal) {
      const touch = (binding: Binding | undefined): void => {
        if (binding && isWanted(binding)) changed(keyFor(binding));
      };
      catalog.bindings.subscribe((after, before) => [before, after].forEach(touch), signal);
      caches.works.follow((after, before) => {
        const identity = templateOf(latest(after, before));
        if (identity) touch(catalog.bindingOf(identity));
      }, signal);
      catalog.rollouts.rollouts.subscribe(
        (after, before) => touch(catalog.bindingOf(rolledIdentity(latest(after, before)))),
        signal,
      );
      followStaleness(caches, (name) => placedIn(name).forEach(touch), signal);
    },
  };
}
