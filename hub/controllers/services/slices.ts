import { BlockList, isIP } from "node:net";
import { isDnsLabel, matching } from "../../../kube/api/export-facts.ts";
import { isSubdomain } from "../../../kube/api/names.ts";
import type { ServicePort } from "../../../kube/api/services.ts";
import { dig, digObjects, isObject, type JsonObject } from "../../../kube/meta/json.ts";

/** Checks what an agent reports. It ends up in other clusters' routing, so only known, valid fields are taken over. */

export interface SliceBody {
  readonly addressType: "IPv4" | "IPv6";
  readonly ports: readonly (Partial<ServicePort> & { readonly name: string; readonly appProtocol?: string })[];
  readonly endpoints: readonly JsonObject[];
}

export const MAX_SLICES = 1_000;
/** Kubernetes' own limits for one slice. */
const MAX_ENDPOINTS = 1_000;
const MAX_PORTS = 100;
export const MAX_SLICE_BYTES = 512 * 1024;

const PROTOCOLS = ["TCP", "UDP", "SCTP"];

const numberOf = (ipv4: string): number => ipv4.split(".").reduce((sum, byte) => sum * 256 + Number(byte), 0);

/** A test of whether a valid address lies in one of these ranges. A range that cannot be read holds none. */
function within(ranges: readonly string[]): (address: string, type: SliceBody["addressType"]) => boolean {
  // A BlockList makes a native object for each address that it checks, so IPv4 is compared as numbers.
  const ipv4: { readonly size: number; readonly block: number }[] = [];
  const ipv6 = new BlockList();
  for (const range of ranges) {
    const [, network = "", prefix] = /^(.+)\/(\d+)$/.exec(range) ?? [];
    const [family, bits] = [isIP(network), Number(prefix)];
    const size = 2 ** (32 - bits);
    if (family === 4 && bits <= 32) ipv4.push({ size, block: Math.floor(numberOf(network) / size) });
    if (family === 6 && bits <= 128) ipv6.addSubnet(network, bits, "ipv6");
  }
  return (address, type) => {
    if (type === "IPv6") return ipv6.check(address, "ipv6");
    const number = numberOf(address);
    return ipv4.some(({ size, block }) => Math.floor(number / size) === block);
  };
}

/** Addresses that mean something else in each cluster: the host itself, its link (and so cloud metadata), or a group. */
const isLocal = within([
  "0.0.0.0/8",
  "127.0.0.0/8",
  "169.254.0.0/16",
  "224.0.0.0/4",
  "255.255.255.255/32",
  "::/96",
  "::ffff:0:0/96",
  "fe80::/10",
  "ff00::/8",
]);

function isRoutable(address: unknown, addressType: SliceBody["addressType"]): address is string {
  if (typeof address !== "string" || address.includes("%") || `IPv${isIP(address)}` !== addressType) return false;
  return !isLocal(address, addressType);
}

function parse(json: Buffer): unknown {
  try {
    return JSON.parse(json.toString());
  } catch {
    return undefined;
  }
}

function cleanPorts(ports: unknown): SliceBody["ports"] {
  const valid = digObjects({ ports }, "ports").flatMap(({ name, protocol = "TCP", port, appProtocol }) => {
    const isNumber = port === undefined || (Number.isInteger(port) && Number(port) > 0 && Number(port) < 65_536);
    if (!isNumber || !PROTOCOLS.includes(protocol as string) || (name && !isDnsLabel(name))) return [];
    const clean = { name: String(name || ""), protocol: String(protocol), port: port as number | undefined };
    return { ...clean, appProtocol: matching(appProtocol, /^[\w./-]{1,316}$/) };
  });
  return [...new Map(valid.map((port) => [port.name, port])).values()].slice(0, MAX_PORTS);
}

function cleanEndpoint(endpoint: JsonObject, addressType: SliceBody["addressType"]): JsonObject[] {
  // Only the first address has a meaning.
  const address = dig(endpoint, "addresses", 0);
  if (!isRoutable(address, addressType)) return [];
  const conditions = ["ready", "serving", "terminating"].map((name) => [name, dig(endpoint, "conditions", name)]);
  return [
    {
      addresses: [address],
      conditions: Object.fromEntries(conditions.filter(([, value]) => typeof value === "boolean")),
      hostname: isDnsLabel(endpoint.hostname) ? endpoint.hostname : undefined,
      zone: matching(endpoint.zone, /^[\w.-]{1,63}$/),
      nodeName: typeof endpoint.nodeName === "string" && isSubdomain(endpoint.nodeName) ? endpoint.nodeName : undefined,
    },
  ];
}

/** What can be used of a slice, and what could not. One that is unusable as a whole has no endpoints. */
export function cleanSlice(json: Buffer): { body: SliceBody; problem?: string } {
  const unusable = (problem: string): { body: SliceBody; problem: string } => ({
    body: { addressType: "IPv4", ports: [], endpoints: [] },
    problem,
  });
  if (json.length > MAX_SLICE_BYTES) return unusable(`it is larger than ${MAX_SLICE_BYTES / 1024} KiB`);
  const slice = parse(json);
  if (!isObject(slice)) return unusable("it is malformed");
  const { addressType } = slice;
  if (addressType !== "IPv4" && addressType !== "IPv6") return unusable("its addresses are not IPv4 or IPv6");
  const given = digObjects(slice, "endpoints");
  if (given.length > MAX_ENDPOINTS) return unusable(`it has more than ${MAX_ENDPOINTS} endpoints`);
  const endpoints = given.flatMap((endpoint) => cleanEndpoint(endpoint, addressType));
  const dropped = given.length - endpoints.length;
  const problem =
    dropped > 0 ? `${dropped} of its endpoints have no address that another cluster could use` : undefined;
  return { body: { addressType, ports: cleanPorts(slice.ports), endpoints }, problem };
}

export function cleanServicePorts(json: Buffer): ServicePort[] {
  return cleanPorts(parse(json)).flatMap(({ name, protocol = "TCP", port }) => (port ? { name, protocol, port } : []));
}

/** A clean slice without the endpoints that lie outside its cluster's pod ranges, and the addresses of those. */
export function confineSlice(
  body: SliceBody,
  podCIDRs: readonly string[] | undefined,
): { body: SliceBody; outside: string[] } {
  if (!podCIDRs) return { body, outside: [] };
  const isPod = within(podCIDRs);
  const addressOf = (endpoint: JsonObject): string => String(dig(endpoint, "addresses", 0));
  const { inside = [], outside = [] } = Object.groupBy(body.endpoints, (endpoint) =>
    isPod(addressOf(endpoint), body.addressType) ? "inside" : "outside",
  );
  return { body: { ...body, endpoints: inside }, outside: outside.map(addressOf) };
}
