import { X509Certificate } from "node:crypto";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { outputOf } from "../../hack/bootstrap/child.mjs";
import { Api } from "../../hack/fleet/api.ts";
import { type ControlPlane, startControlPlane } from "../../hack/fleet/control-plane.ts";
import { Fleet } from "../../hack/fleet/fleet.ts";
import { readKubeconfig } from "../../hack/fleet/kubeconfig.ts";
import { reserveAddress, reservePort } from "../../hack/fleet/ports.ts";
import type { FleetProcess } from "../../hack/fleet/process.ts";
import { answersOk } from "../../hack/fleet/wait.ts";
import { Issuer } from "../../hub/pki/certificates.ts";
import { connect } from "../../kube/program/run.ts";
import { ChartHost } from "../support/chart-host.ts";
import { JOIN_VALUES, render } from "../support/charts.ts";
import { startConnectProxy } from "../support/connect-proxy.ts";
import { configMap, deployment, work } from "../support/manifests.ts";
import { runToEnd } from "../support/programs.ts";
import { type Json, Server } from "../support/server.ts";

const dir = mkdtempSync(join(tmpdir(), "towline-charts-"));
let plane: ControlPlane;
let host: ChartHost;
let member: ChartHost;

beforeAll(async () => {
  plane = await startControlPlane({ dir, members: 1, fsync: false, hubControllers: "none" });
  host = new ChartHost(plane, plane.hub);
  member = new ChartHost(plane, plane.member("member1"));
});
afterAll(async () => {
  await plane?.stop();
  rmSync(dir, { recursive: true, force: true });
});

const waitFor = (what: string, process: FleetProcess, probe: () => Promise<unknown>) =>
  plane.supervisor.waitFor(what, [process], probe);

/** Starts the hub or the agent of a rendered chart, and waits until it is ready. */
async function startDeployment(on: ChartHost, namespace: string, pod: Json, flags: string[]) {
  const probes = await reserveAddress();
  const process = await on.start(namespace, pod, pod.containers[0], [...flags, `--metrics-listen=${probes}`]);
  onTestFinished(() => process.kill("SIGKILL"));
  await waitFor(`${process.name} to be ready`, process, () => answersOk(`http://${probes}/readyz`));
  return Object.assign(process, { probeUrl: `http://${probes}` });
}

async function may(server: Server, user: string, verb: string, resource: string, namespace = "team") {
  const [plural, ...group] = resource.split(".");
  const spec = { user, resourceAttributes: { verb, namespace, resource: plural, group: group.join(".") } };
  const review = { apiVersion: "authorization.k8s.io/v1", kind: "SubjectAccessReview", metadata: {}, spec };
  return (await server.create(review)).status.allowed;
}

test("every pod of both charts is admitted under the restricted profile", async () => {
  const external = { mode: "external", external: { kubeconfigSecret: "api" } };
  const scheduling = { nodeSelector: { pool: "1" }, tolerations: [{ operator: "Exists" }] };
  const releases = await Promise.all([
    render("hub", { ...scheduling, bundled: scheduling }, "strict", `1.${"long".repeat(12)}`),
    render("hub", external, "strict", "external"),
    render("hub", { replicas: 2, bundled: { highAvailability: true } }, "strict", "available"),
    render("agent", { ...JOIN_VALUES, ...scheduling }, "strict"),
  ]);
  await host.install("strict", releases.map(({ text }) => text).join("\n"));
  const admit = (spec: Json) =>
    plane.hub.api.create("/api/v1/namespaces/strict/pods?dryRun=All", { metadata: { name: "pod" }, spec });
  const pods = releases.flatMap(({ objects }) =>
    objects.flatMap(({ spec }) => (spec?.jobTemplate?.spec ?? spec)?.template?.spec ?? []),
  );
  const claim = { name: "data", persistentVolumeClaim: { claimName: "data" } };

  expect(pods).toHaveLength(14);
  for (const pod of pods) await admit({ ...pod, volumes: [...(pod.volumes ?? []), claim] });
  await expect(admit({ ...pods[0], securityContext: {} })).rejects.toThrow("violates PodSecurity");
});

describe("bundled mode", () => {
  /** Installs or upgrades, and runs the Job under its own service account. Resolves to the Secrets that it wrote. */
  async function runJob(namespace: string, values: Json = {}) {
    const release = await render("hub", values, namespace);
    await host.install(namespace, release.text);
    const pod = release.pod("Job");
    const flags = [`--kubeconfig=${await host.kubeconfigOf(namespace, pod)}`];
    const [file, ...args] = await host.commandOf(namespace, pod, pod.containers[0], flags);
    return JSON.parse(await outputOf(file, args)).written;
  }

  test("Secrets are made once; only a certificate that is outdated or near expiry is reissued", async () => {
    const key = (suffix: string) => `renewal/towline-hub-${suffix}`;
    await runJob("renewal");
    const before = await host.list("Secret", "renewal");
    expect(before).toHaveLength(9);
    expect(await runJob("renewal")).toEqual([]);
    expect(await host.list("Secret", "renewal")).toEqual(before);

    const client = await connect({ kubeconfig: plane.hub.kubeconfig }, "test");
    const issuer = await Issuer.load(client, { namespace: "renewal", name: "towline-hub-apiserver-ca" });
    const expiring = await issuer.issue({ subject: "CN=admin", usages: ["clientAuth"], lifeMs: 86_400_000 });
    await host.patch("Secret", key("admin"), {
      stringData: { "tls.crt": expiring.certificate, "tls.key": expiring.key },
    });
    const renamed = { bundled: { apiServer: { extraNames: ["api.example.com"] } } };
    expect(await runJob("renewal", renamed)).toEqual(["towline-hub-apiserver", "towline-hub-admin"]);
    const serving = new X509Certificate((await host.files(key("apiserver")))["tls.crt"] ?? "");
    expect(serving.checkHost("api.example.com")).toBe("api.example.com");
    expect(serving.checkHost("towline-hub-apiserver.renewal.svc")).toBeDefined();
    expect(serving.verify(new X509Certificate(issuer.bundle).publicKey)).toBe(true);

    await host.patch("Secret", key("keys"), { data: { "encryption.json": null } });
    await expect(runJob("renewal", renamed)).rejects.toThrow("lacks encryption.json");
  });

  test("the control plane runs as rendered, encrypts what it stores, and has the stock roles", async () => {
    await runJob("bundled");
    const release = await render("hub", {}, "bundled");
    const pod = release.pod("StatefulSet");
    const [etcd, apiServer, manager] = [...pod.initContainers, ...pod.containers];
    const start = async (container: Json, flags: string[] = []) => {
      const process = await host.start("bundled", pod, container, flags);
      onTestFinished(() => process.kill("SIGKILL"));
      return process;
    };
    const { kubeconfig = "" } = await host.files("bundled/towline-hub-admin");
    const admin = readKubeconfig(plane.supervisor.directory.writeState("admin", await host.localize(kubeconfig)));
    const api = new Api(admin);
    onTestFinished(() => api.close());

    const etcdProbes = `http://127.0.0.1:${await host.port("2381")}`;
    await waitFor("etcd", await start(etcd), () => answersOk(etcdProbes + etcd.startupProbe.httpGet.path));
    expect(await answersOk(etcdProbes + etcd.livenessProbe.httpGet.path)).toBe(true);
    // The hub starts before its API server answers, as it does in a cluster.
    await Promise.all([
      startDeployment(host, "bundled", release.pod("Deployment"), [`--listen=${await reserveAddress()}`]),
      start(apiServer, ["--bind-address=127.0.0.1"])
        .then((process) => waitFor("the API server", process, () => api.text("GET", "/readyz")))
        .then(() => start(manager, ["--bind-address=127.0.0.1"])),
    ]);
    const anonymous = async (port: string, { httpGet }: Json) => {
      const server = `--server=https://127.0.0.1:${await host.port(port)}`;
      const args = [
        "--kubeconfig=/dev/null",
        server,
        "--insecure-skip-tls-verify",
        "--username=none",
        "--password=none",
      ];
      return outputOf(plane.programs.kubectl, [...args, "get", "--raw", httpGet.path]);
    };
    expect(await anonymous("6443", apiServer.livenessProbe)).toContain("ok");
    await expect.poll(() => anonymous("10257", manager.livenessProbe)).toContain("ok");

    const keeper = release.pod("Deployment", "-etcd-keeper");
    const { probeUrl } = await startDeployment(host, "bundled", keeper, []);
    const page = await (await fetch(`${probeUrl}/metrics`)).text();
    const exported = [...page.matchAll(/^(towline_\w+)\S* \S+$/gm)].map(([, name]) => name);
    const alerts = (await render("hub", { prometheusRule: { enabled: true } }))
      .find("PrometheusRule")
      .spec.groups.at(-1);
    const manual = readFileSync(new URL("../../docs/reference/metrics.md", import.meta.url), "utf8");
    expect(exported).toEqual(expect.arrayContaining(JSON.stringify(alerts).match(/towline_\w+/g)));
    expect(new Set(exported)).toEqual(new Set(manual.match(/(?<=^\| `)towline_(etcd|control_plane)_\w+/gm)));
    const expiry = new X509Certificate((await host.files("bundled/towline-hub-etcd"))["tls.crt"]).validToDate;
    expect(page).toContain(`_expiry_timestamp_seconds{certificate="etcd"} ${expiry.getTime() / 1_000}\n`);
    const quota = /^etcd_server_quota_backend_bytes (\S+)$/m.exec(await (await fetch(`${etcdProbes}/metrics`)).text());
    expect(page).toContain(`towline_etcd_quota_bytes ${Number(quota?.[1])}\n`);

    const hub = new Server({ ...plane.hub, api });
    const marker = "plain-text-marker";
    await hub.create(
      { apiVersion: "v1", kind: "Namespace", metadata: { name: "karmada-es-east" } },
      { apiVersion: "v1", kind: "Secret", metadata: { namespace: "default", name: "s" }, stringData: { marker } },
      configMap("default", "c", { marker }),
      work("east", "w", [configMap("default", "c", { marker })]),
    );
    const wal = plane.supervisor.directory.state("hub-bundled/var/lib/etcd/data/member/wal");
    const stored = Buffer.concat(
      readdirSync(wal).flatMap((file) => (file.endsWith(".wal") ? [readFileSync(join(wal, file))] : [])),
    );
    expect(["works/karmada-es-east/w", "k8s:enc:secretbox", marker].map((text) => stored.includes(text))).toEqual([
      true,
      true,
      false,
    ]);

    const {
      "ca.crt": ca = "",
      "tls.crt": cert = "",
      "tls.key": key = "",
    } = await host.files("bundled/towline-hub-etcd-client");
    const server = `https://127.0.0.1:${await host.port("2379")}`;
    const [own, other] = [new Api({ server, ca, cert, key }), new Api({ ...admin, server, ca })];
    expect(await own.text("GET", "/version")).toContain("etcdserver");
    await expect(other.text("GET", "/version")).rejects.toThrow();
    own.close();

    for (const name of ["view", "edit"]) {
      const roleRef = { kind: "ClusterRole", name };
      await hub.create({ kind: "ClusterRoleBinding", metadata: { name }, roleRef, subjects: [{ kind: "User", name }] });
    }
    const [policies, bindings] = ["propagationpolicies.policy.karmada.io", "resourcebindings.work.karmada.io"];
    await expect.poll(() => may(hub, "view", "list", policies)).toBe(true);
    await expect.poll(() => may(hub, "edit", "create", policies)).toBe(true);
    const rights = async (user: string) => {
      const granted = [];
      for (const resource of [policies, bindings, "works.work.karmada.io", "foos.toolkit.firefly.io"]) {
        for (const verb of ["get", "list", "create", "patch", "delete"]) {
          if (await may(hub, user, verb, resource)) granted.push(`${verb} ${resource.split(".")[0]}`);
        }
      }
      return granted;
    };
    const read = [
      "get propagationpolicies",
      "list propagationpolicies",
      "get resourcebindings",
      "list resourcebindings",
    ];
    const write = ["create", "patch", "delete"].map((verb) => `${verb} propagationpolicies`);
    expect(await rights("view")).toEqual(read);
    expect((await rights("edit")).sort()).toEqual([...read, ...write].sort());
  });
});

test("a host-mode hub and a narrowed agent work under their own roles, through a proxy", async () => {
  const port = await reservePort();
  const hubRelease = await render("hub", { mode: "host" });
  await host.install("towline-system", hubRelease.text);
  const hubPod = hubRelease.pod("Deployment");
  const hubFlags = [`--kubeconfig=${await host.kubeconfigOf("towline-system", hubPod)}`, `--listen=127.0.0.1:${port}`];
  const hub = await startDeployment(host, "towline-system", hubPod, hubFlags);
  const account = "system:serviceaccount:towline-system:towline-hub";
  expect(await may(host, account, "get", "secrets", "default")).toBe(false);
  expect((await host.get("ClusterRole", "towline-editor")).rules).toEqual([
    { apiGroups: ["cluster.karmada.io"], resources: ["clusters"], verbs: ["get", "list", "watch"] },
  ]);

  const proxy = await startConnectProxy(port);
  onTestFinished(proxy.close);
  const { token, caFingerprint } = await new Fleet(plane).createToken("east");
  const startAgent = async (address: string) => {
    const verbs = ["get", "list", "watch", "create", "patch", "delete"];
    const values = {
      hub: { address, caFingerprint },
      cluster: { name: "east", region: "north", labels: { tier: "1" } },
      token,
      proxy: { url: `http://user:secret@127.0.0.1:${proxy.port}` },
      rbac: { rules: [{ apiGroups: [""], resources: ["configmaps"], verbs }] },
    };
    const release = await render("agent", values, "edge");
    await member.install("edge", release.text);
    const pod = release.pod("Deployment");
    return startDeployment(member, "edge", pod, [`--kubeconfig=${await member.kubeconfigOf("edge", pod)}`]);
  };
  // Nothing listens on this port, so only the proxy leads to the hub. Loopback would not be proxied.
  const closed = await reservePort();
  const first = await startAgent(`0.0.0.0:${closed}`);
  await host.until("Cluster", "east", { metadata: { labels: { tier: "1" } }, spec: { region: "north" } });
  await host.until("Namespace", "karmada-es-east");
  await host.create(
    work("east", "allowed", [configMap("default", "settings")]),
    work("east", "denied", [deployment("default", "web")]),
  );
  await host.untilCondition("Work", "karmada-es-east/allowed", { type: "Applied", status: "True" });
  await host.untilCondition("Work", "karmada-es-east/denied", { type: "Applied", reason: "Forbidden" });
  await member.until("ConfigMap", "default/settings");

  await first.stop();
  expect((await member.get("Lease", "edge/towline-agent")).spec).toEqual({});
  await startAgent(`hub.test:${closed}`);
  const authorization = `Basic ${btoa("user:secret")}`;
  expect(proxy.requests).toContainEqual({ target: `0.0.0.0:${closed}`, authorization });
  expect(proxy.requests).toContainEqual({ target: `hub.test:${closed}`, authorization });

  // Only the hub's own kinds are protected here, and the hub may put its policy back.
  const admission = ["ValidatingAdmissionPolicy", "deletion-protection.towline.dev"] as const;
  await host.delete(...admission);
  await host.until(...admission);
  const protect = (value: string | null) => ({
    metadata: { labels: { "resourcetemplate.karmada.io/deletion-protected": value } },
  });
  await host.patch("Cluster", "east", protect("Always"));
  const rehearsal = () => host.delete("Cluster", "east", { dryRun: ["All"] }).catch(String);
  await expect.poll(rehearsal).toContain("This resource is protected");
  await host.create(configMap("default", "copy"));
  await host.patch("ConfigMap", "default/copy", protect("Always"));
  await host.delete("ConfigMap", "default/copy");
  await host.patch("Cluster", "east", protect(null));

  await host.delete("Cluster", "east");
  await member.untilGone("ConfigMap", "default/settings");
  await host.untilGone("Work", "karmada-es-east/denied");
  await host.until("Namespace", "karmada-es-east", { status: { phase: "Terminating" } });
  expect(hub.log()).not.toMatch(/forbidden/i);
});

test.each(["bundled", "external"])("in %s mode, the hub refuses a server that runs workloads", async (mode) => {
  if (!(await member.get("Node", "worker"))) await member.create({ kind: "Node", metadata: { name: "worker" } });
  const addresses = { listen: await reserveAddress(), "metrics-listen": await reserveAddress() };
  const { kubeconfig } = member.cluster;
  const { code, stderr } = await runToEnd(plane.programs, "towline-hub", { kubeconfig, mode, ...addresses });

  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining("cannot keep templates") });
  expect(await member.list("CustomResourceDefinition")).toEqual([]);
});
