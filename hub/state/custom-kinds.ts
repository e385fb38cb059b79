import { CRDS } from "../../kube/client/builtin.ts";
import { customRules } from "../../kube/kinds/custom.ts";
import type { KindRules } from "../../kube/kinds/rules.ts";
import { dig, digObjects } from "../../kube/meta/json.ts";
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
    groupKind: `${dig(crd, "spec", "names", "kind")}.${dig(crd, "spec", "group")}`,
    rulesByVersion: new Map(versions.map((version) => [version, customRules(crd, version)])),
  };
}

export function watchCustomKinds({ client, log }: HubContext): CustomKinds {
  return new Informer(client, CRDS, { log, transform: toCustomKind });
}

export function customRulesOf(kinds: CustomKinds, type: { apiVersion: string; kind: string }): KindRules | undefined {
  return kinds.find(byKind, groupKind(type))[0]?.rulesByVersion.get(splitApiVersion(type.apiVersion).version);
}

/** The name of the CRD that defines a kind, such as `Widget.example.com`. */
export function crdNameOf(kinds: CustomKinds, kind: string): string | undefined {
  return kinds.find(byKind, kind)[0]?.metadata.name;
}
