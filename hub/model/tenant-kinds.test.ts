import { expect, test } from "vitest";
import { allows, denies } from "./tenant-kinds.ts";

const TYPES = {
  ingress: { apiVersion: "networking.k8s.io/v1", kind: "Ingress" },
  policy: { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy" },
  calico: { apiVersion: "crd.projectcalico.org/v1", kind: "NetworkPolicy" },
  config: { apiVersion: "v1", kind: "ConfigMap" },
  endpoints: { apiVersion: "v1", kind: "Endpoints" },
  service: { apiVersion: "v1", kind: "Service" },
  role: { apiVersion: "rbac.authorization.k8s.io/v1", kind: "Role" },
  knative: { apiVersion: "serving.knative.dev/v1", kind: "Service" },
};

test.each([
  { rule: { group: "networking.k8s.io", kind: "Ingress" }, denied: "ingress", allowed: "ingress" },
  { rule: { kind: "Ingress" }, denied: "ingress", allowed: "" },
  { rule: { group: "", kind: "Ingress" }, denied: "ingress", allowed: "" },
  { rule: { group: "apps", kind: "Ingress" }, denied: "ingress", allowed: "" },
  { rule: { group: "networking.k8s.io", kind: "Ingresses" }, denied: "ingress", allowed: "" },
  { rule: { group: "networking.k8s.io", kind: "NetworkPolicies" }, denied: "policy", allowed: "" },
  { rule: { kind: "Networkpolicies" }, denied: "policy calico", allowed: "" },
  { rule: { group: "crd.projectcalico.org", kind: "NetworkPolicy" }, denied: "calico", allowed: "calico" },
  { rule: { kind: "Configmap" }, denied: "config", allowed: "" },
  { rule: { kind: "ConfigMaps" }, denied: "config", allowed: "" },
  { rule: { kind: "Endpoint" }, denied: "endpoints", allowed: "" },
  { rule: { kind: "Service" }, denied: "service knative", allowed: "service" },
  { rule: { group: "", kind: "Service" }, denied: "service", allowed: "service" },
  { rule: { group: "*", kind: "Service" }, denied: "service knative", allowed: "service knative" },
  { rule: { kind: "Ingres" }, denied: "ingress", allowed: "" },
  { rule: { kind: "Ingresss" }, denied: "ingress", allowed: "" },
  { rule: { kind: "Inggress" }, denied: "ingress", allowed: "" },
  { rule: { group: "", kind: "Serivce" }, denied: "service", allowed: "" },
  { rule: { kind: "ConfigMop" }, denied: "config", allowed: "" },
  { rule: { kind: "NetworkPolcy" }, denied: "policy", allowed: "" },
  { rule: { group: "a.test", kind: "Ingres" }, denied: "", allowed: "" },
  { rule: { kind: "KIngress" }, denied: "", allowed: "" },
  { rule: { kind: "Rule" }, denied: "", allowed: "" },
  { rule: { kind: "IngressClass" }, denied: "", allowed: "" },
  { rule: { group: "networking.k8s.io", kind: "*" }, denied: "ingress policy", allowed: "ingress policy" },
  { rule: { kind: "*" }, denied: Object.keys(TYPES).join(" "), allowed: "config endpoints service" },
])("$rule denies $denied, or allows $allowed", ({ rule, ...expected }) => {
  const [denied, allowed] = [denies, allows].map((covers) =>
    Object.keys(TYPES)
      .filter((name) => covers(rule, TYPES[name]))
      .join(" "),
  );
  expect({ denied, allowed }).toEqual(expected);
});
