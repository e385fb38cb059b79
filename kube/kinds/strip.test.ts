import { expect, test } from "vitest";
import { cloneJson } from "../meta/json.ts";
import type { Manifest } from "../meta/objects.ts";
import { LAST_APPLIED } from "./assigned.ts";
import { Interpreter } from "./interpreter.ts";

const interpreter = new Interpreter();

const object = (type: string, body: object, metadata: object = {}): Manifest => {
  const [kind = "", apiVersion = "v1"] = type.split(" ");
  return { apiVersion, kind, metadata: { name: "web", ...metadata }, ...body };
};
const owning = (spec: object) => ({ managedFields: [{ manager: "kubectl", fieldsV1: { "f:spec": spec } }] });
const stripped = (manifest: Manifest) => {
  const copy = cloneJson(manifest);
  interpreter.rulesOf(copy).strip?.(copy);
  return copy;
};
const port = (number: number, nodePort?: number) => ({ port: number, protocol: "TCP", nodePort });
const addresses = { clusterIP: "10.96.0.9", clusterIPs: ["10.96.0.9"], ipFamilies: ["IPv4"] };
const generated = { "job-name": "web", "batch.kubernetes.io/controller-uid": "1" };
const jobSpec = {
  selector: { matchLabels: generated },
  template: { metadata: { labels: { app: "a", ...generated } } },
};
const running = (container: object) => ({ containers: [container] });
const rolling = (maxUnavailable?: number) => ({ updateStrategy: { rollingUpdate: { partition: 0, maxUnavailable } } });
const OWNS_UNAVAILABLE = { "f:updateStrategy": { "f:rollingUpdate": { "f:maxUnavailable": {} } } };

test.each([
  {
    name: "a Service's addresses, and only the node port that nobody chose",
    type: "Service",
    metadata: owning({ "f:ports": { 'k:{"port":80,"protocol":"TCP"}': { "f:nodePort": {} } } }),
    spec: { ...addresses, healthCheckNodePort: 30003, ports: [port(80, 30001), port(81, 30002)] },
    left: { ports: [port(80, 30001), port(81)] },
  },
  {
    name: "neither None nor a chosen family",
    type: "Service",
    metadata: owning({ "f:ipFamilies": {} }),
    spec: { ...addresses, clusterIP: "None" },
    left: { clusterIP: "None", ipFamilies: ["IPv4"] },
  },
  {
    name: "no node port where only a status write is on record",
    type: "Service",
    metadata: { managedFields: [{ manager: "towline", subresource: "status", fieldsV1: { "f:status": {} } }] },
    spec: { ports: [port(80, 30001)] },
    left: { ports: [port(80, 30001)] },
  },
  {
    name: "a Job's selector",
    type: "Job batch/v1",
    spec: jobSpec,
    left: { template: { metadata: { labels: { app: "a" } } } },
  },
  {
    name: "no manual selector",
    type: "Job batch/v1",
    spec: { ...jobSpec, manualSelector: true },
    left: { ...jobSpec, manualSelector: true },
  },
  {
    name: "a default that a member's feature gates may not allow",
    type: "StatefulSet apps/v1",
    metadata: owning(OWNS_UNAVAILABLE),
    spec: rolling(1),
    left: rolling(),
  },
  { name: "no other value of that field", type: "StatefulSet apps/v1", spec: rolling(2), left: rolling(2) },
  {
    name: "no default that a server-side apply declared",
    type: "StatefulSet apps/v1",
    metadata: { managedFields: [{ operation: "Apply", fieldsV1: { "f:spec": OWNS_UNAVAILABLE } }] },
    spec: rolling(1),
    left: rolling(1),
  },
  {
    name: "no default that kubectl apply declared",
    type: "StatefulSet apps/v1",
    metadata: { annotations: { [LAST_APPLIED]: JSON.stringify({ spec: rolling(1) }) } },
    spec: rolling(1),
    left: rolling(1),
  },
  {
    name: "the volume that a controller bound",
    type: "PersistentVolumeClaim",
    metadata: {
      managedFields: [{ manager: "kube-controller-manager", fieldsV1: { "f:spec": { "f:volumeName": {} } } }],
    },
    spec: { volumeName: "pv-1", storageClassName: "default", volumeMode: "Block" },
    left: { volumeMode: "Block" },
  },
  {
    name: "the UID of a reserved claim",
    type: "PersistentVolume",
    metadata: owning({ "f:claimRef": { "f:name": {} } }),
    spec: { claimRef: { name: "data", uid: "1", resourceVersion: "2" } },
    left: { claimRef: { name: "data" } },
  },
  {
    name: "a repeated variable, keeping what refers to the earlier one",
    type: "Pod",
    spec: running({
      env: [
        { name: "A", value: "1" },
        { name: "P", value: "x" },
        { name: "P", value: "$(P):$$(P)" },
        { name: "A", value: "2" },
      ],
    }),
    left: running({
      env: [
        { name: "P_SHADOWED_1", value: "x" },
        { name: "P", value: "$(P_SHADOWED_1):$$(P)" },
        { name: "A", value: "2" },
      ],
    }),
  },
  {
    name: "repeated ports, pull secrets and aliases",
    type: "Pod",
    spec: {
      ...running({
        ports: [{ containerPort: 80 }, { containerPort: 80, name: "a" }, { containerPort: 80, name: "a" }],
      }),
      imagePullSecrets: [{ name: "a" }, { name: "a" }],
      hostAliases: ["a", "b"].map((host) => ({ ip: "10.0.0.1", hostnames: [host] })),
    },
    left: {
      ...running({ ports: [{ containerPort: 80, name: "a" }] }),
      imagePullSecrets: [{ name: "a" }],
      hostAliases: [{ ip: "10.0.0.1", hostnames: ["a", "b"] }],
    },
  },
])("strip removes $name", ({ type, metadata, spec, left }) => {
  expect(stripped(object(type, { spec }, metadata)).spec).toEqual(left);
});

test.each([
  ["Deployment apps/v1", "deployment.kubernetes.io/revision"],
  ["ReplicaSet apps/v1", "deployment.kubernetes.io/desired-replicas"],
  ["DaemonSet apps/v1", "deprecated.daemonset.template.generation"],
  ["PersistentVolumeClaim", "volume.kubernetes.io/selected-node"],
  ["HorizontalPodAutoscaler autoscaling/v1", "autoscaling.alpha.kubernetes.io/conditions"],
])("strip takes from a %s the annotation %s", (type, key) => {
  expect(stripped(object(type, {}, { annotations: { [key]: "1", own: "1" } })).metadata.annotations).toEqual({
    own: "1",
  });
});

test("a token Secret loses its token, and no other Secret does", () => {
  const data = { token: "dA==", "ca.crt": "dA==", own: "dA==" };
  const type = "kubernetes.io/service-account-token";
  expect(stripped(object("Secret", { type, data })).data).toEqual({ own: "dA==" });
  expect(stripped(object("Secret", { type: "Opaque", data })).data).toEqual(data);
});

test("a ServiceAccount loses only the token that was generated for it", () => {
  const managedFields = [{ fieldsV1: { "f:secrets": { 'k:{"name":"web-token-mine"}': {} } } }];
  const secrets = [{ name: "web-token-mine" }, { name: "web-token-x7k2p" }];
  expect(stripped(object("ServiceAccount", { secrets }, { managedFields })).secrets).toEqual([secrets[0]]);
});
