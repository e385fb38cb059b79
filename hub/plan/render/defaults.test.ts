import { expect, test } from "vitest";
import { Interpreter } from "../../../kube/kinds/interpreter.ts";
import { toTemplate } from "../../model/template.ts";
import { UNBOUND } from "../../model/tenancy.ts";
import { render } from "./render.ts";

const interpreter = new Interpreter();

const POD = "/spec/template/spec";
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/** The field set of a manifest, for these few lists. */
function fieldsOf(value) {
  const keyOf = ({ name, port }) => `k:${JSON.stringify(port ? { port, protocol: "TCP" } : { name })}`;
  if (Array.isArray(value)) return Object.fromEntries(value.map((item) => [keyOf(item), fieldsOf(item)]));
  const entries = typeof value === "object" ? Object.entries(value) : [];
  return Object.fromEntries(entries.map(([key, child]) => [`f:${key}`, fieldsOf(child)]));
}

/** The hub's object after each way of writing `declared`, which its server completed to `stored`. */
const WRITES = {
  apply: (declared, stored) => ({
    ...stored,
    metadata: { name: "a", managedFields: [{ fieldsV1: fieldsOf(declared) }] },
  }),
  create: (_, stored) => WRITES.apply(stored, stored),
  clientSide(declared, stored) {
    const annotations = { [LAST_APPLIED]: JSON.stringify(declared) };
    const managedFields = [{ fieldsV1: fieldsOf({ ...stored, metadata: { annotations } }) }];
    return { ...stored, metadata: { name: "a", annotations, managedFields } };
  },
};

function sent(object, ...plaintext) {
  const hub = {
    interpreter: new Interpreter(),
    clusters: () => [{ metadata: { name: "c" } }],
    tenancyOf: () => UNBOUND,
  };
  const overrides = [{ metadata: { name: "p" }, spec: { overrideRules: [{ overriders: { plaintext } }] } }];
  const past = { overrides, replicasIn: () => undefined };
  return render(hub, toTemplate(interpreter, structuredClone(object)), undefined, [{ name: "c" }], past).get("c").spec
    .workload.manifests[0].spec;
}

const set = (path, value) => ({ operator: "add", path, value });
const web = (container, pod = {}, spec = {}) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  spec: { ...spec, template: { spec: { ...pod, containers: [{ name: "web", ...container }] } } },
});
const service = (port, spec = {}) => ({ apiVersion: "v1", kind: "Service", spec: { ...spec, ports: [port] } });

test.each([
  ["apply", {}, "IfNotPresent"],
  ["clientSide", {}, "IfNotPresent"],
  ["apply", { imagePullPolicy: "Always" }, "Always"],
  ["clientSide", { imagePullPolicy: "Always" }, "Always"],
  ["create", {}, "Always"],
])("after %s of %j, a new tag by edit or override is pulled %s", (write, declared, expected) => {
  const stored = (image) => WRITES[write](web({ image, ...declared }), web({ image, imagePullPolicy: "Always" }));
  for (const spec of [sent(stored("web:1")), sent(stored("web"), set(`${POD}/containers/0/image`, "web:1"))]) {
    expect(spec.template.spec.containers[0].imagePullPolicy).toBe(expected);
  }
});

test("an override's own pull policy stays", () => {
  const object = WRITES.apply(web({ image: "web" }), web({ image: "web", imagePullPolicy: "Always" }));
  const spec = sent(object, set(`${POD}/containers/0/imagePullPolicy`, "Never"));
  expect(spec.template.spec.containers[0].imagePullPolicy).toBe("Never");
});

test.each([
  ["apply", {}, 8080],
  ["clientSide", {}, 8080],
  ["clientSide", { targetPort: 80 }, 80],
])("after %s of %j, an overridden port targets %i", (write, declared, expected) => {
  const stored = service({ port: 80, protocol: "TCP", targetPort: 80 });
  const object = WRITES[write](service({ port: 80, ...declared }), stored);
  expect(sent(object, set("/spec/ports/0/port", 8080)).ports[0].targetPort).toBe(expected);
});

test("a service account that an edit or an override removed does not return through its alias", () => {
  const stored = web({ image: "web" }, { serviceAccountName: "admin", serviceAccount: "admin" });
  const removal = { operator: "remove", path: `${POD}/serviceAccountName` };
  for (const spec of [sent(WRITES.apply(web({ image: "web" }), stored)), sent(WRITES.create({}, stored), removal)]) {
    expect(Object.keys(spec.template.spec)).toEqual(["containers"]);
  }
});

test("what the server would refuse beside an overridden type is left out", () => {
  const strategy = { type: "RollingUpdate", rollingUpdate: { maxSurge: "25%" } };
  const rolling = WRITES.create({}, web({ image: "web" }, {}, { strategy }));
  expect(sent(rolling, set("/spec/strategy/type", "Recreate")).strategy).toEqual({ type: "Recreate" });
  const balanced = { type: "LoadBalancer", externalTrafficPolicy: "Cluster", allocateLoadBalancerNodePorts: true };
  const spec = sent(WRITES.create({}, service({ port: 80, targetPort: 80 }, balanced)), set("/spec/type", "ClusterIP"));
  expect(spec).toEqual({ type: "ClusterIP", ports: [{ port: 80, targetPort: 80 }] });
});
