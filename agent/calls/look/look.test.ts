import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Interpreter } from "../../../kube/kinds/interpreter.ts";
import type { LookAnswer } from "../../../proto/towline/v1/look.ts";
import type { StoredWork } from "../../store/record.ts";
import { Answers } from "./answers.ts";
import { deliveredIn } from "./lineage.ts";
import { redactedJson } from "./redact.ts";

const object = (kind: string, fields: object, metadata = {}) => ({
  apiVersion: "v1",
  kind,
  metadata: { name: "a", ...metadata },
  ...fields,
});
const entry = (uid: string | undefined, namespace?: string) => ({
  apiVersion: "v1",
  kind: "K",
  name: "a",
  namespace,
  uid,
});
const works = [
  { name: "web", inventory: [entry("web", "shop"), entry(undefined, "shop")] },
  { name: "tools", inventory: [entry("cron", "ops"), entry("crd")] },
  { name: "kept", retainedBecause: "withdrawn", inventory: [entry("claim", "shop")] },
] as unknown as StoredWork[];

test.each([
  [["shop"], [], ["web", "crd"]],
  [["shop", "ops"], ["tools"], ["cron", "crd"]],
  [["shop"], ["kept"], []],
  [[], [], ["crd"]],
])("in the namespaces %j, the Works %j have delivered %j", (namespaces, workNames, uids) => {
  expect([...deliveredIn(works, { namespaces, workNames }).keys()]).toEqual(uids);
});

const inPod = (list: string, status: object) => object("Pod", { status: { [list]: [status] } });

test.each([
  ["a termination message", inPod("containerStatuses", { state: { terminated: { message: "s3cret" } } })],
  ["an earlier one", inPod("initContainerStatuses", { lastState: { terminated: { message: "s3cret" } } })],
  ["a hook's", inPod("containerStatuses", { state: { waiting: { reason: "PostStartHookError", message: "s3cret" } } })],
  ["a probe's event", object("Event", { reason: "Unhealthy", message: "Readiness probe failed: s3cret" })],
  ["a hook's event", object("Event", { reason: "FailedPreStopHook", message: "s3cret: failed" })],
])("output goes only where logs would: %s", (_name, given) => {
  expect(redactedJson(new Interpreter(), structuredClone(given), true)).toBe(JSON.stringify(given));
  expect(redactedJson(new Interpreter(), given, false)).not.toContain("s3cret");
});

test("a Secret's values go nowhere, and other messages stay", () => {
  const annotations = { "kubectl.kubernetes.io/last-applied-configuration": "s3cret" };
  const secret = object("Secret", { data: { key: "s3cret" } }, { annotations });
  expect(redactedJson(new Interpreter(), secret, true)).not.toContain("s3cret");
  const event = object("Event", { reason: "FailedScheduling", message: "0/3 nodes are available" });
  expect(redactedJson(new Interpreter(), event, false)).toContain("0/3 nodes");
});

async function packed(sizes: readonly number[]) {
  const sent: LookAnswer[] = [];
  const answers = new Answers(
    async (answer) => void sent.push(answer),
    ({ size }) => "x".repeat(Number(size)),
  );
  for (const size of sizes) await answers.add(object("Pod", { size }));
  await answers.endSnapshot();
  return sent;
}

test("a snapshot holds each object once, in bounded answers, between its two marks", async () => {
  const property = fc.asyncProperty(fc.array(fc.integer({ min: 1, max: 50_000 })), async (sizes) => {
    const sent = await packed(sizes);
    expect(sent.flatMap(({ objectsJson }) => objectsJson.map(({ length }) => length))).toEqual(sizes);
    expect(sent.map(({ first, synced }) => [first, synced])).toEqual(
      sent.map((_, at) => [at === 0, at === sent.length - 1]),
    );
    for (const { objectsJson } of sent)
      expect(objectsJson.length === 1 || objectsJson.join("").length <= 2 ** 15).toBe(true);
  });
  await fc.assert(property, { seed: 1 });
});

test("an object that would break the stream is named, and fails alone", async () => {
  expect(await packed([1, 2 ** 22, 2])).toMatchObject([
    { objectsJson: ["x"] },
    { objectsJson: [], error: "Pod a is too large to send" },
    { objectsJson: ["xx"], synced: true },
  ]);
});
