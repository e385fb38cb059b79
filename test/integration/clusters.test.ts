import { hash, X509Certificate } from "node:crypto";
import { join } from "node:path";
import { status } from "@grpc/grpc-js";
import { beforeEach, describe, expect, onTestFailed, test } from "vitest";
import { Authority } from "../../hub/pki/authority.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { decodeSecretData } from "../../kube/meta/objects.ts";
import { VERSION } from "../../kube/program/run.ts";
import { newKeys } from "../support/hub-caller.ts";
import { configMap, crd, work } from "../support/manifests.ts";
import { metricOf, runToEnd } from "../support/programs.ts";
import type { Json } from "../support/server.ts";
import { expiry, renewal } from "./clusters/credentials.ts";
import { isolation } from "./clusters/isolation.ts";
import { limits } from "./clusters/limits.ts";
import {
  agentOf,
  caller,
  change,
  credentialsOf,
  deliver,
  enrolStandIn,
  hubInfo,
  hubProcess,
  readinessOf,
  t,
  timesConnected,
  untilEvent,
  untilReady,
} from "./clusters/rig.ts";
import { rotation } from "./clusters/rotation.ts";

beforeEach(() => onTestFailed(() => t.printLogs()));

const FORCE = { metadata: { annotations: { "towline.dev/force-removal": "true" } } };
const ANY_PORT = "127.0.0.1:0";
/** Orders sent for one of each. A deletion is ordered again if the Work changes before its finalizer goes. */
const EDIT_AND_DELETION = [2, 3];

/** A second agent in member2, with a home of its own, that is expected to give up. */
async function runAgent(cluster: string, flags: Record<string, string> = {}) {
  const { address, "ca.crt": ca } = await hubInfo();
  return runToEnd(t.fleet.plane.programs, "towline-agent", {
    kubeconfig: t.member(2).cluster.kubeconfig,
    namespace: "second-agent",
    hub: address,
    "ca-fingerprint": `sha256:${hash("sha256", new X509Certificate(ca).raw)}`,
    cluster,
    token: "garbage",
    "metrics-listen": ANY_PORT,
    ...flags,
  });
}

function runHub(flags: Record<string, string>) {
  const settings = { kubeconfig: t.hub.cluster.kubeconfig, listen: ANY_PORT, "metrics-listen": ANY_PORT, ...flags };
  return runToEnd(t.fleet.plane.programs, "towline-hub", settings);
}

function expectOneLine({ code, stderr }: { code: number | null; stderr: string }, cause: RegExp) {
  expect({ code, lines: stderr.trimEnd().split("\n") }).toEqual({ code: 1, lines: [expect.stringMatching(cause)] });
}

describe("joining", () => {
  test("the hub installs its CRDs, and publishes its address with the CA from its Secret", async () => {
    expect((await t.hub.list("CustomResourceDefinition")).map(({ spec }) => spec.names.kind)).toEqual(
      expect.arrayContaining(["Cluster", "Work", "PropagationPolicy", "ResourceBinding"]),
    );
    const authority = decodeSecretData(await t.hub.get("Secret", "towline-system/towline-ca"));
    expect(await hubInfo()).toEqual({
      version: VERSION,
      address: hubProcess().address,
      "ca.crt": authority["tls.crt"],
    });
  });

  test("a token is stored hashed, and lets in one key under one name", async () => {
    const hub = await caller();
    const { token } = await t.fleet.createToken("east");
    const [id, secret] = token.split(".") as [string, string];
    const stored = await t.hub.get("Secret", `towline-system/towline-token-${id}`);
    expect(decodeSecretData(stored).hash).toBe(hash("sha256", token));
    expect(JSON.stringify([stored, decodeSecretData(stored)])).not.toContain(secret);

    const request = { token, cluster: "east", memberId: "east-uid", publicKey: newKeys().publicKey };
    await expect(hub.enrol({ ...request, cluster: "west" })).rejects.toThrow('is for cluster "east"');
    for (const wrong of ["", "garbage", `${id}.${"0".repeat(48)}`]) {
      await expect(hub.enrol({ ...request, token: wrong })).rejects.toMatchObject({ code: status.UNAUTHENTICATED });
    }
    await expect(hub.enrol({ ...request, publicKey: Buffer.from("garbage") })).rejects.toThrow("P-256");

    const nameIn = ({ certificate }: Json) => new X509Certificate(certificate).subjectAltName;
    const first = await hub.enrol(request);
    expect(nameIn(await hub.enrol(request))).toBe(nameIn(first));
    await expect(hub.enrol({ ...request, publicKey: newKeys().publicKey })).rejects.toThrow("used already");
    await t.hub.until("Cluster", "east", { spec: { id: "east-uid", syncMode: "Pull" } });
    await t.hub.until("Namespace", "karmada-es-east");
  });

  test("an expired token is refused", async () => {
    const { token } = await t.fleet.createToken("late", ["--ttl", "1ms"]);
    const request = { token, cluster: "late", memberId: "late-uid", publicKey: newKeys().publicKey };
    await expect((await caller()).enrol(request)).rejects.toThrow("expired");
    expect(await t.hub.get("Cluster", "late")).toBeUndefined();
  });

  test("a new token revokes the earlier certificate, and the earlier token cannot bring it back", async () => {
    const hub = await caller();
    const apply = async () => {
      const { token } = await t.fleet.createToken("north");
      return { ...newKeys(), token, cluster: "north", memberId: "north-uid" };
    };
    const [earlier, later] = await Promise.all([apply(), apply()]);
    const old = { ...earlier, ...(await hub.enrol(earlier)) };
    const fresh = { ...later, ...(await hub.enrol(later)) };

    await expect(hub.enrol(earlier)).rejects.toMatchObject({ code: status.UNAUTHENTICATED });
    await expect(hub.greet(old, "north-uid")).rejects.toThrow("revoked");
    expect(await hub.greet(fresh, "north-uid")).toBe("hello");
  });

  test("a second cluster cannot take a name in use, by token or by a copied certificate", async () => {
    const before = await t.hub.get("Cluster", "member1");
    const connections = timesConnected("member1");
    const { token } = await t.fleet.createToken("member1");
    expectOneLine(await runAgent("member1", { token }), /"member1" is in use by another cluster/);
    await expect((await caller()).greet(await credentialsOf(1), "other-uid")).rejects.toThrow("another cluster");

    await deliver("member1", "undisturbed");
    expect(await t.hub.get("Cluster", "member1")).toMatchObject({
      spec: before.spec,
      status: { conditions: before.status.conditions },
    });
    expect(connections).toBeGreaterThan(0);
    expect(timesConnected("member1")).toBe(connections);
  });

  test("only a certificate from this hub opens a stream", async () => {
    const hub = await caller();
    const { id, registrationId } = (await t.hub.get("Cluster", "member1")).spec;
    let secret: Json;
    const elsewhere = {
      get: async () => secret,
      list: async () => [],
      create: async (_: unknown, made: Json) => (secret = made),
    };
    const otherHub = await Authority.load(elsewhere as unknown as KubeClient);
    const { key, publicKey } = newKeys();
    const certificate = await otherHub.issueAgent({ cluster: "member1", registrationId }, publicKey, 3_600_000);

    for (const tls of [{}, { certificate, key }]) {
      await expect(hub.greet(tls, id)).rejects.toMatchObject({ code: status.UNAUTHENTICATED });
      await expect(hub.renew(tls)).rejects.toMatchObject({ code: status.UNAUTHENTICATED });
    }
  });

  test("a Cluster whose name fits no namespace gets an event, and can be deleted", async () => {
    await t.hub.create({ apiVersion: "cluster.karmada.io/v1alpha1", kind: "Cluster", metadata: { name: "a.b" } });
    expect(await untilEvent("a.b", "InvalidCluster")).toMatchObject({ type: "Warning" });
    await untilReady("a.b", "False");
    await t.hub.delete("Cluster", "a.b");
    await t.hub.untilGone("Cluster", "a.b");
  });
});

describe("status", () => {
  test("shows version, APIs, nodes and resources", async () => {
    const member = t.member(1);
    const allocatable = { cpu: "4", memory: "8Gi" };
    const node = (name: string, ready: string) => ({
      apiVersion: "v1",
      kind: "Node",
      metadata: { name },
      status: { capacity: allocatable, allocatable, conditions: [{ type: "Ready", status: ready }] },
    });
    await member.create(node("up", "True"), node("down", "False"), crd("Widget"));
    const widgets = { groupVersion: "example.test/v1", resources: [{ name: "widgets", kind: "Widget" }] };
    await t.hub.until("Cluster", "member1", {
      status: {
        kubernetesVersion: ((await member.cluster.api.get("/version")) as Json).gitVersion,
        apiEnablements: expect.arrayContaining([widgets]),
        nodeSummary: { totalNum: 2, readyNum: 1 },
        resourceSummary: { allocatable: { cpu: "8", memory: "16Gi" } },
      },
    });
    expect(await t.hub.kubectl(["get", "cluster", "member1"])).toMatch(/member1 +v1\.\S+ +Pull +True +1/);
  });

  test("an aggregated API that is down is named, and everything else is still applied", async () => {
    const spec = { group: "down.test", version: "v1", groupPriorityMinimum: 100, versionPriority: 1 };
    await t.member(1).create({
      apiVersion: "apiregistration.k8s.io/v1",
      kind: "APIService",
      metadata: { name: "v1.down.test" },
      spec: { ...spec, service: { namespace: "default", name: "absent" } },
    });
    const partial = { type: "CompleteAPIEnablements", status: "False", message: expect.stringContaining("down.test") };
    const { status } = await t.hub.untilCondition("Cluster", "member1", partial);
    expect(status.apiEnablements).toContainEqual(expect.objectContaining({ groupVersion: "example.test/v1" }));
    await deliver("member1", "despite-an-api");
    await t.member(1).delete("APIService", "v1.down.test");
  });

  test("a frozen agent's cluster is not Ready until the agent thaws", async () => {
    agentOf(1).kill("SIGSTOP");
    try {
      await untilReady("member1", "Unknown");
      await untilEvent("member1", "ClusterNotReachable");
    } finally {
      agentOf(1).kill("SIGCONT");
    }
    await untilReady("member1", "True");
    await deliver("member1", "thawed");
  });
});

describe("after an absence", () => {
  test("of the agent, it gets what changed, and keeps a Work that vanished without an order", async () => {
    await Promise.all(["same", "also-same", "edited", "deleted", "vanished"].map((name) => deliver("member1", name)));
    expect(await agentOf(1).stop()).toBe(0);
    await change("member1", "edited");
    await t.hub.patch("Work", "karmada-es-member1/vanished", FORCE);
    for (const name of ["deleted", "vanished"]) await t.hub.delete("Work", `karmada-es-member1/${name}`);
    await t.hub.untilGone("Work", "karmada-es-member1/vanished");
    const sent = await metricOf(hubProcess(), "towline_work_orders_total");

    await agentOf(1).start();
    await t.member(1).until("ConfigMap", "default/edited", { data: { key: "changed" } });
    await t.hub.untilGone("Work", "karmada-es-member1/deleted");
    await t.hub.until("Cluster", "member1", { status: { orphanedWorks: { count: 1, names: ["vanished"] } } });
    expect(await t.member(1).get("ConfigMap", "default/deleted")).toBeUndefined();
    expect(await t.member(1).get("ConfigMap", "default/vanished")).toBeDefined();
    expect((await metricOf(hubProcess(), "towline_work_orders_total")) - sent).toBeOneOf(EDIT_AND_DELETION);

    await deliver("member1", "vanished");
    await expect.poll(async () => (await t.hub.get("Cluster", "member1")).status.orphanedWorks).toBeUndefined();
  });

  test("of the hub, it has the same CA, and sends only what changed", async () => {
    await Promise.all(["edited-later", "deleted-later"].map((name) => deliver("member1", name)));
    const info = await hubInfo();
    expect(await hubProcess().stop()).toBe(0);
    await change("member1", "edited-later");
    await t.hub.delete("Work", "karmada-es-member1/deleted-later");
    const readyz = async (number: number) => (await fetch(`${agentOf(number).probeUrl}/readyz`)).status;
    await expect.poll(() => Promise.all([1, 2].map(readyz))).toEqual([503, 503]);

    await hubProcess().start();
    await t.member(1).until("ConfigMap", "default/edited-later", { data: { key: "changed" } });
    await t.hub.untilGone("Work", "karmada-es-member1/deleted-later");
    await expect.poll(() => Promise.all([1, 2].map(readyz))).toEqual([200, 200]);
    expect(await t.member(1).get("ConfigMap", "default/deleted-later")).toBeUndefined();
    expect(await metricOf(hubProcess(), "towline_work_orders_total")).toBeOneOf(EDIT_AND_DELETION);
    expect(await hubInfo()).toEqual(info);
  });
});

describe("both programs", () => {
  test.each(["towline-hub", "towline-agent"] as const)("%s has --help", async (name) => {
    const stdout = expect.stringMatching(new RegExp(`^Usage: ${name}.*--kubeconfig`, "s"));
    expect(await runToEnd(t.fleet.plane.programs, name, {}, "--help")).toEqual({ code: 0, stdout, stderr: "" });
  });

  test("serve probes and metrics, and log only JSON", async () => {
    for (const program of [hubProcess(), agentOf(1)]) {
      for (const path of ["healthz", "readyz"]) expect((await fetch(`${program.probeUrl}/${path}`)).status).toBe(200);
      expect(await metricOf(program, "process_resident_memory_bytes")).toBeGreaterThan(0);
      for (const line of program.log().trimEnd().split("\n")) expect(JSON.parse(line)).toHaveProperty("level");
    }
  });

  const missing = () => join(t.dir, "missing");
  const fingerprint = `sha256:${"0".repeat(64)}`;
  test.each([
    ["a hub flag", () => runHub({ mode: "sideways" }), /--mode.*sideways/],
    ["the hub's kubeconfig", () => runHub({ kubeconfig: missing() }), /kubeconfig.*missing/],
    ["a busy gRPC port", () => runHub({ listen: hubProcess().address }), /cannot listen on .*EADDRINUSE/],
    ["an agent flag", () => runAgent("Not_A_Name"), /--cluster.*lower-case/],
    ["the agent's kubeconfig", () => runAgent("west", { kubeconfig: missing() }), /kubeconfig.*missing/],
    ["a token", () => runAgent("west"), /token is not one that this hub issued/],
    ["a fingerprint", () => runAgent("west", { "ca-fingerprint": fingerprint }), /does not have the fingerprint/],
    ["a busy probe port", () => runAgent("west", { "metrics-listen": hubProcess().address }), /probes.*EADDRINUSE/],
  ])("name the cause in one line: %s", async (_name, run, cause) => expectOneLine(await run(), cause));
});

describe("unjoining", () => {
  test("waits for the agent, leaves Namespaces, and frees the name for a clean start", async () => {
    const member = t.member(2);
    const namespace = await t.namespace();
    await deliver("member2", "leaving");
    // As in the cluster that hosts the hub.
    const home = { apiVersion: "v1", kind: "Namespace", metadata: { name: "towline-system" } };
    await member.create(home);
    await t.hub.create(work("member2", "guest", [home, configMap("towline-system", "guest")]));
    await member.until("ConfigMap", "towline-system/guest");
    const before = await t.hub.get("Cluster", "member2");
    const credentials = await credentialsOf(2);

    await agentOf(2).stop();
    await t.hub.delete("Cluster", "member2");
    await t.hub.until("Work", "karmada-es-member2/leaving", { metadata: { deletionTimestamp: expect.any(String) } });
    await untilReady("member2", "Unknown");
    expect((await t.hub.get("Namespace", "karmada-es-member2")).status.phase).toBe("Active");
    expect(await member.get("ConfigMap", "default/leaving")).toBeDefined();

    await agentOf(2).start({ wait: false });
    await t.hub.untilGone("Cluster", "member2");
    expect(await t.hub.get("Namespace", "karmada-es-member2")).toBeUndefined();
    expect(await member.get("ConfigMap", "default/leaving")).toBeUndefined();
    for (const name of [namespace, "towline-system"]) {
      expect((await member.get("Namespace", name)).status.phase).toBe("Active");
    }
    await expect.poll(() => readinessOf(2)).toContain("revoked");

    await agentOf(2).stop();
    await t.fleet.startAgent(member.cluster);
    await deliver("member2", "rejoined");
    const after = await t.hub.get("Cluster", "member2");
    expect(after.spec.registrationId).not.toBe(before.spec.registrationId);
    expect(after.status.orphanedWorks).toBeUndefined();
    expect(await member.get("ConfigMap", "default/leaving")).toBeUndefined();
    await expect((await caller()).greet(credentials, before.spec.id)).rejects.toThrow("revoked");
  });

  test("closes a live stream, and its certificate opens no other", async () => {
    const leaver = await enrolStandIn("leaver");
    const stream = (await caller()).open(leaver, leaver.memberId);
    await untilReady("leaver", "True");
    await t.fleet.towline(["unjoin", "leaver", "--force", "--yes"]);
    expect(await stream.ended).toMatchObject({ code: status.PERMISSION_DENIED });
    await expect((await caller()).renew(leaver)).rejects.toThrow("revoked");
  });

  test("by force finishes without the agent, and lists what stays behind", async () => {
    await deliver("member2", "stranded");
    await agentOf(2).stop();
    await t.hub.delete("Cluster", "member2");
    await t.hub.patch("Cluster", "member2", FORCE);
    await t.hub.untilGone("Cluster", "member2");
    expect((await untilEvent("member2", "LeftBehind")).message).toContain("ConfigMap default/stranded");
    expect(await t.hub.get("Namespace", "karmada-es-member2")).toBeUndefined();
    expect(await t.member(2).get("ConfigMap", "default/stranded")).toBeDefined();
  });
});

// In this order: member2's certificate runs out while the two in the middle use member1.
describe("renewal", renewal);
describe("isolation", isolation);
describe("limits", limits);
describe("expiry", expiry);
describe("rotating the CA", rotation);
