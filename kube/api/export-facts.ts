import type { ConditionDraft } from "../meta/conditions.ts";
import { dig, digObjects, isObject } from "../meta/json.ts";
import type { StringMap } from "../meta/objects.ts";
import type { ServicePort } from "./services.ts";

/** What an agent tells the hub of one ServiceExport and its Service, and what the hub answers. */

/** In an agent's Hello: it sends ExportFacts, and takes an ExportVerdict. */
export const EXPORT_FACTS_CAPABILITY = "export-facts";

/** Of the exported labels and annotations together. They end up among an object's own, which are limited too. */
const MAX_EXPORTED_BYTES = 32 * 1024;

export type IpFamily = "IPv4" | "IPv6";

/** What the Multi-Cluster Services API takes from a Service. */
export interface ServiceFacts {
  readonly type: "ClusterIP" | "NodePort" | "LoadBalancer" | "ExternalName";
  readonly isHeadless: boolean;
  readonly ports: readonly (ServicePort & { readonly appProtocol?: string | undefined })[];
  readonly sessionAffinity: "None" | "ClientIP";
  readonly sessionAffinityConfig?: { readonly clientIP: { readonly timeoutSeconds: number } } | undefined;
  readonly ipFamilies: readonly IpFamily[];
  readonly internalTrafficPolicy?: "Cluster" | "Local" | undefined;
  readonly trafficDistribution?: string | undefined;
}

export interface ExportFacts {
  /** Someone made the ServiceExport in the member, and no Work delivers it. */
  readonly isMemberMade: boolean;
  /** These three are the ServiceExport's, in the member. */
  readonly uid: string;
  readonly generation: number;
  readonly createdAt: string;
  readonly exportedLabels: StringMap;
  readonly exportedAnnotations: StringMap;
  /** Why the labels and annotations cannot be exported. Both are then empty. */
  readonly problem?: string | undefined;
  /** Undefined where the member has no such Service. */
  readonly service?: ServiceFacts | undefined;
}

const DNS_LABEL = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
const NAME = /^[a-zA-Z0-9]([-\w.]{0,61}[a-zA-Z0-9])?$/;
const MAX_PORTS = 100;

export const isDnsLabel = (value: unknown): value is string => typeof value === "string" && DNS_LABEL.test(value);

function among<const T>(values: readonly T[], value: unknown): T | undefined {
  return values.find((each) => each === value);
}

function within(value: unknown, maximum: number): number | undefined {
  return typeof value === "number" && Number.isInteger(value) && value > 0 && value <= maximum ? value : undefined;
}

/** The value, if it is text that fits the pattern. */
export function matching(value: unknown, pattern: RegExp): string | undefined {
  return typeof value === "string" && pattern.test(value) ? value : undefined;
}

/** Takes the known, valid fields of a Service's spec, or of facts that were made from one. */
export function toServiceFacts(spec: unknown): ServiceFacts {
  const ports = digObjects(spec, "ports").flatMap(({ name = "", protocol = "TCP", port, appProtocol }) => {
    const [number, known] = [within(port, 65_535), among(["TCP", "UDP", "SCTP"], protocol)];
    if (!number || !known || (name !== "" && !isDnsLabel(name))) return [];
    return { name, protocol: known, port: number, appProtocol: matching(appProtocol, /^[\w./-]{1,317}$/) };
  });
  const timeoutSeconds = within(dig(spec, "sessionAffinityConfig", "clientIP", "timeoutSeconds"), 86_400);
  const families = [0, 1].flatMap((at) => among(["IPv4", "IPv6"], dig(spec, "ipFamilies", at)) ?? []);
  return {
    type: among(["NodePort", "LoadBalancer", "ExternalName"], dig(spec, "type")) ?? "ClusterIP",
    isHeadless: dig(spec, "clusterIP") === "None" || dig(spec, "isHeadless") === true,
    ports: ports.slice(0, MAX_PORTS),
    sessionAffinity: dig(spec, "sessionAffinity") === "ClientIP" ? "ClientIP" : "None",
    sessionAffinityConfig: timeoutSeconds ? { clientIP: { timeoutSeconds } } : undefined,
    ipFamilies: [...new Set(families)],
    internalTrafficPolicy: among(["Cluster", "Local"], dig(spec, "internalTrafficPolicy")),
    trafficDistribution: matching(dig(spec, "trafficDistribution"), /^[\w./-]{1,317}$/),
  };
}

function isKey(key: string): boolean {
  const [name = "", prefix, ...rest] = key.split("/").reverse();
  const isPrefixValid = prefix === undefined || (prefix.length <= 253 && prefix.split(".").every(isDnsLabel));
  return rest.length === 0 && isPrefixValid && NAME.test(name);
}

/** The CRD takes any strings, but an importer's API server would refuse the whole ServiceImport over one of them. */
function exportedIn(spec: unknown): Pick<ExportFacts, "exportedLabels" | "exportedAnnotations" | "problem"> {
  const refuse = (problem: string) => ({ exportedLabels: {}, exportedAnnotations: {}, problem });
  const maps: Record<"exportedLabels" | "exportedAnnotations", StringMap> = {
    exportedLabels: {},
    exportedAnnotations: {},
  };
  for (const field of ["exportedLabels", "exportedAnnotations"] as const) {
    const map = dig(spec, field);
    if (!isObject(map)) continue;
    const isValue = (value: unknown): boolean =>
      typeof value === "string" && (field === "exportedAnnotations" || value === "" || NAME.test(value));
    const [bad] = Object.entries(map).find(([key, value]) => !isKey(key) || !isValue(value)) ?? [];
    if (bad !== undefined) return refuse(`spec.${field} has an invalid entry, ${JSON.stringify(bad.slice(0, 100))}`);
    maps[field] = map as StringMap;
  }
  return Buffer.byteLength(JSON.stringify(maps)) > MAX_EXPORTED_BYTES
    ? refuse(`its exported labels and annotations take more than ${MAX_EXPORTED_BYTES / 1024} KiB`)
    : maps;
}

/** Checks and bounds facts, wherever they come from. Undefined where they do not even say which object they are of. */
export function toExportFacts(raw: unknown): ExportFacts | undefined {
  if (!isObject(raw)) return undefined;
  const uid = matching(raw.uid, /^[\w-]{1,64}$/);
  const createdAt = matching(raw.createdAt, /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/);
  if (!uid || !createdAt) return undefined;
  return {
    isMemberMade: raw.isMemberMade === true,
    uid,
    generation: within(raw.generation, Number.MAX_SAFE_INTEGER) ?? 1,
    createdAt,
    problem: typeof raw.problem === "string" ? raw.problem.slice(0, 200) : undefined,
    ...exportedIn(raw),
    service: isObject(raw.service) ? toServiceFacts(raw.service) : undefined,
  };
}

/** The hub's conditions for one ServiceExport. An export that is made again does not inherit them. */
export interface Verdict {
  readonly uid: string;
  readonly conditions: readonly ConditionDraft[];
}
