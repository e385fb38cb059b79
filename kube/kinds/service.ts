import { dig, digObjects, isObject, type JsonObject } from "../meta/json.ts";
import type { Manifest } from "../meta/objects.ts";
import { drop, dropUndeclared, isApplied, isDeclared, lastAppliedOf, ownersOf } from "./assigned.ts";
import { type DerivedDefault, onlyIf } from "./defaults.ts";
import { isApiServer } from "./endpoints.ts";
import type { KindRules } from "./rules.ts";
import { addressesOf, healthyIf, reachedAt } from "./status.ts";

const isBalanced = (service: Manifest): boolean => dig(service, "spec", "type") === "LoadBalancer";

const portsOf = (service: Manifest): JsonObject[] => digObjects(service, "spec", "ports");
const nodePortPath = ({ port, protocol }: JsonObject) => ["spec", "ports", { port, protocol }, "nodePort"];

/** The server assigns a port from the bottom of its default range only once all the others are taken. */
const LAST_STATIC_NODE_PORT = 30_085;

/**
 * Whether a node port looks carried along by an edit of its port's number: the server could have assigned it, the
 * last `kubectl apply` did not name it, and it was written with its whole entry by someone other than the Service's
 * creator, who is the one to own its defaults.
 */
function looksMoved(service: Manifest, entry: JsonObject): boolean {
  const { port, protocol, nodePort } = entry;
  const isNamed = digObjects(lastAppliedOf(service), "spec", "ports").some((each) => each.nodePort === nodePort);
  if (isNamed || Number(nodePort) <= LAST_STATIC_NODE_PORT) return false;
  return ownersOf(service, ...nodePortPath(entry)).some(
    (owns) => owns("spec", "ports", { port, protocol }, "port") && !owns("spec", "sessionAffinity"),
  );
}

/** The hub completes a preference with its second family, which a member with one family would refuse. */
function stripSecondFamily({ spec }: Manifest): void {
  const families = dig(spec, "ipFamilies");
  if (dig(spec, "ipFamilyPolicy") === "PreferDualStack" && Array.isArray(families)) families.splice(1);
}

function derivedDefaults(manifest: Manifest): DerivedDefault[] {
  const { spec } = manifest;
  const hasNodePorts = isBalanced(manifest) || dig(spec, "type") === "NodePort";
  const targets = portsOf(manifest).map((parent) => ({
    id: `targetPort ${parent.name ?? ""}`,
    parent,
    field: "targetPort",
    value: parent.port,
    steps: ["spec", "ports", { port: parent.port, protocol: parent.protocol }],
  }));
  return [
    ...targets,
    ...onlyIf(hasNodePorts || dig(spec, "externalIPs") !== undefined, spec, "externalTrafficPolicy"),
    ...onlyIf(isBalanced(manifest), spec, "allocateLoadBalancerNodePorts"),
    ...onlyIf(dig(spec, "sessionAffinity") === "ClientIP", spec, "sessionAffinityConfig"),
  ];
}

export const service: KindRules = {
  // A pod learns of Services through its environment only if they are there when it starts.
  phase: "configuration",

  isReserved: isApiServer,
  derivedDefaults,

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
    const moved = ports.filter((each) => looksMoved(object, each)).map(({ nodePort }) => Number(nodePort));
    return ports.length > 0 ? { assigned: numbers(false), written: numbers(true), moved } : undefined;
  },

  stripAllocations(manifest, numbers) {
    for (const each of portsOf(manifest)) if (numbers.includes(Number(each.nodePort))) delete each.nodePort;
  },

  // A dual-stack member adds the second family, and gives it up only for SingleStack.
  retain({ spec }, live) {
    if (!isObject(spec) || spec.ipFamilyPolicy !== "PreferDualStack" || !Array.isArray(spec.ipFamilies)) return;
    const theirs = dig(live, "spec", "ipFamilies");
    if (Array.isArray(theirs) && theirs[0] === spec.ipFamilies[0] && theirs.length > 1) spec.ipFamilies = theirs;
  },

  health: (live) => healthyIf(!isBalanced(live) || addressesOf(live.status).length > 0),
  whyUnwell: "no load balancer has given it an address",

  sumStatus({ template, members }) {
    // The server refuses addresses on any other type, and gives each IP a mode.
    const addresses = isBalanced(template) ? members.flatMap(({ status }) => addressesOf(status)) : [];
    return reachedAt(addresses.map((address) => (address.ip ? { ipMode: "VIP", ...address } : address)));
  },
};
