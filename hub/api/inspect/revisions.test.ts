import { expect, test } from "vitest";
import { cluster, mounting } from "../../../test/support/hub-objects.ts";
import { bundle, configMap, deployment, onClusters, override, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import type { Json } from "../../../test/support/server.ts";
import { compareRevisions, type Viewer } from "./revisions.ts";

const ADMIN: Viewer = { seesCluster: () => true, mayGet: async () => true };
const NOBODY: Viewer = { seesCluster: () => false, mayGet: async () => false };
const WEB = deployment("shop", "web");

const stagesFor = ({ apiVersion, kind, metadata }: Json): Json => ({
  apiVersion: "towline.dev/v1alpha1",
  kind: "RolloutPolicy",
  metadata: { namespace: "shop", name: "staged" },
  spec: { resourceSelectors: [{ apiVersion, kind, name: metadata.name }], stages: [{ name: "all" }] },
});

/** Revision 1 is made of `first`, and revision 2 after `edits`. The workload comes first. */
function revised(first: Json[], edits: Json[]) {
  const [object] = first;
  const placed = policyFor(object, { ...onClusters("a", "b"), propagateDeps: true });
  const hub = new MemoryHub(...first, placed, stagesFor(object));
  const settle = (objects: Json[]): void => {
    hub.apply(...objects).settle();
    // It does not plan Secrets by itself.
    for (const each of objects) if (each.kind === "Secret") hub.reconcile(each);
    hub.settle();
  };
  settle(first);
  settle(edits);
  return (viewer = ADMIN, from = 1, to = 2) => compareRevisions(hub, hub.template(object), { from, to }, viewer);
}

const summary = ({ changes }: Json) =>
  changes.map(({ ref, added, removed }: Json) => `${added ? "+" : removed ? "-" : ""}${ref.kind} ${ref.name}`);

const secret = (password: string): Json => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { namespace: "shop", name: "key" },
  data: { password },
});

test("an edit of the template shows, and a change of its replica count does not", async () => {
  const compare = revised([WEB], [deployment("shop", "web", 7, "web:2")]);
  const { changes } = await compare(NOBODY);
  expect(summary({ changes })).toEqual(["Deployment web"]);
  expect(changes[0].beforeJson).toContain("web:1");
  expect(JSON.parse(changes[0].afterJson)).toEqual(JSON.parse(changes[0].beforeJson.replace("web:1", "web:2")));
  expect((await compare(ADMIN, 2, 2)).changes).toEqual([]);
  await expect(compare(ADMIN, 1, 9)).rejects.toThrow("the hub keeps no revision 9 of Deployment shop/web");
});

const own = { apiVersion: "apps/v1", kind: "Deployment" };
test.each([
  ["Deployments alone", [own], ADMIN, ""],
  ["Deployments alone, to one who may not read it", [own], NOBODY, "You may not read it."],
  [
    "Secrets too",
    [own, { apiVersion: "v1", kind: "Secret" }],
    ADMIN,
    "It can select Secrets, and may hold their values.",
  ],
  [
    "Bundles too",
    [own, { apiVersion: "towline.dev/v1alpha1", kind: "Bundle" }],
    ADMIN,
    "It can select Secrets, and may hold their values.",
  ],
  ["everything", undefined, ADMIN, "It can select Secrets, and may hold their values."],
])("a new override of %s", async (_, resourceSelectors, viewer, withheld) => {
  const overriders = { annotationsOverrider: [{ operator: "add", value: { word: "sesame" } }] };
  const answer = await revised(
    [WEB],
    [override("shop", "mark", { resourceSelectors, overrideRules: [{ overriders }] })],
  )(viewer);
  expect(summary(answer)).toEqual(["+OverridePolicy mark"]);
  expect(answer.changes[0].withheld).toBe(withheld);
  expect(JSON.stringify(answer).includes("sesame")).toBe(withheld === "");
});

test("a change of configuration shows to whoever may read it", async () => {
  const conf = (mode: string) => configMap("shop", "conf", { mode });
  const compare = revised([mounting("web", conf("slow")), conf("slow")], [conf("fast")]);
  const answer = await compare();
  expect(summary(answer)).toEqual(["ConfigMap conf"]);
  expect(answer.changes[0]).toMatchObject({
    beforeJson: expect.stringContaining("slow"),
    afterJson: expect.stringContaining("fast"),
  });
  expect(JSON.stringify(await compare(NOBODY))).not.toMatch(/slow|fast/);
});

test("configuration that got its first version after the first revision is added only if it is newly used", async () => {
  const [conf, extra] = [configMap("shop", "conf"), configMap("shop", "extra")];
  const web = mounting("web", conf);
  const hub = new MemoryHub(
    web,
    conf,
    extra,
    policyFor(web, { ...onClusters("a"), propagateDeps: true }),
    stagesFor(web),
  );
  // The edit comes before the workload is planned a second time.
  hub.reconcile(web).reconcile(conf);
  hub.apply(mounting("web", conf, extra)).settle();
  const compare = async (from: number, to: number) =>
    summary(await compareRevisions(hub, hub.template(web), { from, to }, ADMIN));
  expect(await compare(1, 2)).toEqual(["Deployment web", "+ConfigMap extra"]);
  expect(await compare(2, 1)).toEqual(["Deployment web", "-ConfigMap extra"]);
});

test("a Secret is named, without its values, as a workload, as configuration and in a Bundle", async () => {
  const [old, fresh] = [secret("c2VzYW1l"), secret("b3Blbg==")];
  const user = deployment("shop", "web");
  user.spec.template.spec.volumes = [{ name: "key", secret: { secretName: "key" } }];
  const clusters = ["a", "b"].map((name) => cluster(name));
  for (const { status } of clusters) {
    status.apiEnablements = [status.apiEnablements[0], { groupVersion: "v1", resources: [{ kind: "Secret" }] }];
  }
  const inBundle = (key: Json) => ({
    ...bundle("shop", "app", [key]),
    metadata: {
      namespace: "shop",
      name: "app",
      annotations: {
        "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify({ spec: { manifests: [key] } }),
      },
    },
  });
  for (const [first, edit] of [
    [[old], fresh],
    [[user, old], fresh],
    [[inBundle(old)], inBundle(fresh)],
  ]) {
    const answer = await revised([...first, ...clusters], [edit])();
    expect(summary(answer)).toEqual(["Secret key"]);
    expect(answer.changes[0].afterJson).toContain('"password":"***"');
    expect(JSON.stringify(answer)).not.toMatch(/c2VzYW1l|b3Blbg/);
  }
});

test("of a Bundle, only the objects that differ are given, and at most 50", async () => {
  const app = (...manifests: Json[]) => bundle("shop", "app", manifests);
  const first = app(configMap("", "same"), configMap("", "old"), deployment("", "web"));
  const second = app(configMap("", "same"), deployment("", "web", 3), configMap("", "new"));
  expect(summary(await revised([first], [second])())).toEqual(["Deployment web", "+ConfigMap new", "-ConfigMap old"]);

  const many = Array.from({ length: 60 }, (_, at) => configMap("", `page-${at}`));
  const { changes, omitted } = await revised([first], [app(...first.spec.manifests, ...many)])();
  expect([changes.length, omitted]).toEqual([50, 10]);
});

test("a label that a variable reads shows to whoever sees that cluster", async () => {
  // biome-ignore lint/suspicious/noTemplateCurlyInString: it is a cluster variable
  const web = deployment("shop", "web", 2, "web:${cluster.labels.tag:-1}");
  web.metadata.annotations = { "towline.dev/substitute": "true" };
  const compare = revised([web], [cluster("b", { labels: { tag: "2" } })]);
  expect(summary(await compare())).toEqual(["Cluster b"]);
  expect(await compare(NOBODY)).toMatchObject({ changes: [], omitted: 0 });
});
