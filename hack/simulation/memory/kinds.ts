import type { Resource } from "../../../kube/client/resources.ts";

/** The built-in kinds that the in-memory servers serve, beside those of kube/builtin.ts. */

function builtin(apiVersion: string, kind: string, namespaced = true): Resource {
  return { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced };
}

export const CLAIMS = builtin("v1", "PersistentVolumeClaim");
export const CLUSTER_ROLES = builtin("rbac.authorization.k8s.io/v1", "ClusterRole", false);
export const DEPLOYMENTS = builtin("apps/v1", "Deployment");
export const SERVICE_ACCOUNTS = builtin("v1", "ServiceAccount");
