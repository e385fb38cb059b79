import { expect, test } from "vitest";
import { configMap, crd } from "../../support/manifests.ts";
import { core, member, rig } from "./rig.ts";

const CRD = "CustomResourceDefinition";
const foo = (namespace, name, manifests) => ({
  ...core("Foo", namespace, name, { spec: { manifests } }),
  apiVersion: "toolkit.firefly.io/v1alpha1",
});
const custom = (kind, namespace, name) => ({ ...core(kind, namespace, name), apiVersion: "example.test/v1" });

function answered({ metadata: { namespace, name, generation } }, expected = { status: "True" }) {
  const condition = { type: "Applied", observedGeneration: generation, ...expected };
  return rig.hub.untilCondition("Foo", `${namespace}/${name}`, condition);
}

const change = async (key, manifests, expected) =>
  answered(await rig.hub.patch("Foo", key, { spec: { manifests } }), expected);
const reasonsIn = async (namespace) => (await rig.hub.list("Event", namespace)).map(({ reason }) => reason);

async function worksOf(key, cluster = "member1") {
  const works = await rig.hub.list("Work", `karmada-es-${cluster}`);
  return works.filter(({ metadata }) => metadata.annotations?.["towline.dev/foo"] === key);
}

export function describeFoo() {
  test("each manifest gets a Work; reordering and typos change nothing, and removal cleans up", async () => {
    const ns = await rig.namespace();
    const name = "n".repeat(253);
    const key = `${ns}/${name}`;
    const [a, b, c] = ["a", "b", "c"].map((each) => configMap(ns, each));
    const { status } = await answered(await rig.hub.create(foo(ns, name, [a, b])));
    expect(status).toMatchObject({ appliedClusters: 1, clusters: [{ name: "member1", applied: true }] });
    const works = await worksOf(key);
    expect(works.map(({ metadata }) => metadata.annotations)).toMatchObject(
      [a, b].map(() => ({ "towline.dev/foo": key })),
    );
    await change(key, [b, a]);
    expect(await worksOf(key)).toEqual(works);

    const message = expect.stringMatching(/^manifest 0: apiVersion is missing.*manifest 2: .* is listed already$/);
    await change(key, [{ ...a, apiVersion: undefined }, b, b, c], { reason: "InvalidManifest", message });
    await member().until("ConfigMap", `${ns}/c`);
    await change(key, [{ ...a, kind: "ConfigMpa" }, b], { reason: "ApplyFailed" });
    await member().untilGone("ConfigMap", `${ns}/c`);
    await change(key, [a, b]);
    await expect.poll(() => worksOf(key)).toEqual(works);

    await rig.settled();
    const { resourceVersion } = (await rig.hub.get("Foo", key)).metadata;
    const before = await rig.hub.writes();
    await rig.hub.patch("Foo", key, { metadata: { resourceVersion, labels: { touched: "yes" } } });
    await rig.settled();
    const after = await rig.hub.writes();
    expect([after.works, after["foos/status"]]).toEqual([before.works, before["foos/status"]]);

    await rig.hub.delete("Foo", key);
    await expect.poll(() => member().list("ConfigMap", ns)).toEqual([]);
  });

  test("the hub's copy of a CRD is written only by its owner, and deleted only if it has no objects", async () => {
    const ns = await rig.namespace();
    const key = `${ns}/kinds`;
    const theirs = await rig.hub.create(crd("Anvil"));
    const [anvil, bolt, cog] = ["Anvil", "Bolt", "Cog"].map((kind) => crd(kind));
    await answered(await rig.hub.create(foo(ns, "kinds", [custom("Bolt", ns, "one"), anvil, bolt, cog])));
    await rig.hub.untilCondition("Foo", key, { type: "CRDsInstalled", status: "False", reason: "CRDConflict" });
    await member().until("Bolt", `${ns}/one`);

    const renamed = { ...cog, spec: { ...cog.spec, names: { ...cog.spec.names, shortNames: ["cg"] } } };
    await change(key, [anvil, bolt, renamed]);
    await rig.hub.until(CRD, "cogs.example.test", { spec: { names: { shortNames: ["cg"] } } });
    await rig.hub.create(custom("Cog", ns, "template"));

    await rig.hub.delete("Foo", key);
    await rig.hub.untilGone("Foo", key);
    await rig.hub.untilGone(CRD, "bolts.example.test");
    expect(await rig.hub.get("Cog", `${ns}/template`)).toBeDefined();
    expect((await rig.hub.get(CRD, "cogs.example.test")).metadata.annotations).toBeUndefined();
    const { uid, generation, annotations } = (await rig.hub.get(CRD, "anvils.example.test")).metadata;
    expect([uid, generation, annotations]).toEqual([theirs.metadata.uid, 1, undefined]);
    await expect.poll(() => reasonsIn(ns)).toEqual(expect.arrayContaining(["CRDConflict", "CRDReleased"]));
  });

  test("a later cluster gets the Works too, and deleting the Foo waits for no agent", async () => {
    const ns = await rig.namespace();
    const key = `${ns}/late`;
    const created = await answered(await rig.hub.create(foo(ns, "late", [configMap(ns, "a")])));
    const spec = { syncMode: "Pull", registrationId: "silent" };
    await rig.hub.create({
      ...core("Cluster", undefined, "silent", { spec }),
      apiVersion: "cluster.karmada.io/v1alpha1",
    });
    await answered(created, { reason: "Pending", message: "Waiting for silent." });
    await expect.poll(() => worksOf(key, "silent")).toHaveLength(1);

    await rig.hub.delete("Foo", key);
    await rig.hub.untilGone("Foo", key);
    expect(await worksOf(key, "silent")).toMatchObject([{ metadata: { deletionTimestamp: expect.any(String) } }]);
  });
}
