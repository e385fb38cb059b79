import { Annotation } from "../../../kube/api/keys.ts";
import { SERVICE_IMPORTS } from "../../../kube/api/services.ts";
import { manifestsIn } from "../../../kube/api/work.ts";
import type { JsonObject } from "../../../kube/meta/json.ts";
import { nameOfKey } from "../../../kube/meta/objects.ts";
import type { Indexer } from "../../../kube/runtime/cache.ts";
import { removalOf } from "../../model/removal.ts";
import { isSystemNamespace } from "../../model/template.ts";
import { clusterRefusal, kindRefusal, UNBOUND } from "../../model/tenancy.ts";
import { clusterOf, isSuppressed, specOf, templateOf, type WorkEntry } from "../../model/work.ts";
import type { HubState } from "../../state/state.ts";
import { byHolder } from "../../state/work-cache.ts";
import type { WorkStore } from "../../state/work-writer.ts";
import { type Export, importOf, type Judgement } from "./contract.ts";
import { exportersOf } from "./exporters.ts";
import { byExport, byImport, exportsFrom, importsIn } from "./reported.ts";

/** Who exports a Service, and which clusters get its ServiceImport from the hub, with nobody having written one. */

type Hub = WorkStore & Pick<HubState, "automaticImports">;

export const isAutomatic = (work: WorkEntry): boolean =>
  work.metadata.annotations?.[Annotation.serviceImport] !== undefined;

/** The Works that give their clusters a namespace and are to stay, by its name. A Bundle's makes the one that it lives in. */
export const byNamespaceGiven: Indexer<WorkEntry> = (work) => {
  // Nearly every Work fails this test, which saves parsing it.
  if (!work.objects && !work.specJson.includes('"Namespace"')) return [];
  if (work.metadata.deletionTimestamp || isSuppressed(work) || removalOf(work)) return [];
  const declared = (work.objects ?? manifestsIn(specOf(work))).flatMap(({ apiVersion, kind, metadata }) =>
    apiVersion === "v1" && kind === "Namespace" ? metadata.name : [],
  );
  const inhabited = work.objects?.flatMap(({ metadata }) => metadata.namespace || []) ?? [];
  return [...new Set([...declared, ...inhabited])];
};

/** Each cluster that has the ServiceExport, oldest first, and last those whose agents have not reported it. */
export function exportsOf(hub: WorkStore, service: string): Export[] {
  const recorded = new Map(exportersOf(hub, service).map((facts) => [facts.cluster, facts]));
  const clusters = new Set([...recorded.keys(), ...hub.works.find(byExport, service).map(clusterOf).sort()]);
  return [...clusters].flatMap((cluster) =>
    // One that is refused exports nothing, but is still told why.
    exportsFrom(hub, cluster, service) || recorded.get(cluster)?.refusal
      ? { cluster, facts: recorded.get(cluster) }
      : [],
  );
}

export interface AutomaticImports {
  /** The ServiceImport's manifest, by cluster. */
  readonly manifests: ReadonlyMap<string, JsonObject>;
  /** Some cluster keeps its import only until the namespace's other copies have left it. */
  readonly isLingering: boolean;
}

/**
 * An import goes to each cluster that is known to have the namespace and that its Tenants allow, unless someone has
 * delivered a ServiceImport there. With the option off, none is added, and those that exist stay.
 */
export function automaticImports(hub: Hub, service: string, { merged, sources }: Judgement): AutomaticImports {
  const { works, clusters, catalog } = hub;
  const { namespace = "" } = nameOfKey(service);
  const { own = [], written = [] } = Object.groupBy(works.find(byImport, service), (work) =>
    isAutomatic(work) ? "own" : "written",
  );
  const latest = merged && importOf(service, merged);
  const manifests = new Map<string, JsonObject>();
  if (sources.size === 0 || isSystemNamespace(namespace) || (!hub.automaticImports && own.length === 0))
    return { manifests, isLingering: false };

  const existing = new Map(own.map((work) => [clusterOf(work), work]));
  const taken = new Set(written.map(clusterOf));
  const present = new Set([...works.find(byNamespaceGiven, namespace).map(clusterOf), ...sources]);
  const tenancy = catalog?.tenancyOf(namespace) ?? UNBOUND;
  // The namespace's other copies stay for good where only this kind is denied, so no import waits for them.
  if (!tenancy.refusal && kindRefusal(tenancy, SERVICE_IMPORTS)) return { manifests, isLingering: false };
  let inhabited: Set<string> | undefined;
  let isLingering = false;
  for (const cluster of clusters.list()) {
    const { name, deletionTimestamp } = cluster.metadata;
    const work = existing.get(name);
    // Until an exporter has reported, an import stays as it is.
    const manifest = latest ?? (work && importsIn(work).get(service));
    if (!manifest || deletionTimestamp || taken.has(name) || !(work || hub.automaticImports)) continue;
    const hasNamespace = present.has(name) || namespace === "default";
    if (!hasNamespace || tenancy.refusal || clusterRefusal(tenancy, cluster)) {
      if (!work) continue;
      // Copies whose withdrawal waits still run, and still call the Service.
      inhabited ??= new Set(works.find(byHolder, `Namespace/${namespace}`).filter(templateOf).map(clusterOf));
      if (!inhabited.has(name) && !(hasNamespace && tenancy.refusal)) continue;
      isLingering = true;
    }
    manifests.set(name, manifest);
  }
  return { manifests, isLingering };
}
