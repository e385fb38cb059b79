import { expect, test } from "vitest";
import { Interpreter } from "./interpreter.ts";

const interpreter = new Interpreter();

const object = (apiVersion, kind, rest, annotations) => ({ apiVersion, kind, metadata: { annotations }, ...rest });
const normalized = (manifest) => {
  interpreter.rulesOf(manifest).normalize(manifest);
  return manifest;
};
const pem = btoa("-----BEGIN CERTIFICATE-----");

test.each([
  ["a real one", pem, undefined, pem],
  ["a placeholder", "Cg==", undefined, undefined],
  ["an empty one", "", undefined, undefined],
  ["one that cert-manager replaces", pem, { "cert-manager.io/inject-ca-from": "a/b" }, undefined],
  ["one whose injection is off", pem, { "service.beta.openshift.io/inject-cabundle": "false" }, pem],
])("caBundle: %s", (_, caBundle, annotations, expected) => {
  const holders = [{ caBundle }, { caBundle }, { caBundle }];
  const webhooks = [null, { clientConfig: holders[0] }];
  const spec = { conversion: { webhook: { clientConfig: holders[1] } } };
  normalized(object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", { webhooks }, annotations));
  normalized(object("apiextensions.k8s.io/v1", "CustomResourceDefinition", { spec }, annotations));
  normalized(object("apiregistration.k8s.io/v1", "APIService", { spec: holders[2] }, annotations));
  expect(holders.map((holder) => holder.caBundle)).toEqual([expected, expected, expected]);
});

test("a plain ClusterRole keeps its rules, and a claim its choice of no class", () => {
  expect(normalized(object("rbac.authorization.k8s.io/v1", "ClusterRole", { rules: [] })).rules).toEqual([]);
  const spec = { storageClassName: "", volumeName: "" };
  expect(normalized(object("v1", "PersistentVolumeClaim", { spec })).spec).toEqual({ storageClassName: "" });
});

test.each([
  ["1Gi", "2Gi", "2Gi"],
  ["3Gi", "2Gi", "3Gi"],
])("a claim for %s that has %s in the member asks for %s", (ours, theirs, expected) => {
  const claim = (storage) => object("v1", "PersistentVolumeClaim", { spec: { resources: { requests: { storage } } } });
  const manifest = claim(ours);
  interpreter.rulesOf(manifest).retain(manifest, claim(theirs));
  expect(manifest).toEqual(claim(expected));
});

test.each([
  ["PreferDualStack", ["IPv4", "IPv6"], ["IPv4", "IPv6"]],
  ["PreferDualStack", ["IPv6", "IPv4"], ["IPv4"]],
  ["SingleStack", ["IPv4", "IPv6"], ["IPv4"]],
])("an IPv4 Service under %s that has %j in the member asks for %j", (ipFamilyPolicy, theirs, expected) => {
  const service = (ipFamilies) => object("v1", "Service", { spec: { ipFamilyPolicy, ipFamilies } });
  const manifest = service(["IPv4"]);
  interpreter.rulesOf(manifest).retain(manifest, service(theirs));
  expect(manifest).toEqual(service(expected));
});

test.each([
  ["PersistentVolumeClaim", undefined, undefined, true],
  ["PersistentVolume", undefined, undefined, true],
  ["Secret", undefined, undefined, false],
  ["Secret", "true", undefined, true],
  ["Secret", undefined, "true", true],
  ["PersistentVolumeClaim", "false", undefined, false],
  ["PersistentVolumeClaim", undefined, "false", false],
  ["PersistentVolumeClaim", "false", "true", true],
  ["Secret", "true", "false", true],
])("a %s that says %s, in a Work that says %s, is retained: %s", (kind, own, byWork, expected) => {
  const manifest = object("v1", kind, {}, { "towline.dev/retain": own });
  expect(interpreter.isRetained(manifest, byWork)).toBe(expected);
});

test("a source of rules answers for its own kinds, and takes nothing from a built-in one", () => {
  const extended = new Interpreter();
  const layer = { origin: { type: "rule", name: "widget" }, answers: { health: () => "Unknown" } };
  extended.addSource(({ kind }) => (kind === "Gadget" ? undefined : layer));
  expect(extended.rulesOf(object("example.com/v1", "Widget")).health({})).toBe("Unknown");
  expect(extended.rulesOf(object("example.com/v1", "Gadget")).isGeneric).toBe(true);
  expect(extended.rulesOf(object("v1", "Secret")).isSecret).toBe(true);
});
