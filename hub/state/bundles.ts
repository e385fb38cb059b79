import { BUNDLES, type Bundle, CLUSTER_BUNDLES } from "../../kube/api/bundle.ts";
import { toContent } from "../../kube/api/content.ts";
import { isTrue } from "../../kube/meta/conditions.ts";
import { groupKind, identityOf, refOf, splitIdentity } from "../../kube/meta/objects.ts";
import type { ChangeHandler, Indexer } from "../../kube/runtime/cache.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import type { BundleEntry } from "../model/bundle.ts";
import type { Uses } from "./state.ts";

const ANY = "";

const byDependency: Indexer<BundleEntry> = ({ dependsOn }) => (dependsOn.length > 0 ? [ANY, ...dependsOn] : []);

export const BUNDLE_STATES = ["ready", "reconciling", "stalled"] as const;
type BundleState = (typeof BUNDLE_STATES)[number];
type Entry = BundleEntry & { readonly state: BundleState };

/** As kstatus reads it. */
function stateOf({ metadata, status }: Bundle): BundleState {
  if (status?.observedGeneration !== metadata.generation) return "reconciling";
  return isTrue(status?.conditions, "Stalled")
    ? "stalled"
    : isTrue(status?.conditions, "Ready")
      ? "ready"
      : "reconciling";
}

function toEntry(bundle: Bundle): Entry {
  const { name, namespace, uid, resourceVersion, generation } = bundle.metadata;
  const { content, manifests = [], dependsOn = [] } = bundle.spec ?? {};
  return {
    metadata: { name, namespace, uid, resourceVersion, generation },
    identity: identityOf(refOf(bundle)),
    content: content ?? toContent(manifests).hash,
    dependsOn,
    state: stateOf(bundle),
  };
}

/** Every Bundle and ClusterBundle, without its manifests. Each replica has this, so that each can follow `dependsOn`. */
export class BundleCache {
  readonly informers: readonly Informer<Bundle, Entry>[];

  constructor({ client, log, watches }: Uses<"watches">) {
    const options = { log, watches, transform: toEntry };
    this.informers = [BUNDLES, CLUSTER_BUNDLES].map((resource) => new Informer(client, resource, options));
  }

  get(identity: string): BundleEntry | undefined {
    const { groupKind: kind, key } = splitIdentity(identity);
    return this.informers.find(({ resource }) => groupKind(resource) === kind)?.get(key);
  }

  /** The Bundles whose `dependsOn` has this name, or else any name. */
  dependents(name: string = ANY): BundleEntry[] {
    return this.informers.flatMap((informer) => informer.find(byDependency, name));
  }

  count(state: BundleState): number {
    return this.informers.flatMap((informer) => informer.list()).filter((each) => each.state === state).length;
  }

  subscribe(handler: ChangeHandler<BundleEntry>, signal: AbortSignal): void {
    for (const informer of this.informers) informer.subscribe(handler, signal);
  }
}
