import type { ObjectMeta } from "../meta/objects.ts";
import { generic } from "./generic.ts";
import type { KindRules } from "./rules.ts";

/** Whether it is the Service of a cluster's own API server, or that Service's endpoints. */
export function isApiServer({ namespace, name }: ObjectMeta): boolean {
  return namespace === "default" && name === "kubernetes";
}

export const endpoints: KindRules = {
  ...generic,
  isReserved: isApiServer,
  isLocal: true,
  isAutomatic: ({ labels, annotations }) =>
    Boolean(
      labels?.["endpoints.kubernetes.io/managed-by"] ??
        annotations?.["endpoints.kubernetes.io/last-change-trigger-time"],
    ),
};

export const endpointSlice: KindRules = { ...generic, isReserved: isApiServer, listsEndpoints: true };
