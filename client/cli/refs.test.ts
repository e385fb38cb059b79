import { expect, test } from "vitest";
import { versionsIn } from "../../kube/client/served.ts";
import { findType, splitRef, typedName } from "./refs.ts";

const resource = (kind: string, shortNames: string[] = [], scope = "Namespaced") => ({
  resource: `${kind.toLowerCase()}s`,
  responseKind: { kind },
  shortNames,
  scope,
});
const versions = [
  { metadata: {}, versions: [{ version: "v1", resources: [resource("Namespace", ["ns", "widget"], "Cluster")] }] },
  { metadata: { name: "apps" }, versions: [{ version: "v1", resources: [resource("Deployment", ["deploy"])] }] },
  {
    metadata: { name: "example.test" },
    versions: ["v2", "v1"].map((version) => ({ version, resources: [resource("Deployment"), resource("Widget")] })),
  },
].flatMap(versionsIn);

test.each([
  ["deploy", "apps/v1", "Deployment", true],
  ["Deployments", "apps/v1", "Deployment", true],
  ["deployment.example.test", "example.test/v2", "Deployment", true],
  ["deployments.v1.example.test", "example.test/v1", "Deployment", true],
  ["widget", "example.test/v2", "Widget", true],
  ["ns", "v1", "Namespace", false],
])("%s is %s %s, and its printed name reads back", (type, apiVersion, kind, namespaced) => {
  expect(findType(versions, type)).toMatchObject({ apiVersion, kind, namespaced });
  const printed = typedName({ apiVersion, kind, namespace: "", name: "a.b" });
  expect(findType(versions, splitRef([printed]).type).kind).toBe(kind);
});

test.each(["", "nothing", "deploy.batch"])("the type %j is refused", (type) => {
  expect(() => findType(versions, type)).toThrow("no resource type");
});

test.each([[["web"]], [["deploy/"]], [["a/b/c"]], [["deploy/web", "api"]], [["a", "b", "c"]]])(
  "%j is refused",
  (args) => {
    expect(() => splitRef(args)).toThrow("expected TYPE/NAME");
  },
);
