import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { CATALOGUE } from "../bootstrap/catalogue.mjs";
import { Api } from "./api.ts";
import type { LocalCluster } from "./cluster.ts";
import { type ControlPlane, startControlPlane } from "./control-plane.ts";
import { readKubeconfig } from "./kubeconfig.ts";

const PODS = "/api/v1/namespaces/default/pods";
const containers = [{ name: "main", image: "example" }];
let dir: string;
let plane: ControlPlane;
let member: LocalCluster;

beforeAll(async () => {
  dir = mkdtempSync(join(tmpdir(), "towline-plane-"));
  plane = await startControlPlane({ dir, members: 1, memberControllers: "all", fsync: false });
  member = plane.member("member1");
});

afterAll(async () => {
  await plane?.stop();
  rmSync(dir, { recursive: true });
});

test("etcd's data is served only on sockets in a folder that no other user can enter", async () => {
  const { socket, process } = plane.etcd;
  const flag = (name) => process.command[process.command.indexOf(name) + 1];

  for (const name of ["--listen-client-urls", "--listen-peer-urls"]) {
    expect(statSync(join(dirname(socket), flag(name).replace("unix://", ""))).isSocket()).toBe(true);
  }
  expect(statSync(dirname(socket)).mode & 0o777).toBe(0o700);
  const read = await fetch(`${flag("--listen-metrics-urls")}/v3/kv/range`, { method: "POST", body: "{}" });
  expect(read.status).toBe(404);
});

test("the hub and the member run the minor version of Kubernetes that was asked for", async () => {
  const [major, minor] = CATALOGUE["kube-apiserver"].version.split(".");

  for (const { api } of [plane.hub, member]) expect(await api.get("/version")).toMatchObject({ major, minor });
});

test("the hub stores a pod as declared", async () => {
  const { spec } = await plane.hub.api.create(PODS, { metadata: { name: "template" }, spec: { containers } });

  for (const field of ["serviceAccountName", "volumes", "tolerations", "priority"])
    expect(spec).not.toHaveProperty(field);
});

test("the hub finishes deleting a namespace", async () => {
  await plane.hub.kubectl(["create", "namespace", "brief"]);
  await plane.hub.api.delete("/api/v1/namespaces/brief");

  await expect.poll(() => plane.hub.api.get("/api/v1/namespaces/brief")).toBeUndefined();
});

test("a Deployment's pods turn Ready with addresses of their own, and go with it", async () => {
  const pods = async () => (await member.api.get(`${PODS}?labelSelector=app%3Dweb`)).items;
  await member.kubectl(["create", "deployment", "web", "--image", "example", "--replicas", "4"]);
  await member.kubectl(["rollout", "status", "deployment/web", "--timeout", "60s"]);

  const addresses = new Set((await pods()).map(({ status }) => status.podIP));
  expect([...addresses]).toEqual(Array(4).fill(expect.stringMatching(/^10\.161\./)));

  await member.kubectl(["delete", "deployment", "web"]);
  await expect.poll(pods).toEqual([]);
});

test("a Job completes", async () => {
  const jobs = "/apis/batch/v1/namespaces/default/jobs";
  const template = {
    spec: { restartPolicy: "Never", initContainers: [{ name: "first", image: "example" }], containers },
  };
  await member.api.create(jobs, { metadata: { name: "once" }, spec: { completions: 2, template } });

  await expect
    .poll(async () => (await member.api.get(`${jobs}/once`)).status)
    .toMatchObject({ succeeded: 2, completionTime: expect.any(String) });
});

test("a node that was marked lost turns Ready again", async () => {
  const node = "/api/v1/nodes/member1-node1";
  await member.api.patch(`${node}/status`, { status: { conditions: [{ type: "Ready", status: "Unknown" }] } });

  await expect
    .poll(async () => (await member.api.get(node)).status.conditions)
    .toContainEqual(expect.objectContaining({ type: "Ready", status: "True" }));
});

test("a member added later has its own Service range and credentials, and keeps its data through a restart", async () => {
  const added = await plane.addMember({ controllers: "none" });
  const service = "/api/v1/namespaces/default/services/kubernetes";
  const addresses = () =>
    Promise.all([plane.hub, member, added].map(async ({ api }) => (await api.get(service))?.spec.clusterIP));
  await expect.poll(addresses).toEqual(["10.96.0.1", "10.97.0.1", "10.98.0.1"]);

  const { cert, key } = readKubeconfig(member.kubeconfig);
  await expect(new Api({ ...readKubeconfig(added.kubeconfig), cert, key }).get(PODS)).rejects.toThrow("HTTP 401");

  const pod = await added.api.create(PODS, { metadata: { name: "kept" }, spec: { containers } });
  await added.apiServer.restart({ signal: "SIGKILL" });
  expect((await added.api.get(`${PODS}/kept`)).metadata.uid).toBe(pod.metadata.uid);
});
