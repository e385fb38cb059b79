import { expect, test } from "vitest";
import { Annotation, Label } from "../../kube/api/keys.ts";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { shown } from "./shown.ts";

const interpreter = new Interpreter();

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
const object = (kind: string, metadata: object, rest: object) => ({
  apiVersion: "v1",
  kind,
  metadata: { name: "web", ...metadata },
  ...rest,
});

test("bookkeeping and tracking keys are no change", () => {
  const tracked = { labels: { [Label.managed]: "true" }, annotations: { [Annotation.revision]: "uid/2/hash" } };
  const { beforeJson, afterJson } = shown(
    interpreter,
    object(
      "ConfigMap",
      { resourceVersion: "1", uid: "a", managedFields: [{}] },
      { data: { a: "1", b: "2" }, status: {} },
    ),
    object("ConfigMap", { generation: 2, ...tracked }, { data: { b: "2", a: "1" } }),
  );
  expect(afterJson).toBe(beforeJson);
  expect(JSON.parse(afterJson)).toEqual(object("ConfigMap", {}, { data: { a: "1", b: "2" } }));
});

test("a Secret shows which keys change, and no value", () => {
  const secret = (copy: string, rest: object) =>
    object("Secret", { annotations: { [LAST_APPLIED]: copy, note: "plain" } }, rest);
  const { beforeJson, afterJson } = shown(
    interpreter,
    secret("old copy", { data: { same: "cw==", changed: "b2xk", gone: "Zw==" } }),
    secret("new copy", { data: { same: "cw==", changed: "bmV3", constructor: "Yw==" }, stringData: "not a map" }),
  );
  expect(JSON.parse(beforeJson)).toEqual(
    secret("*** (before)", { data: { same: "***", changed: "*** (before)", gone: "***" } }),
  );
  expect(JSON.parse(afterJson)).toEqual(
    secret("*** (after)", { data: { same: "***", changed: "*** (after)", constructor: "***" }, stringData: "***" }),
  );
});

test("a missing side is empty", () => {
  const { beforeJson, afterJson } = shown(
    interpreter,
    undefined,
    object("Secret", {}, { stringData: { key: "value" } }),
  );
  expect([beforeJson, JSON.parse(afterJson).stringData]).toEqual(["", { key: "***" }]);
});
