import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { ClusterName } from "../provider.ts";
import type { Sandbox } from "./sandbox.ts";

const VOLUMES = 8;

/** Makes directories on the node, and gives a default StorageClass that hands them out. None is handed out twice. */
export function localStorage(sandbox: Sandbox, node: ClusterName): object {
  const storageClass = {
    apiVersion: "storage.k8s.io/v1",
    kind: "StorageClass",
    metadata: { name: "local", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
    provisioner: "kubernetes.io/no-provisioner",
  };
  const onThisNode = { key: "kubernetes.io/hostname", operator: "In", values: [node] };
  const volumes = Array.from({ length: VOLUMES }, (_, index) => {
    const path = `/var/lib/volumes/${index}`;
    mkdirSync(join(sandbox.dir, path), { recursive: true });
    return {
      apiVersion: "v1",
      kind: "PersistentVolume",
      metadata: { name: `local-${index}` },
      spec: {
        storageClassName: storageClass.metadata.name,
        capacity: { storage: "100Gi" },
        accessModes: ["ReadWriteOnce"],
        // Unlike a hostPath, this type honours a pod's fsGroup, as a cloud's disks do.
        local: { path },
        nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [onThisNode] }] } },
      },
    };
  });
  return { apiVersion: "v1", kind: "List", items: [storageClass, ...volumes] };
}
