import { Annotation, executionNamespace } from "../../../kube/api/keys.ts";
import { manifestsIn, type WorkSpec } from "../../../kube/api/work.ts";
import { ENDPOINT_SLICES } from "../../../kube/client/builtin.ts";
import type { JsonObject } from "../../../kube/meta/json.ts";
import { keyOf, nameOfKey } from "../../../kube/meta/objects.ts";
import type { Indexer } from "../../../kube/runtime/cache.ts";
import type { Removal } from "../../model/removal.ts";
import { clusterOf, mayShare, specOf, templateOf, type WorkDraft, type WorkEntry } from "../../model/work.ts";
import { type Draft, syncWorks } from "../../state/sync.ts";
import type { WorkStore } from "../../state/work-writer.ts";
import { isAutomatic } from "./importers.ts";
import { type Exported, planAutomaticImport, planImport } from "./plan.ts";
import { byImport, importsIn } from "./reported.ts";
import { isNodeLocal } from "./traffic.ts";

/** The Works that the hub has made for a Service's importers. */
export const byDerived: Indexer<WorkEntry> = ({ metadata }) =>
  [metadata.annotations?.[Annotation.serviceImport] ?? []].flat();

const holdsService = (spec: WorkSpec): boolean => manifestsIn(spec).some(({ kind }) => kind === "Service");
const holdsSlice = (spec: WorkSpec): boolean => manifestsIn(spec).some(({ kind }) => kind === ENDPOINT_SLICES.kind);
const NOT_IMPORTED: Removal = { reason: "NotImported", message: "it is no longer imported" };

type Named = readonly (readonly [name: string, draft: WorkDraft])[];

/** One plan's Works, sorted once for all the importers that share it. */
interface Parts {
  readonly all: Named;
  readonly slices: Named;
  readonly others: Named;
  /** The name of the derived Service's Work. */
  readonly serviceWork: string | undefined;
}

function partsOf(drafts: ReadonlyMap<string, WorkDraft>): Parts {
  const all = [...drafts];
  const { slices = [], others = [] } = Object.groupBy(all, ([, { spec }]) => (holdsSlice(spec) ? "slices" : "others"));
  return { all, slices, others, serviceWork: others.find(([, { spec }]) => holdsService(spec))?.[0] };
}

export interface Imports {
  /** For the ServiceImports that someone has written. */
  readonly slices: readonly Exported[];
  /** The ServiceImports that the hub makes, by cluster, and the slices of the exports that count for those. */
  readonly automatic: { readonly manifests: ReadonlyMap<string, JsonObject>; readonly slices: readonly Exported[] };
}

/** Gives each importer of the Service its Works, and withdraws all others. Resolves with the errors. */
export async function deliverImports(
  hub: WorkStore,
  service: string,
  { slices, automatic }: Imports,
): Promise<readonly unknown[]> {
  const { works, clusters, catalog } = hub;
  const plans = new Map<string, Parts>();
  const wanted = new Map<string, Draft & { content: WorkDraft }>();
  const bound = new Set(automatic.manifests.keys());
  /** Importers mostly get the same Works, so each variant is planned once. */
  const want = (cluster: string, spec: unknown, account: string | undefined, manifest?: JsonObject): void => {
    const importer = isNodeLocal(spec) ? cluster : undefined;
    const variant = JSON.stringify([manifest ?? spec, account, importer]);
    const plan = (): Map<string, WorkDraft> =>
      manifest
        ? planAutomaticImport(service, manifest, automatic.slices, account, importer)
        : planImport(service, spec, slices, account, { importer });
    const parts = plans.get(variant) ?? partsOf(plan());
    plans.set(variant, parts);
    const keyFor = (name: string): string => keyOf({ namespace: executionNamespace(cluster), name });
    // The slices name the derived Service, and would add their endpoints to a member's own Service of that name.
    const derived = parts.serviceWork && works.get(keyFor(parts.serviceWork));
    const isShared = parts.slices.some(([name]) => works.get(keyFor(name)));
    const isOurs = derived ? mayShare(derived, isShared) : isShared;
    for (const [name, content] of isOurs ? parts.all : parts.others)
      wanted.set(keyFor(name), { cluster, name, content });
  };
  const isStaying = (work: WorkEntry): boolean =>
    clusters.get(clusterOf(work))?.metadata.deletionTimestamp === undefined;

  for (const importer of works.find(byImport, service).filter((work) => isStaying(work) && !isAutomatic(work))) {
    want(clusterOf(importer), importsIn(importer).get(service)?.spec, specOf(importer).serviceAccountName);
    if (templateOf(importer)) bound.add(clusterOf(importer));
  }
  const account = catalog?.tenancyOf(nameOfKey(service).namespace).serviceAccountName;
  for (const [cluster, manifest] of automatic.manifests) want(cluster, manifest.spec, account, manifest);

  const stale = works.find(byDerived, service).filter((work) => isStaying(work) && !wanted.has(keyOf(work.metadata)));
  // A Service's addresses cannot change, so its new Work waits until the old one has gone.
  const occupied = new Set(stale.filter((old) => holdsService(specOf(old))).map(clusterOf));
  const drafts = [...wanted].flatMap(([key, draft]) =>
    !works.get(key) && occupied.has(draft.cluster) && holdsService(draft.content.spec)
      ? []
      : { ...draft, isAdmins: !bound.has(draft.cluster) },
  );
  const departures = stale.map((work) => ({ work, removal: NOT_IMPORTED }));
  return (await syncWorks(hub, { annotation: Annotation.serviceImport, key: service }, drafts, departures)).errors;
}
