import type { ExportFacts, IpFamily, ServiceFacts } from "../../../kube/api/export-facts.ts";
import { type ConditionDraft, condition } from "../../../kube/meta/conditions.ts";
import { canonicalJson } from "../../../kube/meta/json.ts";
import { compareText, type StringMap } from "../../../kube/meta/objects.ts";

/** Makes one Service of what several clusters export, by the rules of the Multi-Cluster Services API (KEP-1645). */

/** One cluster's valid export. */
export interface Offer extends Pick<ExportFacts, "exportedLabels" | "exportedAnnotations"> {
  readonly cluster: string;
  readonly service: ServiceFacts;
}

export interface Merged {
  /** A ServiceImport's, without the addresses, which each member picks for itself. */
  readonly spec: { readonly type: "ClusterSetIP" | "Headless" } & Pick<
    ServiceFacts,
    "ports" | "sessionAffinity" | "sessionAffinityConfig" | "internalTrafficPolicy" | "trafficDistribution"
  >;
  readonly ipFamilies: readonly IpFamily[];
  readonly labels: StringMap;
  readonly annotations: StringMap;
  readonly clusters: readonly string[];
  readonly conflict: ConditionDraft;
}

const MAX_PORTS = 100;
const MAX_NAMED = 5;

/** "a, b, c, d, e and 3 more", so that no message grows with the fleet. */
export function someOf(names: readonly string[]): string {
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : "";
  return names.slice(0, MAX_NAMED).join(", ") + more;
}

/** What exporters must agree on, under the API's reason for a difference. */
const PROPERTIES: readonly { reason: string; title: string; read: (offer: Offer) => unknown }[] = [
  { reason: "PortConflict", title: "ports", read: ({ service }) => service.ports.map(canonicalJson).sort(compareText) },
  { reason: "TypeConflict", title: "being headless", read: ({ service }) => service.isHeadless },
  { reason: "SessionAffinityConflict", title: "sessionAffinity", read: ({ service }) => service.sessionAffinity },
  {
    reason: "SessionAffinityConfigConflict",
    title: "sessionAffinityConfig",
    read: ({ service }) => service.sessionAffinityConfig,
  },
  {
    reason: "InternalTrafficPolicyConflict",
    title: "internalTrafficPolicy",
    read: ({ service }) => service.internalTrafficPolicy ?? "Cluster",
  },
  {
    reason: "TrafficDistributionConflict",
    title: "trafficDistribution",
    read: ({ service }) => service.trafficDistribution,
  },
  { reason: "IPFamilyConflict", title: "ipFamilies", read: ({ service }) => service.ipFamilies.toSorted(compareText) },
  { reason: "LabelsConflict", title: "exportedLabels", read: (offer) => offer.exportedLabels },
  { reason: "AnnotationsConflict", title: "exportedAnnotations", read: (offer) => offer.exportedAnnotations },
];

export const NO_CONFLICT = condition("Conflict", false, "NoConflicts", "The exporters agree.");

function conflictWith(oldest: Offer, others: readonly Offer[]): ConditionDraft {
  const found = PROPERTIES.flatMap(({ reason, title, read }) => {
    const textOf = (offer: Offer): string => canonicalJson([read(offer) ?? null]);
    const winning = textOf(oldest);
    const differing = others.filter((each) => textOf(each) !== winning).map(({ cluster }) => cluster);
    return differing.length > 0 ? { reason, text: `${title} (${someOf(differing)})` } : [];
  });
  if (found.length === 0) return NO_CONFLICT;
  const message = `The oldest export, in ${oldest.cluster}, wins. Others differ in ${found.map(({ text }) => text).join("; ")}.`;
  return condition("Conflict", true, found.map(({ reason }) => reason).join(","), message);
}

/** The union of the ports. A port gives way to an older export's that has its name, or its number and protocol. */
function mergePorts(offers: readonly Offer[]): ServiceFacts["ports"] {
  const [names, numbers] = [new Set<string>(), new Set<string>()];
  const ports = offers
    .flatMap(({ service }) => service.ports)
    .filter(({ name, protocol, port }) => {
      const number = `${port}/${protocol}`;
      if (names.size >= MAX_PORTS || names.has(name) || numbers.has(number)) return false;
      names.add(name);
      numbers.add(number);
      return true;
    });
  // Only a Service's one and only port may go without a name.
  return ports.map((each) => {
    if (each.name || ports.length === 1) return each;
    const plain = `${each.protocol.toLowerCase()}-${each.port}`;
    let name = plain;
    for (let count = 2; names.has(name); count++) name = `${plain}-${count}`;
    return { ...each, name };
  });
}

/** These keys steer the agent in the importing cluster, so no exporter may set them. */
function withoutOurKeys(map: StringMap): StringMap {
  return Object.fromEntries(Object.entries(map).filter(([key]) => !/(^|\.)(towline\.dev|karmada\.io)\//.test(key)));
}

/** `offers` come oldest first. Without any, there is nothing to import. */
export function mergeOffers(offers: readonly Offer[]): Merged | undefined {
  const [oldest, ...others] = offers;
  if (!oldest) return undefined;
  const { isHeadless, sessionAffinity, sessionAffinityConfig, internalTrafficPolicy, trafficDistribution } =
    oldest.service;
  return {
    spec: {
      type: isHeadless ? "Headless" : "ClusterSetIP",
      ports: mergePorts(offers),
      sessionAffinity,
      sessionAffinityConfig,
      internalTrafficPolicy,
      trafficDistribution,
    },
    ipFamilies: [...new Set(offers.flatMap(({ service }) => service.ipFamilies))],
    labels: withoutOurKeys(oldest.exportedLabels),
    annotations: withoutOurKeys(oldest.exportedAnnotations),
    clusters: offers.map(({ cluster }) => cluster).sort(compareText),
    conflict: conflictWith(oldest, others),
  };
}
