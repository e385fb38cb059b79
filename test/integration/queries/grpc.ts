import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { type Client, type ConnectOptions, connect, EventType, Health } from "../../../client/index.ts";
import { ensurePrograms } from "../../../hack/bootstrap/programs.mjs";
import { Issuer } from "../../../hub/pki/certificates.ts";
import { agentUri } from "../../../hub/pki/identity.ts";
import { decodeSecretData } from "../../../kube/meta/objects.ts";
import { connect as connectKube } from "../../../kube/program/run.ts";
import { HubCaller } from "../../support/hub-caller.ts";
import { byWeights, clusterPolicyFor, configMap, deployment, onClusters, policyFor } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import type { TestFleet } from "../../support/test-fleet.ts";

const RBAC = "rbac.authorization.k8s.io";
const CLIENT_CAS = "kube-system/extension-apiserver-authentication";
const DENIED = { code: "PERMISSION_DENIED" };
const UNKNOWN = { code: "UNAUTHENTICATED" };

export function grpc(t: TestFleet) {
  const namespace = "grpc";
  const web = { kind: "deployment", namespace, name: "web" };
  const role = { apiVersion: `${RBAC}/v1`, kind: "ClusterRole", metadata: { name: "grpc-wide" } };
  const clients: Client[] = [];
  let endpoint: { address: string; ca: string };
  let grpcurlPath: string;
  let admin: Client;
  let tenantToken: string;
  let leaversWatch: ReturnType<typeof record>;

  const file = (name: string) => join(t.dir, `grpc-${name}`);
  const clientOf = (credentials: Partial<ConnectOptions>) =>
    clients[clients.push(connect({ ...endpoint, ...credentials })) - 1];
  const tokenOf = async (name: string) => (await t.hub.kubectl(["create", "token", name, "-n", namespace])).trim();
  const grant = (name: string, subject: Json) => ({
    apiVersion: `${RBAC}/v1`,
    kind: "RoleBinding",
    metadata: { namespace, name },
    roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: "towline-viewer" },
    subjects: [subject],
  });

  /** These members run no controllers, so the test reports as a Deployment controller would. */
  async function rollOut(member: number) {
    const { metadata, spec } = await t.member(member).until("Deployment", `${namespace}/web`);
    const counters = ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"];
    const counts = Object.fromEntries(counters.map((counter) => [counter, spec.replicas]));
    const status = { ...counts, observedGeneration: metadata.generation };
    await t.member(member).patch("Deployment", `${namespace}/web`, { status }, "status");
  }

  function grpcurl(flags: string[], ...words: string[]) {
    return new Promise<string>((resolve) => {
      const args = ["-cacert", file("ca"), ...flags, endpoint.address, ...words];
      execFile(grpcurlPath, args, (_error, stdout, stderr) => resolve(stdout + stderr));
    });
  }

  function record(stream: AsyncIterable<Json>) {
    const events: Json[] = [];
    const read = async () => {
      for await (const { type, item } of stream) events.push({ type, ...item?.value });
    };
    return { events, ended: read().catch((error) => error) };
  }

  afterAll(() => {
    for (const client of clients) client.close();
  });

  test("a placed workload becomes ready", async () => {
    ({ grpcurl: grpcurlPath } = await ensurePrograms(["grpcurl"]));
    const { data } = await t.hub.get("ConfigMap", "towline-system/hub-info");
    endpoint = { address: data.address, ca: data["ca.crt"] };
    for (const [name, pem] of Object.entries({ ca: endpoint.ca, ...t.hub.admin })) writeFileSync(file(name), pem);
    admin = clientOf(t.hub.admin);

    await t.hub.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
    for (const number of [1, 2]) await t.member(number).until("Namespace", namespace);
    for (const name of ["tenant", "leaver"]) {
      const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace, name } };
      await t.hub.create(account, grant(name, { kind: "ServiceAccount", namespace, name }));
    }
    const template = deployment(namespace, "web", 3);
    const secret = { ...configMap(namespace, "password", { key: btoa("hunter2") }), kind: "Secret" };
    await t.hub.create(
      grant("team", { apiGroup: RBAC, kind: "Group", name: "team" }),
      ...[template, policyFor(template, byWeights({ member1: 2, member2: 1 }))],
      ...[secret, policyFor(secret, onClusters("member1"), "secret")],
      ...[role, clusterPolicyFor(role, onClusters("member1"), "grpc-wide")],
    );
    tenantToken = await tokenOf("tenant");
    leaversWatch = record(clientOf({ token: await tokenOf("leaver") }).watch({ workloads: { namespace } }));
    await expect.poll(() => leaversWatch.events).toContainEqual({ type: EventType.EVENT_TYPE_SYNCED });
    await t.hub.delete("RoleBinding", `${namespace}/leaver`);
    await Promise.all([1, 2].map(rollOut));
    await expect.poll(async () => (await admin.getWorkload({ ref: web })).workload?.ready).toBe(true);
  });

  test("grpcurl finds the services and their health without credentials, and queries with them", async () => {
    expect((await grpcurl([], "list")).split("\n")).toEqual(
      expect.arrayContaining(["grpc.health.v1.Health", "towline.v1.InspectService", "towline.v1.StatusService"]),
    );
    expect(await grpcurl([], "describe", "towline.v1.Stale")).toContain(".google.protobuf.Timestamp since = 1;");
    const health = (service: string) => grpcurl(["-d", JSON.stringify({ service })], "grpc.health.v1.Health/Check");
    for (const service of ["", "towline.v1.StatusService"]) expect(await health(service)).toContain('"SERVING"');
    expect(await health("other")).toContain("Code: NotFound");

    const listClusters = (...flags: string[]) => grpcurl(flags, "towline.v1.StatusService/ListClusters");
    const asAdmin = ["-cert", file("certificate"), "-key", file("key")];
    const asTenant = ["-H", `authorization: Bearer ${tenantToken}`];
    expect(JSON.parse(await listClusters(...asAdmin)).clusters).toMatchObject([
      { name: "member1", ready: true, created: expect.stringMatching(/^20.*Z$/) },
      { name: "member2", ready: true },
    ]);
    expect(JSON.parse(await listClusters(...asAdmin, "-d", '{"ready":false}'))).toEqual({});
    expect(await listClusters()).toContain("Code: Unauthenticated");
    expect(await listClusters(...asTenant)).toMatch(/PermissionDenied\n.*grpc:tenant" may not list clusters/);
    const got = await grpcurl(
      [...asTenant, "-d", JSON.stringify({ ref: web })],
      "towline.v1.StatusService/GetWorkload",
    );
    expect(JSON.parse(got).workload).toMatchObject({
      ref: { apiVersion: "apps/v1", kind: "Deployment" },
      policy: { kind: "PropagationPolicy", namespace, name: "policy" },
      health: "HEALTH_HEALTHY",
      replicas: { desired: 3, ready: 3, updated: 3 },
      placements: [
        { cluster: "member1", applied: true, observed: true, replicas: { ready: 2 } },
        { cluster: "member2", applied: true, observed: true, replicas: { ready: 1 } },
      ],
    });
  });

  test("lists filter and page, Works show no manifest, and bad requests name their fault", async () => {
    const names = async (filters: Json) =>
      (await admin.listWorkloads({ namespace, ...filters })).workloads.map(({ ref }) => ref?.name);
    await expect.poll(() => names({ ready: true })).toEqual(["password", "web"]);
    expect(await names({ kind: "secret" })).toEqual(["password"]);
    expect(await names({ cluster: "member2" })).toEqual(["web"]);
    expect(await names({ labelSelector: "app notin (web)" })).toEqual(["password"]);
    expect(await names({ namespace: "", name: "grpc-wide" })).toEqual(["grpc-wide"]);
    const { workloads, nextPageToken: pageToken } = await admin.listWorkloads({ namespace, pageSize: 1 });
    expect(await admin.listWorkloads({ namespace, pageSize: 1, pageToken })).toMatchObject({
      workloads: [{ ref: { name: "web" } }],
      nextPageToken: "",
    });

    const name = workloads[0].placements[0].work;
    const { work } = await admin.getWork({ cluster: "member1", name });
    const ref = { apiVersion: "v1", kind: "Secret", namespace, name: "password" };
    expect(work).toMatchObject({ applied: true, template: ref, objects: [{ ref, health: Health.HEALTH_HEALTHY }] });
    expect(JSON.stringify(work)).not.toContain(btoa("hunter2"));
    expect((await admin.listWorks({ cluster: "member1", applied: true })).works).toContainEqual(work);
    expect((await admin.listWorks({ cluster: "member2" })).works).not.toContainEqual(work);

    for (const [call, code, message] of [
      [() => admin.listWorkloads({ pageToken }), "INVALID_ARGUMENT", "page_token"],
      [() => admin.listClusters({ labelSelector: "a in b" }), "INVALID_ARGUMENT", '"a in b"'],
      [() => admin.getWorkload({ ref: { name: "web" } }), "INVALID_ARGUMENT", "ref.kind"],
      [() => Array.fromAsync(admin.watch({})), "INVALID_ARGUMENT", "needs one of"],
      [() => admin.getWorkload({ ref: { ...web, apiVersion: "other.test/v1" } }), "NOT_FOUND", "has no binding"],
      [() => admin.getCluster({ name: "../nowhere" }), "NOT_FOUND", "nowhere"],
    ]) {
      await expect(call()).rejects.toMatchObject({ code, message: expect.stringContaining(message) });
    }
  });

  test("a token opens only what its user may read", async () => {
    const tenant = clientOf({ token: async () => tenantToken });
    expect((await tenant.listWorkloads({ namespace })).workloads).toHaveLength(2);
    expect((await tenant.listServices({ namespace })).services).toEqual([]);
    for (const call of [
      () => tenant.listWorkloads(),
      () => tenant.getWorkload({ ref: { ...web, namespace: "default" } }),
      () => tenant.getWorkload({ ref: { kind: "ClusterRole", name: "grpc-wide" } }),
      () => tenant.getWorkload({ ref: { kind: "Deployment", name: `${namespace}/web` } }),
      () => tenant.getManifest({ ref: { kind: "ClusterRole", name: "grpc-wide" }, cluster: "member1" }),
      () => tenant.getManifest({ ref: { kind: "Secret", namespace, name: "any" }, cluster: "member1" }),
      () => tenant.getCluster({ name: "member1" }),
      () => tenant.listWorks({ cluster: "member1" }),
      () => tenant.getWork({ cluster: "member1", name: "any" }),
      () => tenant.listServices(),
      () => Array.fromAsync(tenant.watch({ clusters: {} })),
    ]) {
      await expect(call()).rejects.toMatchObject(DENIED);
    }
    await expect(clientOf({ token: "wrong" }).listClusters()).rejects.toMatchObject(UNKNOWN);
    await expect(Array.fromAsync(clientOf({}).watch({ clusters: {} }))).rejects.toMatchObject(UNKNOWN);
  });

  test("an agent's certificate opens no query, and a user's no agent's call, whatever it claims", async () => {
    const secrets = await t.member(1).list("Secret");
    const held = decodeSecretData(secrets.find(({ metadata }) => metadata.name === "towline-agent-credentials"));
    const agent = { certificate: held["tls.crt"], key: held["tls.key"] };
    const asAgent = new HubCaller(endpoint.address, endpoint.ca);
    await expect(asAgent.renew(agent)).resolves.toHaveProperty("certificate");
    await expect(clientOf(agent).listClusters()).rejects.toMatchObject({
      ...UNKNOWN,
      message: expect.stringContaining("an agent"),
    });

    const kube = await connectKube({ kubeconfig: t.hub.cluster.kubeconfig }, "test");
    const issuer = await Issuer.load(kube, { namespace, name: "users-ca" });
    const { id, registrationId } = (await t.hub.get("Cluster", "member1")).spec;
    const uri = agentUri({ cluster: "member1", registrationId });
    const user = await issuer.issue({
      subject: "CN=ann, O=other, O=team",
      usages: ["clientAuth"],
      uri,
      lifeMs: 600_000,
    });
    const outcome = (client: Client) =>
      client.getWorkload({ ref: web }).then(
        () => "OK",
        ({ code }) => code,
      );
    expect(await outcome(clientOf(user))).toBe("UNAUTHENTICATED");

    const published = (await t.hub.get("ConfigMap", CLIENT_CAS)).data["client-ca-file"];
    const publish = (bundle: string) => t.hub.patch("ConfigMap", CLIENT_CAS, { data: { "client-ca-file": bundle } });
    await publish(published + issuer.bundle);
    try {
      await expect.poll(() => outcome(clientOf(user))).toBe("OK");
      await expect(clients.at(-1)?.listClusters()).rejects.toThrow('user "ann" may not list clusters');
      await expect(asAgent.renew(user)).rejects.toThrow("needs a valid agent certificate");
      await expect(asAgent.greet(user, id)).rejects.toThrow("needs a valid agent certificate");
    } finally {
      await publish(published);
    }
    await expect.poll(() => outcome(clients.at(-1) as Client)).toBe("UNAUTHENTICATED");
  });

  test("watches follow changes, and mark what a lost cluster last said as stale", async () => {
    const over = new AbortController();
    const watch = (target: Json) => record(admin.watch(target, { signal: over.signal }));
    const workloads = watch({ workloads: { namespace, labelSelector: "app" } });
    const lost = watch({ clusters: { ready: false } });
    const services = watch({ services: { namespace } });
    const works = watch({ works: { cluster: "member2" } });
    const { EVENT_TYPE_ADDED: ADDED, EVENT_TYPE_MODIFIED: MODIFIED, EVENT_TYPE_DELETED: DELETED } = EventType;
    const synced = { type: EventType.EVENT_TYPE_SYNCED };
    await expect.poll(() => workloads.events).toMatchObject([{ type: ADDED, ref: { name: "web" } }, synced]);

    const metadata = { namespace, name: "web" };
    const apiVersion = "multicluster.x-k8s.io/v1beta1";
    const ports = [{ port: 80 }];
    const service = { apiVersion: "v1", kind: "Service", metadata, spec: { selector: { app: "web" }, ports } };
    const exported = { apiVersion, kind: "ServiceExport", metadata };
    const imported = { apiVersion, kind: "ServiceImport", metadata, spec: { type: "ClusterSetIP", ports } };
    await t.hub.create(
      ...[service, policyFor(service, onClusters("member2"), "service")],
      ...[exported, policyFor(exported, onClusters("member2"), "export")],
      ...[imported, policyFor(imported, onClusters("member1"), "import")],
    );
    await t.member(2).create({
      apiVersion: "discovery.k8s.io/v1",
      kind: "EndpointSlice",
      metadata: { ...metadata, labels: { "kubernetes.io/service-name": "web" } },
      addressType: "IPv4",
      ports,
      endpoints: [true, false].map((ready, index) => ({ addresses: [`10.162.0.${index + 1}`], conditions: { ready } })),
    });
    const exporter = { cluster: "member2", endpoints: 2, readyEndpoints: 1 };
    await expect.poll(() => services.events.at(-1)).toMatchObject({ exporters: [exporter], importers: ["member1"] });

    const agent = t.fleet.agents.get("member2");
    const stale = { since: expect.any(Date), ageSeconds: expect.any(Number) };
    await agent?.stop();
    try {
      const placements = [{ stale: undefined }, { stale, replicas: { ready: 1 } }];
      await expect.poll(() => workloads.events.at(-1)).toMatchObject({ type: MODIFIED, ready: false, placements });
      // The cluster's taint may follow, as a change.
      await expect.poll(() => lost.events.slice(0, 2)).toMatchObject([synced, { type: ADDED, name: "member2", stale }]);
      await expect.poll(() => services.events.at(-1)).toMatchObject({ exporters: [{ ...exporter, stale }] });
      await expect.poll(() => works.events.at(-1)).toMatchObject({ type: MODIFIED, stale });
    } finally {
      await agent?.start();
    }
    await expect.poll(() => lost.events.at(-1)).toMatchObject({ type: DELETED, name: "member2" });
    await expect.poll(() => workloads.events.at(-1)).toMatchObject({ type: MODIFIED, ready: true });

    await t.hub.patch("Deployment", `${namespace}/web`, { metadata: { labels: { app: null } } });
    await expect.poll(() => workloads.events.at(-1)).toMatchObject({ type: DELETED, ref: { name: "web" } });
    for (const { kind } of [imported, exported, service]) await t.hub.delete(kind, `${namespace}/web`);
    await expect.poll(() => services.events.at(-1)).toMatchObject({ type: DELETED, ...metadata });
    await t.member(2).delete("EndpointSlice", `${namespace}/web`);
    over.abort();
    expect(await lost.ended).toBe(over.signal.reason);
  });

  test("a watch ends once its user has lost the right", async () => {
    expect(await leaversWatch.ended).toMatchObject(DENIED);
  });

  test("deleted workloads leave the list", async () => {
    await t.hub.delete("ClusterRole", "grpc-wide");
    await t.hub.delete("ClusterPropagationPolicy", "grpc-wide");
    await t.hub.kubectl(["delete", "deployments,secrets,propagationpolicies", "--all", "-n", namespace]);
    await expect.poll(async () => (await admin.listWorkloads({ namespace })).workloads).toEqual([]);
  });
}
