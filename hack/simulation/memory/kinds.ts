import { builtin, CONFIG_MAPS, CRDS, NAMESPACES, PODS, SECRETS } from "../../../kube/client/builtin.ts";

/** The built-in kinds that the in-memory servers serve, beside those of kube/client/builtin.ts. */

export const CLAIMS = builtin("v1", "PersistentVolumeClaim", true);
export const CLUSTER_ROLES = builtin("rbac.authorization.k8s.io/v1", "ClusterRole", false);
export const DEPLOYMENTS = builtin("apps/v1", "Deployment", true);
export const SERVICE_ACCOUNTS = builtin("v1", "ServiceAccount", true);

export const MEMBER_KINDS = [CONFIG_MAPS, SECRETS, NAMESPACES, DEPLOYMENTS, PODS, CLAIMS, SERVICE_ACCOUNTS, CRDS];
