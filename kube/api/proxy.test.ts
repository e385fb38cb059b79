import { expect, test } from "vitest";
import { checkForm, isRead, passedRequestHeaders, segmentsOf } from "./proxy.ts";

test.each([
  ["/", []],
  ["/api/v1/?watch=../x", ["api", "v1"]],
  ["/api/a%3Ab/%65xec", ["api", "a:b", "exec"]],
  ["/api/a%2Fb", ["api", "a", "b"]],
  ["/api/a..b", ["api", "a..b"]],
])("the path %s has the segments %j", (target, segments) => {
  expect(segmentsOf(target)).toEqual(segments);
});

test.each([
  "",
  "api",
  "https://other.example/",
  "//other.example/",
  "/a//b",
  "/a/..",
  "/a/./b",
  "/%2E%2e/b",
  "/a/..%2Fb",
  "/a\\b",
  "/a%5Cb",
  "/a%00",
  "/a%",
  "/a b",
  "/a?b\r\nc",
  "/a#b",
  "/é",
])("the path %j is refused", (target) => {
  expect(segmentsOf(target)).toBeUndefined();
});

test.each([
  { method: "CONNECT", upgrade: "", code: 405 },
  { method: "TRACE", upgrade: "", code: 405 },
  { method: "GET", upgrade: "h2c", code: 400 },
])("$method with the upgrade $upgrade is refused", ({ code, ...request }) => {
  expect(() => checkForm({ ...request, target: "/api" })).toThrow(expect.objectContaining({ code }));
});

test.each([
  ["GET", "/api/v1/pods", "", true],
  ["HEAD", "/version", "", true],
  ["GET", "/api/v1/pods", "websocket", false],
  ["POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews?timeout=32s", "", true],
  ["POST", "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", "", true],
  ["POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", "", true],
  ["POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", "", false],
  ["POST", "/apis/example.com/v1/selfsubjectreviews", "", false],
  ["POST", "/api/v1/pods?x=/apis/authentication.k8s.io/v1/selfsubjectreviews", "", false],
  ["DELETE", "/apis/authentication.k8s.io/v1/selfsubjectreviews", "", false],
])("%s %s with the upgrade %j reads: %s", (method, target, upgrade, reads) => {
  expect(isRead({ method, target, upgrade })).toBe(reads);
});

test("only listed headers pass, and no token", () => {
  const token = "base64url.bearer.authorization.k8s.io.c2VjcmV0";
  const headers = [
    ...["authorization", "cookie", "host", "content-length", "impersonate-user", "x-remote-user", "accept"].map(
      (name) => ({ name, value: "x" }),
    ),
    { name: "sec-websocket-protocol", value: `${token}, v5.channel.k8s.io` },
    { name: "sec-websocket-protocol", value: token },
  ];

  expect(passedRequestHeaders(headers)).toEqual([
    { name: "accept", value: "x" },
    { name: "sec-websocket-protocol", value: "v5.channel.k8s.io" },
  ]);
});
