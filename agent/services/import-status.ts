import { isIP } from "node:net";
import { Annotation } from "../../kube/api/keys.ts";
import { derivedName } from "../../kube/api/services.ts";
import { type ConditionDraft, condition } from "../../kube/meta/conditions.ts";
import { dig } from "../../kube/meta/json.ts";
import type { Manifest } from "../../kube/meta/objects.ts";

/** What only the member knows of a ServiceImport that the hub made. */
export interface Filling {
  readonly ips: readonly string[];
  readonly ipFamilies: readonly string[];
  readonly clusters: readonly { readonly cluster: string }[];
  readonly ready: ConditionDraft;
}

const familyOf = (address: string): string => `IPv${isIP(address)}`;

/** `addresses` are the `clusterIPs` of the import's derived Service, or undefined where there is none. */
export function fillingOf(serviceImport: Manifest, addresses: readonly string[] | undefined): Filling {
  const { name, annotations } = serviceImport.metadata;
  const listed = (key: string): string[] => [...new Set(annotations?.[key]?.split(",").filter(Boolean))];
  const clusters = listed(Annotation.exporters).map((cluster) => ({ cluster }));
  const [exported, derived] = [listed(Annotation.ipFamilies), derivedName(name)];
  const without = (ready: ConditionDraft): Filling => ({ ips: [], ipFamilies: exported, clusters, ready });

  const isHeadless = dig(serviceImport, "spec", "type") === "Headless";
  // After a change of type, the old Service is there until it has been replaced.
  if (!addresses || addresses.includes("None") !== isHeadless)
    return without(condition("Ready", false, "Pending", `The Service ${derived} has not been made yet.`));
  const ready = condition("Ready", true, "Ready", `The Service ${derived} stands for it in this cluster.`);
  if (isHeadless) return without(ready);

  // An address of a family that no exporter has would lead nowhere.
  const families = exported.length > 0 ? exported : addresses.map(familyOf);
  const ips = families.flatMap((family) => addresses.filter((address) => familyOf(address) === family));
  if (ips.length > 0) return { ips, ipFamilies: ips.map(familyOf), clusters, ready };
  const message = `It is exported over ${exported.join(" and ")}, and this cluster gave ${derived} no such address.`;
  return without(condition("Ready", false, "IPFamilyNotSupported", message));
}
