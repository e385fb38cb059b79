import { expect, test } from "vitest";
import { toPodLog } from "./pods.ts";

const pod = (status: object, annotations = {}) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: "web", annotations },
  spec: { initContainers: [{ name: "init" }], containers: [{ name: "web" }, { name: "proxy" }] },
  status: { phase: "Pending", containerStatuses: [{ name: "web", containerID: "now", ...status }] },
});

test.each([
  ["", undefined, "web"],
  ["", "proxy", "proxy"],
  ["", "gone", "web"],
  ["init", "proxy", "init"],
])("asked for %j with default %j, it reads %j", (wanted, preferred, container) => {
  const annotations = { "kubectl.kubernetes.io/default-container": preferred };
  expect(toPodLog(pod({}, annotations), wanted).container).toBe(container);
});

test.each([
  [{ state: { running: {} } }, "", { run: "now" }],
  [{ state: { terminated: {} } }, "", { run: "now" }],
  [{ state: { waiting: {} }, lastState: { terminated: { containerID: "last" } } }, "", { run: "last" }],
  [
    { state: { waiting: { reason: "ErrImagePull" } } },
    "",
    { run: undefined, isAwaited: true, problem: "container web has not started (ErrImagePull)" },
  ],
  [{}, "db", { run: undefined, isAwaited: false, problem: 'it has no container "db", only web, proxy, init' }],
])("the run to read (%#)", (status, wanted, expected) => {
  expect(toPodLog(pod(status), wanted)).toMatchObject(expected);
});
