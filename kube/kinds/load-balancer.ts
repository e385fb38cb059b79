import { canonicalJson, digObjects, type JsonObject } from "../meta/json.ts";
import { unlessEmpty } from "./status.ts";

export function addressesOf(status: unknown): JsonObject[] {
  return digObjects(status, "loadBalancer", "ingress").filter(({ ip, hostname }) => ip || hostname);
}

/** The status of a Service or an Ingress that is reached at these addresses, each listed once. */
export function reachedAt(addresses: readonly JsonObject[]): JsonObject {
  const distinct = new Map(addresses.map((address) => [canonicalJson(address), address]));
  return { loadBalancer: { ingress: unlessEmpty([...distinct.values()]) } };
}
