import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { fooStatus } from "../hub/controllers/foo/status.ts";
import { quotaStatus } from "../hub/controllers/quotas/plan.ts";
import { sharingConditions } from "../hub/controllers/services/multi-cluster-status.ts";
import { bindingStatus, targetState } from "../hub/controllers/status/aggregate.ts";
import { bundleStatus } from "../hub/controllers/status/bundle.ts";
import { tenantStatus } from "../hub/controllers/tenants/plan.ts";
import { MAX_PACKED_BYTES, pack } from "../hub/model/revision.ts";
import { complete } from "../hub/plan/rollout/advance.ts";
import { advanceGuarded } from "../hub/plan/rollout/approvals.ts";
import { runAnnotation, storedRun } from "../hub/plan/schedule/finished.ts";
import { planWithdrawals } from "../hub/plan/withdraw.ts";
import { failureIn, RESOURCE_BINDINGS } from "../kube/api/binding.ts";
import { Annotation, executionNamespace } from "../kube/api/keys.ts";
import { ROLLOUTS } from "../kube/api/rollout.ts";
import { memoryAnnotation, memoryOf } from "../kube/api/scheduling.ts";
import { condition } from "../kube/meta/conditions.ts";
import { cluster, workEntry } from "./support/hub-objects.ts";
import { bundle, deployment, deploymentStatus } from "./support/manifests.ts";
import { MemoryHub } from "./support/memory-hub.ts";
import type { Json } from "./support/server.ts";

/** What docs/reference/limits.md says of the objects that grow with the fleet. etcd takes 1.5 MiB. */

const [KIB, MIB] = [2 ** 10, 2 ** 20];
const ROOMY = 1.25 * MIB;
const bytesOf = (value: unknown) => Buffer.byteLength(JSON.stringify(value));
const hex = (seed: unknown, length: number) => createHash("sha256").update(String(seed)).digest("hex").slice(0, length);

/** Of 32 characters, twelve of which no compression shortens. */
const names = Array.from({ length: 5_000 }, (_, at) => `prod-eu-west${at % 3}-store-${hex(at, 12)}`).sort();
const byCluster = (value: (name: string, at: number) => unknown): Json =>
  Object.fromEntries(names.map((name, at) => [name, value(name, at)]));
const timeOf = (at: number) => new Date(Date.parse("2030-01-01") + ((at * 7) % 600) * 1000).toISOString();
const LONG = 'admission webhook "policy.example.test" denied the request: the image is not signed. '.repeat(12);

const web = deployment("shop", "web");
const template = new MemoryHub(web).template(web);
const blank = workEntry({ workload: { manifests: [web] } });
const identifier = { group: "apps", version: "v1", kind: "Deployment", namespace: "shop", name: "web" };

function workIn(name: string, refusal?: string): Json {
  const annotations = { [Annotation.template]: template.identity };
  const metadata = { ...blank.metadata, namespace: executionNamespace(name), annotations, creationTimestamp: "2020" };
  const conditions = [{ ...condition("Applied", !refusal, "Said", refusal ?? ""), observedGeneration: 1 }];
  const manifestStatuses = [{ identifier, health: "Healthy", ...deploymentStatus(web) }];
  return { ...blank, metadata, status: { conditions, manifestStatuses } };
}

const healthy = (name: string) => targetState(name, workIn(name), undefined);
const refusing = (name: string) => targetState(name, workIn(name, `${name}: ${LONG}`), undefined);
const blockedBy = (why: (name: string) => string) => (name: string) =>
  targetState(name, workIn(name), { blocked: why(name) });

/** A binding with every condition at its longest. */
function bindingOf(targets: Json[], spec: Json = {}): Json {
  const conditions = ["Scheduled", "Evicted", "RolledOut", "Permitted", "OverridesApplied"].map((type) =>
    condition(type, false, "Reason", LONG.repeat(9)),
  );
  const binding: Json = { metadata: {}, spec: { clusters: names.map((name) => ({ name, replicas: 10 })), ...spec } };
  return { ...binding, status: bindingStatus(binding, { conditions } as Json, targets) };
}
const NAMING_ALL = { placement: { clusterAffinity: { clusterNames: names } } };

test.each([
  ["is healthy", healthy, true],
  ["has yet to answer", (name: string) => targetState(name, undefined, undefined), false],
  ["refuses it with a long message", refusing, false],
  ["is blocked for a reason of its own", blockedBy((name) => `${hex(name, 20)} ${"ü".repeat(500)}`), false],
])("a binding fits where each of 5,000 clusters %s", (_, stateOf, listsAll) => {
  const requiredBy = [{ name: "user", clusters: names.map((name) => ({ name })) }];
  const binding = bindingOf(names.map(stateOf), { ...NAMING_ALL, requiredBy });
  const { aggregatedStatus, omittedClusters = 0 } = binding.status;
  expect(bytesOf(binding)).toBeLessThan(ROOMY);
  expect([aggregatedStatus.length + omittedClusters, omittedClusters === 0]).toEqual([5_000, listsAll]);
});

test("a wide binding keeps the clusters that fail, with their whole message, and is whole again afterwards", () => {
  const failing = names.slice(-200);
  const binding = bindingOf(names.map((name) => (failing.includes(name) ? refusing : healthy)(name)));
  expect(binding.status.omittedClusters).toBeGreaterThan(0);
  expect(failing.map((name) => failureIn(binding, name))).toEqual(failing.map((name) => `${name}: ${LONG}`));
  expect(bindingStatus(binding, { conditions: [] } as Json, names.map(healthy)).omittedClusters).toBeUndefined();
});

test("what only the hub knows of a cluster is never left out", () => {
  const why = (name: string) => `the Work cannot be written in ${executionNamespace(name)}: ${LONG}`;
  const alike = bindingOf(names.map(blockedBy(why)));
  expect(names.filter((name) => failureIn(alike, name) !== why(name))).toEqual([]);
  const distinct = bindingOf(names.map(blockedBy((name) => hex(name, 20) + LONG)));
  expect(names.filter((name) => !failureIn(distinct, name))).toEqual([]);
});

const NO_MEMORY = memoryOf(undefined);

test.each([
  ["has been left", { left: names }],
  ["is unhealthy", { unhealthySince: byCluster((_, at) => timeOf(at)) }],
  ["has stuck replicas", { stuck: byCluster((_, at) => ({ since: timeOf(at), count: 1 + (at % 9) })) }],
])("failover's memory fits in an annotation where every cluster %s", (_, known) => {
  const text = memoryAnnotation({ ...NO_MEMORY, ...known }) as string;
  expect(text.length).toBeLessThan(128 * KIB);
  const metadata = { name: "", annotations: { [Annotation.failover]: text } };
  expect(memoryOf({ metadata })).toEqual({ ...NO_MEMORY, ...known });
  metadata.annotations[Annotation.failover] = text.slice(0, 999);
  expect(memoryOf({ metadata })).toEqual(NO_MEMORY);
});

test("so does the record of a divided Job that has finished everywhere", () => {
  const run = { finished: names, parts: byCluster((_, at) => at % 50) };
  const text = runAnnotation(run) as string;
  expect(text.length).toBeLessThan(124 * KIB);
  expect(storedRun({ annotations: { [Annotation.run]: text } })).toEqual(run);
});

test.each([
  [2_500, ROOMY],
  [4_999, 1.42 * MIB],
])("a binding that fails over from %i clusters fits, beside the status that it had", (count, most) => {
  const [left, staying] = [names.slice(0, count), names.slice(count)];
  const gracefulEvictionTasks = left.map((fromCluster) => ({
    fromCluster,
    reason: "TaintUntolerated",
    producer: "TaintManager",
    message: "its taint cluster.karmada.io/unreachable:NoExecute is not tolerated any longer",
    purgeMode: "Gracefully",
    replicas: 10,
    creationTimestamp: "2030-01-01T00:00:00Z",
  }));
  const spec = { clusters: staying.map((name) => ({ name, replicas: 20 })), gracefulEvictionTasks };
  const member = cluster("any");
  const existing = new Map(left.map((name) => [name, workIn(name)]));
  const hub = Object.assign(new MemoryHub(), { worksOf: () => existing, cluster: () => member });
  const input = { hub, template, placed: { binding: { spec, annotations: {} } }, works: new Map() };
  const { tasks = [], departures } = planWithdrawals(input as Json);
  const binding = bindingOf(names.map(refusing), { ...spec, gracefulEvictionTasks: tasks });
  expect(bytesOf([binding, memoryAnnotation({ ...NO_MEMORY, left })])).toBeLessThan(most);
  expect([tasks.length, tasks[0]]).toEqual([count, gracefulEvictionTasks[0]]);
  expect(departures.at(-1)).toMatchObject({ removal: { message: tasks[0]?.message }, waitsUntil: expect.any(String) });
});

/** The lists of a schema in which an API server records an owner for each item. */
function keyedLists(schema: Json, path = ""): string[] {
  if (schema.type === "array") return (schema["x-kubernetes-list-type"] ?? "atomic") === "atomic" ? [] : [path];
  if (schema["x-kubernetes-map-type"] === "atomic") return [];
  return Object.entries(schema.properties ?? {}).flatMap(([key, each]) => keyedLists(each, `${path}.${key}`));
}

test("the managed fields of a binding and of a rollout's status have no entry for each cluster", () => {
  expect(keyedLists(RESOURCE_BINDINGS.schema)).toEqual([".status.conditions"]);
  expect(keyedLists(ROLLOUTS.schema.properties.status)).toEqual([]);
});

test("a rollout under a Manual stage fits after four changes to its canary, and then one that is blocked", () => {
  const [canary, ...rest] = names;
  const stages = [
    { name: "canary", clusters: [canary], maxConcurrent: 1, soakMs: 0, isManual: false },
    { name: "production", clusters: rest, maxConcurrent: 5_000, soakMs: 0, isManual: true },
  ];
  const guard = { policies: ["guard"], clusters: names.map((name) => ({ name, gate: "production" })) };
  const history = [{ revision: 1, startedAt: timeOf(0), outcome: "Complete" as const }];
  let status: Json = { ...complete({ policy: "guard", revision: 1, stableRevision: 1, history }), guard };
  const next = (revision: number, facts: Json) => {
    const clock = { nowMs: 0, judgingFromMs: 0 };
    const given = { revision, stages, terms: {}, controls: {}, clock, standing: () => "healthy", ...facts };
    status = { ...advanceGuarded(status, given, () => true).status, guard };
  };
  for (let revision = 2; revision <= 5; revision++) next(revision, { isSame: (name: string) => name !== canary });
  expect([status.phase, status.history.at(-1).unchangedIn.length]).toEqual(["Complete", 4_999]);

  const approved = { isSame: () => false, controls: { revision: 6, approved: ["production"] } };
  next(6, { ...approved, standing: (name: string) => (name === canary ? "healthy" : "pending") });
  next(6, { ...approved, standing: (name: string) => (name === canary ? "healthy" : "away") });
  expect([status.phase, status.blockedBy.length]).toEqual(["Blocked", 4_999]);
  expect(bytesOf(status)).toBeLessThan(ROOMY);
});

test("a revision that reads three labels of each cluster takes a third of its room", () => {
  const labelsOf = (name: string) => ({ env: "prod", site: hex(name, 16), account: hex(`${name}!`, 32) });
  const clusters = byCluster((name) => ({ metadata: { name, labels: labelsOf(name) } }));
  const { packed } = pack(1, "", { manifestJson: template.manifestJson, overrides: [], clusters });
  expect(packed.length).toBeLessThan(MAX_PACKED_BYTES / 3);
});

function failingBundle() {
  const app = bundle("shop", "app", []);
  const stored = new MemoryHub(app).template(app);
  const outcome = { template: { hash: stored.hash }, conditions: [] };
  return bundleStatus(stored, outcome as Json, names.map(refusing), () => ({ work: undefined, isReady: true }), 1);
}

function fullQuota() {
  const hard = { cpu: "100", memory: "200Gi", pods: "500" };
  const assigned = names.slice(0, 2_000);
  const spec = { overall: hard, staticAssignments: assigned.map((clusterName) => ({ clusterName, hard })) };
  const work = { ...blank, status: { manifestStatuses: [{ status: { hard, used: hard } }] } };
  const assignments = assigned.map((name) => ({ cluster: name, work, blocked: LONG }));
  const status = quotaStatus({ metadata: {}, spec } as Json, assignments as Json, { charged: new Map(), waiting: 0 });
  const owned = { ".": {}, "f:clusterName": {}, "f:hard": { ".": {}, "f:cpu": {}, "f:memory": {}, "f:pods": {} } };
  const managedFields = Object.fromEntries(assigned.map((name) => [`k:{"clusterName":"${name}"}`, owned]));
  return { managedFields, lastApplied: JSON.stringify(spec), spec, status };
}

function failingService() {
  const sharing = { providers: names, consumers: names, works: [] };
  const listed = names.map((name) => ({ name }));
  const service = { metadata: {}, spec: { providerClusters: listed, consumerClusters: listed } };
  const input = { service, sharing, slices: [], placed: new Map(), isBound: true };
  return sharingConditions({ ...input, isUnknown: () => false, isReady: () => false } as Json);
}

const failingFoo = () => {
  const clusters = names.map((name) => ({ name, failures: [LONG], pending: [], ailing: [] }));
  return fooStatus({ metadata: {} } as Json, { problems: [], clusters, crdProblems: undefined });
};
const tenantOfStrangers = () =>
  tenantStatus({ metadata: {}, spec: { clusters: { clusterNames: names } } } as Json, {
    bound: [],
    clusters: names.map((name) => cluster(`${name}-2`)),
    kinds: [],
  });

test.each([
  ["a Foo's status", failingFoo, 256 * KIB],
  ["a Bundle's status", failingBundle, 16 * KIB],
  ["a MultiClusterService's status", failingService, 16 * KIB],
  ["a Tenant's status", tenantOfStrangers, 16 * KIB],
  ["a quota with all the assignments that it may have", fullQuota, ROOMY],
])("%s fits where every cluster fails", (_, build, most) => {
  const bytes = bytesOf(build());
  expect([bytes > 200, bytes < most]).toEqual([true, true]);
});
