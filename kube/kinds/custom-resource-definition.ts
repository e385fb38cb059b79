import { dig, digObjects } from "../meta/json.ts";
import { dropInjectedBundles, keepBundle } from "./ca-bundle.ts";
import type { KindRules } from "./rules.ts";
import { conditionOf } from "./status.ts";

/** Whether a kind, or a CRD, of this name is in one of Towline's own API groups. */
export function isOurKind(name: string): boolean {
  return /\.((apps|policy|work|cluster|autoscaling|config|networking)\.karmada\.io|toolkit\.firefly\.io|towline\.dev)$/.test(
    name,
  );
}

/** The kind that a CRD defines, as in `Widget.example.com`. */
export function definedKind(crd: unknown): string {
  return `${dig(crd, "spec", "names", "kind")}.${dig(crd, "spec", "group")}`;
}

const clientConfigOf = (crd: unknown): unknown => dig(crd, "spec", "conversion", "webhook", "clientConfig");

export const customResourceDefinition: KindRules = {
  holdsOthers: true,
  definedKind,
  isReserved: ({ name }) => isOurKind(name),
  normalize: (crd) => dropInjectedBundles(crd, [clientConfigOf(crd)]),
  keepFilled: (crd, live, isChanged) => keepBundle(clientConfigOf(crd), clientConfigOf(live), isChanged),
  servesKind: (crd) => digObjects(crd, "spec", "versions").some(({ served }) => served === true),
  health({ status }) {
    if (conditionOf(status, "Established")?.status === "True") return "Healthy";
    return conditionOf(status, "NamesAccepted")?.status === "False" ? "Unhealthy" : "Progressing";
  },
  whyUnwell: "it is not established yet",
};
