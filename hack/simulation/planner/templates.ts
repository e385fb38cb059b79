import { CONFIG_MAPS, NAMESPACES, PODS } from "../../../kube/client/builtin.ts";
import { dig, digObjects, type JsonObject } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { stamped, stampOf } from "../manifests.ts";
import { BROKEN_IMAGE, podSpecOf } from "../memory/deployments.ts";
import { CLAIMS, DEPLOYMENTS } from "../memory/kinds.ts";
import type { Random } from "../random.ts";

/** The objects that people declare. There are so few names that workloads keep sharing what they depend on. */

export const NAMESPACE = "shop";
export const APP_NAMES = ["app1", "app2", "app3"] as const;
export const MAP_NAMES = ["conf1", "conf2"] as const;
export const CLAIM_NAMES = ["data1", "data2"] as const;
export const TEMPLATE_NAMES = [...MAP_NAMES, ...CLAIM_NAMES, ...APP_NAMES] as const;
export const RETAIN = "towline.dev/retain";

export const isApp = ({ kind }: Manifest): boolean => kind === DEPLOYMENTS.kind;
export const isClaim = ({ kind }: Manifest): boolean => kind === CLAIMS.kind;
export const isNamespace = ({ kind }: Manifest): boolean => kind === NAMESPACES.kind;

/** Whether it is a template, or the copy of one. */
export function isDeclared(object: Manifest): boolean {
  return !Number.isNaN(stampOf(object));
}

export function kindOf(name: string): string {
  if (name === NAMESPACE) return NAMESPACES.kind;
  return name.startsWith("app") ? DEPLOYMENTS.kind : name.startsWith("data") ? CLAIMS.kind : CONFIG_MAPS.kind;
}

export function randomVolumes(random: Random): JsonObject[] {
  return [
    ...(random.chance(0.8) ? [{ name: "conf", configMap: { name: random.pick(MAP_NAMES) } }] : []),
    ...(random.chance(0.5) ? [{ name: "data", persistentVolumeClaim: { claimName: random.pick(CLAIM_NAMES) } }] : []),
  ];
}

export function containers(stamp: number, isBroken: boolean): JsonObject[] {
  return [{ name: "app", image: isBroken ? BROKEN_IMAGE : `app:v${stamp}` }];
}

export function randomTemplate(random: Random, name: string, stamp: number): Manifest {
  const kind = kindOf(name);
  const annotations = stamped(stamp);
  // A few claims are scratch space, and so is all of a few Namespaces.
  if (kind !== DEPLOYMENTS.kind && kind !== CONFIG_MAPS.kind && random.chance(0.1)) annotations[RETAIN] = "false";
  if (kind === NAMESPACES.kind) return { apiVersion: "v1", kind, metadata: { name, annotations } };
  const metadata = { namespace: NAMESPACE, name, annotations };
  if (kind === CONFIG_MAPS.kind) return { apiVersion: "v1", kind, metadata, data: { value: `v${stamp}` } };
  if (kind === CLAIMS.kind) return { apiVersion: "v1", kind, metadata, spec: { accessModes: ["ReadWriteOnce"] } };
  const template = { spec: { containers: containers(stamp, false), volumes: randomVolumes(random) } };
  const spec = { replicas: random.between(1, 3), template };
  return { apiVersion: DEPLOYMENTS.apiVersion, kind, metadata: { ...metadata, labels: { team: "a" } }, spec };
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
