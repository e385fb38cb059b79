import { expect, test } from "vitest";
import { LookResponse } from "../../../proto/towline/v1/inspect.ts";
import { serialise } from "../output.ts";
import { Changes } from "./changes.ts";
import { listText } from "./listing.ts";
import { summarise } from "./pod-status.ts";
import { fieldSelectorOf } from "./request.ts";

const running = { ready: true, state: { running: {} } };
const waiting = (reason: string) => ({ state: { waiting: { reason } } });
const ended = (terminated: object) => ({ state: { terminated } });
const completed = ended({ reason: "Completed", exitCode: 0 });

test.each<[object, string]>([
  [{ phase: "Pending" }, "0/2 Pending 0"],
  [{ phase: "Pending", conditions: [{ type: "PodScheduled", reason: "SchedulingGated" }] }, "0/2 SchedulingGated 0"],
  [{ phase: "Failed", reason: "Evicted" }, "0/2 Evicted 0"],
  [{ phase: "Running", containerStatuses: [running, { ...running, restartCount: 2 }] }, "2/2 Running 2"],
  [{ containerStatuses: [running, waiting("ImagePullBackOff")] }, "1/2 ImagePullBackOff 0"],
  [{ containerStatuses: [ended({ reason: "OOMKilled" }), waiting("Other")] }, "0/2 OOMKilled 0"],
  [{ containerStatuses: [ended({ exitCode: 3 })] }, "0/2 ExitCode:3 0"],
  [{ containerStatuses: [completed, running] }, "1/2 NotReady 0"],
  [{ containerStatuses: [completed, ended({ reason: "Error", exitCode: 1 })] }, "0/2 Error 0"],
  [{ initContainerStatuses: [running], containerStatuses: [waiting("PodInitializing")] }, "0/2 Init:0/1 0"],
  [{ initContainerStatuses: [{ ...waiting("CrashLoopBackOff"), restartCount: 5 }] }, "0/2 Init:CrashLoopBackOff 5"],
  [{ phase: "Running", initContainerStatuses: [{ ...completed, restartCount: 5 }] }, "0/2 Running 0"],
  [{ phase: 7, containerStatuses: "broken" }, "0/2  0"],
])("a pod with the status %j reads %s", (status, expected) => {
  const spec = { initContainers: [{ name: "init" }], containers: [{}, {}] };
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { name: "a" }, spec, status };
  expect(Object.values(summarise(pod)).join(" ")).toBe(expected);
});

test("a sidecar counts as a container, and a deleted pod is Terminating", () => {
  const spec = { initContainers: [{ name: "mesh", restartPolicy: "Always" }], containers: [{}] };
  const initContainerStatuses = [{ ...running, name: "mesh", started: true }];
  const status = { phase: "Running", initContainerStatuses, containerStatuses: [running] };
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { name: "a" }, spec, status };
  expect(summarise(pod)).toMatchObject({ ready: "2/2", status: "Running" });
  expect(summarise({ ...pod, metadata: { name: "a", deletionTimestamp: "now" } }).status).toBe("Terminating");
});

/** `a1` is the pod a at version 1. */
const json = (...pods: string[]) =>
  pods.map(([name, resourceVersion]) => JSON.stringify({ metadata: { name, uid: name, resourceVersion } }));
const snapshot = (...pods: string[]) => ({ first: true, synced: true, objectsJson: json(...pods) });

test.each<[string, object[], string[]]>([
  ["the same snapshot again", [snapshot("a1", "b1")], []],
  ["a snapshot that differs", [snapshot("a2", "c1")], ["MODIFIED a", "ADDED c", "DELETED b"]],
  [
    "a snapshot in parts",
    [
      { first: true, objectsJson: json("a1") },
      { synced: true, objectsJson: json("b1") },
    ],
    [],
  ],
  ["a snapshot that breaks off", [{ first: true }, { error: "lost" }], ["lost"]],
  ["a deletion", [{ deletedJson: json("a2", "z1") }], ["DELETED a"]],
  ["another cluster's snapshot", [{ ...snapshot("a1"), cluster: "west" }], ["ADDED a"]],
  ["a cluster that is no longer watched", [{ cluster: "", watched: ["west"] }], ["DELETED a", "DELETED b"]],
  ["garbage", [{ objectsJson: ["{", "null", ...json("c1")] }], ["ADDED c", expect.stringContaining("no Kubernetes")]],
])("a watch that knows a and b reads %s", (_name, responses, expected) => {
  const known = new Changes();
  const read = (fields: object) => {
    const { changes, error } = known.read({ ...LookResponse.decode(Buffer.alloc(0)), cluster: "east", ...fields });
    return [...changes.map(({ type, object }) => `${type} ${object.metadata.name}`), ...(error ? [error] : [])];
  };
  expect(read(snapshot("a1", "b1"))).toEqual(["ADDED a", "ADDED b"]);
  expect(responses.flatMap(read)).toEqual(expected);
});

test.each([0, 1, 3])("a list of %i written in pieces is the same as one written whole", async (length) => {
  const items = Array.from({ length }, (_, at) => ({ at, list: [at], text: "two\n\nlines \u001b\u2028", z: "end\n" }));
  for (const format of ["json", "yaml"] as const) {
    const pieces = await Array.fromAsync(listText(ReadableStream.from(items), format));
    expect(pieces.join("")).toBe(`${serialise({ items }, format)}\n`);
  }
});

test("a name adds no term to a field selector", () => {
  expect(fieldSelectorOf("a,b=c", "status.phase=Running")).toBe("metadata.name=a\\,b\\=c,status.phase=Running");
});
