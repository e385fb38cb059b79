import { expect, test } from "vitest";
import { manifestOf, toTemplate } from "../../hub/model/template.ts";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { byWeights, configMap, crd, deployment, onClusters, policyFor } from "../support/manifests.ts";
import type { Json } from "../support/server.ts";
import { TestFleet } from "../support/test-fleet.ts";
import { testDeclared } from "./kinds/declared.ts";

const interpreter = new Interpreter();

const t = new TestFleet({ memberControllers: "all" });
const BOTH = onClusters("member1", "member2");
const DIVIDED = byWeights({ member1: 2, member2: 1 });
const containers = [{ name: "web", image: "web:1" }];
const once = { spec: { restartPolicy: "Never", containers } };
const storage = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };

const object = (type: string, namespace: string | undefined, name: string, body: Json = {}): Json => {
  const [kind, apiVersion = "v1"] = type.split(" ");
  return { apiVersion, kind, metadata: { namespace, name }, ...body };
};
const workload = (kind: string, ns: string, name: string, spec: Json = {}): Json => {
  const base = deployment(ns, name, 3);
  return { ...base, kind, spec: { ...base.spec, ...spec } };
};
const keyOf = ({ metadata }: Json) => [metadata.namespace, metadata.name].filter(Boolean).join("/");
const members = () => [t.member(1), t.member(2)];
const kubectl = (ns: string, line: string) => t.hub.kubectl(["-n", ns, ...line.split(" ")]);
const wait = (ns: string, line: string) => kubectl(ns, `wait --timeout=30s ${line}`);
const rollout = (ns: string, what: string) => kubectl(ns, `rollout status --timeout=30s ${what}`);

function policy(placement: Json, objects: Json[]): Json {
  const [first] = objects;
  const resourceSelectors = objects.map(({ apiVersion, kind, metadata }) => ({
    apiVersion,
    kind,
    name: metadata.name,
  }));
  const made = policyFor(
    first,
    { ...placement, resourceSelectors },
    `${first.kind.toLowerCase()}-${first.metadata.name}`,
  );
  return first.metadata.namespace ? made : { ...made, kind: "ClusterPropagationPolicy" };
}

/** Creates the objects under one policy, and waits until each is in both members. */
async function propagate(placement: Json, ...objects: Json[]) {
  await t.hub.create(policy(placement, objects), ...objects);
  for (const each of objects) for (const member of members()) await member.until(each.kind, keyOf(each));
}

/** Labels each object on the hub, which shows that the members accept an update. */
async function relabel(...objects: Json[]) {
  const labelled = { metadata: { labels: { touched: "yes" } } };
  for (const each of objects) await t.hub.patch(each.kind, keyOf(each), labelled);
  for (const each of objects) for (const member of members()) await member.until(each.kind, keyOf(each), labelled);
}

test("workloads are summed, duplicated and divided, and kubectl follows their rollouts", async () => {
  const ns = await t.namespace();
  const copied = [
    workload("Deployment", ns, "copied", { replicas: 1 }),
    workload("StatefulSet", ns, "copied", { replicas: 1, volumeClaimTemplates: [] }),
    workload("DaemonSet", ns, "copied", { replicas: undefined }),
  ];
  copied[0].spec.template.spec.containers[0].env = ["1", "2"].map((value) => ({ name: "REPEATED", value }));
  const split = ["Deployment", "StatefulSet", "ReplicaSet"].map((kind) =>
    workload(kind, ns, `split-${kind.toLowerCase()}`),
  );
  await propagate(BOTH, ...copied);
  await propagate(DIVIDED, ...split);

  for (const [{ kind, metadata }, ready] of [
    [copied[0], 2],
    [copied[1], 2],
    [split[0], 3],
    [split[1], 3],
  ]) {
    await rollout(ns, `${kind}/${metadata.name}`);
    expect((await t.hub.get(kind, `${ns}/${metadata.name}`)).status.readyReplicas).toBe(ready);
  }
  await rollout(ns, "daemonset/copied");
  expect((await t.hub.get("DaemonSet", `${ns}/copied`)).status.numberReady).toBe(6);
  await wait(ns, "--for=condition=Available deployment --all");
  await t.hub.until("ReplicaSet", keyOf(split[2]), { status: { availableReplicas: 3, observedGeneration: 1 } });

  const canary = {
    updateStrategy: { rollingUpdate: { partition: 2 } },
    template: { metadata: { annotations: { v: "2" } } },
  };
  await t.hub.patch("StatefulSet", keyOf(split[1]), { spec: canary });
  await rollout(ns, "statefulset/split-statefulset");
  expect((await t.hub.get("StatefulSet", keyOf(split[1]))).status.updatedReplicas).toBe(1);
  await relabel(...copied, ...split);
});

test("a rollout is not finished while one member can make no pods", async () => {
  const ns = await t.namespace();
  await t.member(2).create(object("ResourceQuota", ns, "none", { spec: { hard: { pods: "0" } } }));
  await t.member(2).until("ResourceQuota", `${ns}/none`, { status: { hard: { pods: "0" } } });
  await propagate(BOTH, deployment(ns, "web", 1));
  await t.hub.untilCondition("Deployment", `${ns}/web`, { type: "ReplicaFailure" });
  await t.hub.until("Deployment", `${ns}/web`, { status: { availableReplicas: 1 } });

  expect(await kubectl(ns, "rollout status --watch=false deployment/web")).toContain("Waiting");
  await expect(kubectl(ns, "wait --timeout=0 --for=condition=Available deployment/web")).rejects.toThrow(
    "condition not met",
  );
  await t.hub.delete("Deployment", `${ns}/web`);
  await t.member(2).untilGone("Deployment", `${ns}/web`);
});

test("Jobs get the member's selector, complete or fail on the hub, and take their pods with them", async () => {
  const ns = await t.namespace();
  const job = (name: string, spec: Json = {}) =>
    object("Job batch/v1", ns, name, { spec: { template: once, ...spec } });
  const labels = { own: "label" };
  const manual = job("manual", {
    manualSelector: true,
    selector: { matchLabels: labels },
    template: { ...once, metadata: { labels } },
  });
  const nowhere = { spec: { ...once.spec, nodeSelector: { no: "node" } } };
  await propagate(BOTH, job("plain"), manual, job("late", { activeDeadlineSeconds: 1, template: nowhere }));
  await propagate(DIVIDED, job("split", { parallelism: 3, completions: 4 }));
  await propagate(DIVIDED, job("moved", { parallelism: 3, completions: 6, suspend: true }));

  await wait(ns, "--for=condition=Complete job/plain job/manual job/split");
  await wait(ns, "--for=condition=Failed job/late");
  const { metadata, status } = await t.hub.get("Job", `${ns}/plain`);
  expect(status.succeeded).toBe(2);
  expect((await t.hub.get("Job", `${ns}/split`)).status.succeeded).toBe(4);
  expect(JSON.stringify(await t.member(1).get("Job", `${ns}/plain`))).not.toContain(`controller-uid":"${metadata.uid}`);
  expect((await t.member(1).get("Job", `${ns}/manual`)).spec.selector).toEqual({ matchLabels: labels });
  await relabel(job("plain"));

  // A new division would change each share of completions, which no member allows.
  await t.hub.patch("PropagationPolicy", `${ns}/job-moved`, { spec: byWeights({ member1: 1, member2: 2 }) });
  await t.member(1).until("Job", `${ns}/moved`, { spec: { parallelism: 1, completions: 4 } });
  await t.member(2).until("Job", `${ns}/moved`, { spec: { parallelism: 2, completions: 2 } });

  const pods = async () => (await t.member(1).list("Pod", ns)).filter((pod) => pod.metadata.name.startsWith("plain-"));
  expect(await pods()).toHaveLength(1);
  await t.hub.delete("Job", `${ns}/plain`, { propagationPolicy: "Background" });
  await expect.poll(pods).toEqual([]);
});

testDeclared(t);

test("a Pod becomes Ready on the hub, and travels without what admission added", async () => {
  const ns = await t.namespace();
  const term = { topologyKey: "zone", labelSelector: {}, matchLabelKeys: ["app"] };
  const affinity = {
    podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, podAffinityTerm: term }] },
  };
  const spec = {
    containers,
    affinity,
    volumes: [{ name: "tmp", emptyDir: {} }],
    tolerations: [{ key: "own", operator: "Exists" }],
  };
  const pod = object("Pod", ns, "solo", { spec });
  pod.metadata.labels = { app: "solo" };
  await propagate(BOTH, pod);
  await wait(ns, "--for=condition=Ready pod/solo");
  expect(await kubectl(ns, "get pod solo")).toMatch(/1\/1 +Running/);
  await relabel(pod);

  // A member has the admission plugins that this hub lacks.
  const admitted = await t.member(1).create(object("Pod", ns, "admitted", { spec }));
  expect(admitted.spec.volumes).toHaveLength(2);
  const sent: Json = manifestOf(toTemplate(interpreter, admitted)).spec;
  expect([sent.volumes, sent.tolerations]).toEqual([spec.volumes, spec.tolerations]);
  expect([sent.priority, sent.serviceAccountName, sent.containers[0].volumeMounts]).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
});

test("members allocate a Service's addresses and ports, except those that the user chose", async () => {
  const ns = await t.namespace();
  const service = (name: string, spec: Json = {}) =>
    object("Service", ns, name, { spec: { ports: [{ port: 80 }], ...spec } });
  const ports = [
    { name: "free", port: 80 },
    { name: "chosen", port: 81, nodePort: 30007 },
  ];
  const exposed = service("exposed", { type: "NodePort", ports });
  const pick = (await t.hub.create(exposed)).spec.ports[0].nodePort;
  await t.member(1).create(service("squatter", { type: "NodePort", ports: [{ port: 80, nodePort: pick }] }));
  await t.hub.create(policy(BOTH, [exposed]));
  const others = [
    service("plain"),
    service("headless", { clusterIP: "None" }),
    service("balanced", { type: "LoadBalancer", externalTrafficPolicy: "Local" }),
  ];
  const ingress = object("Ingress networking.k8s.io/v1", ns, "front", {
    spec: { defaultBackend: { service: { name: "plain", port: { number: 80 } } } },
  });
  await propagate(BOTH, ...others, ingress);

  const { spec } = await t.member(1).until("Service", `${ns}/exposed`);
  expect(spec.ports[0].nodePort).not.toBe(pick);
  expect(spec.ports[1].nodePort).toBe(30007);
  expect((await t.member(1).get("Service", `${ns}/plain`)).spec.clusterIP).toMatch(/^10\.97\./);
  expect((await t.member(1).get("Service", `${ns}/headless`)).spec.clusterIP).toBe("None");

  // The simulated load balancer writes first, or it could overwrite the addresses below.
  for (const member of members())
    await member.until("Service", `${ns}/balanced`, { status: { loadBalancer: { ingress: [{}] } } });
  const at = (...ips: string[]) => ({ status: { loadBalancer: { ingress: ips.map((ip) => ({ ip })) } } });
  for (const each of [others[2], ingress]) {
    for (const n of [1, 2]) await t.member(n).patch(each.kind, keyOf(each), at(`192.0.2.${n}`), "status");
    await t.hub.until(each.kind, keyOf(each), at("192.0.2.1", "192.0.2.2"));
  }
  await relabel(exposed, ...others);
  expect((await t.member(1).get("Service", `${ns}/exposed`)).spec.ports).toEqual(spec.ports);
  await kubectl(ns, 'patch service exposed -p {"spec":{"type":"ExternalName","externalName":"example.test"}}');
  await t.member(1).until("Service", `${ns}/exposed`, { spec: { type: "ExternalName" } });
});

test("a claim is Bound once it is in every member, and stays bound when it is labelled", async () => {
  const ns = await t.namespace();
  const volume = (size: string) =>
    object("PersistentVolume", undefined, "disk", {
      spec: { accessModes: storage.accessModes, capacity: { storage: size }, hostPath: { path: "/disk" } },
    });
  for (const [index, member] of members().entries()) {
    await member.create(volume(`${index + 2}Gi`));
    await member.until("PersistentVolume", "disk", { status: { phase: "Available" } });
  }
  const claim = object("PersistentVolumeClaim", ns, "data", { spec: storage });
  await propagate(BOTH, claim);
  await wait(ns, "--for=jsonpath={.status.phase}=Bound pvc/data");
  expect((await t.hub.get(claim.kind, keyOf(claim))).status.capacity).toEqual({ storage: "2Gi" });

  await relabel(claim);
  expect(await t.member(1).get(claim.kind, keyOf(claim))).toMatchObject({
    spec: { volumeName: "disk" },
    status: { phase: "Bound" },
  });
});

test("budgets, autoscalers, CronJobs, accounts, tokens and roles arrive and take updates", async () => {
  const ns = await t.namespace();
  const RBAC = "rbac.authorization.k8s.io";
  const scaling = { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "absent" }, maxReplicas: 3 };
  const rules = [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }];
  const token = object("Secret", ns, "token", { type: "kubernetes.io/service-account-token" });
  token.metadata.annotations = { "kubernetes.io/service-account.name": "runner" };
  const objects = [
    object("PodDisruptionBudget policy/v1", ns, "budget", { spec: { minAvailable: 1, selector: {} } }),
    object("HorizontalPodAutoscaler autoscaling/v2", ns, "scaler", { spec: scaling }),
    object("CronJob batch/v1", ns, "yearly", {
      spec: { schedule: "@yearly", suspend: true, jobTemplate: { spec: { template: once } } },
    }),
    object("ServiceAccount", ns, "runner"),
    object(`Role ${RBAC}/v1`, ns, "reader", { rules }),
    object(`RoleBinding ${RBAC}/v1`, ns, "reader", {
      roleRef: { apiGroup: RBAC, kind: "Role", name: "reader" },
      subjects: [{ kind: "ServiceAccount", name: "runner" }],
    }),
  ];
  await propagate(BOTH, ...objects);
  await propagate(BOTH, token);
  await t.hub.until("PodDisruptionBudget", `${ns}/budget`, { status: { desiredHealthy: 2, observedGeneration: 1 } });
  const issued = await t.member(1).until("Secret", keyOf(token), { data: { token: expect.any(String) } });

  const part = (resource: string) => ({
    ...object(`ClusterRole ${RBAC}/v1`, undefined, "part", { rules: [{ ...rules[0], resources: [resource] }] }),
    metadata: { name: "part", labels: { gather: "yes" } },
  });
  const gathered = object(`ClusterRole ${RBAC}/v1`, undefined, "gathered", {
    aggregationRule: { clusterRoleSelectors: [{ matchLabels: { gather: "yes" } }] },
  });
  await t.hub.create(part("secrets"));
  await t.member(1).create(part("pods"));
  await propagate(BOTH, gathered);
  await t.hub.until("ClusterRole", "gathered", { rules: part("secrets").rules });

  await relabel(...objects, token, gathered);
  const role = await t.member(1).until("ClusterRole", "gathered", { rules });
  expect(role.metadata.managedFields.find(({ manager }: Json) => manager === "towline").fieldsV1).not.toHaveProperty(
    "f:rules",
  );
  expect((await t.member(1).get("Secret", keyOf(token))).data).toEqual(issued.data);
});

test("a large ConfigMap and a long number arrive whole, and a custom kind is divided and summed", async () => {
  const ns = await t.namespace();
  const large = configMap(ns, "large", { text: "x".repeat(900 * 1024) });
  await propagate(BOTH, large);
  const arrived = await t.member(1).get("ConfigMap", keyOf(large));
  expect(arrived.data.text === large.data.text).toBe(true);
  expect(JSON.stringify(arrived.metadata).length).toBeLessThan(4096);

  const scale = { specReplicasPath: ".spec.size", statusReplicasPath: ".status.size" };
  await propagate(BOTH, crd("Widget", { subresources: { status: {}, scale } }));
  const serial = (JSON as Json).rawJSON("9007199254740993");
  await propagate(DIVIDED, object("Widget example.test/v1", ns, "one", { spec: { size: 3, serial } }));
  // The member that is first known to serve the kind has all three until the other is.
  await t.member(1).until("Widget", `${ns}/one`, { spec: { size: 2 } });
  await t.member(2).until("Widget", `${ns}/one`, { spec: { size: 1 } });
  for (const member of members()) {
    const text = await member.cluster.api.text("GET", (await member.path("Widget", `${ns}/one`)) as string);
    expect(text).toContain('"serial":9007199254740993');
    const { metadata, spec } = JSON.parse(text);
    const status = {
      size: spec.size,
      observedGeneration: metadata.generation,
      conditions: [{ type: "Ready", status: "True" }],
    };
    await member.patch("Widget", `${ns}/one`, { status }, "status");
  }
  await wait(ns, "--for=condition=Ready widget/one");
  expect((await t.hub.get("Widget", `${ns}/one`)).status.size).toBe(3);
});

const TIME = "2030-01-01T00:00:00Z";
const EARLIER = "2029-01-01T00:00:00Z";
const said = (...types: string[]) => ({ conditions: types.map((type) => ({ type, status: "True" })) });
const busy = { startTime: TIME, active: 1, ready: 1 };
const complete = {
  startTime: EARLIER,
  completionTime: EARLIER,
  succeeded: 2,
  ...said("SuccessCriteriaMet", "Complete"),
};
const failed = { startTime: TIME, failed: 1, ...said("FailureTarget", "Failed") };
const inState = (phase: string, state: Json) => ({
  phase,
  ...said("Ready"),
  containerStatuses: [{ ...containers[0], state }],
});
const ended = inState("Succeeded", { terminated: { exitCode: 0, startedAt: TIME, finishedAt: TIME } });
const apps = (spec: Json = {}) => ({ ...deployment("", "web").spec, ...spec });
const scaler = { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" }, maxReplicas: 3 };

test.each<[string, Json, Json[][], Json]>([
  [
    "Job batch/v1",
    { template: once },
    [[said("Suspended")], [busy, {}], [busy, complete], [busy], [complete]],
    { conditions: expect.arrayContaining([expect.objectContaining(said("Complete").conditions[0])]) },
  ],
  [
    "Job batch/v1",
    { template: once },
    [[failed, busy], [busy], [complete], [busy, busy]],
    { ...said("FailureTarget", "Failed"), succeeded: 2 },
  ],
  [
    "Pod",
    once.spec,
    [[ended], [ended, {}], [ended, inState("Running", { running: { startedAt: TIME } })]],
    { phase: "Running" },
  ],
  ["Deployment apps/v1", apps(), [[{ replicas: 1, ...said("Available", "ReplicaFailure") }, {}]], { replicas: 1 }],
  ["StatefulSet apps/v1", apps(), [[{ replicas: 1, updateRevision: "a" }]], { updateRevision: "a" }],
  ["ReplicaSet apps/v1", apps(), [[{ replicas: 1, ...said("ReplicaFailure") }]], { replicas: 1 }],
  ["DaemonSet apps/v1", apps({ replicas: undefined }), [[{ numberReady: 1 }, {}]], { numberReady: 1 }],
  [
    "CronJob batch/v1",
    { schedule: "@daily", jobTemplate: { spec: { template: once } } },
    [[{ lastScheduleTime: TIME }, { lastScheduleTime: EARLIER, active: [{ name: "a" }] }]],
    { lastScheduleTime: TIME },
  ],
  [
    "PersistentVolumeClaim",
    storage,
    [[{ phase: "Bound" }], [{ phase: "Lost" }], [{ phase: "Bound" }, {}]],
    { phase: "Pending" },
  ],
  [
    "Service",
    { type: "LoadBalancer", ports: [{ port: 80 }] },
    [[{ loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } }]],
    { loadBalancer: { ingress: [{ ipMode: "VIP" }] } },
  ],
  [
    "PodDisruptionBudget policy/v1",
    { minAvailable: 1 },
    [[{ expectedPods: 1 }, { expectedPods: 2 }]],
    { expectedPods: 3 },
  ],
  [
    "HorizontalPodAutoscaler autoscaling/v1",
    scaler,
    [[{ desiredReplicas: 1 }, { desiredReplicas: 2 }]],
    { desiredReplicas: 3 },
  ],
  [
    "HorizontalPodAutoscaler autoscaling/v2",
    scaler,
    [[{ currentReplicas: 1, lastScaleTime: TIME, ...said("AbleToScale") }]],
    { currentReplicas: 1 },
  ],
])(
  "every sum of a %s is accepted, reads back equal and leaves the template alone (%#)",
  async (type, spec, steps, last) => {
    const draft = object(type, "default", "", { spec, metadata: { namespace: "default", generateName: "sum-" } });
    const prefix = draft.apiVersion === "v1" ? "/api/v1" : `/apis/${draft.apiVersion}`;
    const collection = `${prefix}/namespaces/default/${draft.kind.toLowerCase()}s`;
    const { api } = t.hub.cluster;
    let template = toTemplate(interpreter, await api.create(collection, draft));
    const { hash } = template;
    const needsOlderForm = !(await t.hub.completionTypes()).includes("SuccessCriteriaMet");
    const inAcceptedForm = (status: Json) =>
      (needsOlderForm && interpreter.rulesOf(template).olderStatus?.(status)) || status;

    for (const reports of [[], [{}, {}], ...steps]) {
      const sum = () =>
        inAcceptedForm(
          interpreter.rulesOf(template).sumStatus?.({
            template: manifestOf(template),
            previous: template.status,
            members: reports.map((status, index) => ({ cluster: `member${index}`, health: "Healthy", status })),
            current: reports.length > 0,
            observedGeneration: 1,
            now: TIME,
          }),
        );
      const patch = [{ op: "add", path: "/status", value: sum() }];
      template = toTemplate(
        interpreter,
        await api.patch(`${collection}/${template.metadata.name}/status`, patch, "json"),
      );
      expect(template.status).toEqual(sum());
      expect(template.hash).toBe(hash);
    }
    expect(template.status).toMatchObject(last);
  },
);

test("with all of the above converged, a new leader writes no status and no Work", async () => {
  // Members' autoscalers report on a timer of their own, and the binding is the last to show it.
  const reported = {
    status: { conditions: expect.arrayContaining([expect.objectContaining({ type: "AbleToScale" })]) },
  };
  for (const each of await t.member(1).list("HorizontalPodAutoscaler")) {
    await t.hub.until("ResourceBinding", `${keyOf(each)}-horizontalpodautoscaler`, {
      status: { aggregatedStatus: [reported, reported] },
    });
  }
  await t.converged();
  const writes = async () =>
    Object.entries(await t.hub.writes()).filter(([key]) =>
      /^(works|resourcebindings)|^(?!clusters).*\/status$/.test(key),
    );
  const works = async () => (await t.hub.list("Work")).map(({ metadata }) => `${metadata.name} ${metadata.generation}`);
  const bindings = async () =>
    (await t.hub.list("ResourceBinding")).map(({ metadata: { name, annotations }, spec }) => ({
      name,
      annotations,
      spec,
    }));
  const before = { works: await works(), bindings: await bindings(), writes: await writes() };

  const [hub] = t.fleet.hubs;
  await hub?.restart();
  const reconciled = async () => (await fetch(`${hub?.probeUrl}/metrics`)).text();
  await expect.poll(reconciled).toMatch(/^towline_reconciles_total\{controller="status",result="ok"\} [1-9]/m);
  await t.settled();
  expect({ works: await works(), bindings: await bindings(), writes: await writes() }).toEqual(before);
});

// Last, since it leaves the hub's API server with other flags.
test("a default that only the hub's API server has does not travel", async () => {
  const ns = await t.namespace();
  await t.hub.cluster.apiServer.restart({
    signal: "SIGKILL",
    flags: ["--feature-gates=MaxUnavailableStatefulSet=true"],
  });
  const set = workload("StatefulSet", ns, "db");
  const { spec } = await t.hub.create(policyFor(set, onClusters("member1")), set);
  expect(spec.updateStrategy.rollingUpdate).toEqual({ partition: 0, maxUnavailable: 1 });

  await t.hub.untilCondition("ResourceBinding", `${ns}/db-statefulset`, { type: "FullyApplied", status: "True" });
});
