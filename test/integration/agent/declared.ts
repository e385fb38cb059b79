import { beforeAll, expect, test, vi } from "vitest";
import { crd, deployment, work } from "../../support/manifests.ts";
import { answered, appliedOf, change, core, keyOf, member, rig, send, withdraw } from "./rig.ts";

const REFUSED = { expected: { status: "False", reason: "InvalidManifest" } };
const variable = (name, value = "1") => ({ name, value });
const fromField = (name) => ({ name, valueFrom: { fieldRef: { apiVersion: "v1", fieldPath: "metadata.name" } } });
const annotated = (object, annotations) => ({ ...object, metadata: { ...object.metadata, annotations } });
const replacing = (object) => annotated(object, { "towline.dev/replace": "true" });

function web(namespace, { container = {}, pod = {}, spec = {} } = {}) {
  const object = deployment(namespace, "web");
  Object.assign(object.spec.template.spec.containers[0], container);
  Object.assign(object.spec.template.spec, pod);
  Object.assign(object.spec, spec);
  return object;
}

const live = (namespace) => member().get("Deployment", `${namespace}/web`);
const containerOf = async (namespace) => (await live(namespace)).spec.template.spec.containers[0];

function writeAs(manager, verb, object) {
  return member().kubectl([...verb, `--field-manager=${manager}`, "-f", "-"], JSON.stringify(object));
}

function patchAs(manager, kind, namespace, patch, ...flags) {
  const args = ["patch", kind, "web", "-n", namespace, `--field-manager=${manager}`, ...flags];
  return member().kubectl([...args, "-p", JSON.stringify(patch)]);
}

const patchContainer = (manager, namespace, container) =>
  patchAs(manager, "deployment", namespace, {
    spec: { template: { spec: { containers: [{ name: "web", ...container }] } } },
  });

async function adopt(name, manifests) {
  const overwrite = { "work.karmada.io/conflict-resolution": "overwrite" };
  await answered(await rig.hub.create(annotated(work("member1", name, manifests), overwrite)));
}

/** The member's Deployment equals one made afresh from the manifest, and the agent sees no drift in it. */
async function expectAfresh(manifest) {
  const { namespace } = manifest.metadata;
  const before = (await member().writes()).deployments;
  await rig.settled();
  expect((await member().writes()).deployments).toBe(before);
  const path = `${await member().path("Deployment", `${namespace}/`)}?dryRun=All`;
  const fresh = await member().cluster.api.create(path, { ...manifest, metadata: { namespace, name: "fresh" } });
  expect((await live(namespace)).spec).toEqual(fresh.spec);
}

export function describeDeclared() {
  // The agent's wait after this refusal passes while the other tests run.
  beforeAll(async () => {
    const spec = { type: "NodePort", ports: [{ port: 80, nodePort: 30_080 }] };
    const [hub, { api }] = [rig.hub.cluster.api, member().cluster];
    await api.create(await member().path("Service", "default/"), core("Service", "default", "squatter", { spec }));
    const manifests = [core("Service", "default", "wanted", { spec })];
    await hub.create(await rig.hub.path("Work", keyOf("")), work("member1", "node-port", manifests));
    const path = await rig.hub.path("Work", keyOf("node-port"));
    await vi.waitFor(async () => expect(appliedOf(await hub.get(path)).message).toMatch(/already allocated/), 30_000);
    await member().kubectl(["delete", "service", "squatter", "-n", "default"]);
  });

  test.each([
    ["karmada-agent", ["create"]],
    ["kustomize-controller", ["apply", "--server-side"]],
  ])("an adoption takes over what %s wrote, and leaves what a controller added", async (manager, verb) => {
    const ns = await rig.namespace();
    const env = [variable("KEPT"), variable("DROPPED")];
    const old = { container: { env: [...env, variable("STALE")] }, pod: { serviceAccountName: "old" } };
    await writeAs(manager, verb, web(ns, old));
    await patchContainer("injector", ns, { env: [variable("INJECTED")] });
    const names = async () => (await containerOf(ns)).env.map(({ name }) => name).sort();

    await adopt(ns, [web(ns, { container: { env } })]);
    expect(await names()).toEqual(["DROPPED", "INJECTED", "KEPT"]);
    expect((await live(ns)).spec.template.spec.serviceAccountName).toBeUndefined();
    await change(ns, [web(ns, { container: { env: [fromField("KEPT")] } })]);
    expect(await names()).toEqual(["INJECTED", "KEPT"]);
    expect((await containerOf(ns)).env).toContainEqual(fromField("KEPT"));
  });

  test("an object that Karmada delivered under the same Work's name is not ours until it is adopted", async () => {
    const ns = await rig.namespace();
    const marks = { "work.karmada.io/namespace": "karmada-es-member1", "work.karmada.io/name": ns };
    const old = annotated(web(ns, { container: { env: [variable("STALE")] } }), marks);
    old.metadata.labels = { "karmada.io/managed": "true" };
    await writeAs("karmada-agent", ["create"], old);
    const before = await live(ns);

    await send(ns, [web(ns)], { expected: { status: "False", reason: "AlreadyExists" } });
    await withdraw(ns);
    expect(await live(ns)).toEqual(before);
    await adopt(ns, [web(ns)]);
    expect((await containerOf(ns)).env).toBeUndefined();
  });

  test("adopting a Deployment as it is restarts no pod, and keeps an undeclared count", async () => {
    const ns = await rig.namespace();
    await writeAs("argocd-controller", ["create"], web(ns, { spec: { replicas: 5 } }));
    const { spec } = await live(ns);
    await adopt(ns, [web(ns, { spec: { replicas: undefined } })]);
    expect((await live(ns)).spec).toEqual(spec);
  });

  const ports = (...hostPorts) => ({
    container: { ports: hostPorts.map((hostPort) => ({ containerPort: 80, hostPort })) },
  });
  test.each([
    ["a service account goes", [{ pod: { serviceAccountName: "admin" } }, {}]],
    ["Recreate follows the default strategy", [{}, { spec: { strategy: { type: "Recreate" } } }, {}]],
    ["a port is listed twice", [ports(81, 82), ports(81, 83), ports(84), ports(85, 86), {}]],
  ])("the same object follows when %s", async (_, steps) => {
    const ns = await rig.namespace();
    const uids = new Set();
    for (const [index, step] of steps.entries()) {
      await (index === 0 ? send : change)(ns, [web(ns, step)]);
      await expectAfresh(web(ns, step));
      uids.add((await live(ns)).metadata.uid);
    }
    expect(uids.size).toBe(1);
  });

  test("the last of a repeated variable wins, and any client's edit of it is undone", async () => {
    const ns = await rig.namespace();
    await send(ns, [web(ns, { container: { env: [variable("REGION", "any"), variable("REGION", "east")] } })]);
    expect((await containerOf(ns)).env).toEqual([variable("REGION", "east")]);
    await patchContainer("python-client", ns, { env: [{ ...fromField("REGION"), value: null }] });
    await expect.poll(async () => (await containerOf(ns)).env).toEqual([variable("REGION", "east")]);
  });

  test("an edit arrives after the CRD drops the version at which a controller wrote status", async () => {
    const ns = await rig.namespace();
    const definition = crd("Gizmo", { subresources: { status: {} } });
    const [v1] = definition.spec.versions;
    definition.spec.versions.push({ ...v1, name: "v1beta1", storage: false });
    await member().create(definition);
    const gizmo = (size) => ({ ...core("Gizmo", ns, "web", { spec: { size } }), apiVersion: "example.test/v1" });
    await send(ns, [gizmo(1)]);
    const old = "gizmos.v1beta1.example.test";
    await patchAs("operator", old, ns, { status: { seen: true } }, "--subresource=status", "--type=merge");
    await member().patch("CustomResourceDefinition", "gizmos.example.test", { spec: { versions: [v1] } });
    const read = () => member().cluster.api.text("GET", `/apis/example.test/v1beta1/namespaces/${ns}/gizmos/web`);
    await expect.poll(() => read().catch(() => "gone")).toBe("gone");

    await change(ns, [gizmo(2)]);
    expect(await member().get("Gizmo", `${ns}/web`)).toMatchObject({ spec: { size: 2 }, status: { seen: true } });
  });

  test("a pull secret that a controller adds outlasts the declared ones", async () => {
    const ns = await rig.namespace();
    const listing = (...names) => ({ imagePullSecrets: names.map((name) => ({ name })) });
    const account = (...names) => core("ServiceAccount", ns, "web", listing(...names));
    await send(ns, [account("a")]);
    await patchAs("registry-operator", "serviceaccount", ns, listing("a", "added"));
    await rig.settled();
    expect(await member().get("ServiceAccount", `${ns}/web`)).toMatchObject(listing("a", "added"));
    for (const names of [["b"], [], ["c"]]) {
      await change(ns, [account(...names)]);
      expect(await member().get("ServiceAccount", `${ns}/web`)).toMatchObject(listing(...names, "added"));
    }
  });

  test("an immutable field replaces an object only when asked, when the new one is valid, and never a claim", async () => {
    const ns = await rig.namespace();
    const selecting = (tier, replicas = 1) => {
      const object = web(ns, { spec: { replicas, selector: { matchLabels: { tier } } } });
      object.spec.template.metadata.labels = { tier };
      return object;
    };
    const claim = (mode) => {
      const spec = { accessModes: [mode], resources: { requests: { storage: "1Gi" } } };
      return replacing(core("PersistentVolumeClaim", ns, "web", { spec }));
    };
    const uids = async () =>
      [await live(ns), await member().get("PersistentVolumeClaim", `${ns}/web`)].map(({ metadata }) =>
        metadata.deletionTimestamp ? undefined : metadata.uid,
      );
    await send(ns, [selecting("a"), claim("ReadWriteOnce")]);
    const before = await uids();

    const { message } = appliedOf(await change(ns, [selecting("b"), claim("ReadWriteMany")], REFUSED));
    expect(message).toMatch(/spec\.selector cannot change; with the annotation towline\.dev\/replace.*destroy data/);
    await change(ns, [replacing(selecting("b", -1)), claim("ReadWriteOnce")], REFUSED);
    expect(await uids()).toEqual(before);

    await change(ns, [replacing(selecting("b")), claim("ReadWriteOnce")]);
    await expectAfresh(selecting("b"));
    expect((await uids()).map((uid, index) => uid === before[index])).toEqual([false, true]);
  });

  test("a field that the member drops is reported by its path, for as long as it is declared", async () => {
    const ns = await rig.namespace();
    const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    const claim = (rest) => core("PersistentVolumeClaim", ns, "web", { spec: { ...spec, ...rest } });
    const unsupported = claim({ dataSource: { kind: "Secret", name: "seed" } });
    const message = expect.stringContaining("dropped spec.dataSource;");
    const expected = { status: "False", reason: "FieldDropped", message };
    await send(ns, [unsupported], { expected });
    await change(ns, [unsupported, web(ns)], { expected });
    await change(ns, [claim({})]);
  });

  test("a Service arrives once its node port has been freed", async () => {
    await expect.poll(() => member().get("Service", "default/wanted"), { timeout: 55_000 }).toBeDefined();
  });
}
