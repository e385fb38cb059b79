import { expect, test } from "vitest";
import { clusterPolicyFor, configMap, crd, onClusters, policyFor } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import type { TestFleet } from "../../support/test-fleet.ts";
import { CLAIM, claim, keyOf, mounting, pin, retained, secret, towline, untilDeleted } from "./rig.ts";

export function holderTests(fleet: TestFleet) {
  test("stays where it holds someone else's object, is ours again when wanted, and outlasts a prune", async () => {
    const { hub } = fleet;
    const ns = await fleet.namespace();
    const theirs = claim(ns, "theirs");
    const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: ns } };
    await fleet.member(1).create(theirs);
    // What Kubernetes makes by itself, and garbage, count for nothing.
    const garbage = configMap(ns, "garbage");
    garbage.metadata.ownerReferences = [{ apiVersion: "apps/v1", kind: "Deployment", name: "gone", uid: "gone" }];
    await fleet.member(2).create(configMap(ns, "kube-root-ca.crt"), garbage);
    const isKept = await pin(fleet.member(1), namespace, theirs);

    const deleteOnHub = async () => {
      await hub.delete("Namespace", ns);
      await expect.poll(() => retained(fleet, "-n", ns)).toEqual([`member1 Namespace/${ns}`]);
    };
    await deleteOnHub();
    await fleet.member(2).until("Namespace", ns, { status: { phase: "Terminating" } });
    expect(await fleet.fleet.towline(["get", "retained", "-A"])).toContain(
      `it holds ${CLAIM} ${ns}/theirs, which is not Towline's`,
    );
    await isKept();

    await hub.create(namespace);
    await expect.poll(() => retained(fleet, "-n", ns)).toEqual([]);
    await deleteOnHub();
    expect(await towline(fleet, "prune", "-n", ns, "--yes")).toMatchObject({ code: 0 });
    await expect.poll(() => retained(fleet, "-n", ns)).toEqual([]);
    await isKept();
  });

  test("stays with a member's own resource when the CRD's policy drops that cluster", async () => {
    const definition = crd("Gadget");
    const theirs = {
      apiVersion: "example.test/v1",
      kind: "Gadget",
      metadata: { namespace: "default", name: "theirs" },
    };
    await fleet.hub.create(
      definition,
      clusterPolicyFor(definition, onClusters("member1", "member2", "member3"), "gadgets"),
    );
    await fleet.member(2).create(theirs);
    await fleet.member(3).until(definition.kind, keyOf(definition));
    const isKept = await pin(fleet.member(2), definition, theirs);

    await fleet.hub.patch("ClusterPropagationPolicy", "gadgets", { spec: onClusters("member1") });
    await fleet.member(3).untilGone(definition.kind, keyOf(definition));
    await expect
      .poll(() => retained(fleet, "-A", "--cluster", "member2"))
      .toContain("member2 CustomResourceDefinition/gadgets.example.test");
    await isKept();
  });

  test("that is deleted on the hub retains its claims and its Foos' claims, until they are pruned", async () => {
    const ns = await fleet.namespace();
    const [data, ofFoo, scratch] = [
      claim(ns, "data"),
      claim(ns, "of-foo"),
      claim(ns, "scratch", { "towline.dev/retain": "False" }),
    ];
    const web = mounting(ns, "web", data, scratch);
    const foo = {
      apiVersion: "toolkit.firefly.io/v1alpha1",
      kind: "Foo",
      metadata: { namespace: ns, name: "foo" },
      spec: { manifests: [ofFoo] },
    };
    await fleet.hub.create(data, scratch, web, foo, policyFor(web, { propagateDeps: true, ...onClusters("member1") }));
    const member = fleet.member(1);
    await pin(member, web, scratch);
    const isKept = await pin(member, data, ofFoo);

    await fleet.hub.delete("Namespace", ns);
    await expect
      .poll(() => retained(fleet, "-n", ns, "--cluster", "member1"), { timeout: 60_000 })
      .toEqual([`member1 Namespace/${ns}`, `member1 ${CLAIM}/data`, `member1 ${CLAIM}/of-foo`]);
    await isKept();
    expect(await member.get("Deployment", `${ns}/web`)).toBeUndefined();
    await untilDeleted(member, scratch);

    expect(await towline(fleet, "prune", "-n", ns)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining(`${CLAIM} ${ns}/data`),
    });
    await isKept();
    expect(await towline(fleet, "prune", "-n", ns, "--yes")).toMatchObject({ code: 0 });
    await member.until("Namespace", ns, { status: { phase: "Terminating" } });
    await expect.poll(() => retained(fleet, "-n", ns)).toEqual([]);
  });

  test('takes its claims along where the Namespace says retain: "false"', async () => {
    const ns = await fleet.namespace();
    const data = claim(ns, "data");
    await fleet.hub.create(data, policyFor(data, onClusters("member1")));
    await pin(fleet.member(1), data);
    await fleet.hub.patch("Namespace", ns, { metadata: { annotations: { "towline.dev/retain": "false" } } });
    await fleet.hub.delete("Namespace", ns);
    await fleet.member(1).until("Namespace", ns, { status: { phase: "Terminating" } });
    await untilDeleted(fleet.member(1), data);
  });

  test("that is deleted on the hub retains the resources that ask for it", async () => {
    const ns = await fleet.namespace();
    const definition = crd("Database");
    const resource = (name: string, annotations?: Json) => ({
      apiVersion: "example.test/v1",
      kind: "Database",
      metadata: { namespace: ns, name, annotations },
    });
    const [orders, cache] = [resource("orders", { "towline.dev/retain": "true" }), resource("cache")];
    await fleet.member(1).create(definition);
    const everyDatabase = {
      resourceSelectors: [{ apiVersion: "example.test/v1", kind: "Database" }],
      ...onClusters("member1"),
    };
    await fleet.hub.create(definition, orders, cache, policyFor(orders, everyDatabase));
    await pin(fleet.member(1), cache);
    const isKept = await pin(fleet.member(1), orders);

    await fleet.hub.delete(definition.kind, keyOf(definition));
    await fleet.member(1).untilGone("Database", `${ns}/cache`);
    await expect.poll(() => retained(fleet, "-n", ns)).toEqual(["member1 Database/orders"]);
    await isKept();
  });

  test("is listed again, with all that is retained in it, after the agent has lost its store", async () => {
    const ns = await fleet.namespace();
    const [member, agent] = [fleet.member(1), fleet.fleet.agents.get("member1")];
    const [data, keys] = [claim(ns, "data"), secret(ns, "keys")];
    keys.metadata.annotations = { "towline.dev/retain": "true" };
    for (const each of [data, keys])
      await fleet.hub.create(each, policyFor(each, onClusters("member1"), each.metadata.name));
    const isKept = await pin(member, data, keys);
    await fleet.hub.delete("Namespace", ns);
    const all = [`member1 Namespace/${ns}`, `member1 ${CLAIM}/data`, "member1 Secret/keys"];
    await expect.poll(() => retained(fleet, "-A")).toEqual(expect.arrayContaining(all));
    const before = await retained(fleet, "-A");

    await agent?.stop();
    await member.kubectl(["delete", "secrets", "-n", "towline-agent", "-l", "towline.dev/store"]);
    await agent?.start();
    // The Cluster's status may still be from before the restart, whereas a prune asks the agent.
    const offered = async () => (await towline(fleet, "prune", "secret/keys", "-n", ns, "--dry-run")).stdout;
    await expect.poll(offered).toContain(`Secret ${ns}/keys`);
    await expect.poll(() => retained(fleet, "-A")).toEqual(before);
    await isKept();
    expect(await towline(fleet, "prune", "secret/keys", "-n", ns, "--yes")).toMatchObject({ code: 0 });
    await untilDeleted(member, keys);
  });
}
