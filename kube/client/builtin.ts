import type { ConfigMap, KubeObject, Manifest, Secret } from "../meta/objects.ts";
import type { Resource } from "./resources.ts";

export interface Lease extends KubeObject {
  spec: { holderIdentity?: string; leaseDurationSeconds?: number; renewTime?: string };
}

export function builtin<T extends KubeObject>(apiVersion: string, kind: string, namespaced: boolean): Resource<T> {
  return { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced };
}

export const CLAIMS = builtin<Manifest>("v1", "PersistentVolumeClaim", true);
export const CLUSTER_ROLES = builtin<Manifest>("rbac.authorization.k8s.io/v1", "ClusterRole", false);
export const CONFIG_MAPS = builtin<ConfigMap>("v1", "ConfigMap", true);
export const CRDS = builtin<Manifest>("apiextensions.k8s.io/v1", "CustomResourceDefinition", false);
export const ENDPOINT_SLICES = builtin<Manifest>("discovery.k8s.io/v1", "EndpointSlice", true);
export const SERVICES = builtin<Manifest>("v1", "Service", true);
export const EVENTS = builtin<Manifest>("v1", "Event", true);
export const JOBS = builtin<Manifest>("batch/v1", "Job", true);
export const LEASES = builtin<Lease>("coordination.k8s.io/v1", "Lease", true);
export const NAMESPACES = builtin<Manifest>("v1", "Namespace", false);
export const NODES = builtin<Manifest>("v1", "Node", false);
export const PODS = builtin<Manifest>("v1", "Pod", true);
export const SECRETS = builtin<Secret>("v1", "Secret", true);
