import { expect, test } from "vitest";
import { bundle, configMap, deployment, override } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import type { Json } from "../../../test/support/server.ts";
import { manifestsOf } from "../../../test/support/work-manifests.ts";
import { MAX_EDITS_BYTES } from "./bundle.ts";
import { render } from "./render.ts";

const variable = (name: string): string => `\${cluster.${name}}`;
const substituting = (object: Json): Json => ({
  ...object,
  metadata: { ...object.metadata, annotations: { "towline.dev/substitute": "true" } },
});
const inB = (overriders: Json, resourceSelectors?: Json[]): Json => ({
  resourceSelectors,
  overrideRules: [{ targetCluster: { clusterNames: ["b"] }, overriders }],
});
const LABEL = { labelsOverrider: [{ operator: "add", value: { seen: "yes" } }] };
const TAG = { imageOverrider: [{ component: "Tag", operator: "replace", value: "2" }] };
const setting = (path: string, value: unknown): Json => ({ plaintext: [{ path, operator: "add", value }] });
const WEB = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
const [web, conf] = [deployment("", "web"), configMap("", "conf")];
const quota = { apiVersion: "v1", kind: "ResourceQuota", metadata: { name: "quota", labels: null } };

/** What the clusters a and b get: their Works, and the manifests with the edits made. */
function rendered(app: Json, ...others: Json[]): Record<"a" | "b", Json> {
  const hub = new MemoryHub(app, ...others);
  hub.isEditable = (({ kind }: Json) => kind !== quota.kind) as Json;
  const template = hub.template(app);
  const works = render(hub, template, undefined, [{ name: "a" }, { name: "b" }]);
  const [a, b] = works.values().map((work) => ({
    ...work,
    manifests: "spec" in work ? manifestsOf(work.spec, () => template.inline) : undefined,
  }));
  return { a, b };
}

test.each([
  { namespace: "shop", spec: {}, terms: { defaultNamespace: "shop", confined: true } },
  { namespace: undefined, spec: { defaultNamespace: "tools" }, terms: { defaultNamespace: "tools" } },
])("a Work names the content, with the terms $terms", ({ namespace, spec, terms }) => {
  const { a, b } = rendered(bundle(namespace, "app", [web, conf], spec));
  expect(a.spec).toEqual({ workload: { content: { hash: expect.any(String) } }, bundle: terms });
  expect([a.manifests, a.specHash]).toEqual([[web, conf], b.specHash]);
});

const BUNDLE = { apiVersion: "towline.dev/v1alpha1", kind: "Bundle", name: "app" };
const QUOTAS = { apiVersion: "v1", kind: "ResourceQuota" };

test.each([
  { name: "that names a manifest", by: "shop", selectors: [WEB], reached: ["web"] },
  { name: "without selectors", by: "shop", reached: ["web", "conf"] },
  { name: "with a wildcard", by: "shop", selectors: [{ apiVersion: "*", kind: "*" }], reached: ["web", "conf"] },
  { name: "that names the Bundle", by: "shop", selectors: [BUNDLE], reached: ["web", "conf"] },
  { name: "that names another Bundle", by: "shop", selectors: [{ ...BUNDLE, name: "other" }], reached: [] },
  { name: "that names a further kind", by: "shop", selectors: [QUOTAS], reached: ["quota"] },
  { name: "of another namespace", by: "other", reached: [] },
  { name: "for the whole fleet", reached: ["web", "conf", "quota"] },
  { name: "of the namespace that a ClusterBundle delivers to", by: "shop", isClusterBundle: true, reached: [] },
])("an override $name reaches $reached", ({ by, selectors, isClusterBundle, reached }) => {
  const app = bundle(isClusterBundle ? undefined : "shop", "app", [web, conf, quota], { defaultNamespace: "shop" });
  const { a, b } = rendered(app, override(by, "label", inB(LABEL, selectors)));
  const labelled = b.manifests.filter(({ metadata }: Json) => metadata.labels?.seen);
  expect(labelled.map(({ metadata }: Json) => metadata.name)).toEqual(reached);
  expect(a.manifests).toEqual([web, conf, quota]);
});

test("a Work holds only what differs, and what an override mounts is a dependency", () => {
  const volumes = ["conf", "outside"].map((name) => ({ name, configMap: { name } }));
  const overriders = { ...TAG, ...setting("/spec/template/spec/volumes", volumes) };
  const { a, b } = rendered(bundle("shop", "app", [conf, web]), override("shop", "b", inB(overriders, [WEB])));
  expect(b.manifests[1].spec.template.spec).toMatchObject({ containers: [{ image: "web:2" }], volumes });
  expect(b.spec.workload.content.edits.map(({ ordinal }: Json) => ordinal)).toEqual([1, 1]);
  expect(b.dependencies.filter((each: string) => !a.dependencies.includes(each))).toEqual(["ConfigMap/shop/outside"]);
});

test("variables are replaced only where the Bundle asks for it, also in a Secret's data", () => {
  const encoded = (text: string): string => Buffer.from(text).toString("base64");
  const holding = (name: string): Json[] => [
    configMap("", "conf", { name }),
    { apiVersion: "v1", kind: "Secret", metadata: { name: "key" }, data: { name: encoded(name) } },
  ];
  const app = bundle("shop", "app", holding(variable("name")));
  expect(rendered(app).a.manifests).toEqual(holding(variable("name")));
  const { a, b } = rendered(substituting(app));
  expect([a.manifests, b.manifests]).toEqual([holding("a"), holding("b")]);
});

test.each([
  { says: "Deployment shop/web", overriders: setting("/metadata/name", "other") },
  { says: "Deployment shop/web", overriders: setting("/metadata/namespace", "kube-system") },
  { says: "Deployment shop/web", overriders: setting("/spec/absent/field", 1) },
  { says: "a Work holds at most", overriders: setting("/spec/note", "x".repeat(MAX_EDITS_BYTES)) },
])("an override of $overriders.plaintext.0.path blocks its cluster alone", ({ says, overriders }) => {
  const { a, b } = rendered(bundle("shop", "app", [conf, web]), override("shop", "b", inB(overriders, [WEB])));
  expect([a.manifests, b.blocked]).toEqual([[conf, web], expect.stringContaining(says)]);
});

test("a variable without a value names the object", () => {
  const { a } = rendered(substituting(bundle("shop", "app", [configMap("", "conf", { at: variable("region") })])));
  expect(a).toMatchObject({ reason: "VariableMissing", blocked: expect.stringMatching(/shop\/conf.*cluster\.region/) });
});

test("2,000 manifests that each get a label and a variable are within the budget", () => {
  const maps = Array.from({ length: 2_000 }, (_, index) => configMap("", `c${index}`, { in: variable("name") }));
  const { b } = rendered(substituting(bundle("shop", "app", maps)), override("shop", "label", inB(LABEL)));
  expect(b.blocked).toBeUndefined();
  expect(b.manifests.at(-1)).toMatchObject({ metadata: { labels: { seen: "yes" } }, data: { in: "b" } });
});
