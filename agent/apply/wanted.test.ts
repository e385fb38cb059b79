import { expect, test } from "vitest";
import { SECRETS } from "../../kube/client/builtin.ts";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { formatRevision, parseRevision } from "../observe/live.ts";
import { prepare } from "./wanted.ts";

const interpreter = new Interpreter();

const secret = (rest) => ({ apiVersion: "v1", kind: "Secret", metadata: { name: "key" }, ...rest });

test("prepare drops what a server assigned, and folds stringData into data", () => {
  const metadata = { name: "key", uid: "u", resourceVersion: "7", annotations: { "towline.dev/created": "true" } };
  const copied = secret({ metadata, status: {}, data: { a: "YQ==", b: "YQ==" }, stringData: { b: "b" } });
  expect(prepare(copied, SECRETS, interpreter.rulesOf(SECRETS)).manifest).toEqual(
    secret({ metadata: { name: "key", namespace: "default", annotations: {} }, data: { a: "YQ==", b: "Yg==" } }),
  );
});

test("a revision reads back, and other text is none", () => {
  const revision = { workUid: "w", generation: 3, hash: "h" };
  expect([formatRevision(revision), "edited", undefined].map(parseRevision)).toEqual([revision, undefined, undefined]);
});
