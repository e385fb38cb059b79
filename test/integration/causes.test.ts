import { expect, onTestFinished, test } from "vitest";
import { survey } from "../../agent/observe/causes/survey.ts";
import { toLive } from "../../agent/observe/live.ts";
import { CAUSE_GRACE_MS, SURVEY } from "../../agent/timings.ts";
import { KubeClient } from "../../kube/client/client.ts";
import { loadContext } from "../../kube/client/kubeconfig.ts";
import { Transport } from "../../kube/client/transport.ts";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { bundle, deployment, onClusters, policyFor } from "../support/manifests.ts";
import { runToEnd } from "../support/programs.ts";
import type { Json } from "../support/server.ts";
import { TestFleet } from "../support/test-fleet.ts";

// The members run the real controllers and scheduler. Only what a kubelet would say is written by the tests.
const t = new TestFleet({ memberControllers: "all", hubFlags: ["--reconnect-grace", "1s"] });
const [ONE, BOTH] = [onClusters("member1"), onClusters("member1", "member2")];
/** No scheduler takes such a pod, so no simulated node starts it. */
const UNATTENDED = { schedulerName: "nobody" };
const TOO_LARGE = { containers: [{ name: "web", image: "web:2", resources: { requests: { cpu: "999" } } }] };
const NO_CPU = "Unschedulable: no node fits: Insufficient cpu";

async function towline(namespace: string, ...args: string[]) {
  const flags = { kubeconfig: t.fleet.plane.hub.kubeconfig, namespace };
  return (await runToEnd(t.fleet.plane.programs, "towline", flags, ...args)).stdout;
}

function workload(kind: string, namespace: string, name: string, podSpec: Json = {}, spec: Json = {}) {
  const object = deployment(namespace, name);
  const { template } = object.spec;
  Object.assign(template.spec, podSpec);
  if (kind !== "Job") return { ...object, kind, spec: { ...object.spec, ...spec } };
  template.spec.restartPolicy = "Never";
  return { ...object, apiVersion: "batch/v1", kind, spec: { template, ...spec } };
}

const place = (object: Json, where = ONE) => t.hub.create(policyFor(object, where, object.metadata.name), object);
const untilCauses = (key: string, ...causes: Json[]) => t.hub.until("ResourceBinding", key, { status: { causes } });

async function podsOf(namespace: string, app: string, count: number) {
  const list = async () => (await t.member(1).list("Pod", namespace)).filter((pod) => pod.metadata.labels.app === app);
  await expect.poll(list).toHaveLength(count);
  return list();
}

function setContainer({ metadata }: Json, container: Json, phase = "Running") {
  const containerStatuses = [{ name: "web", image: "web:1", imageID: "", ready: false, restartCount: 0, ...container }];
  return t
    .member(1)
    .patch("Pod", `${metadata.namespace}/${metadata.name}`, { status: { phase, containerStatuses } }, "status");
}

function warn({ metadata: { namespace, name, uid } }: Json, reason: string, message: string, fieldPath?: string) {
  const involvedObject = { kind: "Pod", namespace, name, uid, fieldPath };
  const metadata = { namespace, generateName: "warning-" };
  return t
    .member(1)
    .create({ apiVersion: "v1", kind: "Event", metadata, involvedObject, type: "Warning", reason, message });
}

async function surveys() {
  const page = await (await fetch(`${t.fleet.agents.get("member1").probeUrl}/metrics`)).text();
  return Number(/^towline_cause_surveys_total\{result="ok"\} (\d+)/m.exec(page)[1]);
}

async function nextSurvey() {
  const before = await surveys();
  await expect.poll(surveys).toBeGreaterThan(before);
}

// These two come first, while no other workload is being surveyed.
test("a healthy workload's pods are not read", async () => {
  const ns = await t.namespace();
  await place(workload("Deployment", ns, "sound"));
  await t.hub.until("ResourceBinding", `${ns}/sound-deployment`, {
    status: { aggregatedStatus: [{ health: "Healthy" }] },
  });
  await t.settled();
  const before = await surveys();
  await new Promise((done) => setTimeout(done, CAUSE_GRACE_MS + SURVEY.gapMs));
  expect(await surveys()).toBe(before);
});

test("a crash loop is reported once, through its restarts and the agent's, and without what it printed", async () => {
  const ns = await t.namespace();
  await place(workload("Deployment", ns, "web", UNATTENDED));
  const pods = await podsOf(ns, "web", 2);
  const end = { terminated: { exitCode: 3, reason: "Error", message: "password hunter2" } };
  const turn = (restartCount: number, state: Json) =>
    Promise.all(pods.map((pod) => setContainer(pod, { restartCount, state, lastState: end })));
  const backOff = (seconds: number) => ({ waiting: { reason: "CrashLoopBackOff", message: `back-off ${seconds}s` } });
  // A stranger with the same labels.
  const { metadata, spec } = workload("Deployment", ns, "web", TOO_LARGE).spec.template;
  const stranger = { ...metadata, namespace: ns, name: "stranger" };
  await t.member(1).create({ apiVersion: "v1", kind: "Pod", metadata: stranger, spec });
  await warn(pods[0], "Unhealthy", "Liveness probe failed: token hunter2", "spec.containers{web}");
  await turn(2, backOff(20));
  await untilCauses(
    `${ns}/web-deployment`,
    { reason: "CrashLoop", message: "container web exits with code 3", count: 2, clusters: ["member1"] },
    { reason: "ProbeFailed", message: "container web fails its liveness probe", count: 1 },
  );
  // The hub records the events after it has written the binding, outside any queue that settled() looks at.
  const reasons = async () => (await t.hub.list("Event", ns)).map(({ reason }) => reason);
  await expect.poll(reasons).toEqual(expect.arrayContaining(["CrashLoop", "ProbeFailed"]));
  await t.settled();
  const stored = async () => [
    (await t.hub.list("Work", "karmada-es-member1")).filter((work) => work.metadata.name.startsWith("web")),
    await t.hub.get("ResourceBinding", `${ns}/web-deployment`),
    await t.hub.get("Deployment", `${ns}/web`),
    (await t.hub.list("Event", ns)).filter(({ involvedObject }) => involvedObject.kind === "Deployment"),
  ];
  const before = await stored();
  expect(before[0]).toMatchObject([{ status: { manifestStatuses: [{ causes: [{ count: 2 }, { count: 1 }] }] } }]);
  expect(before[3]).toContainEqual(expect.objectContaining({ type: "Warning", reason: "CrashLoop" }));
  expect(JSON.stringify(before)).not.toContain("hunter2");

  await turn(3, { running: { startedAt: new Date().toISOString() } });
  await nextSurvey();
  await turn(3, end);
  await t.fleet.agents.get("member1").restart();
  await expect.poll(surveys).toBeGreaterThan(0);
  await turn(3, backOff(40));
  await nextSurvey();
  await t.settled();
  expect(await stored()).toEqual(before);
  expect(await (await fetch(`${t.fleet.hubs[0].probeUrl}/metrics`)).text()).toContain(
    'towline_workloads_with_cause{reason="CrashLoop"} 1',
  );
  await t.hub.delete("Deployment", `${ns}/web`);
});

test("a quota is named for a Deployment, a StatefulSet and a Job, until it is lifted", async () => {
  const ns = await t.namespace();
  const metadata = { namespace: ns, name: "none" };
  await t.member(1).create({ apiVersion: "v1", kind: "ResourceQuota", metadata, spec: { hard: { pods: "0" } } });
  await t.member(1).until("ResourceQuota", `${ns}/none`, { status: { used: { pods: "0" } } });
  await t.member(1).until("ServiceAccount", `${ns}/default`);
  const missing = { Deployment: 2, StatefulSet: 2, Job: 1 };
  for (const kind of Object.keys(missing)) await place(workload(kind, ns, kind.toLowerCase()));
  const message = "exceeded quota: none, requested: pods=1, limited: pods=0";
  for (const [kind, count] of Object.entries(missing)) {
    const name = kind.toLowerCase();
    await untilCauses(`${ns}/${name}-${name}`, { reason: "QuotaExceeded", message, count });
    expect(await towline(ns, "status", `${name}/${name}`)).toContain(`QuotaExceeded: ${message} (${count} pod`);
  }

  await t.member(1).delete("ResourceQuota", `${ns}/none`);
  await t.hub.patch("StatefulSet", `${ns}/statefulset`, { spec: { replicas: 1 } });
  const well = { status: { aggregatedStatus: [{ health: "Healthy" }] } };
  expect((await t.hub.until("ResourceBinding", `${ns}/statefulset-statefulset`, well)).status.causes).toBeUndefined();
});

test("what two clusters' schedulers say is shown once", async () => {
  const ns = await t.namespace();
  await place(workload("Deployment", ns, "large", TOO_LARGE), BOTH);
  await untilCauses(`${ns}/large-deployment`, { reason: "Unschedulable", count: 4, clusterCount: 2 });
  for (const command of ["status", "explain"]) {
    const output = await towline(ns, command, "deploy/large");
    expect(output).toContain(`member1, member2: ${NO_CPU} (4 pods)`);
    expect(output.match(/Insufficient cpu/g)).toHaveLength(1);
  }
});

test("each of a namespace's many failing workloads has its own cause", async () => {
  const ns = await t.namespace();
  const waiting = (reason: string, message?: string) => ({ state: { waiting: { reason, message } } });
  const killed = { terminated: { exitCode: 137, reason: "OOMKilled" } };
  const failures: [string, string, Json][] = [
    ["pull", "ImagePull", waiting("ErrImagePull", "web:1: not found")],
    ["memory", "OutOfMemory", { ...waiting("CrashLoopBackOff"), lastState: killed, restartCount: 1 }],
    ["env", "MissingConfig", waiting("CreateContainerConfigError", 'secret "db" not found')],
    ["mount", "MissingConfig", waiting("ContainerCreating")],
    ["probe", "ProbeFailed", { state: { running: { startedAt: "2020-01-01T00:00:00Z" } } }],
  ];
  const containers = [{ name: "web", image: "web:1", readinessProbe: { tcpSocket: { port: 80 } } }];
  const claim = {
    metadata: { name: "data" },
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  };
  await place(
    workload("StatefulSet", ns, "db", {}, { podManagementPolicy: "Parallel", volumeClaimTemplates: [claim] }),
  );
  for (const [name] of failures)
    await place(workload("Deployment", ns, name, { ...UNATTENDED, containers }, { replicas: 1 }));
  for (const [name, , state] of failures) {
    const [pod] = await podsOf(ns, name, 1);
    await setContainer(pod, state);
    if (name === "mount")
      await warn(pod, "FailedMount", 'MountVolume.SetUp failed for volume "c" : configmap "c" not found');
  }
  for (const [name, reason] of failures) await untilCauses(`${ns}/${name}-deployment`, { reason, count: 1 });
  await untilCauses(`${ns}/db-statefulset`, { reason: "UnboundClaim", message: "claim data-* is not bound", count: 2 });
});

test("a role that may not list events still finds what the pods say", async () => {
  const [ns, member] = [await t.namespace(), t.member(1)];
  await member.until("ServiceAccount", `${ns}/default`);
  await member.create(workload("StatefulSet", ns, "db", TOO_LARGE));
  await member.untilCondition("Pod", `${ns}/db-0`, { reason: "Unschedulable" });
  await member.kubectl(["-n", ns, "create", "role", "pods", "--verb=list", "--resource=pods"]);
  await member.kubectl(["-n", ns, "create", "rolebinding", "pods", "--role=pods", `--serviceaccount=${ns}:default`]);
  const token = (await member.kubectl(["-n", ns, "create", "token", "default"])).trim();
  const { cluster } = await loadContext({ kubeconfig: member.cluster.kubeconfig });
  const transport = new Transport({ cluster, user: { token } }, { userAgent: "test" });
  onTestFinished(() => transport.close());
  const set = await member.get("StatefulSet", `${ns}/db`);
  const rules = new Interpreter().rulesOf(set);
  const read = () =>
    survey(new KubeClient(transport, new AbortController().signal), ns, [{ live: toLive(set, rules), rules }]);
  await expect.poll(async () => (await read()).get(set.metadata.uid)).toMatchObject([{ reason: "Unschedulable" }]);
});

test("a Bundle names the workload or the hook, also one that is deleted as it fails", async () => {
  const ns = await t.namespace();
  const hook = (name: string, podSpec: Json) => {
    const job = workload("Job", ns, name, podSpec, { backoffLimit: 0 });
    job.metadata.annotations = { "helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": "hook-failed" };
    return job;
  };
  await place(bundle(ns, "app", [workload("Deployment", ns, "api", TOO_LARGE)]));
  await place(bundle(ns, "stuck", [hook("wait", TOO_LARGE)]));
  await place(bundle(ns, "failed", [hook("migrate", UNATTENDED)]));
  const [pod] = await podsOf(ns, "migrate", 1);
  await setContainer(pod, { state: { terminated: { exitCode: 7, reason: "Error" } } }, "Failed");

  await untilCauses(`${ns}/app-bundle`, { object: `Deployment ${ns}/api`, reason: "Unschedulable", count: 2 });
  await t.hub.untilCondition("Bundle", `${ns}/app`, { type: "Ready", message: expect.stringContaining(NO_CPU) });
  await untilCauses(`${ns}/stuck-bundle`, { object: `Job ${ns}/wait`, reason: "Unschedulable", count: 1 });
  expect(await towline(ns, "explain", "bundle/stuck")).toContain(`member1: Job ${ns}/wait: ${NO_CPU} (1 pod)`);
  await untilCauses(`${ns}/failed-bundle`, { reason: "PodFailed" });
  await t.member(1).untilGone("Job", `${ns}/migrate`);
  const output = await towline(ns, "status", "bundle/failed");
  expect(output).toContain(`Job ${ns}/migrate: PodFailed: container web exits with code 7 (1 pod)`);
});

test("a rollout's history keeps the cause after the rollback", async () => {
  const ns = await t.namespace();
  const web = workload("Deployment", ns, "staged");
  const stages = [{ name: "canary", clusters: { clusterNames: ["member1"] } }];
  const staging = { ...policyFor(web, { stages, onFailure: "Rollback" }), apiVersion: "towline.dev/v1alpha1" };
  await t.hub.create({ ...staging, kind: "RolloutPolicy" });
  await place(web, BOTH);
  const key = `${ns}/staged-deployment`;
  const well = { status: { aggregatedStatus: [{ health: "Healthy" }, { health: "Healthy" }] } };
  await t.hub.until("ResourceBinding", key, well);
  // The rollout learns of that health by itself, and needs a completed revision to go back to.
  await t.hub.until("WorkloadRollout", key, { status: { phase: "Complete" } });
  await t.hub.patch("Deployment", `${ns}/staged`, { spec: { template: { spec: TOO_LARGE } } });
  const history = (outcome: string) => [{ revision: 1 }, { outcome, causes: [{ reason: "Unschedulable" }] }];
  await t.hub.until("WorkloadRollout", key, { status: { history: history("Running") } });
  const line = `member1: ${NO_CPU} (1 pod)`;
  expect(await towline(ns, "rollout", "status", "deploy/staged", "--watch=false")).toContain(line);

  await t.hub.patch("RolloutPolicy", `${ns}/policy`, { spec: { progressDeadlineSeconds: 1 } });
  await t.hub.until("WorkloadRollout", key, {
    status: { phase: "RolledBack", message: expect.stringContaining(line) },
  });
  expect((await t.hub.until("ResourceBinding", key, well)).status.causes).toBeUndefined();
  await t.hub.until("WorkloadRollout", key, { status: { history: history("RolledBack") } });
  const output = await towline(ns, "rollout", "history", "deploy/staged");
  expect(output).toContain(`Revision 2 in ${line}`);
});
