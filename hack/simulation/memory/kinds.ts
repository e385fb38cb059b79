import { SERVICE_EXPORTS, SERVICE_IMPORTS } from "../../../kube/api/services.ts";
import {
  builtin,
  CLAIMS,
  CONFIG_MAPS,
  CRDS,
  ENDPOINT_SLICES,
  NAMESPACES,
  PODS,
  SECRETS,
  SERVICES,
} from "../../../kube/client/builtin.ts";

/** The built-in kinds that the in-memory servers serve, beside those of kube/client/builtin.ts. */

export const DEPLOYMENTS = builtin("apps/v1", "Deployment", true);
export const SERVICE_ACCOUNTS = builtin("v1", "ServiceAccount", true);

export const MEMBER_KINDS = [CONFIG_MAPS, SECRETS, NAMESPACES, DEPLOYMENTS, PODS, CLAIMS, SERVICE_ACCOUNTS, CRDS];
/** Served only where Services are shared. */
export const SERVICE_KINDS = [SERVICES, ENDPOINT_SLICES, SERVICE_EXPORTS, SERVICE_IMPORTS];
