import { expect, test } from "vitest";
import { groupHeaders, type ProxyMode, type RequestHead } from "../../kube/api/proxy.ts";
import { admitRequest, prefixProblem } from "./proxy-policy.ts";

const POD = "/api/v1/namespaces/shop/pods/web";

function admit(changes: Partial<RequestHead>, proxyMode: ProxyMode = "full", proxyPrefix = "towline:") {
  const request = { user: "ann", groups: [], method: "GET", target: POD, headers: [], upgrade: "", hasBody: false };
  return groupHeaders(admitRequest({ ...request, ...changes }, { proxyMode, proxyPrefix }));
}

test("nothing passes while the proxy is off", () => {
  expect(() => admit({ target: "/version" }, "off")).toThrow("the proxy is off");
});

test.each([
  "/version",
  `${POD}/log?follow=true`,
  "/api/v1/namespaces/proxy",
  "/api/v1/namespaces/exec/pods",
  "/api/v1/namespaces/shop/pods/exec",
  "/apis/apps/v1/namespaces/shop/deployments/proxy/scale",
])("read mode passes GET %s", (target) => {
  expect(admit({ target }, "read")).toEqual({ "impersonate-user": ["towline:ann"] });
});

test.each([
  { method: "DELETE" },
  { method: "PATCH" },
  { method: "POST", target: `${POD}/eviction` },
  { upgrade: "websocket" },
  { target: `${POD}/exec?command=id` },
  { target: `${POD}/attach/` },
  { target: `${POD}%2Fportforward` },
  { target: `${POD}/%70roxy/admin` },
  { target: "/api/v1/namespaces/shop/services/web:80/proxy/" },
  { target: "/api/v1/nodes/a/proxy/pods" },
  { target: "/api/v1/proxy/nodes/a" },
  { target: "/api/v1/watch/nodes/a/proxy" },
  { target: "/apis/cluster.karmada.io/v1alpha1/clusters/a/proxy/api" },
])("only full mode passes %j", (request) => {
  expect(() => admit(request, "read")).toThrow("the proxy only reads");
  expect(admit(request, "full")["impersonate-user"]).toEqual(["towline:ann"]);
});

test.each([
  { prefix: "towline:", groups: ["towline:ops", "towline::masters"] },
  { prefix: "", groups: ["ops", ":masters"] },
  { prefix: "system", groups: ["systemops"] },
])("no system group passes under the prefix $prefix", ({ prefix, groups }) => {
  const given = ["ops", "system:masters", " system:masters", ":masters", "", "a\nb"];

  expect(admit({ groups: given }, "full", prefix)["impersonate-group"]).toEqual(groups);
});

test.each([
  ["", "system:admin"],
  ["", " system:admin"],
  ["sys", "tem:admin"],
  ["towline:", ""],
  ["towline:", "admin "],
  ["towline:", "ann\r\nimpersonate-group: system:masters"],
])("under the prefix %j the user %j is refused", (prefix, user) => {
  expect(() => admit({ user }, "full", prefix)).toThrow("does not act as");
});

test.each(["system:serviceaccount:shop:ci", "Zoë 山田"])("the user %s arrives under the prefix, in UTF-8", (user) => {
  const [value = ""] = admit({ user })["impersonate-user"] ?? [];

  expect(Buffer.from(value, "latin1").toString()).toBe(`towline:${user}`);
});

test("the agent does not rely on the hub's checks", () => {
  const headers = ["impersonate-group", "Impersonate-Group", "authorization"].map((name) => ({ name, value: "x" }));

  expect(admit({ headers })).toEqual({ "impersonate-user": ["towline:ann"] });
  expect(() => admit({ target: "/api/../../other" })).toThrow("a path must");
});

test.each([
  ["towline:", true],
  ["", true],
  ["system:hub:", false],
  [" ", false],
])("the prefix %j is valid: %s", (prefix, isValid) => {
  expect(prefixProblem(prefix) === undefined).toBe(isValid);
});
