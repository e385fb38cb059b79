// What the showcase holds at first. showcase.ts then edits some of it, to give it a past.

import {
  app,
  deployment,
  KARMADA_POLICY,
  type Manifest,
  object,
  overriding,
  type PodOptions,
  placed,
  podTemplate,
  staging,
  TOWLINE,
} from "./objects.ts";

export const STAGING = "member1";
export const PRODUCTION = ["member2", "member3"];
/** Its agent is stopped once it has its workloads. */
export const EDGE = "member4";
const ONLINE = [STAGING, ...PRODUCTION];
const MCS = "multicluster.x-k8s.io/v1alpha1";
const RBAC = "rbac.authorization.k8s.io";

/** The value in the Secret `shop/storefront`. Tests check that it is shown nowhere. */
export const SECRET_VALUE = "showcase-secret-value";

export const CLUSTERS = {
  member1: { env: "staging", provider: "cloud", region: "eu-west" },
  member2: { env: "production", provider: "cloud", region: "eu-west" },
  member3: { env: "production", provider: "on-premises", region: "us-east" },
  member4: { env: "edge", provider: "on-premises", region: "ap-south" },
};

const inEnvs = (...values: string[]): object => ({
  labelSelector: { matchExpressions: [{ key: "env", operator: "In", values }] },
});

export const TENANTS: Manifest[] = [
  object(TOWLINE, "Tenant", "shop", { spec: { namespaces: ["shop"], clusters: inEnvs("staging", "production") } }),
  object(TOWLINE, "Tenant", "data", {
    spec: {
      namespaces: ["data"],
      clusters: inEnvs("production"),
      kinds: { deny: [{ group: "networking.k8s.io", kind: "Ingress" }] },
    },
  }),
];

export const NAMESPACES: Manifest[] = [
  ...["shop", "data", "platform"].map((name) => object("v1", "Namespace", name)),
  object(KARMADA_POLICY, "FederatedResourceQuota", "shop/budget", {
    spec: { overall: { cpu: "12", memory: "16Gi", pods: "60" } },
  }),
  object(KARMADA_POLICY, "FederatedResourceQuota", "data/budget", {
    spec: {
      overall: { cpu: "8", memory: "8Gi", pods: "20" },
      staticAssignments: PRODUCTION.map((clusterName) => ({ clusterName, hard: { cpu: "6", pods: "12" } })),
    },
  }),
  object("v1", "ServiceAccount", "shop/developer"),
  object(`${RBAC}/v1`, "RoleBinding", "shop/developer", {
    roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: "edit" },
    subjects: [{ kind: "ServiceAccount", namespace: "shop", name: "developer" }],
  }),
];

export function storefront(version: string, env: Readonly<Record<string, string>> = {}): Manifest {
  const container = {
    env: Object.entries({ PAGE_SIZE: "20", ...env }).map(([name, value]) => ({ name, value })),
    envFrom: [{ configMapRef: { name: "storefront" } }, { secretRef: { name: "storefront" } }],
  };
  return deployment("shop/storefront", 2, { version, container });
}

export const checkout = (options?: PodOptions): Manifest => deployment("shop/checkout", 1, options);

/** It has more objects than one edit may withdraw without a confirmation. */
export const TRANSLATIONS = object(TOWLINE, "Bundle", "shop/translations", {
  spec: {
    manifests: "bg cs da de el en es et fi fr ga hr hu it lt lv mt nl pl pt ro sv"
      .split(" ")
      .map((language) => object("v1", "ConfigMap", `texts-${language}`, { data: { language } })),
  },
});

const STORAGE = { accessModes: ["ReadWriteOnce"], storageClassName: "" };
export const ARCHIVE = object("v1", "PersistentVolumeClaim", "data/archive", {
  spec: { ...STORAGE, resources: { requests: { storage: "10Gi" } } },
});
/** What the claim binds to, in each member. */
export const ARCHIVE_VOLUME = object("v1", "PersistentVolume", "archive", {
  spec: { ...STORAGE, capacity: { storage: "10Gi" }, hostPath: { path: "/archive" } },
});

/** A member calls a Deployment failed only after its deadline, so these have a short one. */
const broken = (key: string, options: PodOptions): Manifest =>
  app("Deployment", key, { replicas: 1, progressDeadlineSeconds: 5 }, options);

const STAGES = [
  { name: "canary", clusters: inEnvs("staging") },
  { name: "production", clusters: inEnvs("production"), maxConcurrent: 1, approval: "Manual" },
];
const catalog = deployment("shop/catalog", 6, { version: "3.2.1" });
const ports = [{ name: "http", port: 80, protocol: "TCP" }];
const divided = { replicaScheduling: { replicaSchedulingType: "Divided", replicaDivisionPreference: "Weighted" } };

const SHOP: Manifest[] = [
  object("v1", "ConfigMap", "shop/storefront", { data: { CURRENCY: "EUR" } }),
  object("v1", "Secret", "shop/storefront", { stringData: { API_KEY: SECRET_VALUE } }),
  staging(storefront("1.4.0"), STAGES),
  ...placed(storefront("1.4.0"), ONLINE, { propagateDeps: true }),
  staging(checkout(), STAGES),
  ...placed(checkout(), ONLINE),
  overriding(catalog, [
    {
      targetCluster: { clusterNames: ["member3"] },
      overriders: { imageOverrider: [{ component: "Registry", operator: "replace", value: "mirror.example.com" }] },
    },
  ]),
  ...placed(catalog, PRODUCTION, { placement: divided }),
  ...placed(object("v1", "Service", "shop/catalog", { spec: { selector: { app: "catalog" }, ports } }), PRODUCTION, {
    name: "catalog-service",
  }),
  ...placed(object(MCS, "ServiceExport", "shop/catalog"), PRODUCTION, { name: "catalog-export" }),
  ...placed(object(MCS, "ServiceImport", "shop/catalog", { spec: { type: "ClusterSetIP", ports } }), [STAGING], {
    name: "catalog-import",
  }),
  ...placed(broken("shop/payments", { version: "2.0.3", failure: "CrashLoop" }), PRODUCTION),
  ...placed(broken("shop/search", { version: "0.9.l", failure: "ImagePull" }), [STAGING]),
  ...placed(TRANSLATIONS, [STAGING, "member2"]),
];

const job = (name: string): object => ({ template: podTemplate(name, { pod: { restartPolicy: "Never" } }) });

const DATA: Manifest[] = [
  ...placed(app("StatefulSet", "data/warehouse", { replicas: 3, serviceName: "warehouse" }, { cpu: "1" }), PRODUCTION),
  ...placed(broken("data/indexer", { cpu: "1", failure: "OutOfMemory" }), ["member3"]),
  // It asks for more than the whole quota, and so waits whatever arrives first.
  ...placed(deployment("data/trainer", 3, { cpu: "4" }), ["member2"]),
  ...placed(
    object("batch/v1", "CronJob", "data/report", {
      spec: { schedule: "0 3 * * *", jobTemplate: { spec: job("report") } },
    }),
    ["member2"],
  ),
  ...placed(ARCHIVE, PRODUCTION),
];

const ingress = object(TOWLINE, "ClusterBundle", "ingress", {
  spec: {
    defaultNamespace: "ingress",
    manifests: [
      object("v1", "Namespace", "ingress"),
      object("v1", "ServiceAccount", "gateway"),
      deployment("gateway", 2, { version: "1.12.0", pod: { serviceAccountName: "gateway" } }),
      object("v1", "Service", "gateway", { spec: { type: "LoadBalancer", selector: { app: "gateway" }, ports } }),
    ],
  },
});

export const PRICES = object("v1", "ConfigMap", "platform/prices", { data: { edition: "spring" } });

const PLATFORM: Manifest[] = [
  ...placed(ingress, ONLINE),
  ...placed(app("DaemonSet", "platform/log-shipper", {}, { cpu: "100m" }), ONLINE),
  ...placed(object("batch/v1", "Job", "platform/migrate", { spec: job("migrate") }), [STAGING]),
  // No node has that many cores.
  ...placed(broken("platform/renderer", { cpu: "24" }), ["member2"]),
  ...placed(PRICES, [...ONLINE, EDGE]),
];

export const WORKLOADS: Manifest[] = [...SHOP, ...DATA, ...PLATFORM];
