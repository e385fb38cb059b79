import { once } from "node:events";
import { createServer } from "node:https";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { makeCertificates } from "../../../hack/fleet/certificates.ts";
import { configMap, crd, deployment } from "../../support/manifests.ts";
import { agent, change, core, member, rig, send, withdraw } from "./rig.ts";

const labelled = (object, labels) => ({ ...object, metadata: { ...object.metadata, labels } });
const retaining = (object) => labelled(object, { "resourcetemplate.karmada.io/retain-replicas": "true" });

async function agentWrites() {
  await rig.settled();
  const page = await (await fetch(`${agent().probeUrl}/metrics`)).text();
  return page.split("\n").filter((line) => line.startsWith("towline_applies_total"));
}

/** Has the member's API server call a webhook that gives each new Pod in `namespace` a sidecar and a toleration. */
async function injectSidecars(namespace) {
  const { ca, server: identity } = await makeCertificates("webhook");
  const patch = [
    { op: "add", path: "/spec/containers/0", value: { name: "proxy", image: "proxy:1" } },
    { op: "add", path: "/spec/tolerations/-", value: { key: "mesh", operator: "Exists" } },
  ];
  const server = createServer(identity, async (request, reply) => {
    const { apiVersion, kind, request: asked } = await json(request);
    const response = { uid: asked.uid, allowed: true, patchType: "JSONPatch", patch: btoa(JSON.stringify(patch)) };
    reply.setHeader("content-type", "application/json").end(JSON.stringify({ apiVersion, kind, response }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const webhook = {
    name: "sidecar.example.test",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: { url: `https://127.0.0.1:${server.address().port}`, caBundle: btoa(ca) },
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
    rules: [{ apiGroups: [""], apiVersions: ["v1"], resources: ["pods"], operations: ["CREATE"] }],
  };
  const kind = "MutatingWebhookConfiguration";
  const apiVersion = "admissionregistration.k8s.io/v1";
  await member().create({ apiVersion, kind, metadata: { name: namespace }, webhooks: [webhook] });
  onTestFinished(async () => {
    await member().delete(kind, namespace);
    server.close().closeAllConnections();
  });
}

function job(namespace, name, ttlSecondsAfterFinished, image = "task:1") {
  const template = { spec: { restartPolicy: "Never", containers: [{ name: "task", image }] } };
  return { ...core("Job", namespace, name, { spec: { ttlSecondsAfterFinished, template } }), apiVersion: "batch/v1" };
}

/** Does what the Job and TTL controllers would. */
async function finishAndExpire(key) {
  const now = new Date().toISOString();
  const conditions = (await member().completionTypes()).map((type) => ({ type, status: "True" }));
  await member().patch(
    "Job",
    key,
    { status: { startTime: now, completionTime: now, succeeded: 1, conditions } },
    "status",
  );
  await member().delete("Job", key, { propagationPolicy: "Background" });
}

export function describeRetention() {
  test("a retained count survives updates, repairs and takeovers, until the label goes", async () => {
    const ns = await rig.namespace();
    const key = `${ns}/web`;
    const definition = crd("Pool", {
      subresources: { scale: { specReplicasPath: ".spec.size", statusReplicasPath: ".status.size" } },
    });
    const pool = (tier) => ({ ...core("Pool", ns, "web", { spec: { size: 2, tier } }), apiVersion: "example.test/v1" });
    const manifests = (version) => [deployment(ns, "web", 2, `web:${version}`), pool(version)];
    const counts = async () => [
      (await member().get("Deployment", key)).spec.replicas,
      (await member().get("Pool", key)).spec.size,
    ];
    await send("scaled", [...manifests(1).map(retaining), definition]);
    expect(await counts()).toEqual([2, 2]);

    const before = await agentWrites();
    for (const kind of ["Deployment", "Pool"]) await member().patch(kind, key, { spec: { replicas: 7 } }, "scale");
    expect(await agentWrites()).toEqual(before);

    await change("scaled", [...manifests(2).map(retaining), definition]);
    expect(await counts()).toEqual([7, 7]);
    const template = (image) => ({ spec: { containers: [{ name: "web", image }] } });
    const edit = JSON.stringify({ spec: { replicas: 0, minReadySeconds: 9, template: template("edited") } });
    await member().kubectl(["patch", "deployment", "web", "-n", ns, "-p", edit]);
    const { spec } = await member().until("Deployment", key, { spec: { template: template("web:2") } });
    expect([spec.replicas, spec.minReadySeconds]).toEqual([0, undefined]);

    await change("scaled", [...manifests(2), definition]);
    expect(await counts()).toEqual([2, 2]);
  });

  test("a Pod to which a webhook adds a sidecar and a toleration converges, and can be updated", async () => {
    const ns = await rig.namespace();
    await injectSidecars(ns);
    const spec = { containers: [{ name: "web", image: "web:1" }], tolerations: [{ key: "ours", operator: "Exists" }] };
    const pod = core("Pod", ns, "web", { spec });
    const dryRun = `${await member().path("Pod", `${ns}/`)}?dryRun=All`;
    await expect.poll(async () => (await member().cluster.api.create(dryRun, pod)).spec.containers).toHaveLength(2);

    const before = (await member().writes()).pods ?? 0;
    await send("meshed", [pod]);
    await change("meshed", [labelled(pod, { tier: "web" })]);
    await rig.settled();
    expect((await member().writes()).pods).toBe(before + 2);
    const { containers, tolerations } = (await member().get("Pod", `${ns}/web`)).spec;
    expect(containers.map(({ name }) => name)).toEqual(["proxy", "web"]);
    expect(tolerations.map(({ key }) => key)).toEqual(expect.arrayContaining(["ours", "mesh"]));
  });

  test("what the member's controllers fill in causes no write, and outlasts an update", async () => {
    const ns = await rig.namespace();
    const web = deployment(ns, "web");
    const revision = (value) => ({ annotations: { "deployment.kubernetes.io/revision": value } });
    const role = {
      ...core("ClusterRole", undefined, ns),
      apiVersion: "rbac.authorization.k8s.io/v1",
      aggregationRule: { clusterRoleSelectors: [{ matchLabels: { into: ns } }] },
      rules: [],
    };
    const hook = (caBundle) => ({
      name: "check.example.test",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      clientConfig: { service: { namespace: ns, name: "check" }, caBundle },
    });
    const hooks = {
      ...core("ValidatingWebhookConfiguration", undefined, ns, { webhooks: [hook("Cg==")] }),
      apiVersion: "admissionregistration.k8s.io/v1",
    };
    const spec = { accessModes: ["ReadWriteOnce"], volumeName: "", resources: { requests: { storage: "1Gi" } } };
    const cases = [
      [{ ...web, metadata: { ...web.metadata, ...revision("4") } }, { metadata: revision("1") }],
      [role, { rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }] }],
      [hooks, { webhooks: [hook(btoa("injected"))] }],
      [core("ServiceAccount", ns, "web", { secrets: [] }), { secrets: [{ name: "web-token" }] }],
      [configMap(ns, "web", {}), { data: { filled: "in" } }],
      [core("PersistentVolumeClaim", ns, "web", { spec }), { spec: { volumeName: "pv-1", storageClassName: "fast" } }],
    ].map(([manifest, filled]) => ({ manifest, filled, key: manifest.metadata.namespace ? `${ns}/web` : ns }));
    await send(
      "filled",
      cases.map(({ manifest }) => manifest),
    );

    const before = await agentWrites();
    for (const { manifest, key, filled } of cases) await member().patch(manifest.kind, key, filled);
    expect(await agentWrites()).toEqual(before);
    await change(
      "filled",
      cases.map(({ manifest }) => labelled(manifest, { tier: "web" })),
    );
    for (const { manifest, key, filled } of cases) expect(await member().get(manifest.kind, key)).toMatchObject(filled);
  });

  test("a Job that expires runs once for each spec; one that is deleted unfinished is made again", async () => {
    const ns = await rig.namespace();
    const jobs = [job(ns, "seen", 0), job(ns, "unseen", 0), job(ns, "cancelled", 3_600)];
    const names = async () => (await member().list("Job", ns)).map(({ metadata }) => metadata.name);
    const cancel = (name) => member().delete("Job", `${ns}/${name}`, { propagationPolicy: "Background" });
    await send("jobs", jobs);
    await cancel("seen");
    await member().until("Job", `${ns}/seen`);
    await finishAndExpire(`${ns}/seen`);
    await rig.settled();

    await agent().stop();
    await finishAndExpire(`${ns}/unseen`);
    await cancel("cancelled");
    await agent().start();
    const { status } = await change(
      "jobs",
      jobs.map((each) => labelled(each, { tier: "batch" })),
    );
    expect(await names()).toEqual(["cancelled"]);
    expect(status.manifestStatuses).toMatchObject([{ status: { succeeded: 1 } }, { health: "Unknown" }, {}]);

    await change("jobs", jobs.with(0, job(ns, "seen", 0, "task:2")));
    expect(await names()).toEqual(["cancelled", "seen"]);
    await withdraw("jobs");
  });
}
