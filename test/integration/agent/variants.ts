import * as fc from "fast-check";
import type { Json } from "../../support/server.ts";

/** Random manifests of the common kinds. Immutable fields are fixed, so that one can be edited into any other. */

/** Each field is present or absent, and has one of these values. */
const some = (fields: Record<string, Json[] | fc.Arbitrary<Json>>, ...requiredKeys: string[]) =>
  fc.record(
    Object.fromEntries(
      Object.entries(fields).map(([key, values]) => [key, Array.isArray(values) ? fc.constantFrom(...values) : values]),
    ),
    { requiredKeys, noNullPrototype: true },
  );
/** Some of these names in any order, each with one of the bodies. */
const named = (names: string[], body: fc.Arbitrary<Json>, minLength = 1) =>
  fc
    .tuple(fc.shuffledSubarray(names, { minLength }), fc.array(body, { minLength: names.length }))
    .map(([chosen, bodies]) => chosen.map((name, at) => ({ name, ...bodies[at] })));
const textMap = some({ a: ["1", "2"], b: ["1", "2"], c: ["1"] }, "c");

const probe = [
  { httpGet: { path: "/", port: 80 } },
  { tcpSocket: { port: 80 }, periodSeconds: 5 },
  { exec: { command: ["true"] } },
  { grpc: { port: 81 } },
];
const container = some(
  {
    image: ["web:1", "web:2", "web:latest"],
    args: [["a"], ["a", "b"]],
    env: named(
      ["A", "B", "C"],
      fc.constantFrom(
        { value: "1" },
        { value: "2" },
        { valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
        { valueFrom: { secretKeyRef: { name: "keys", key: "k" } } },
      ),
    ),
    ports: [
      [{ containerPort: 80, name: "http" }],
      [{ containerPort: 8080, name: "http" }],
      [{ containerPort: 53 }, { containerPort: 53, protocol: "UDP" }],
    ],
    resources: [{ requests: { cpu: "100m" } }, { limits: { cpu: "1", memory: "1Gi" } }],
    readinessProbe: probe,
    securityContext: [{ runAsUser: 1000 }, { capabilities: { drop: ["ALL"] } }],
  },
  "image",
);
const podSpec = (restartPolicy: string) =>
  some(
    {
      restartPolicy: [restartPolicy],
      containers: named(["web", "side"], container),
      serviceAccountName: ["one", "two"],
      nodeSelector: [{ disk: "ssd" }, { zone: "a" }],
      tolerations: [[{ key: "a", operator: "Exists" }], [{ key: "b", value: "1" }]],
      imagePullSecrets: named(["x", "y"], fc.constant({})),
      volumes: named(
        ["data", "conf"],
        fc.constantFrom({ emptyDir: {} }, { configMap: { name: "conf" } }, { secret: { secretName: "keys" } }),
      ),
    },
    "restartPolicy",
    "containers",
  );
const podTemplate = (restartPolicy = "Always") =>
  some(
    { metadata: some({ labels: [{ app: "web" }], annotations: textMap }, "labels"), spec: podSpec(restartPolicy) },
    "metadata",
    "spec",
  );
const workload = (fields: Json, ...required: string[]) => ({
  spec: some(
    { selector: [{ matchLabels: { app: "web" } }], template: podTemplate(), ...fields },
    "selector",
    "template",
    ...required,
  ),
});

const ports = [
  [{ port: 80 }],
  [{ port: 8080, targetPort: "http" }],
  [
    { name: "a", port: 80 },
    { name: "b", port: 53, protocol: "UDP" },
  ],
  [{ name: "a", port: 81 }],
];
const service = { ports, selector: [{ app: "web" }, { tier: "a" }], sessionAffinity: ["ClientIP", "None"] };
const backend = fc.constantFrom(
  { service: { name: "web", port: { number: 80 } } },
  { service: { name: "web", port: { name: "http" } } },
  { resource: { kind: "Bucket", name: "assets" } },
);
const encoded = some({ a: ["MQ==", "Mg=="], b: ["MQ=="] }, "b");

/** For each type, its top-level fields. A `spec` is always there. */
const BODIES: Record<string, Json> = {
  "Deployment apps/v1": workload(
    {
      replicas: [0, 2, 3],
      minReadySeconds: [5],
      strategy: [{ type: "Recreate" }, { rollingUpdate: { maxSurge: 1 } }, { type: "RollingUpdate" }],
    },
    "replicas",
  ),
  "StatefulSet apps/v1": workload(
    {
      replicas: [0, 2, 3],
      serviceName: ["web"],
      updateStrategy: [{ type: "OnDelete" }, { type: "RollingUpdate", rollingUpdate: { partition: 1 } }],
    },
    "replicas",
    "serviceName",
  ),
  "DaemonSet apps/v1": workload({ updateStrategy: [{ type: "OnDelete" }, { rollingUpdate: { maxUnavailable: 2 } }] }),
  "CronJob batch/v1": {
    spec: some(
      {
        schedule: ["0 0 1 1 *", "0 0 2 1 *"],
        concurrencyPolicy: ["Forbid"],
        jobTemplate: some({ spec: some({ backoffLimit: [1], template: podTemplate("Never") }, "template") }, "spec"),
      },
      "schedule",
      "jobTemplate",
    ),
  },
  "Service v1": {
    spec: fc.oneof(
      some(service, "ports"),
      some({ ...service, type: ["NodePort", "LoadBalancer"], externalTrafficPolicy: ["Local"] }, "ports", "type"),
      fc.constant({ type: "ExternalName", externalName: "example.test" }),
    ),
  },
  "Ingress networking.k8s.io/v1": {
    spec: some(
      { defaultBackend: backend, ingressClassName: ["a", "b"], tls: [[{ secretName: "a" }], [{ hosts: ["b.test"] }]] },
      "defaultBackend",
    ),
  },
  "PodDisruptionBudget policy/v1": {
    spec: [{ minAvailable: 1 }, { maxUnavailable: "10%" }, { minAvailable: 1, selector: { matchLabels: { a: "1" } } }],
  },
  "ConfigMap v1": { data: textMap, binaryData: [{ bytes: "MQ==" }] },
  "Secret v1": { data: encoded },
  "ServiceAccount v1": {
    automountServiceAccountToken: [true, false],
    imagePullSecrets: named(["x", "y"], fc.constant({})),
  },
  "Role rbac.authorization.k8s.io/v1": {
    rules: [["get"], ["get", "list"]].map((verbs) => [{ apiGroups: [""], resources: ["pods"], verbs }]),
  },
};

export const VARIANTS: [string, fc.Arbitrary<Json>][] = Object.entries(BODIES).map(([type, fields]) => {
  const [kind = "", apiVersion] = type.split(" ");
  const metadata = some({ labels: textMap, annotations: textMap });
  const always = { apiVersion: [apiVersion], kind: [kind], metadata };
  return [kind, some({ ...always, ...fields }, ...Object.keys(always), ...(fields.spec ? ["spec"] : []))];
});
