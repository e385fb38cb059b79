import { expect, test } from "vitest";
import { groupHeaders } from "../../../kube/api/proxy.ts";
import { headFor, responseHeaders, rightFor, routeOf } from "./request.ts";

test.each([
  ["/clusters/east", { cluster: "east", target: "/" }],
  ["/clusters/east?a=b", { cluster: "east", target: "/?a=b" }],
  ["/clusters/east/api/v1?a=/b?", { cluster: "east", target: "/api/v1?a=/b?" }],
  ["/clusters/../api", undefined],
  ["/clusters/east%2F../api", undefined],
  ["/clusters/", undefined],
  ["https://other.example/clusters/east/api", undefined],
])("%s leads to %j", (url, route) => {
  expect(routeOf(url)).toEqual(route);
});

test.each([
  ["GET", "/api", "", "get"],
  ["HEAD", "/api", "", "get"],
  ["GET", "/api", "websocket", "create"],
  ["POST", "/api", "", "create"],
  ["PUT", "/api", "", "update"],
  ["PATCH", "/api", "", "patch"],
  ["DELETE", "/api", "", "delete"],
  ["POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", "", "get"],
])("%s %s with the upgrade %j needs %s", (method, target, upgrade, verb) => {
  const user = { username: "ann", groups: [] };
  const head = headFor({ method, url: "", headers: [], upgrade }, { cluster: "east", target }, user);

  expect(rightFor("east", head)).toMatchObject({ verb, resource: "clusters", subresource: "proxy", name: "east" });
});

test.each([
  ["/openapi/v3?hash=1", ["/clusters/east/openapi/v3?hash=1"]],
  ["https://other.example/", undefined],
  ["//other.example/", undefined],
  ["/../west/api", undefined],
  ["../west/api", undefined],
])("a redirect to %s becomes %j", (value, location) => {
  const headers = responseHeaders("east", "", { code: 302, headers: [{ name: "location", value }] });

  expect(groupHeaders(headers).location).toEqual(location);
});

test("an agent sets no unlisted or malformed header", () => {
  const headers = [
    { name: "set-cookie", value: "a=b" },
    { name: "content-length", value: "1" },
    { name: "etag", value: "a\r\nb: c" },
  ];

  expect(responseHeaders("east", "", { code: 200, headers }).map(({ name }) => name)).toEqual([
    "content-security-policy",
    "x-content-type-options",
  ]);
});

test.each([0, 100, 101, 600])("the status %i does not answer an ordinary request", (code) => {
  expect(() => responseHeaders("east", "", { code, headers: [] })).toThrow(`status ${code}`);
});
