import { Annotation } from "../../kube/api/keys.ts";
import { CRDS } from "../../kube/client/builtin.ts";
import { customRules } from "../../kube/kinds/custom.ts";
import { definedKind } from "../../kube/kinds/custom-resource-definition.ts";
import type { Layer } from "../../kube/kinds/layers.ts";
import { digObjects } from "../../kube/meta/json.ts";
import { groupKind, type Manifest, mayBeCustom, type ObjectMeta, splitApiVersion } from "../../kube/meta/objects.ts";
import type { Indexer } from "../../kube/runtime/cache.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import type { Uses } from "./state.ts";

/** What is kept of a CRD on the hub. */
export interface CrdEntry {
  readonly metadata: ObjectMeta;
  readonly groupKind: string;
  /** What it says about the replicas and status of its kind. */
  readonly rulesByVersion: ReadonlyMap<unknown, Layer>;
  /** The Foo that installed it, if one did, and the hash of the manifest that was last applied. */
  readonly owner: string | undefined;
  readonly hash: string | undefined;
}

export type CrdCache = Informer<Manifest, CrdEntry>;

const byKind: Indexer<CrdEntry> = (crd) => [crd.groupKind];

function toEntry(crd: Manifest): CrdEntry {
  const { name, uid, resourceVersion, generation, deletionTimestamp, annotations } = crd.metadata;
  const versions = digObjects(crd, "spec", "versions").map((version) => String(version.name));
  return {
    metadata: { name, uid, resourceVersion, generation, deletionTimestamp },
    groupKind: definedKind(crd),
    rulesByVersion: new Map(
      versions.map((version) => [version, { origin: { type: "crd", name }, answers: customRules(crd, version) }]),
    ),
    owner: annotations?.[Annotation.foo],
    hash: annotations?.[Annotation.revision],
  };
}

/** Gives the interpreter the CRDs' rules. A hub without templates has no use for them, and fetches only metadata. */
export function watchCrds(hub: Uses<"interpreter" | "watches" | "keepsTemplates">): CrdCache {
  const { client, log, watches } = hub;
  if (!hub.keepsTemplates) return new Informer(client, CRDS, { log, metadataOnly: true, transform: toEntry });
  const crds = new Informer(client, CRDS, { log, watches, transform: toEntry });
  hub.interpreter.addSource((type) =>
    mayBeCustom(type)
      ? crds.find(byKind, groupKind(type))[0]?.rulesByVersion.get(splitApiVersion(type.apiVersion).version)
      : undefined,
  );
  return crds;
}

/** The name of the CRD that defines a kind, such as `Widget.example.com`. */
export function crdNameOf(crds: CrdCache, kind: string): string | undefined {
  return crds.find(byKind, kind)[0]?.metadata.name;
}
