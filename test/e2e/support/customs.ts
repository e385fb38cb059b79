// A chart shaped like ingress-nginx's: hooks bring a webhook its certificate, and then tell the API server to trust it.
import { type ClusterCertificates, makeCertificates } from "../../../hack/fleet/certificates.ts";
import type { Json } from "../../support/server.ts";
import { testbed } from "./stage.ts";

const NAME = "customs";
export const CUSTOMS = { namespace: NAME, selector: `app=${NAME}` };
export const makeCustomsCertificates = () => makeCertificates(NAME, [`${NAME}.${NAME}.svc`]);

/** Admits each object with the annotation `stamped-by`, which names the pod. */
const SERVE = `
  const read = (name) => require("fs").readFileSync("/tls/" + name);
  require("https").createServer({ cert: read("cert"), key: read("key") }, async (request, answer) => {
    const { apiVersion, kind, request: { uid } } = await require("stream/consumers").json(request);
    const stamp = { op: "add", path: "/metadata/annotations/stamped-by", value: require("os").hostname() };
    const response = { uid, allowed: true, patchType: "JSONPatch", patch: btoa(JSON.stringify([stamp])) };
    answer.setHeader("content-type", "application/json").end(JSON.stringify({ apiVersion, kind, response }));
  }).listen(8443);
  process.on("SIGTERM", () => process.exit());`;

const ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
/** Applies its second argument at the path that is its first, under the pod's account. */
const APPLY = `
  const [, path, body] = process.argv;
  const authorization = "Bearer " + require("fs").readFileSync("${ACCOUNT}/token");
  const headers = { authorization, "content-type": "application/apply-patch+yaml" };
  const url = "https://" + process.env.KUBERNETES_SERVICE_HOST + path + "?fieldManager=certgen&force=true";
  fetch(url, { method: "PATCH", headers, body }).then(async (answer) => {
    if (!answer.ok) throw new Error(await answer.text());
  });`;

const RBAC = "rbac.authorization.k8s.io";
const CONFIGURATION = { apiVersion: "admissionregistration.k8s.io/v1", kind: "MutatingWebhookConfiguration" };
const WEBHOOK = `${NAME}.example.test`;

function hook(name: string, events: string, weight: number, policy = "before-hook-creation") {
  const annotations = {
    "helm.sh/hook": events,
    "helm.sh/hook-weight": `${weight}`,
    "helm.sh/hook-delete-policy": policy,
  };
  return { name, annotations };
}

function hookJob(metadata: Json, container: Json) {
  const spec = { restartPolicy: "Never", serviceAccountName: "certgen", containers: [{ name: "run", ...container }] };
  return { apiVersion: "batch/v1", kind: "Job", metadata, spec: { backoffLimit: 0, template: { spec } } };
}

function applying(path: string, object: Json) {
  const env = [{ name: "NODE_EXTRA_CA_CERTS", value: `${ACCOUNT}/ca.crt` }];
  return { image: testbed.images.towline, command: ["node", "-e", APPLY, path, JSON.stringify(object)], env };
}

function hooks({ ca, server }: ClusterCertificates, migration: string) {
  const metadata = hook("certgen", "pre-install,pre-upgrade,post-install,post-upgrade", -1, "hook-succeeded");
  const resources = ["secrets", "mutatingwebhookconfigurations"];
  const rules = [{ apiGroups: ["", "admissionregistration.k8s.io"], resources, verbs: ["create", "patch"] }];
  const roleRef = { apiGroup: RBAC, kind: "ClusterRole", name: "certgen" };
  const subjects = [{ kind: "ServiceAccount", namespace: NAME, name: "certgen" }];
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "tls" }, stringData: server };
  const webhooks = [{ name: WEBHOOK, clientConfig: { caBundle: btoa(ca) } }];
  const trust = { ...CONFIGURATION, metadata: { name: NAME }, webhooks };
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata },
    { apiVersion: `${RBAC}/v1`, kind: "ClusterRole", metadata, rules },
    { apiVersion: `${RBAC}/v1`, kind: "ClusterRoleBinding", metadata, roleRef, subjects },
    hookJob(hook("create", "pre-install", 0), applying(`/api/v1/namespaces/${NAME}/secrets/tls`, secret)),
    hookJob(hook("migrate", "pre-upgrade", 0), { image: testbed.images.workload, command: ["sh", "-c", migration] }),
    hookJob(
      hook("trust", "post-install", 0, "hook-succeeded"),
      applying(`/apis/${CONFIGURATION.apiVersion}/mutatingwebhookconfigurations/${NAME}`, trust),
    ),
  ];
}

export interface CustomsValues {
  readonly replicas: number;
  /** The data of the ConfigMap `cargo`, whose every write goes through the webhook. */
  readonly cargo: string;
  /** The script of the pre-upgrade hook. */
  readonly migration?: string;
}

export function customsChart(
  certificates: ClusterCertificates,
  { replicas, cargo, migration = "true" }: CustomsValues,
) {
  const [metadata, labels] = [{ name: NAME }, { app: NAME }];
  const container = {
    name: "webhook",
    image: testbed.images.towline,
    command: ["node", "-e", SERVE],
    volumeMounts: [{ name: "tls", mountPath: "/tls" }],
    readinessProbe: { tcpSocket: { port: 8443 }, periodSeconds: 1, timeoutSeconds: 10 },
  };
  const volumes = [{ name: "tls", secret: { secretName: "tls" } }];
  const template = { metadata: { labels }, spec: { containers: [container], volumes } };
  const webhook = {
    name: WEBHOOK,
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    failurePolicy: "Fail",
    clientConfig: { service: { namespace: NAME, name: NAME } },
    objectSelector: { matchLabels: labels },
    rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE", "UPDATE"], resources: ["configmaps"] }],
  };
  return [
    { ...CONFIGURATION, metadata, webhooks: [webhook] },
    { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "cargo", labels }, data: { cargo } },
    {
      apiVersion: "v1",
      kind: "Service",
      metadata,
      spec: { selector: labels, ports: [{ port: 443, targetPort: 8443 }] },
    },
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: { replicas, selector: { matchLabels: labels }, template },
    },
    ...hooks(certificates, migration),
  ];
}
