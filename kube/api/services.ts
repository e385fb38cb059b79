import { groupKind } from "../meta/objects.ts";
import { conditionColumn, defineKind } from "./crd.ts";
import { hashedName } from "./names.ts";
import { conditions, int32, list, type ObjectOf, oneOf, opt, stringMap, struct, text } from "./schema.ts";

/** The Multi-Cluster Services API, and the labels that tie EndpointSlices to it. */

export const SliceLabel = {
  service: "kubernetes.io/service-name",
  manager: "endpointslice.kubernetes.io/managed-by",
  sourceCluster: "multicluster.kubernetes.io/source-cluster",
  importedService: "multicluster.kubernetes.io/service-name",
} as const;

/** The manager of the slices that we import. They are never exported again. */
export const IMPORTER = "import.towline.dev";

export interface ServicePort {
  readonly name: string;
  readonly protocol: string;
  readonly port: number;
}

/** The Service that bears an import's addresses. Its name must be a DNS label. */
export function derivedName(name: string): string {
  const customary = `derived-${name}`;
  return /^[a-z0-9-]{1,63}$/.test(customary) ? customary : hashedName(customary, name);
}

const exportSchema = struct(
  {
    spec: opt(
      struct({
        exportedLabels: opt(stringMap, "Labels for the ServiceImports that the hub makes."),
        exportedAnnotations: opt(stringMap, "Annotations for the ServiceImports that the hub makes."),
      }),
    ),
    status: opt(struct({ conditions: opt(conditions) })),
  },
  { description: "Offers the Service of the same name to other clusters." },
);
export type ServiceExport = ObjectOf<typeof exportSchema>;

const port = struct({
  name: opt(text()),
  protocol: opt(oneOf(["TCP", "UDP", "SCTP"])),
  appProtocol: opt(text()),
  port: int32({ minimum: 1, maximum: 65_535 }),
});

const importSchema = struct(
  {
    spec: opt(
      struct({
        type: oneOf(["ClusterSetIP", "Headless"]),
        ports: list(port, { maxItems: 100, "x-kubernetes-list-type": "atomic" }),
        ips: opt(
          list(text(), {
            maxItems: 2,
            description: "The derived Service's addresses. By default each member picks its own.",
          }),
        ),
        sessionAffinity: opt(oneOf(["None", "ClientIP"])),
        sessionAffinityConfig: opt(struct({ clientIP: opt(struct({ timeoutSeconds: opt(int32()) })) })),
        ipFamilies: opt(
          list(oneOf(["IPv4", "IPv6"]), { maxItems: 2 }),
          "The families of the addresses, in their order.",
        ),
        internalTrafficPolicy: opt(oneOf(["Cluster", "Local"]), "As on a Service."),
        trafficDistribution: opt(text(), "As on a Service."),
      }),
    ),
    status: opt(
      struct({
        clusters: opt(
          list(struct({ cluster: text() }), {
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["cluster"],
          }),
          "The clusters that export the Service.",
        ),
        conditions: opt(conditions),
      }),
    ),
  },
  { description: "Gives a cluster the Service derived-<name>, with the endpoints of every exporter." },
);
export type ServiceImport = ObjectOf<typeof importSchema>;

const shared = { apiVersion: "multicluster.x-k8s.io/v1alpha1", alsoServedAs: ["v1beta1"], namespaced: true };

export const SERVICE_EXPORTS = defineKind({
  ...shared,
  kind: "ServiceExport",
  plural: "serviceexports",
  shortNames: ["svcex", "svcexport"],
  schema: exportSchema,
  columns: ["Valid", "Ready", "Conflict"].map(conditionColumn),
});

export const SERVICE_IMPORTS = defineKind({
  ...shared,
  kind: "ServiceImport",
  plural: "serviceimports",
  shortNames: ["svcim", "svcimport"],
  schema: importSchema,
  columns: [
    { name: "Type", jsonPath: ".spec.type" },
    { name: "IP", jsonPath: ".spec.ips" },
    { name: "Exporters", jsonPath: ".status.clusters" },
  ],
});

const KINDS = new Set([SERVICE_EXPORTS, SERVICE_IMPORTS].map(groupKind));

/** An agent installs these kinds when it first needs them. Their versions are alike, so any that a member serves will do. */
export function isInstalledOnDemand(type: { apiVersion: string; kind: string }): boolean {
  return KINDS.has(groupKind(type));
}
