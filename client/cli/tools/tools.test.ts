import { expect, test } from "vitest";
import { parse } from "yaml";
import type { InCluster } from "../../index.ts";
import { toYaml } from "../output.ts";
import { choosePod } from "./choose-pod.ts";
import { divertingFlag } from "./kubectl.ts";
import { overlayKubeconfig, proxyContext, wholeKubeconfig } from "./route.ts";

const ENDPOINT = { address: "hub.example.com:8443", caBundle: "CA" };
const HUB = {
  cluster: { server: "https://api:6443", "insecure-skip-tls-verify": true, "tls-server-name": "api", extensions: [1] },
  user: { token: "hunter2" },
  namespace: "shop",
};
const ROUTE = { cluster: "east", context: proxyContext(HUB, "east", ENDPOINT) };

test("a printed kubeconfig has the proxy, the hub's CA and the user, and none of the API server's TLS settings", () => {
  const name = "towline-east";
  const server = "https://hub.example.com:8443/clusters/east";
  expect(parse(toYaml(wholeKubeconfig(ROUTE)))).toEqual({
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    contexts: [{ name, context: { cluster: name, user: name, namespace: "shop" } }],
    clusters: [{ name, cluster: { server, "certificate-authority-data": btoa("CA"), extensions: [1] } }],
    users: [{ name, user: { token: "hunter2" } }],
  });
});

test("at another address, the hub is verified by its fixed name", () => {
  expect(proxyContext(HUB, "east", { ...ENDPOINT, dialled: "[::1]:9" }).cluster).toMatchObject({
    server: "https://[::1]:9/clusters/east",
    "tls-server-name": "towline-hub",
  });
});

test("the kubeconfig's proxy leads to the hub's own address, and to no other", () => {
  const hub = { ...HUB, cluster: { ...HUB.cluster, "proxy-url": "socks5://bastion:1080" } };
  const proxyTo = (dialled?: string) => proxyContext(hub, "east", { ...ENDPOINT, dialled }).cluster["proxy-url"];
  expect([proxyTo(), proxyTo("localhost:8443")]).toEqual(["socks5://bastion:1080", undefined]);
});

test.each(["", "east/../west", "east?x", "East"])("%j never becomes part of a URL", (cluster) => {
  expect(() => proxyContext(HUB, cluster, ENDPOINT)).toThrow("is not the name of a cluster");
});

test("the file for kubectl only names the user", () => {
  const { overlay, files } = overlayKubeconfig({ ...ROUTE, userSource: { files: ["/a", "/b"], name: "ann" } });
  expect(overlay).toMatchObject({ contexts: [{ context: { user: "ann" } }] });
  expect(JSON.stringify(overlay)).not.toContain("hunter2");
  expect(files).toEqual(["/a", "/b"]);
});

test("in a pod, the file for kubectl has the path of the pod's token", () => {
  const user = { tokenFile: "/token" };
  expect(overlayKubeconfig({ ...ROUTE, context: { ...ROUTE.context, user } })).toMatchObject({
    overlay: { users: [{ user }] },
    files: [],
  });
});

test.each([
  ["get pods --context prod", "--context"],
  ["--kubeconfig=x get pods", "--kubeconfig"],
  ["get pods --cluster=west", "--cluster"],
  ["get pods -shttps://x", "-s"],
  ["apply --server-side -f x", undefined],
  ["create rolebinding x --clusterrole=view", undefined],
  ["exec web -- curl -s --server x", undefined],
])("in `kubectl %s`, the flag that leads elsewhere is %s", (line, flag) => {
  expect(divertingFlag(line.split(" "))).toBe(flag);
});

function pod(
  phase: string,
  { ready = false, going = false, running = ["web"], init = [] as string[] } = {},
): InCluster {
  const statuses = (names: string[]) => names.map((name) => ({ name, state: { running: {} } }));
  const status = {
    phase,
    conditions: [{ type: "Ready", status: ready ? "True" : "False" }],
    containerStatuses: statuses(running),
    initContainerStatuses: statuses(init),
  };
  const metadata = { name: "web", ...(going && { deletionTimestamp: "2026-01-01T00:00:00Z" }) };
  return { cluster: "east", object: { apiVersion: "v1", kind: "Pod", metadata, status } };
}

const READY = pod("Running", { ready: true });
const STARTING = pod("Pending", { running: [], init: ["setup"] });

test.each<[string, InCluster[], number, string?]>([
  ["the first of equals", [READY, { ...READY }], 0],
  ["a Ready one", [pod("Running"), READY], 1],
  ["one that stays", [pod("Running", { ready: true, going: true }), pod("Running")], 1],
  ["one that is not between crashes", [pod("Running", { running: [] }), pod("Running")], 1],
  ["one that runs the container", [READY, pod("Running", { running: ["side"] })], 1, "side"],
  ["one that runs the init container", [READY, STARTING], 1, "setup"],
  ["none that has ended or not begun", [STARTING, pod("Succeeded", { running: [] })], -1],
])("the chosen pod is %s", (_what, pods, index, container) => {
  expect(choosePod(pods, container)).toBe(pods[index]);
});
