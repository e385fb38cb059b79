import { dig } from "../meta/json.ts";
import type { Manifest, ObjectRef } from "../meta/objects.ts";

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
