import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { configMap, deployment, onClusters, policyFor } from "../../support/manifests.ts";
import { metricOf } from "../../support/programs.ts";
import type { Json } from "../../support/server.ts";
import type { TestFleet } from "../../support/test-fleet.ts";
import { eventReasons, pin, report, rolloutPolicy, towline } from "./rig.ts";

const EVERY_MAP = [{ apiVersion: "v1", kind: "ConfigMap" }];

export function holdTests(fleet: TestFleet) {
  const held = () => metricOf(fleet.fleet.hubs[0] ?? { probeUrl: "" }, "towline_held_withdrawals");
  const countIn = async (number: number, ns: string) => (await fleet.member(number).list("ConfigMap", ns)).length;

  async function placeMaps(count: number, terms: Json) {
    const ns = await fleet.namespace();
    const maps = Array.from({ length: count }, (_, at) => configMap(ns, `map-${at}`));
    const policy = policyFor(maps[0], { resourceSelectors: EVERY_MAP, ...terms });
    await fleet.hub.create(policy, ...maps);
    return { ns, maps, policy, isKept: await pin(fleet.member(2), ...maps) };
  }

  /** A kubeconfig for a service account that has one of the stock roles in the namespace. */
  async function kubeconfigFor(ns: string, role: string) {
    const { hub } = fleet;
    await hub.kubectl(["create", "serviceaccount", role, "-n", ns]);
    await hub.kubectl([
      "create",
      "rolebinding",
      role,
      "-n",
      ns,
      `--clusterrole=${role}`,
      `--serviceaccount=${ns}:${role}`,
    ]);
    const config = JSON.parse(await hub.kubectl(["config", "view", "--raw", "--flatten", "-o", "json"]));
    config.users[0].user = { token: (await hub.kubectl(["create", "token", role, "-n", ns])).trim() };
    const file = join(fleet.dir, `${ns}-${role}.kubeconfig`);
    writeFileSync(file, JSON.stringify(config));
    return file;
  }

  test("by a misspelt cluster name is held, shown, repaired, kept across a restart, and undone", async () => {
    const { hub } = fleet;
    const { ns, policy, isKept } = await placeMaps(25, onClusters("member1", "member2"));
    const misspelt = { ...policy, spec: { ...policy.spec, ...onClusters("member1", "membr2") } };
    const file = join(fleet.dir, "misspelt.json");
    writeFileSync(file, JSON.stringify(misspelt));
    const diff = await towline(fleet, "diff", "-f", file);
    expect(diff.stdout.match(/member2, ConfigMap \S+: held: it would stay until/g)).toHaveLength(25);

    await hub.patch("PropagationPolicy", `${ns}/policy`, { spec: misspelt.spec });
    await expect.poll(held).toBe(25);
    await hub.untilCondition("ResourceBinding", `${ns}/map-3-configmap`, { type: "WithdrawalHeld", status: "True" });
    await expect
      .poll(() => eventReasons(hub, ns, "policy"))
      .toEqual(expect.arrayContaining(["UnknownCluster", "WithdrawalHeld"]));
    const explained = await fleet.fleet.towline(["explain", "cm/map-3", "-n", ns]);
    expect(explained).toContain("member2  held until someone runs towline confirm");
    expect(explained).toContain("No cluster has joined under the name membr2.");
    expect(await fleet.fleet.towline(["status", "cm/map-3", "-n", ns])).toContain("member2  held until");

    await fleet.fleet.hubs[0]?.restart({ signal: "SIGKILL", flags: ["--withdrawal-limit", "100"] });
    await fleet.member(2).patch("ConfigMap", `${ns}/map-3`, { data: { key: "drifted" } });
    await fleet.member(2).until("ConfigMap", `${ns}/map-3`, { data: { key: "value" } });
    await expect.poll(() => fleet.fleet.isReady("member2")).toBe(true);
    await fleet.settled();
    expect(await held()).toBe(25);
    await fleet.fleet.hubs[0]?.restart();

    await hub.patch("PropagationPolicy", `${ns}/policy`, { spec: policy.spec });
    await expect.poll(held).toBe(0);
    await fleet.settled();
    await isKept();
  });

  test("goes once someone who may edit its cause confirms it, and no more than they named", async () => {
    const { ns } = await placeMaps(21, onClusters("member1", "member2"));
    await fleet.hub.patch("PropagationPolicy", `${ns}/policy`, { spec: onClusters("member1") });
    await expect.poll(held).toBe(21);
    const confirm = (...args: string[]) => towline(fleet, "confirm", "-n", ns, ...args);

    expect(await confirm()).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`delete ConfigMap ${ns}/map-20 in member2`),
    });
    expect(await confirm("--all")).toMatchObject({ code: 1, stderr: expect.stringContaining("--yes") });
    expect(await confirm("cm/mpa-1", "--yes")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("nothing is held for"),
    });
    const byViewer = await confirm("--all", "--yes", "--kubeconfig", await kubeconfigFor(ns, "view"));
    expect(byViewer).toMatchObject({ code: 1, stderr: expect.stringContaining("may not update propagationpolicies") });
    expect(await countIn(2, ns)).toBe(21);

    expect(await confirm("cm/map-1", "cm/map-2", "--yes")).toMatchObject({ code: 0 });
    await expect.poll(() => countIn(2, ns)).toBe(19);
    await fleet.settled();
    expect(await held()).toBe(19);
    expect(await confirm("pp/policy", "--yes", "--kubeconfig", await kubeconfigFor(ns, "edit"))).toMatchObject({
      code: 0,
    });
    await expect.poll(() => countIn(2, ns)).toBe(0);
  });

  test("is counted across policies when a cluster's label changes, and a small one goes by itself", async () => {
    const label = (value: string | null) =>
      fleet.hub.patch("Cluster", "member2", { metadata: { labels: { tier: value } } });
    await label("gold");
    await fleet.hub.patch("Cluster", "member1", { metadata: { labels: { tier: "gold" } } });
    const gold = { placement: { clusterAffinity: { labelSelector: { matchLabels: { tier: "gold" } } } } };
    const [first, second] = [await placeMaps(11, gold), await placeMaps(10, gold)];
    await label("glod");
    await expect.poll(held).toBe(21);
    await label("gold");
    await expect.poll(held).toBe(0);
    for (const { isKept } of [first, second]) await isKept();

    await fleet.hub.delete("ConfigMap", `${first.ns}/map-0`);
    await expect.poll(() => countIn(2, first.ns)).toBe(10);
    await label(null);
    for (const { ns } of [first, second]) await expect.poll(() => countIn(2, ns)).toBe(0);
  });

  test("by a deleted Namespace is held after the Namespace has gone", async () => {
    const { ns, isKept } = await placeMaps(11, onClusters("member1", "member2"));
    await fleet.hub.delete("Namespace", ns);
    await fleet.hub.untilGone("Namespace", ns);
    await expect.poll(held).toBe(22);
    await fleet.member(3).until("Namespace", ns, { status: { phase: "Terminating" } });
    await isKept();
    expect(await towline(fleet, "confirm", `namespace/${ns}`, "--yes")).toMatchObject({ code: 0 });
    await fleet.member(2).until("Namespace", ns, { status: { phase: "Terminating" } });
    expect(await countIn(2, ns)).toBe(0);
  });

  test.each(["confirmed", "edited"])(
    "by a deleted RolloutPolicy keeps each cluster's revision until it is %s",
    async (how) => {
      const ns = await fleet.namespace();
      const [web, key] = [deployment(ns, "web"), `${ns}/web`];
      const image = (tag: string) => ({ spec: { template: { spec: { containers: [{ name: "web", image: tag }] } } } });
      await fleet.hub.create(rolloutPolicy(web), web, policyFor(web, onClusters("member1", "member2")));
      for (const number of [1, 2]) await report(fleet, number, key);
      await fleet.hub.patch("Deployment", key, image("web:bad"));
      await fleet.member(1).until("Deployment", key, image("web:bad"));
      await report(fleet, 1, key, false);

      await fleet.hub.delete("RolloutPolicy", `${ns}/staged`);
      await fleet.hub.untilCondition("ResourceBinding", `${key}-deployment`, {
        type: "RolledOut",
        reason: "PolicyGone",
      });
      await fleet.hub.patch("Deployment", key, { spec: { replicas: 3 } });
      expect(await fleet.member(2).until("Deployment", key, { spec: { replicas: 3 } })).toMatchObject(image("web:1"));

      if (how === "edited") await fleet.hub.patch("Deployment", key, image("web:2"));
      else
        expect(await fleet.fleet.towline(["confirm", "deploy/web", "-n", ns, "--yes"])).toContain(
          `roll out Deployment ${key} everywhere`,
        );
      await fleet.member(2).until("Deployment", key, image(how === "edited" ? "web:2" : "web:bad"));
    },
  );
}
