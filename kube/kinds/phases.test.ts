import { expect, test } from "vitest";
import { Interpreter } from "./interpreter.ts";
import { phaseOf } from "./phases.ts";

const RBAC = "rbac.authorization.k8s.io/v1";
const ADMISSION = "admissionregistration.k8s.io/v1";

test.each([
  ["v1", "Namespace", "definitions"],
  ["apiextensions.k8s.io/v1", "CustomResourceDefinition", "definitions"],
  ["v1", "ServiceAccount", "accounts"],
  [RBAC, "ClusterRole", "accounts"],
  [RBAC, "RoleBinding", "configuration"],
  ["v1", "Secret", "configuration"],
  ["v1", "PersistentVolumeClaim", "configuration"],
  ["v1", "Service", "configuration"],
  ["apps/v1", "DaemonSet", "workloads"],
  ["batch/v1", "CronJob", "workloads"],
  ["networking.k8s.io/v1", "Ingress", "rest"],
  ["example.test/v1", "Widget", "rest"],
  [ADMISSION, "MutatingWebhookConfiguration", "admission"],
  [ADMISSION, "ValidatingAdmissionPolicyBinding", "admission"],
  ["apiregistration.k8s.io/v1", "APIService", "admission"],
])("a %s %s is applied with the %s", (apiVersion, kind, phase) => {
  expect(phaseOf(new Interpreter().rulesOf({ apiVersion, kind }))).toBe(phase);
});
