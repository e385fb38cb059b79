import { dig } from "../../../kube/meta/json.ts";
import type { SliceBody } from "./slices.ts";

/** What kube-proxy needs on an imported endpoint to follow the import's traffic policy and distribution. */

type Endpoints = SliceBody["endpoints"];

const PREFERS_ZONE: readonly unknown[] = ["PreferClose", "PreferSameZone", "PreferSameNode"];
const known = new WeakMap<Endpoints, Map<string, Endpoints>>();

export function isNodeLocal(spec: unknown): boolean {
  return dig(spec, "internalTrafficPolicy") === "Local";
}

/**
 * kube-proxy never reads `trafficDistribution`, only the endpoints' hints. A node's name means something only in its
 * own cluster, which `isOwn` says this is. An unchanged slice gives the same list again, as `sliceSpec` needs.
 */
export function endpointsFor(spec: unknown, endpoints: Endpoints, isOwn: boolean): Endpoints {
  const hasHints = PREFERS_ZONE.includes(dig(spec, "trafficDistribution"));
  const hasNodes = isOwn && isNodeLocal(spec);
  const variants = known.get(endpoints) ?? new Map<string, Endpoints>();
  const variant = `${hasHints} ${hasNodes}`;
  const made =
    variants.get(variant) ??
    endpoints.map((each) => {
      const hints = hasHints && each.zone ? { forZones: [{ name: each.zone }] } : undefined;
      return hints || (each.nodeName && !hasNodes)
        ? { ...each, nodeName: hasNodes ? each.nodeName : undefined, hints }
        : each;
    });
  known.set(endpoints, variants.set(variant, made));
  return made;
}
