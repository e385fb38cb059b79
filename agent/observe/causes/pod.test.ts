import * as fc from "fast-check";
import { expect, test } from "vitest";
import { podFindings } from "./pod.ts";

const NOW = Date.parse("2026-01-01T01:00:00Z");
const ago = (seconds) => new Date(NOW - seconds * 1000).toISOString();
const WEB = { name: "web", image: "shop/denied:2" };

function pod(container, { spec = {}, status = {}, metadata = {}, web = {} } = {}) {
  return {
    metadata: { name: "db-0", creationTimestamp: ago(100), ownerReferences: [{}], ...metadata },
    spec: { restartPolicy: "Always", containers: [{ ...WEB, ...web }], ...spec },
    status: { phase: "Pending", containerStatuses: container && [{ name: "web", ...container }], ...status },
  };
}
const waiting = (reason, message) => ({ state: { waiting: { reason, message } } });
const running = (seconds) => ({ state: { running: { startedAt: ago(seconds) } } });
const ended = (exitCode, more) => ({ terminated: { exitCode, reason: "Error", ...more } });
const looping = (last) => ({ ...waiting("CrashLoopBackOff", "back-off 40s"), lastState: last, restartCount: 3 });
const warning = (reason, message, container = "web") => ({ reason, message, container, atMs: NOW });
const unscheduled = (message, spec) =>
  pod(undefined, { spec, status: { conditions: [{ type: "PodScheduled", status: "False", message }] } });
const said = (object, ...warnings) =>
  podFindings(object, warnings, NOW).map(({ reason, message }) => `${reason}: ${message}`);

const PROBED = { web: { readinessProbe: { initialDelaySeconds: 20 } } };
const YOUNG = { metadata: { creationTimestamp: ago(8) } };
const MOUNT = 'MountVolume.SetUp failed for volume "conf" : ';

test.each([
  ["is new", pod(undefined)],
  ["is being created", pod(waiting("ContainerCreating"))],
  ["runs", pod({ ...running(900), ready: true }, PROBED)],
  ["warms up", pod(running(45), PROBED), warning("Unhealthy", "Readiness probe failed: refused")],
  ["is within its startup probe", pod({ ...running(200), started: false }, PROBED)],
  [
    "failed a first mount",
    pod(waiting("ContainerCreating"), YOUNG),
    warning("FailedMount", `${MOUNT}failed to sync`, ""),
  ],
  ["has got its Secret since", pod(running(1)), warning("FailedMount", `${MOUNT}secret "db" not found`, "")],
  ["restarted once", pod({ ...running(5), ready: true, restartCount: 1, lastState: ended(1) })],
  ["has left its crash loop", pod({ ...running(700), ready: true, restartCount: 9, lastState: ended(1) })],
  ["is being deleted", pod(looping(ended(1)), { metadata: { deletionTimestamp: ago(1) } })],
  ["was evicted and replaced", pod({ state: ended(137) }, { status: { phase: "Failed", reason: "Evicted" } })],
  ["has done its part of a Job", pod({ state: ended(0) }, { spec: { restartPolicy: "OnFailure" } })],
])("a pod that %s has no cause", (_, object, ...warnings) => {
  expect(said(object, ...warnings)).toEqual([]);
});

test.each([
  ["CrashLoop: container web exits with code 0", pod(looping(ended(0)))],
  [
    "OutOfMemory: container web runs out of memory (limit 64Mi)",
    pod(looping(ended(137, { reason: "OOMKilled" })), { web: { resources: { limits: { memory: "64Mi" } } } }),
  ],
  [
    "CrashLoop: container migrate exits with code 2",
    pod(waiting("PodInitializing"), {
      spec: { initContainers: [{ name: "first" }, { name: "migrate" }] },
      status: {
        initContainerStatuses: [
          { name: "first", state: ended(0) },
          { name: "migrate", ...looping(ended(2)) },
        ],
      },
    }),
  ],
  [
    "PodFailed: container web exits with code 3",
    pod({ state: ended(3) }, { spec: { restartPolicy: "Never" }, status: { phase: "Failed" } }),
  ],
  [
    "PodFailed: its node ended it: Evicted",
    pod(undefined, { spec: { restartPolicy: "Never" }, status: { phase: "Failed", reason: "Evicted" } }),
  ],
  ["ProbeFailed: container web fails its readiness probe", pod(running(55), PROBED)],
  [
    "ImagePull: image shop/denied:2 cannot be pulled",
    pod(waiting("ImagePullBackOff", "Back-off pulling shop/denied:2")),
  ],
  ["ImagePull: image shop/denied:2 cannot be pulled: its name is not valid", pod(waiting("InvalidImageName"))],
  [
    "ImagePull: image shop/denied:2 cannot be pulled: the registry cannot be reached",
    pod(waiting("ErrImagePull", "failed to do request: dial tcp: lookup shop on 10.0.0.1:53: no such host")),
  ],
  ["MissingConfig: Secret db does not exist", pod(waiting("CreateContainerConfigError", 'secret "db" not found'))],
  [
    "MissingConfig: ConfigMap conf has no key url",
    pod(waiting("CreateContainerConfigError", "couldn't find key url in ConfigMap shop/conf")),
  ],
  [
    "MissingConfig: ConfigMap conf does not exist",
    pod(waiting("ContainerCreating"), YOUNG),
    warning("FailedMount", `${MOUNT}configmap "conf" not found`, ""),
  ],
  [
    "VolumeFailed: a volume cannot be attached",
    pod(waiting("ContainerCreating")),
    warning("FailedMount", "Unable to attach or mount volumes", ""),
    warning("FailedAttachVolume", "Multi-Attach error", ""),
  ],
  [
    "CannotStart: container web cannot start: its command is not found",
    pod(looping(ended(128, { reason: "StartError", message: 'exec: "x": executable file not found in $PATH' }))),
  ],
  [
    "Unschedulable: no node fits: Insufficient cpu, node(s) had untolerated taint {a.b/c: }",
    unscheduled(
      "0/12 nodes are available: 1 node(s) had untolerated taint {a.b/c: }, 11 Insufficient cpu. preemption: 0/12 nodes are available: 12 No preemption victims found for incoming pod.",
    ),
  ],
  ["Unschedulable: no nodes available to schedule pods", unscheduled("no nodes available to schedule pods")],
  [
    "UnboundClaim: claim data-* is not bound",
    unscheduled("0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims. preemption: no.", {
      volumes: [{ persistentVolumeClaim: { claimName: "data-db-0" } }, { emptyDir: {} }],
    }),
  ],
  [
    "UnboundClaim: claim data does not exist",
    unscheduled('0/3 nodes are available: persistentvolumeclaim "data" not found. preemption: no.'),
  ],
])("%s", (expected, object, ...warnings) => {
  expect(said(object, ...warnings)).toEqual([expected]);
});

test("a crash loop reads the same all the way round, and names the probe that kills it", () => {
  const past = { lastState: ended(137), restartCount: 4 };
  const round = [looping(ended(137)), { ...past, ...running(2) }, { ...past, ...running(40), ready: true }];
  for (const state of [...round, { ...past, state: ended(137) }]) {
    expect(said(pod(state, PROBED), warning("Unhealthy", "Liveness probe failed: 500"))).toEqual([
      "CrashLoop: container web exits with code 137",
      "ProbeFailed: container web fails its liveness probe",
    ]);
  }
});

test("a failed pull reads the same while it backs off", () => {
  const error = 'failed to resolve reference "shop/denied:2": shop/denied:2: not found';
  const events = [warning("Failed", "Error: ImagePullBackOff"), warning("Failed", `Failed to pull image: ${error}`)];
  for (const state of [waiting("ErrImagePull", error), waiting("ImagePullBackOff", "Back-off pulling image")])
    expect(said(pod(state), ...events)).toEqual(["ImagePull: image shop/denied:2 cannot be pulled: it is not found"]);
});

test("nothing that a container, a probe or a runtime wrote is passed on", () => {
  const starts = ["", MOUNT, "Liveness probe failed: ", "Startup probe failed: ", 'secret "db" not found', "exec: "];
  const text = fc.tuple(fc.constantFrom(...starts), fc.string()).map(([start, end]) => `${start} hunter2 ${end}`);
  const reasons = ["ErrImagePull", "CreateContainerConfigError", "RunContainerError", "PostStartHookError", "Other"];
  const state = fc.oneof(
    fc.tuple(fc.constantFrom(...reasons), text).map(([reason, message]) => waiting(reason, message)),
    fc
      .tuple(fc.constantFrom("Error", "StartError"), text)
      .map(([reason, message]) => looping(ended(1, { reason, message }))),
  );
  const event = fc
    .tuple(fc.constantFrom("Failed", "Unhealthy", "FailedMount", "FailedCreatePodSandBox"), text)
    .map(([reason, message]) => warning(reason, message));
  fc.assert(
    fc.property(
      state,
      fc.array(event),
      (each, events) =>
        !said(pod(each), ...events)
          .join()
          .includes("hunter2"),
    ),
    { seed: 17, numRuns: 300 },
  );
});
