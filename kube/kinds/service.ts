import { dig, digObjects, type JsonObject } from "../json.ts";
import type { Manifest } from "../objects.ts";
import { drop, dropUndeclared, isApplied, isDeclared } from "./assigned.ts";
import { addressesOf, reachedAt } from "./load-balancer.ts";
import type { KindRules } from "./rules.ts";
import { healthyIf } from "./status.ts";

const isBalanced = (service: Manifest): boolean => dig(service, "spec", "type") === "LoadBalancer";

const portsOf = (service: Manifest): JsonObject[] => digObjects(service, "spec", "ports");
const nodePortPath = ({ port, protocol }: JsonObject) => ["spec", "ports", { port, protocol }, "nodePort"];

/** The hub completes a preference with its second family, which a member with one family would refuse. */
function stripSecondFamily({ spec }: Manifest): void {
  const families = dig(spec, "ipFamilies");
  if (dig(spec, "ipFamilyPolicy") === "PreferDualStack" && Array.isArray(families)) families.splice(1);
}

export const service: KindRules = {
  strip(object) {
    // Even an address that the user chose lies in the hub's range, which need not be the member's.
    drop(object.spec, "clusterIPs");
    if (dig(object, "spec", "clusterIP") !== "None") drop(object.spec, "clusterIP");
    // Left over from an earlier type, it shows in a watch but not in a list.
    if (dig(object, "spec", "type") === "ExternalName") drop(object.spec, "internalTrafficPolicy");
    dropUndeclared(object, "ipFamilies", "ipFamilyPolicy", "healthCheckNodePort");
    stripSecondFamily(object);
    for (const each of portsOf(object)) if (!isDeclared(object, ...nodePortPath(each))) delete each.nodePort;
  },

  // A port's number is its key. To the server, whoever edits it has written a new entry, node port and all.
  allocations(object) {
    const ports = portsOf(object).filter((each) => each.nodePort && !isApplied(object, ...nodePortPath(each)));
    const numbers = (declared: boolean): number[] =>
      ports
        .filter((each) => isDeclared(object, ...nodePortPath(each)) === declared)
        .map(({ nodePort }) => Number(nodePort));
    return ports.length > 0 ? { assigned: numbers(false), written: numbers(true) } : undefined;
  },

  stripAllocations(manifest, numbers) {
    for (const each of portsOf(manifest)) if (numbers.includes(Number(each.nodePort))) delete each.nodePort;
  },

  health: (live) => healthyIf(!isBalanced(live) || addressesOf(live.status).length > 0),

  sumStatus({ template, members }) {
    // The server refuses addresses on any other type, and gives each IP a mode.
    const addresses = isBalanced(template) ? members.flatMap(({ status }) => addressesOf(status)) : [];
    return reachedAt(addresses.map((address) => (address.ip ? { ipMode: "VIP", ...address } : address)));
  },
};
