// One workload kind, described once by a rule and once by scripts, goes through all that a Deployment does.
import { expect, test } from "vitest";
import { byWeights, configMap, onClusters, policyFor } from "../../support/manifests.ts";
import { metricOf } from "../../support/programs.ts";
import type { Json } from "../../support/server.ts";
import { custom, customization, installKinds, t, towline } from "./rig.ts";

const SCRIPTS = {
  replicaResource: "function GetReplicas(object) return object.spec.size, nil end",
  replicaRevision: "function ReviseReplica(object, size) object.spec.size = size return object end",
  dependencyInterpretation: `function GetDependencies(object)
    local name = object.spec.pod.spec.volumes[1].configMap.name
    return {{apiVersion = "v1", kind = "ConfigMap", namespace = object.metadata.namespace, name = name}}
  end`,
  healthInterpretation: `function InterpretHealth(object)
    local status = object.status or {}
    return status.seen == object.metadata.generation and status.up == object.spec.size
  end`,
  statusAggregation: `function AggregateStatus(object, items)
    object.status = {up = 0}
    for _, item in ipairs(items or {}) do object.status.up = object.status.up + ((item.status or {}).up or 0) end
    return object
  end`,
};

function rule(kind: string, spec: Json = {}): Json {
  return {
    apiVersion: "towline.dev/v1alpha1",
    kind: "KindRule",
    metadata: { name: kind.toLowerCase() },
    spec: {
      target: { group: "example.test", kind },
      replicas: ".spec.size",
      pods: [{ template: ".spec.pod" }],
      counters: [".status.up"],
      health: { observedGeneration: ".status.seen", healthy: "status.up == spec.size" },
      ...spec,
    },
  };
}

const podOf = (image: string) => ({
  spec: { containers: [{ name: "main", image }], volumes: [{ name: "conf", configMap: { name: "conf" } }] },
});
const workload = (kind: string, ns: string) => custom(kind, ns, "web", { size: 3, pod: podOf("v1") });
const DIVIDED = { ...byWeights({ member1: 1, member2: 2 }), propagateDeps: true };
const ready = (status: string, reason: string) => ({ type: "Ready", status, reason });

let installing: Promise<void> | undefined;

/** A new namespace. The kinds of all the cases are installed together, since a member takes a while to report one. */
async function namespace() {
  installing ??= installKinds("Herd", "Flock", "Swarm", "Pack");
  const [name] = await Promise.all([t.namespace(), installing]);
  return name;
}

export function lifecycle() {
  test.each([
    { by: "rule", kind: "Herd", definition: rule("Herd") },
    { by: "script", kind: "Flock", definition: customization("Flock", SCRIPTS) },
  ])("it is divided, watched, staged and rolled back by a $by", async ({ kind, definition }) => {
    const ns = await namespace();
    const [web, key, bound] = [workload(kind, ns), `${ns}/web`, `${ns}/web-${kind.toLowerCase()}`];
    const has = (member: number, image: string) =>
      t.member(member).until(kind, key, { spec: { size: member, pod: podOf(image) } });
    async function runs(member: number, image: string, up = member) {
      const { metadata } = await has(member, image);
      await t.member(member).patch(kind, key, { status: { seen: metadata.generation, up } }, "status");
    }
    const release = (image: string) => t.hub.patch(kind, key, { spec: { pod: podOf(image) } });
    const rollout = (status: Json) => t.hub.until("WorkloadRollout", bound, { status });
    const stages = [{ name: "canary", clusters: { clusterNames: ["member1"] } }, { name: "rest" }];
    const staging = { ...policyFor(web, { stages }), apiVersion: "towline.dev/v1alpha1", kind: "RolloutPolicy" };

    await t.hub.create(definition);
    await t.hub.untilCondition(definition.kind, definition.metadata.name, ready("True", "Compiled"));
    await t.hub.create(staging, policyFor(web, DIVIDED), configMap(ns, "conf"), web);
    await Promise.all([runs(1, "v1"), runs(2, "v1"), t.member(2).until("ConfigMap", `${ns}/conf`)]);
    await t.hub.until(kind, key, { status: { up: 3 } });
    const aggregatedStatus = [{ health: "Healthy" }, { health: "Healthy" }];
    await t.hub.until("ResourceBinding", bound, { status: { aggregatedStatus } });

    // The second stage waits until the canary is healthy by the kind's own measure.
    await release("v2");
    await runs(1, "v2", 0);
    await t.hub.until(kind, key, { status: { up: 2 } });
    await rollout({ phase: "Progressing", stage: "canary" });
    await has(2, "v1");
    await Promise.all([runs(1, "v2"), runs(2, "v2")]);
    await rollout({ phase: "Complete", revision: 2 });

    await release("v3");
    await runs(1, "v3", 0);
    await t.hub.patch("RolloutPolicy", `${ns}/policy`, { spec: { progressDeadlineSeconds: 1, onFailure: "Rollback" } });
    await rollout({ phase: "RolledBack" });
    await Promise.all([has(1, "v2"), has(2, "v2")]);
  });

  test("a mistake shows on its rule or script, and neither that nor a deletion changes a copy", async () => {
    const ns = await namespace();
    const [web, key, bound] = [workload("Swarm", ns), `${ns}/web`, `${ns}/web-swarm`];
    const SCRIPT = "ResourceInterpreterCustomization";
    const copies = async () => {
      const read = [1, 2].flatMap((n) => [t.member(n).get("Swarm", key), t.member(n).get("ConfigMap", `${ns}/conf`)]);
      return (await Promise.all(read)).map((each) => each?.metadata.resourceVersion);
    };
    await t.hub.create(rule("Swarm"), rule("Swram"));
    await t.hub.untilCondition("KindRule", "swarm", ready("True", "Compiled"));
    await t.hub.untilCondition("KindRule", "swram", ready("False", "KindNotServed"));
    await t.hub.create(policyFor(web, DIVIDED), configMap(ns, "conf"), web);
    await expect.poll(copies).not.toContain(undefined);
    const before = await copies();

    const broken = customization("Swarm", { replicaResource: "function GetReplicas(object)\n  return +\nend" });
    await t.hub.create(broken);
    const message = expect.stringContaining("line 2");
    await t.hub.untilCondition(SCRIPT, "swarm", { ...ready("False", "Invalid"), message });
    await t.hub.untilCondition("KindRule", "swarm", { type: "Shadowed", status: "True" });
    await t.hub.untilCondition("ResourceBinding", bound, { status: "False", message });
    expect(await metricOf(t.fleet.hubs[0], `towline_kind_definitions{kind="${SCRIPT}",valid="false"}`)).toBe(1);
    const offline = await towline("interpret", "-f", t.fileOf(web), "--rules", t.fileOf(rule("Swarm"), broken));
    expect(offline).toMatchObject({ code: 1, stderr: message, stdout: expect.stringContaining("name: conf") });

    await t.hub.delete(SCRIPT, "swarm");
    await t.hub.untilCondition("ResourceBinding", bound, { type: "Scheduled", status: "True" });
    await t.hub.delete("KindRule", "swarm");
    await t.hub.untilCondition("ResourceBinding", bound, { type: "Scheduled", reason: "RulesGone" });
    await t.settled();
    expect(await copies()).toEqual(before);

    await t.hub.patch("ResourceBinding", bound, { metadata: { annotations: { "towline.dev/judged-by": null } } });
    await t.member(1).until("Swarm", key, { spec: { size: 3 } });
  });

  test("an agent follows an edit of a script, and repairs by it after a restart with the hub away", async () => {
    const ns = await namespace();
    const [web, key, member] = [
      custom("Pack", ns, "web", { leader: "none", colour: "grey" }),
      `${ns}/web`,
      t.member(1),
    ];
    const retention =
      "function Retain(desired, observed) desired.spec.leader = observed.spec.leader return desired end";
    const judging = (verdict: boolean) => `function InterpretHealth(object) return ${verdict} end`;
    const shows = (health: unknown) =>
      t.hub.until("ResourceBinding", `${key}-pack`, { status: { aggregatedStatus: [{ health }] } });
    const scripts = customization("Pack", { retention, healthInterpretation: judging(true) });
    await t.hub.create(scripts, policyFor(web, onClusters("member1")), web);
    await shows("Healthy");
    const { spec } = customization("Pack", { healthInterpretation: judging(false) });
    await t.hub.patch(scripts.kind, "pack", { spec });
    await shows("Progressing");

    const stored = async (number: number) => {
      const secrets = await t.member(number).list("Secret", "towline-agent");
      return secrets.flatMap(({ data }) => Object.values<string>(data ?? {}).map(atob)).join();
    };
    await expect.poll(() => stored(1)).toContain("return false");
    expect(await stored(2)).not.toContain("Retain");

    const [hub, agent] = [t.fleet.hubs[0], t.fleet.agents.get("member1")];
    await Promise.all([hub.stop(), agent.stop("SIGKILL")]);
    try {
      await member.patch("Pack", key, { spec: { leader: "alpha", colour: "pink" } });
      await agent.start({ wait: false });
      await member.until("Pack", key, { spec: { leader: "alpha", colour: "grey" } });
    } finally {
      await hub.start();
      await agent.restart();
    }
  });
}
