import { expect, test } from "vitest";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { claim, mounting, workEntry } from "../../test/support/hub-objects.ts";
import { configMap } from "../../test/support/manifests.ts";
import { healthOf, linksOf } from "./work.ts";

const interpreter = new Interpreter();

const [well, ill, unseen] = [{ health: "Healthy" }, { health: "Unhealthy" }, { health: "Healthy", observed: false }];

test.each([
  ["all are healthy", [well, well], {}, "Healthy"],
  ["the last is unhealthy", [well, unseen, {}, ill], {}, "Unhealthy"],
  ["one has not been seen by its controller", [well, {}, unseen], {}, "Progressing"],
  ["an unhealthy one has not been seen either", [well, { ...ill, observed: false }], {}, "Progressing"],
  ["one has no health", [well, {}], {}, "Unknown"],
  ["there are none", [], {}, "Unknown"],
  ["they were reported for an earlier spec", [well], { metadata: { generation: 2 } }, "Unknown"],
  ["not all were applied", [well], { status: "False" }, "Unknown"],
  ["they are being deleted", [well], { metadata: { deletionTimestamp: "t" } }, "Unknown"],
])("the health of a Work's objects where %s", (_name, manifestStatuses, { metadata, status = "True" }, health) => {
  const conditions = [{ type: "Applied", status, observedGeneration: 1 }];
  expect(healthOf(workEntry({}, metadata, { conditions, manifestStatuses }))).toBe(health);
});

const conf = configMap("shop", "conf");
const thing = { apiVersion: "example.test/v1", kind: "Thing", metadata: { namespace: "lab", name: "x" } };

test.each([
  ["no manifests", undefined, [], []],
  ["malformed manifests", [{}, { apiVersion: "v1", kind: "Pod" }], [], []],
  [
    "two users of one ConfigMap",
    [mounting("web", conf), mounting("db", conf, claim("data"))],
    ["ConfigMap/shop/conf", "PersistentVolumeClaim/shop/data"],
    ["Namespace/shop"],
  ],
  ["a custom resource", [conf, thing], [], ["Namespace/shop", "Namespace/lab", "Thing.example.test"]],
])("the links of a Work with %s", (_name, manifests, uses, livesIn) => {
  expect(linksOf(interpreter, { workload: { manifests } })).toMatchObject({ uses, livesIn });
});
