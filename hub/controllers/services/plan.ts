import { Annotation, Label } from "../../../kube/api/keys.ts";
import { chooseName, hashedName, shortHash } from "../../../kube/api/names.ts";
import { derivedName, IMPORTER, type ServicePort, SliceLabel } from "../../../kube/api/services.ts";
import { ENDPOINT_SLICES } from "../../../kube/client/builtin.ts";
import { type ConditionDraft, condition } from "../../../kube/meta/conditions.ts";
import { dig, digObjects, hashJson, type JsonObject } from "../../../kube/meta/json.ts";
import { compareText, nameOfKey } from "../../../kube/meta/objects.ts";
import type { WorkDraft } from "../../model/work.ts";
import { sliceSpec } from "./slice-drafts.ts";
import type { SliceBody } from "./slices.ts";
import { endpointsFor } from "./traffic.ts";

/** One reported slice of the Service. */
export interface Exported {
  readonly cluster: string;
  readonly name: string;
  readonly servicePorts: readonly ServicePort[];
  readonly body: SliceBody;
  /** Whether another slice in the namespace has a better claim to the name `imported-<cluster>-<slice>`. */
  readonly isNameTaken: boolean;
}

export function customaryImportName(cluster: string, slice: string): string {
  return `imported-${cluster}-${slice}`;
}

function draftOf(service: string, manifest: JsonObject, serviceAccountName?: string): WorkDraft {
  const spec = { workload: { manifests: [manifest] }, serviceAccountName };
  return { spec, specHash: hashJson(spec), ...marksOf(service) };
}

function marksOf(service: string): Pick<WorkDraft, "labels" | "annotations"> {
  return { labels: { [Label.managed]: "true" }, annotations: { [Annotation.serviceImport]: service } };
}

function derivedService(service: string, spec: unknown): JsonObject {
  const { namespace, name } = nameOfKey(service);
  const [ips, families] = ["ips", "ipFamilies"].map((field) => {
    const listed = dig(spec, field);
    return Array.isArray(listed) && listed.length > 0 ? listed : undefined;
  });
  const clusterIPs = dig(spec, "type") === "Headless" ? ["None"] : ips;
  return {
    apiVersion: "v1",
    kind: "Service",
    metadata: { namespace, name: derivedName(name) },
    spec: {
      type: "ClusterIP",
      clusterIP: clusterIPs?.[0],
      clusterIPs,
      // Unless the import says otherwise, exporters may be of either family.
      ipFamilyPolicy: families?.length === 1 ? "SingleStack" : "PreferDualStack",
      ipFamilies: families,
      ports: digObjects(spec, "ports").map(({ name, protocol = "TCP", port, appProtocol }) => ({
        name,
        protocol,
        port,
        appProtocol,
      })),
      sessionAffinity: dig(spec, "sessionAffinity"),
      sessionAffinityConfig: dig(spec, "sessionAffinityConfig"),
      internalTrafficPolicy: dig(spec, "internalTrafficPolicy"),
      trafficDistribution: dig(spec, "trafficDistribution"),
    },
  };
}

/** kube-proxy pairs ports by name. Where the exporter calls an imported port otherwise, its number tells which it is. */
function portsFor(spec: unknown, { body, servicePorts }: Exported): SliceBody["ports"] {
  const imported = digObjects(spec, "ports");
  const renamed = imported.flatMap(({ name = "", protocol = "TCP", port }) => {
    const byNumber = servicePorts.find((each) => each.port === port && each.protocol === protocol);
    const source =
      body.ports.find((each) => each.name === name) ?? body.ports.find((each) => each.name === byNumber?.name);
    return source ? { ...source, name: String(name) } : [];
  });
  return renamed.length > 0 ? renamed : body.ports;
}

/** Under the contract, a call to a port reaches only the exporters whose Services have that number and protocol. */
function exposedPorts(spec: unknown, { body, servicePorts }: Exported): SliceBody["ports"] {
  return digObjects(spec, "ports").flatMap(({ name = "", protocol, port }) => {
    const own = servicePorts.find((each) => each.port === port && each.protocol === protocol);
    const source = body.ports.find((each) => each.name === own?.name);
    return source ? { ...source, name: String(name) } : [];
  });
}

/**
 * The Works that one ServiceImport gives its cluster, by name. `spec` is the import's, as that cluster has it. The
 * Service is written as the import's `account`. The slices are not: no user declares them, and `edit` may write none.
 */
export function planImport(
  service: string,
  spec: unknown,
  slices: readonly Exported[],
  account?: string,
  { importer, pairPorts = portsFor }: { importer?: string | undefined; pairPorts?: typeof portsFor } = {},
): Map<string, WorkDraft> {
  const { namespace, name } = nameOfKey(service);
  const derived = derivedService(service, spec);
  // A Service's addresses cannot change, so other addresses make another Work, which waits until the first has gone.
  const addresses = `${dig(derived, "spec", "clusterIPs")}${dig(derived, "spec", "ipFamilies", 0) ?? ""}`;
  const serviceWork = hashedName(derivedName(name), `${service}/${shortHash(addresses)}`);
  const drafts = new Map([[serviceWork, draftOf(service, derived, account)]]);
  for (const slice of slices) {
    const { cluster, body } = slice;
    const customary = customaryImportName(cluster, slice.name);
    const identity = `${service}/${cluster}/${slice.name}`;
    const labels = {
      [SliceLabel.service]: derivedName(name),
      [SliceLabel.manager]: IMPORTER,
      [SliceLabel.sourceCluster]: cluster,
      [SliceLabel.importedService]: name,
    };
    const metadata = {
      namespace,
      name: chooseName(customary, identity, (each) => slice.isNameTaken && each === customary),
      labels,
    };
    const manifest = {
      apiVersion: ENDPOINT_SLICES.apiVersion,
      kind: ENDPOINT_SLICES.kind,
      metadata,
      ...body,
      endpoints: endpointsFor(spec, body.endpoints, cluster === importer),
      ports: pairPorts(spec, slice),
    };
    drafts.set(hashedName(customary, `${identity}/${body.addressType}`), {
      ...marksOf(service),
      ...sliceSpec(manifest),
    });
  }
  return drafts;
}

/** The same for a ServiceImport that the hub makes, with that too. Like the slices, it is written by the agent itself. */
export function planAutomaticImport(
  service: string,
  manifest: JsonObject,
  slices: readonly Exported[],
  account?: string,
  importer?: string,
): Map<string, WorkDraft> {
  const name = hashedName(`import-${nameOfKey(service).name}`, `import/${service}`);
  return planImport(service, manifest.spec, slices, account, { importer, pairPorts: exposedPorts }).set(
    name,
    draftOf(service, manifest),
  );
}

/** Exporters must agree on their Services' ports, and on the names in their slices. The pods' own ports may differ. */
export function conflictOf(slices: readonly Exported[]): ConditionDraft {
  const views: ((slice: Exported) => string[])[] = [
    ({ servicePorts }) => servicePorts.map(({ name, port, protocol }) => `${name && `${name} `}${port}/${protocol}`),
    ({ body }) => body.ports.map(({ name, protocol }) => `${name || "unnamed"}/${protocol}`),
  ];
  for (const view of views) {
    const said = [...Map.groupBy(slices, ({ cluster }) => cluster)]
      .map(([cluster, own]) => ({ cluster, ports: [...new Set(own.flatMap(view))].sort(compareText).join(", ") }))
      .filter(({ ports }) => ports !== "");
    if (new Set(said.map(({ ports }) => ports)).size < 2) continue;
    const sides = said.map(({ cluster, ports }) => `${cluster} has ${ports}`).sort(compareText);
    return condition("Conflict", true, "PortConflict", `The exporters' ports disagree: ${sides.join("; ")}.`);
  }
  return condition("Conflict", false, "NoConflicts", "The exporters' ports agree.");
}
