import { BUNDLES } from "../../../kube/api/bundle.ts";
import { CLAIMS, CONFIG_MAPS, NAMESPACES, PODS } from "../../../kube/client/builtin.ts";
import { dig, digObjects, type JsonObject } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { stampOf } from "../manifests.ts";
import { podSpecOf } from "../memory/deployments.ts";
import { DEPLOYMENTS } from "../memory/kinds.ts";
import type { Random } from "../random.ts";

/** The objects that people declare. There are so few names that workloads keep sharing what they depend on. */

export const NAMESPACE = "shop";
export const APP_NAMES = ["app1", "app2", "app3"] as const;
export const MAP_NAMES = ["conf1", "conf2"] as const;
export const CLAIM_NAMES = ["data1", "data2"] as const;
export const TEMPLATE_NAMES = [...MAP_NAMES, ...CLAIM_NAMES, ...APP_NAMES] as const;
export const BUNDLE_NAMES = ["pack1", "pack2"] as const;
export type BundleName = (typeof BUNDLE_NAMES)[number];
/** The Deployment that each Bundle holds, and the ConfigMap and the claim that it may hold. */
export const BUNDLED = { pack1: ["app4", "conf4", "data4"], pack2: ["app5", "conf5", "data5"] } as const;
export const BUNDLED_NAMES = Object.values(BUNDLED).flat();
export const RETAIN = "towline.dev/retain";

export const isApp = ({ kind }: Manifest): boolean => kind === DEPLOYMENTS.kind;
export const isClaim = ({ kind }: Manifest): boolean => kind === CLAIMS.kind;
export const isBundled = ({ metadata }: Manifest): boolean => BUNDLED_NAMES.some((name) => name === metadata.name);
export const isNamespace = ({ kind }: Manifest): boolean => kind === NAMESPACES.kind;

/** Whether it is a template, or the copy of one. */
export function isDeclared(object: Manifest): boolean {
  return !Number.isNaN(stampOf(object));
}

export function kindOf(name: string): string {
  if (name === NAMESPACE) return NAMESPACES.kind;
  if (name in BUNDLED) return BUNDLES.kind;
  return name.startsWith("app") ? DEPLOYMENTS.kind : name.startsWith("data") ? CLAIMS.kind : CONFIG_MAPS.kind;
}

export function randomVolumes(random: Random): JsonObject[] {
  return [
    ...(random.chance(0.8) ? [{ name: "conf", configMap: { name: random.pick(MAP_NAMES) } }] : []),
    ...(random.chance(0.5) ? [{ name: "data", persistentVolumeClaim: { claimName: random.pick(CLAIM_NAMES) } }] : []),
  ];
}

export function namesIn(volumes: readonly unknown[]): string[] {
  return volumes.map((volume) =>
    String(dig(volume, "configMap", "name") ?? dig(volume, "persistentVolumeClaim", "claimName")),
  );
}

/** The ConfigMaps and claims that a Deployment or a Pod names. */
export function mountsOf(object: Manifest): string[] {
  const podSpec = object.kind === PODS.kind ? object.spec : podSpecOf(object);
  return namesIn(digObjects(podSpec, "volumes"));
}
