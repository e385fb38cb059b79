import { dig, digObjects } from "../json.ts";
import type { Manifest } from "../objects.ts";
import { drop, dropUndeclared, isDeclared } from "./assigned.ts";
import { addressesOf, reachedAt } from "./load-balancer.ts";
import type { KindRules } from "./rules.ts";
import { healthyIf } from "./status.ts";

const isBalanced = (service: Manifest): boolean => dig(service, "spec", "type") === "LoadBalancer";

export const service: KindRules = {
  strip(object) {
    // Even an address that the user chose lies in the hub's range, which need not be the member's.
    drop(object.spec, "clusterIPs");
    if (dig(object, "spec", "clusterIP") !== "None") drop(object.spec, "clusterIP");
    // Left over from an earlier type, it shows in a watch but not in a list.
    if (dig(object, "spec", "type") === "ExternalName") drop(object.spec, "internalTrafficPolicy");
    dropUndeclared(object, "ipFamilies", "ipFamilyPolicy", "healthCheckNodePort");
    for (const each of digObjects(object, "spec", "ports")) {
      const { port, protocol } = each;
      if (!isDeclared(object, "spec", "ports", { port, protocol }, "nodePort")) delete each.nodePort;
    }
  },

  health: (live) => healthyIf(!isBalanced(live) || addressesOf(live.status).length > 0),

  sumStatus({ template, members }) {
    // The server refuses addresses on any other type, and gives each IP a mode.
    const addresses = isBalanced(template) ? members.flatMap(({ status }) => addressesOf(status)) : [];
    return reachedAt(addresses.map((address) => (address.ip ? { ipMode: "VIP", ...address } : address)));
  },
};
