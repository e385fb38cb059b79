import { describe, expect, onTestFinished, test } from "vitest";
import { PROTOCOL_VERSION } from "../../kube/api/stream.ts";
import { decodeSecretData } from "../../kube/meta/objects.ts";
import { dial } from "../../kube/program/dial.ts";
import { parseDialAddress } from "../../kube/program/flags.ts";
import { AgentServiceClient } from "../../proto/towline/v1/agent.ts";
import { asInstance } from "../support/hub-caller.ts";
import { clusterPolicyFor, crd, onClusters, policyFor, work } from "../support/manifests.ts";
import type { Json } from "../support/server.ts";
import { TestFleet } from "../support/test-fleet.ts";

const t = new TestFleet();

const GROUP = "multicluster.x-k8s.io";
const CRDS = [`serviceexports.${GROUP}`, `serviceimports.${GROUP}`];
const MANAGED_BY = "endpointslice.karmada.io/managed-by";
const HTTP = { name: "http", port: 80, protocol: "TCP" };
/** Only one test runs the hub with this, so no other races the clock. */
const SHORT_GRACE = ["--endpoint-grace", "1s"];

const hubProcess = () => t.fleet.hubs[0] as (typeof t.fleet.hubs)[number];
const agentOf = (number: number) => t.fleet.agents.get(`member${number}`) as ReturnType<typeof hubProcess>;

function service(namespace: string, name: string, ports = [HTTP]) {
  return { apiVersion: "v1", kind: "Service", metadata: { namespace, name }, spec: { ports } };
}

function serviceExport(namespace: string, name: string, version = "v1alpha1") {
  return { apiVersion: `${GROUP}/${version}`, kind: "ServiceExport", metadata: { namespace, name } };
}

function serviceImport(namespace: string, name: string, spec: Json = {}, version = "v1alpha1") {
  const kind = "ServiceImport";
  return { ...serviceExport(namespace, name, version), kind, spec: { type: "ClusterSetIP", ports: [HTTP], ...spec } };
}

const endpointsAt = (...addresses: string[]) => addresses.map((address) => ({ addresses: [address] }));

function slice(namespace: string, owner: string, name: string, addresses: string[], rest: Json = {}) {
  return {
    apiVersion: "discovery.k8s.io/v1",
    kind: "EndpointSlice",
    metadata: { namespace, name, labels: { "kubernetes.io/service-name": owner } },
    addressType: "IPv4",
    ports: [{ ...HTTP, port: 8080 }],
    endpoints: endpointsAt(...addresses),
    ...rest,
  };
}

/** In the object's own version, whichever the server prefers. */
function createOnHub(object: Json) {
  const { apiVersion, kind, metadata } = object;
  const prefix = apiVersion === "v1" ? "/api" : "/apis";
  return t.hub.cluster.api.create(
    `${prefix}/${apiVersion}/namespaces/${metadata.namespace}/${kind.toLowerCase()}s`,
    object,
  );
}

async function propagate(object: Json, ...members: number[]) {
  const placement = onClusters(...members.map((number) => `member${number}`));
  await createOnHub(object);
  await t.hub.create(policyFor(object, placement, `${object.metadata.name}-${object.kind.toLowerCase()}`));
}

/** The Works that hold what a member reported. */
async function reported(number: number, namespace: string) {
  const selector = `propagation.karmada.io/instruction=suppressed,endpointslice.karmada.io/namespace=${namespace}`;
  const path = await t.hub.path("Work", `karmada-es-member${number}/`);
  return ((await t.hub.cluster.api.get(`${path}?labelSelector=${encodeURIComponent(selector)}`)) as Json)
    .items as Json[];
}

const sliceIn = (work: Json) => work.spec.workload.manifests[0];
const addressesIn = (slices: Json[]) =>
  slices.flatMap(({ endpoints }) => (endpoints ?? []).flatMap(({ addresses }: Json) => addresses)).sort();
const untilReported = (number: number, namespace: string, ...addresses: string[]) =>
  expect.poll(async () => addressesIn((await reported(number, namespace)).map(sliceIn))).toEqual(addresses);

async function imported(number: number, namespace: string, derived = "derived-web") {
  const slices = await t.member(number).list("EndpointSlice", namespace);
  return slices.filter(({ metadata }) => metadata.labels["kubernetes.io/service-name"] === derived);
}

const untilImported = (number: number, namespace: string, ...addresses: string[]) =>
  expect.poll(async () => addressesIn(await imported(number, namespace))).toEqual(addresses);

/** `web` in a new namespace, exported from member1 with one slice for each address, and imported into member2. */
async function shared(...addresses: string[]) {
  const ns = await t.namespace();
  await t
    .member(1)
    .create(service(ns, "web"), ...addresses.map((each, index) => slice(ns, "web", `web-${index}`, [each])));
  await propagate(serviceExport(ns, "web"), 1);
  await propagate(serviceImport(ns, "web"), 2);
  await untilImported(2, ns, ...addresses);
  return ns;
}

/** Opens a stream with a member's certificate, and resolves once the hub serves it. */
async function speakFor(number: number) {
  const secret = decodeSecretData(await t.member(number).get("Secret", "towline-agent/towline-agent-credentials"));
  const tls = { ca: secret["ca.crt"] ?? "", certificate: secret["tls.crt"] ?? "", key: secret["tls.key"] ?? "" };
  const { spec, status } = await t.hub.get("Cluster", `member${number}`);
  const client = dial(AgentServiceClient, parseDialAddress(hubProcess().address), tls);
  const call = client.sync(asInstance(status.connection?.instance));
  const send = ($case: string, value: Json) => call.write({ message: { $case, value } as Json });
  send("hello", { protocol: PROTOCOL_VERSION, capabilities: [], version: "test", memberId: spec.id, arrived: [] });
  send("digest", { entries: [], last: true });
  send("cluster", {
    healthy: true,
    message: "",
    factsJson: Buffer.from("{}"),
    orphanCount: 0,
    orphans: [],
    retainedCount: 0,
    retained: [],
  });
  await new Promise((resolve, reject) => {
    call.on("error", reject).on("data", ({ message }) => message?.$case === "digest" && resolve(undefined));
  });
  return {
    report: (namespace: string, service: string, slices: Json[]) =>
      send("export", { namespace, service, portsJson: Buffer.from(JSON.stringify([HTTP])), slices }),
    close() {
      call.cancel();
      client.close();
    },
  };
}

describe("the CRDs", () => {
  test("the hub serves both versions, and a member gets a CRD only with the first object of its kind", async () => {
    const [exports, imports] = CRDS as [string, string];
    const versions = ["v1alpha1", "v1beta1"].map((name) => expect.objectContaining({ name, served: true }));
    for (const name of CRDS) await t.hub.until("CustomResourceDefinition", name, { spec: { versions } });
    const ns = await t.namespace();
    expect(await t.member(1).list("CustomResourceDefinition")).toEqual([]);

    const spec = { exportedLabels: { tier: "front" }, exportedAnnotations: { note: "a b" } };
    await propagate({ ...serviceExport(ns, "web"), spec }, 1);
    await t.member(1).until("ServiceExport", `${ns}/web`, { spec });
    await t.member(1).until("CustomResourceDefinition", exports, { spec: { versions } });
    expect(await t.member(1).get("CustomResourceDefinition", imports)).toBeUndefined();
  });

  test("an agent leaves someone else's CRD alone, and uses the version that it serves", async () => {
    const [exports] = CRDS as [string];
    const { spec, ...rest } = crd("ServiceExport", { name: "v1beta1" });
    await t.member(2).create({ ...rest, metadata: { name: exports }, spec: { ...spec, group: GROUP } });
    const established = { type: "Established", status: "True" };
    const theirs = await t.member(2).untilCondition("CustomResourceDefinition", exports, established);

    await agentOf(2).restart({ flags: ["--allow-service-exports"] });
    const ns = await t.namespace();
    await t.member(2).create(slice(ns, "web", "web-a", ["10.2.0.1"]));
    await propagate(serviceExport(ns, "web"), 2);
    await untilReported(2, ns, "10.2.0.1");
    expect(await t.member(2).get("CustomResourceDefinition", exports)).toEqual(theirs);

    // This hub does not follow the contract, so the member's leave is not enough.
    await t.member(2).create(serviceExport(ns, "local", "v1beta1"));
    const refused = { type: "Ready", status: "False", message: expect.stringContaining("--service-imports") };
    await t.member(2).untilCondition("ServiceExport", `${ns}/local`, refused);

    await t.member(2).delete("CustomResourceDefinition", exports);
    await t.member(2).until("CustomResourceDefinition", exports, { spec: { versions: [{}, {}] } });
    await t.member(2).until("ServiceExport", `${ns}/web`);
    await t.member(2).patch("EndpointSlice", `${ns}/web-a`, { endpoints: endpointsAt("10.2.0.2") });
    await untilReported(2, ns, "10.2.0.2");
  });

  test("Karmada's guide works as written, its policies for the CRDs included", async () => {
    const ns = await t.namespace();
    for (const name of CRDS) {
      const definition = await t.hub.get("CustomResourceDefinition", name);
      await t.hub.create(clusterPolicyFor(definition, onClusters("member1", "member2"), name));
      const binding = `${name}-customresourcedefinition`;
      await t.hub.untilCondition("ClusterResourceBinding", binding, { type: "FullyApplied", status: "True" });
    }
    const ports = [{ port: 80, protocol: "TCP" }];
    await propagate(service(ns, "web", ports as Json), 1);
    await t.member(1).create(slice(ns, "web", "web-a", ["10.1.0.1"], { ports: [{ name: "", port: 8080 }] }));
    await propagate(serviceExport(ns, "web"), 1);
    await propagate(serviceImport(ns, "web", { ports }), 2);

    await t.member(2).until("Service", `${ns}/derived-web`, { spec: { type: "ClusterIP", ports } });
    await t.member(2).until("EndpointSlice", `${ns}/imported-member1-web-a`, {
      metadata: { labels: { "kubernetes.io/service-name": "derived-web" } },
      endpoints: endpointsAt("10.1.0.1"),
      ports: [{ name: "", port: 8080 }],
    });
    await t.hub.until("ServiceImport", `${ns}/web`, { status: { clusters: [{ cluster: "member1" }] } });
    expect(await t.member(1).get("Service", `${ns}/derived-web`)).toBeUndefined();
  });
});

describe("exporting", () => {
  test("only an exported Service's slices go up, and they never come back down", async () => {
    const ns = await t.namespace();
    const own = await t.member(1).create(slice(ns, "web", "web-a", ["10.1.0.1"]));
    await t
      .member(1)
      .create(slice(ns, "private", "private-a", ["10.1.0.2"]), slice(ns, "local", "local-a", ["10.1.0.3"]));
    await t.member(1).create(serviceExport(ns, "local", "v1beta1"));
    await t.member(2).create(slice(ns, "web", "web-b", ["10.2.0.1"]));
    await propagate(serviceExport(ns, "web", "v1beta1"), 1);
    await untilReported(1, ns, "10.1.0.1");
    await t.settled();

    const works = await reported(1, ns);
    expect(works).toMatchObject([
      { metadata: { labels: { "endpointslice.karmada.io/name": "web", [MANAGED_BY]: "ServiceExport" } } },
    ]);
    expect([works[0].metadata.finalizers, works[0].status]).toEqual([undefined, undefined]);
    expect(await reported(2, ns)).toEqual([]);
    expect(await t.member(1).get("EndpointSlice", `${ns}/web-a`)).toEqual(own);
  });

  test("a changed slice follows, a deleted slice or export withdraws, and an export made again reports", async () => {
    const ns = await shared("10.1.0.1", "10.1.0.2");
    await t.member(1).patch("EndpointSlice", `${ns}/web-0`, { endpoints: endpointsAt("10.1.0.3") });
    await untilImported(2, ns, "10.1.0.2", "10.1.0.3");
    await t.member(1).delete("EndpointSlice", `${ns}/web-1`);
    await untilImported(2, ns, "10.1.0.3");

    await t.hub.delete("ServiceExport", `${ns}/web`);
    await untilReported(1, ns);
    await untilImported(2, ns);
    await createOnHub(serviceExport(ns, "web"));
    await untilImported(2, ns, "10.1.0.3");

    await t.hub.delete("ServiceImport", `${ns}/web`);
    await untilImported(2, ns);
    await t.member(2).untilGone("Service", `${ns}/derived-web`);
    await untilReported(1, ns, "10.1.0.3");
  });

  test("a Work that another manager shares loses only our entry, and regains it", async () => {
    const ns = await shared("10.1.0.1");
    const [{ metadata }] = await reported(1, ns);
    const key = `${metadata.namespace}/${metadata.name}`;
    const managedBy = (value: Json) => ({ metadata: { uid: metadata.uid, labels: { [MANAGED_BY]: value } } });
    await t.hub.patch("Work", key, managedBy("Other.ServiceExport"));

    await t.hub.delete("ServiceExport", `${ns}/web`);
    await t.hub.until("Work", key, managedBy("Other"));
    await untilImported(2, ns);

    await createOnHub(serviceExport(ns, "web"));
    await t.hub.until("Work", key, managedBy(expect.toBeOneOf(["Other.ServiceExport", "ServiceExport.Other"])));
    await untilImported(2, ns, "10.1.0.1");
  });

  test("imported slices are not exported again", async () => {
    const ns = await shared("10.1.0.1");
    await t.member(2).create(slice(ns, "derived-web", "own", ["10.2.0.1"]));
    await propagate(serviceExport(ns, "derived-web"), 2);
    await untilReported(2, ns, "10.2.0.1");
    await t.settled();
    expect(await reported(2, ns)).toHaveLength(1);
  });
});

describe("importing", () => {
  test("named ports, IPv6 and conditions arrive, and a Service can turn headless and back", async () => {
    const ns = await t.namespace();
    const ports = [HTTP, { name: "dns", port: 53, protocol: "UDP" }];
    const body = {
      addressType: "IPv6",
      ports: ports.map((port) => ({ ...port, port: port.port + 8000 })),
      endpoints: [
        { addresses: ["fd00::1"], hostname: "web-0", conditions: { ready: true, serving: true, terminating: false } },
        { addresses: ["fd00::2"], conditions: { ready: false, serving: true, terminating: true } },
      ],
    };
    await t.member(1).create(service(ns, "web", ports), slice(ns, "web", "web-a", [], body));
    await propagate(serviceExport(ns, "web", "v1beta1"), 1);
    await propagate(serviceImport(ns, "web", { ports }, "v1beta1"), 2);
    await t.member(2).until("EndpointSlice", `${ns}/imported-member1-web-a`, body);

    const withAddress = { spec: { ports, clusterIP: expect.stringMatching(/^\d/) } };
    await t.member(2).until("Service", `${ns}/derived-web`, withAddress);
    await t.hub.patch("ServiceImport", `${ns}/web`, { spec: { type: "Headless" } });
    await t.member(2).until("Service", `${ns}/derived-web`, { spec: { ports, clusterIP: "None" } });
    await t.hub.patch("ServiceImport", `${ns}/web`, { spec: { type: "ClusterSetIP" } });
    await t.member(2).until("Service", `${ns}/derived-web`, withAddress);
    await untilImported(2, ns, "fd00::1", "fd00::2");
  });

  test("every exporter's slices arrive, with a Conflict for as long as their ports disagree", async () => {
    const ns = await shared("10.1.0.1");
    const key = `${ns}/web`;
    const untilConflict = (status: string) => t.hub.untilCondition("ServiceExport", key, { type: "Conflict", status });
    await t.member(2).create(service(ns, "web", [{ ...HTTP, port: 81 }]), slice(ns, "web", "web-0", ["10.2.0.1"]));
    await t.hub.patch("PropagationPolicy", `${ns}/web-serviceexport`, { spec: onClusters("member1", "member2") });
    await untilImported(2, ns, "10.1.0.1", "10.2.0.1");
    await t.hub.until("ServiceImport", key, { status: { clusters: [{ cluster: "member1" }, { cluster: "member2" }] } });

    await untilConflict("True");
    await t.member(2).patch("Service", key, { spec: { ports: [HTTP] } });
    await untilConflict("False");
    await t.member(2).patch("EndpointSlice", `${key}-0`, { ports: [{ name: "other", port: 8080 }] });
    await untilConflict("True");
    await t.member(2).patch("EndpointSlice", `${key}-0`, { ports: [{ name: "http", port: 9090 }] });
    await untilConflict("False");
  });

  test("names too long to prefix stay valid and apart", async () => {
    const ns = await t.namespace();
    const names = ["a", "b"].map((last) => last.padStart(63, "x"));
    for (const [index, name] of names.entries()) {
      await t.member(1).create(slice(ns, name, String(index).padStart(253, "x"), [`10.1.0.${index + 1}`]));
      await propagate(serviceExport(ns, name), 1);
      await propagate(serviceImport(ns, name), 2);
    }
    const addressesByService = async () => {
      const services = await t.member(2).list("Service", ns);
      const slices = await Promise.all(services.map(({ metadata }) => imported(2, ns, metadata.name)));
      return slices.map(addressesIn).sort();
    };
    await expect.poll(addressesByService).toEqual([["10.1.0.1"], ["10.1.0.2"]]);
  });

  test("5,000 endpoints arrive, one change writes one slice, and then nothing is written", async () => {
    const ns = await shared();
    const addresses = Array.from({ length: 5_000 }, (_, index) => `10.1.${Math.floor(index / 100)}.${index % 100}`);
    for (let index = 0; index < 50; index++) {
      await t.member(1).create(slice(ns, "web", `web-${index}`, addresses.slice(index * 100, (index + 1) * 100)));
    }
    await untilImported(2, ns, ...addresses.toSorted());
    await t.settled();
    const stored = await Promise.all([1, 2].map((number) => t.hub.list("Work", `karmada-es-member${number}`)));
    const slices = stored
      .flat()
      .flatMap((work) => work.spec.workload?.manifests ?? [])
      .filter(({ kind, metadata }) => kind === "EndpointSlice" && metadata.namespace === ns);
    expect(slices.map(({ endpoints }) => typeof endpoints)).toEqual(Array(100).fill("string"));

    const before = await t.member(2).writes();
    await t.member(1).patch("EndpointSlice", `${ns}/web-7`, { endpoints: endpointsAt("10.9.0.1") });
    await t.member(2).until("EndpointSlice", `${ns}/imported-member1-web-7`, { endpoints: endpointsAt("10.9.0.1") });
    await t.converged();
    expect((await t.member(2).writes()).endpointslices).toBe((before.endpointslices ?? 0) + 1);

    const writes = async () => {
      const counts = await Promise.all([t.hub, t.member(1), t.member(2)].map((server) => server.writes()));
      return counts.flatMap(Object.entries).filter(([resource]) => /^(work|service|endpointslice)/.test(resource));
    };
    const converged = await writes();
    // A new hub has only the packed endpoints to go by.
    await hubProcess().stop();
    await hubProcess().start();
    await t.settled();
    expect(await writes()).toEqual(converged);

    await t.hub.delete("ServiceExport", `${ns}/web`);
    await untilImported(2, ns);
  });
});

describe("outages", () => {
  test("restarts lose nothing, and leave nothing that was deleted meanwhile", async () => {
    const ns = await shared("10.1.0.1", "10.1.0.2", "10.1.0.3");
    const survivors = async () => [
      (await reported(1, ns)).find((work) => sliceIn(work).metadata.name === "web-0"),
      await t.member(2).get("EndpointSlice", `${ns}/imported-member1-web-0`),
    ];
    const before = await survivors();

    await agentOf(1).stop("SIGKILL");
    await t.member(1).delete("EndpointSlice", `${ns}/web-2`);
    await t.hub.untilCondition("Cluster", "member1", { type: "Ready", status: "Unknown" });
    await t.settled();
    expect(addressesIn(await imported(2, ns))).toEqual(["10.1.0.1", "10.1.0.2", "10.1.0.3"]);
    await agentOf(1).start();
    await untilImported(2, ns, "10.1.0.1", "10.1.0.2");

    await hubProcess().stop();
    await t.member(1).delete("EndpointSlice", `${ns}/web-1`);
    await t.member(1).create(slice(ns, "web", "web-3", ["10.1.0.4"]));
    await hubProcess().start();
    await untilImported(2, ns, "10.1.0.1", "10.1.0.4");
    expect(await survivors()).toEqual(before);
  });

  test("a cluster that stays unreachable is withdrawn after the grace period, until it returns", async () => {
    await hubProcess().restart({ flags: SHORT_GRACE });
    const ns = await shared("10.1.0.1");
    await agentOf(1).stop();
    await untilImported(2, ns);
    await t.member(2).until("Service", `${ns}/derived-web`);

    await agentOf(1).start();
    await untilImported(2, ns, "10.1.0.1");
    await hubProcess().restart();
  });
});

describe("what the hub is told", () => {
  test("it takes only exported Services, usable addresses and bounded sizes", async () => {
    const ns = await shared("10.1.0.1");
    await propagate(serviceExport(ns, "theirs"), 2);
    await t.member(2).until("ServiceExport", `${ns}/theirs`);
    await agentOf(1).stop();
    const { report, close } = await speakFor(1);
    onTestFinished(async () => {
      close();
      await agentOf(1).start();
    });
    const bodyOf = (name: string, addresses: string[], rest: Json = {}) => ({
      name,
      hash: name,
      bodyJson: Buffer.from(JSON.stringify(slice("kube-system", "other", "other", addresses, rest))),
    });
    const untilWarned = (words: RegExp) =>
      expect
        .poll(async () => (await t.hub.list("Event", "default")).filter(({ reason }) => reason === "EndpointsRefused"))
        .toContainEqual(expect.objectContaining({ message: expect.stringMatching(words) }));

    report(ns, "theirs", [bodyOf("theirs-a", ["10.6.0.1"])]);
    report(ns, "unknown", [bodyOf("unknown-a", ["10.6.0.2"])]);
    report(ns, "web", [
      bodyOf("mixed", ["127.0.0.1", "169.254.0.1", "fd00::1", "nonsense", "10.1.0.2"]),
      bodyOf("long", Array(1_001).fill("10.6.0.3")),
      bodyOf("heavy", ["10.6.0.4"], { padding: "x".repeat(600_000) }),
    ]);
    await untilImported(2, ns, "10.1.0.2");
    await untilWarned(/mixed: 4 of its endpoints/);
    await untilWarned(/long: .*1000 endpoints/);
    await untilWarned(/heavy: .*512 KiB/);

    report(
      ns,
      "web",
      Array.from({ length: 1_001 }, (_, index) => ({ name: `s${index}`, hash: "h", bodyJson: Buffer.alloc(0) })),
    );
    await untilWarned(/only 1000 of its 1001 slices/);
    await t.settled();
    const slices = (await reported(1, ns)).map(sliceIn);
    expect(addressesIn(slices)).toEqual(["10.1.0.2"]);
    expect(slices.map(({ metadata }) => metadata.namespace)).toEqual([ns, ns, ns]);
    expect(await reported(2, ns)).toEqual([]);
  });

  test("two clusters' slices whose imported names would collide both arrive", async () => {
    const ns = await shared("10.1.0.1");
    const [{ metadata }] = await reported(1, ns);
    // Its slice `0` and member1's `web-0` would both be `imported-member1-web-0`.
    const twin = "member1-web";
    await t.hub.create({ apiVersion: "cluster.karmada.io/v1alpha1", kind: "Cluster", metadata: { name: twin } });
    await t.hub.until("Namespace", `karmada-es-${twin}`);
    const record = work(twin, "0", [slice(ns, "web", "0", ["10.3.0.1"])]);
    record.metadata.labels = metadata.labels;
    await t.hub.create(work(twin, "export", [serviceExport(ns, "web")]), record);
    await untilImported(2, ns, "10.1.0.1", "10.3.0.1");

    await t.hub.delete("Cluster", twin);
    await untilImported(2, ns, "10.1.0.1");
  });
});

describe("leaving", () => {
  test("an unjoin withdraws the cluster's slices", async () => {
    const ns = await shared("10.1.0.1");
    await t.hub.delete("Cluster", "member1");
    await untilImported(2, ns);
    await t.hub.untilGone("Cluster", "member1");
    expect(await t.member(1).get("EndpointSlice", `${ns}/web-0`)).toBeDefined();
  });
});
