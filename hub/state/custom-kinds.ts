import { CRDS } from "../../kube/client/builtin.ts";
import { customRules } from "../../kube/kinds/custom.ts";
import { definedKind } from "../../kube/kinds/custom-resource-definition.ts";
import type { KindRules } from "../../kube/kinds/rules.ts";
import { digObjects } from "../../kube/meta/json.ts";
import { groupKind, type Manifest, type ObjectMeta, splitApiVersion } from "../../kube/meta/objects.ts";
import type { Indexer } from "../../kube/runtime/cache.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import type { HubContext } from "./context.ts";

/** What a CRD on the hub says about the replicas and status of its kind. */
export interface CustomKind {
  readonly metadata: ObjectMeta;
  readonly groupKind: string;
  readonly rulesByVersion: ReadonlyMap<unknown, KindRules>;
}

export type CustomKinds = Informer<Manifest, CustomKind>;

const byKind: Indexer<CustomKind> = (kind) => [kind.groupKind];

function toCustomKind(crd: Manifest): CustomKind {
  const { name, uid, resourceVersion, generation, deletionTimestamp } = crd.metadata;
  const versions = digObjects(crd, "spec", "versions").map((version) => String(version.name));
  return {
    metadata: { name, uid, resourceVersion, generation, deletionTimestamp },
    groupKind: definedKind(crd),
    rulesByVersion: new Map(versions.map((version) => [version, customRules(crd, version)])),
  };
}

/** Watches the hub's CRDs, and gives the interpreter their rules. */
export function watchCustomKinds({ client, log, interpreter }: HubContext): CustomKinds {
  const kinds = new Informer(client, CRDS, { log, transform: toCustomKind });
  interpreter.addSource((type) =>
    kinds.find(byKind, groupKind(type))[0]?.rulesByVersion.get(splitApiVersion(type.apiVersion).version),
  );
  return kinds;
}

/** The name of the CRD that defines a kind, such as `Widget.example.com`. */
export function crdNameOf(kinds: CustomKinds, kind: string): string | undefined {
  return kinds.find(byKind, kind)[0]?.metadata.name;
}
