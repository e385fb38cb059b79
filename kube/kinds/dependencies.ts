import { canonicalJson, dig } from "../meta/json.ts";
import { identityOf, type Manifest, type ObjectRef } from "../meta/objects.ts";
import type { Dependency, FieldPath, KindRules } from "./rules.ts";

type DependencyKind = "ConfigMap" | "Secret" | "ServiceAccount" | "PersistentVolumeClaim";

const CONTAINERS = ["containers", "initContainers", "ephemeralContainers"];
const VOLUMES_WITH_SECRET_REF = ["cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"];

/** Where a pod's spec names other objects. A path goes through every item of a list that it meets. */
const NAMED_AT: Record<DependencyKind, readonly string[]> = {
  ConfigMap: [
    ...CONTAINERS.flatMap((list) => [
      `${list}.env.valueFrom.configMapKeyRef.name`,
      `${list}.envFrom.configMapRef.name`,
    ]),
    "volumes.configMap.name",
    "volumes.projected.sources.configMap.name",
  ],
  Secret: [
    ...CONTAINERS.flatMap((list) => [`${list}.env.valueFrom.secretKeyRef.name`, `${list}.envFrom.secretRef.name`]),
    ...VOLUMES_WITH_SECRET_REF.map((source) => `volumes.${source}.secretRef.name`),
    "imagePullSecrets.name",
    "volumes.secret.secretName",
    "volumes.projected.sources.secret.name",
    "volumes.azureFile.secretName",
    "volumes.csi.nodePublishSecretRef.name",
  ],
  ServiceAccount: ["serviceAccountName", "serviceAccount"],
  PersistentVolumeClaim: ["volumes.persistentVolumeClaim.claimName"],
};

/** Every namespace of every cluster has its own. */
const EVERYWHERE: Partial<Record<DependencyKind, string>> = {
  ServiceAccount: "default",
  ConfigMap: "kube-root-ca.crt",
};

export function isEverywhere(kind: string, name: string): boolean {
  return EVERYWHERE[kind as DependencyKind] === name;
}

/** The objects of one kind that these dotted paths name, each once and in order of name. */
export function namedAt(
  { metadata }: Manifest,
  root: unknown,
  kind: DependencyKind,
  paths: readonly string[],
): ObjectRef[] {
  const follow = (path: string): unknown[] =>
    path.split(".").reduce<unknown[]>((found, key) => found.flatMap((each) => dig(each, key) ?? []), [root]);
  const names = new Set(paths.flatMap(follow).filter((name) => typeof name === "string"));
  return [...names]
    .filter((name) => name !== "" && name !== EVERYWHERE[kind])
    .sort()
    .map((name) => ({ apiVersion: "v1", kind, namespace: metadata.namespace, name }));
}

export function podDependencies(manifest: Manifest, podSpec: unknown): ObjectRef[] {
  return Object.entries(NAMED_AT).flatMap(([kind, paths]) => namedAt(manifest, podSpec, kind as DependencyKind, paths));
}

/** What the pod specs at these paths name, and then `others`, each once. */
export function dependenciesOfPods(
  manifest: Manifest,
  podSpecs: readonly FieldPath[],
  others: readonly Dependency[] = [],
): Dependency[] {
  const all = [...podSpecs.flatMap((path) => podDependencies(manifest, dig(manifest, ...path))), ...others];
  if (podSpecs.length === 1 && others.length === 0) return all;
  return [...new Map(all.map((each) => [canonicalJson(each), each])).values()];
}

/** Whether a dependency lies in another namespace. A namespaced object brings nothing from there. */
export function isForeign({ metadata }: Manifest, { namespace }: Dependency): boolean {
  return Boolean(metadata.namespace && namespace && namespace !== metadata.namespace);
}

/** Those of the dependencies that have a name and are within the object's reach. */
export function namedAmong(manifest: Manifest, dependencies: readonly Dependency[]): ObjectRef[] {
  return dependencies.flatMap((each) => {
    const { apiVersion, kind, name, namespace } = each;
    if (!name || isForeign(manifest, each)) return [];
    return { apiVersion, kind, namespace: namespace || manifest.metadata.namespace, name };
  });
}

/** The identities of the objects that a manifest depends on by name. */
export function namedUses(manifest: Manifest, { dependencies }: KindRules): string[] {
  return dependencies ? namedAmong(manifest, dependencies(manifest)).map(identityOf) : [];
}
