import { expect, test } from "vitest";
import { Annotation, Label } from "../../kube/api/keys.ts";
import { generic } from "../../kube/kinds/generic.ts";
import { layered } from "../../kube/kinds/layers.ts";
import { replaceWith } from "../../kube/kinds/paths.ts";
import { descentFrom } from "../calls/pods.ts";
import { survey } from "../observe/causes/survey.ts";
import { toLive } from "../observe/live.ts";
import { failureOf } from "./failure.ts";
import { isOnlyRetained, withRetained } from "./retained-fields.ts";

const scripted = (answers) => layered(generic, [{ origin: { type: "script", name: "w" }, answers }]);
const fail = () => {
  throw new Error("boom");
};
const widget = (revision, spec, metadata = {}) => ({
  apiVersion: "example.com/v1",
  kind: "Widget",
  metadata: {
    namespace: "shop",
    name: "w",
    labels: { [Label.managed]: "true" },
    annotations: { [Annotation.revision]: revision },
    ...metadata,
  },
  spec,
});
const live = { ...widget("old", { size: 5, image: "a" }, { uid: "w", resourceVersion: "3" }), status: { up: 1 } };

test.each(["health", "reflectStatus"])("a failing %s gives Unknown health, and says why", (question) => {
  expect(toLive(live, scripted({ [question]: fail }))).toMatchObject({
    health: "Unknown",
    problem: `ResourceInterpreterCustomization w: ${question}: boom`,
  });
});

test("a reflected status is reported, but never stands in for one that is missing", () => {
  const rules = scripted({ reflectStatus: () => ({ seen: true }) });
  expect([live, widget("old", {})].map((each) => toLive(each, rules).status)).toEqual([{ seen: true }, undefined]);
});

test("a script that hands back the member's object keeps our marks", () => {
  const rules = scripted({ retain: (manifest, object) => replaceWith(manifest, structuredClone(object)) });
  expect(withRetained(rules, widget("new", { size: 1 }), live, [])).toEqual(widget("new", live.spec));
});

test("a retention that fails half-way leaves the manifest alone", async () => {
  const manifest = widget("new", { size: 1 });
  const rules = scripted({ retain: (own) => Object.assign(own.spec, { size: 5 }) && fail() });
  const failure = await Promise.try(() => withRetained(rules, manifest, live, [])).catch(failureOf);
  expect([failure, manifest.spec]).toMatchObject([{ reason: "InterpreterFailed", retry: true }, { size: 1 }]);
});

test.each([
  ["a", true],
  ["b", false],
])("with the image %s declared, that only a retained field differs is %s", async (image, expected) => {
  const rules = scripted({ retain: (own, object) => Object.assign(own.spec, { size: object.spec.size }) });
  const wanted = { rules, manifest: widget("old", { size: 1, image }) };
  expect(await isOnlyRetained({ client: { get: async () => live } }, wanted)).toBe(expected);
});

test("logs and causes find pods through a chain of custom owners, and no others", async () => {
  const owned = (kind, name, ownerKind, uid) => ({
    kind,
    metadata: {
      namespace: "shop",
      name,
      uid: name,
      ownerReferences: [{ apiVersion: "example.com/v1", kind: ownerKind, name: uid, uid, controller: true }],
    },
    status: {
      phase: "Pending",
      conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable", message: "no nodes" }],
    },
  });
  const pods = [owned("Pod", "ours", "Set", "set"), owned("Pod", "theirs", "Set", "stray")];
  const all = [
    ...pods,
    owned("Set", "set", "Pool", "pool"),
    owned("Set", "stray", "Widget", "other"),
    owned("Pool", "pool", "Widget", "w"),
  ];
  const client = {
    get: async (_, { name }) => all.find(({ metadata }) => metadata.name === name),
    pages: ({ kind }) => [{ items: all.filter((each) => each.kind === kind) }],
  };
  const discovery = { find: ({ kind }) => ({ kind, namespaced: true }), versionsOf: () => [{ namespaced: true }] };
  const rules = scripted({ health: () => "Unhealthy", requirements: () => ({}) });

  const descends = descentFrom({ client, discovery }, { ...live, ...live.metadata });
  const verdicts = pods.map(({ metadata }) => descends({ metadata, controller: metadata.ownerReferences[0] }));
  expect(await Promise.all(verdicts)).toEqual([true, false]);
  const causes = await survey(client, "shop", [{ live: toLive(live, rules), rules }], discovery);
  expect(causes.get("w")).toMatchObject([{ count: 1 }]);
});
