import { expect, test } from "vitest";
import { type ConditionDraft, condition } from "../../../kube/meta/conditions.ts";
import { workEntry } from "../../../test/support/hub-objects.ts";
import { bundle } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import type { Json } from "../../../test/support/server.ts";
import { targetState } from "./aggregate.ts";
import { bundleStatus } from "./bundle.ts";

const app = bundle("shop", "app", []);
app.metadata.generation = 2;
const template = new MemoryHub(app).template(app);

interface Member {
  readonly refuses?: string;
  readonly health?: string;
  readonly isBehind?: boolean;
  readonly isAway?: boolean;
}

function workOf({ refuses, health = "Healthy", isBehind }: Member) {
  const applied = condition("Applied", !refuses, refuses ?? "Applied", `it says ${refuses}`);
  const waits = refuses?.startsWith("Waiting") && { status: "Unknown" };
  const status = {
    conditions: [{ ...applied, ...waits, observedGeneration: isBehind ? 0 : 1 }],
    tally: { healthy: 0, progressing: 0, unhealthy: 0, unknown: 0, [health.toLowerCase()]: 1 },
    manifestStatuses: [{ identifier: { version: "v1", kind: "Pod", namespace: "shop", name: "web" }, health }],
  };
  return workEntry({ workload: { content: { hash: "hash" } } }, { uid: "uid" }, status);
}

function statusOf(members: readonly Member[], conditions: ConditionDraft[] = [], generation = 2): Json {
  const states = new Map(members.map((each, at) => [`c${at}`, { work: workOf(each), isReady: !each.isAway }]));
  const targets = [...states].map(([name, { work }]) => targetState(name, work, { uid: "uid", generation: 1 } as Json));
  const outcome = { template: { ...template, generation }, bindingGeneration: 1, conditions, deliveries: new Map() };
  return bundleStatus(template, outcome, targets, (name) => states.get(name) as Json, 1);
}

/** The condition that is True, with its reason. */
const verdictOf = ({ conditions }: Json): string =>
  conditions.flatMap(({ type, status, reason }: Json) => (status === "True" ? `${type} ${reason}` : [])).join();

test.each<[Member[], string, number, string]>([
  [[{}, {}], "Ready Healthy", 2, "Every object"],
  [[], "Reconciling NotScheduled", 0, "no cluster"],
  [[{}, { isBehind: true }], "Reconciling Progressing", 1, "1 of 2 clusters. c1"],
  [[{}, { isAway: true }], "Reconciling ClusterNotReady", 1, "c1: the cluster is not Ready"],
  [[{ health: "Unknown" }], "Reconciling Progressing", 0, "Pod shop/web is Unknown"],
  [[{ health: "Progressing" }, { health: "Unhealthy" }], "Reconciling Unhealthy", 0, "clusters. c1: Pod shop/web"],
  [[{ refuses: "WaitingForHook" }], "Reconciling Progressing", 0, "it says WaitingForHook"],
  [[{ refuses: "Forbidden" }], "Reconciling NotApplied", 0, "it says Forbidden"],
  [[{ refuses: "Forbidden" }, { refuses: "HookFailed" }], "Stalled NotApplied", 0, "clusters. c1: it says HookFailed"],
  [[{ refuses: "OutsideNamespace" }], "Stalled NotApplied", 0, "it says OutsideNamespace"],
  [[{ refuses: "HookFailed", isBehind: true }], "Reconciling Progressing", 0, "0 of 1"],
])("members that say %j make it %s", (members, verdict, readyClusters, message) => {
  const status = statusOf(members);
  expect(verdictOf(status)).toBe(verdict);
  expect(status).toMatchObject({ observedGeneration: 2, readyClusters, totalClusters: members.length });
  expect(status.conditions.find(({ type }: Json) => type === "Ready").message).toContain(message);
});

test.each([
  ["Scheduled", "NoPolicy", "Reconciling"],
  ["Scheduled", "ContentMissing", "Reconciling"],
  ["Scheduled", "InvalidBundle", "Stalled"],
  ["OverridesApplied", "OverrideFailed", "Stalled"],
  ["VariablesResolved", "VariableMissing", "Stalled"],
  ["DependenciesReady", "DependencyNotReady", "Reconciling"],
  ["DependenciesReady", "DependencyCycle", "Stalled"],
  ["RolledOut", "AwaitingApproval", "Reconciling"],
  ["RolledOut", "RolledBack", "Stalled"],
])("a plan with %s=False for %s makes it %s, though every member is healthy", (type, reason, verdict) => {
  expect(verdictOf(statusOf([{}], [condition(type, false, reason, "why")]))).toBe(`${verdict} ${reason}`);
});

test("nothing is said of a generation that has not been planned", () => {
  expect(statusOf([{}], [], 1)).toBeUndefined();
});

test("the message names five findings, however many clusters fail", () => {
  const [{ message }] = statusOf(Array(1_000).fill({ health: "Unhealthy" })).conditions;
  expect(message.match(/is Unhealthy/g)).toHaveLength(5);
  expect(message).toMatch(/0 of 1000 clusters.*; and more$/);
});
