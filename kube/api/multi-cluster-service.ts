import { conditionColumn, defineKind } from "./crd.ts";
import { DNS_LABEL, hashedName } from "./names.ts";
import { conditions, list, type ObjectOf, oneOf, opt, struct, text } from "./schema.ts";

/** Karmada's MultiClusterService: callers in one cluster reach another's pods under the Service's own name. */

const clusters = list(struct({ name: text({ maxLength: 63, pattern: `^${DNS_LABEL}$` }) }), {
  maxItems: 5_000,
});

const spec = struct(
  {
    types: list(oneOf(["CrossCluster", "LoadBalancer"]), {
      minItems: 1,
      maxItems: 2,
      description: "Only CrossCluster is supported.",
    }),
    providerClusters: opt(clusters, "The clusters whose pods answer. Absent or empty means all."),
    consumerClusters: opt(clusters, "The clusters whose pods call. Absent or empty means all."),
  },
  {
    rules: [
      {
        rule: "!('LoadBalancer' in self.types)",
        message: "the type LoadBalancer is not supported by Towline",
        fieldPath: ".types",
      },
    ],
    refused: {
      ports: "array",
      range: "object",
      serviceProvisionClusters: "strings",
      serviceConsumptionClusters: "strings",
    },
  },
);

const schema = struct(
  { spec, status: opt(struct({ conditions: opt(conditions) })) },
  { description: "Places the Service of the same name, and gives its consumers the endpoints of its providers." },
);
export type MultiClusterService = ObjectOf<typeof schema>;

export const SERVICE_APPLIED = "ServiceApplied";
export const SLICES_DISPATCHED = "EndpointSliceDispatched";

export const MULTI_CLUSTER_SERVICES = defineKind({
  apiVersion: "networking.karmada.io/v1alpha1",
  kind: "MultiClusterService",
  plural: "multiclusterservices",
  namespaced: true,
  shortNames: ["mcs"],
  schema,
  columns: [conditionColumn(SERVICE_APPLIED), conditionColumn(SLICES_DISPATCHED)],
});

const PROVIDER_PREFIX = "endpoints-of-";

/** The Work that asks a provider's agent for the endpoints of the Service `namespace/name`. */
export function providerWorkName(service: string): string {
  return hashedName(PROVIDER_PREFIX + service, `${MULTI_CLUSTER_SERVICES.kind}/${service}`);
}

/** A quick test by name alone, which spares reading the specs of all other Works. */
export function isProviderWork(name: string): boolean {
  return name.startsWith(PROVIDER_PREFIX);
}
