import { expect, test } from "vitest";
import { SECRETS } from "../../kube/builtin.ts";
import { formatRevision, parseRevision, prepare, withoutSecrets } from "./wanted.ts";

const secret = (rest) => ({ apiVersion: "v1", kind: "Secret", metadata: { name: "key" }, ...rest });

test("prepare drops what a server assigned, and folds stringData into data", () => {
  const metadata = { name: "key", uid: "u", resourceVersion: "7", annotations: { "towline.dev/created": "true" } };
  const copied = secret({ metadata, status: {}, data: { a: "YQ==", b: "YQ==" }, stringData: { b: "b" } });
  expect(prepare(copied, SECRETS).manifest).toEqual(
    secret({ metadata: { name: "key", namespace: "default", annotations: {} }, data: { a: "YQ==", b: "Yg==" } }),
  );
});

test("a revision reads back, and other text is none", () => {
  const revision = { workUid: "w", generation: 3, hash: "h" };
  expect([formatRevision(revision), "edited", undefined].map(parseRevision)).toEqual([revision, undefined, undefined]);
});

test.each([
  ["as sent", "bad value aHVudGVyMg==", "bad value [hidden]"],
  ["decoded", "bad value hunter2", "bad value [hidden]"],
  ["whose lines were folded", "bad value first second", "bad value [hidden] [hidden]"],
  ["in a type error", ".data.pin: expected string, got &{Value:123}", ".data.pin: expected string"],
  ["in a quoted body", 'patch: Invalid value: "map[data:map[pin:123]]"', "patch: Invalid value"],
])("withoutSecrets hides a value %s", (_, message, expected) => {
  expect(
    withoutSecrets(message, secret({ data: { key: "aHVudGVyMg==", pin: 123, lines: btoa("first\nsecond\n") } })),
  ).toBe(expected);
});
