import { expect, test } from "vitest";
import { configMap, onClusters, policyFor } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import { custom, customization, installKinds, t, towline } from "./rig.ts";

/** Each function fails, on its second line, for an object whose `spec.fail` names it. */
const script = (name: string, parameters: string, body: string) =>
  `function ${name}(${parameters})\n if o.spec.fail == "${name}" then error("asked to") end\n ${body}\nend`;

const SCRIPTS = {
  dependencyInterpretation: script(
    "GetDependencies",
    "o",
    'return {{apiVersion = "v1", kind = "ConfigMap", labelSelector = {matchLabels = {app = o.metadata.name}}}}',
  ),
  retention: script("Retain", "o, live", "o.spec.size = live.spec.size return o"),
  healthInterpretation: script("InterpretHealth", "o", "return true"),
  statusAggregation: script("AggregateStatus", "o, items", "o.status = {seen = true} return o"),
};

export function answers() {
  test("a script brings by labels and retains, and each failure is told where it happens", async () => {
    const [namespace] = await Promise.all([t.namespace(), installKinds("Moody")]);
    await t.hub.create(customization("Moody", SCRIPTS));
    await expect
      .poll(async () => (await t.hub.get("ResourceInterpreterCustomization", "moody")).status?.conditions)
      .toContainEqual(expect.objectContaining({ type: "Ready", status: "True" }));
    const labelled = (name: string): Json => {
      const object = configMap(namespace, name);
      return { ...object, metadata: { ...object.metadata, labels: { app: "web" } } };
    };
    const [web, key, member] = [custom("Moody", namespace, "web", { size: 1 }), `${namespace}/web`, t.member(1)];
    await t.hub.create(labelled("early"), web, policyFor(web, { propagateDeps: true, ...onClusters("member1") }));
    await Promise.all([member.until("Moody", key), member.until("ConfigMap", `${namespace}/early`)]);
    await t.hub.create(labelled("late"));
    await member.until("ConfigMap", `${namespace}/late`);

    const conditions = async () => (await t.hub.get("ResourceBinding", `${key}-moody`)).status?.conditions;
    const failIn = async (name: string, type: string) => {
      await t.hub.patch("Moody", key, { spec: { fail: name } });
      const message = expect.stringContaining(`${name}, line 2`);
      await expect.poll(conditions).toContainEqual(expect.objectContaining({ type, status: "False", message }));
    };
    await member.patch("Moody", key, { spec: { size: 7 } });
    await failIn("GetDependencies", "Scheduled");
    await failIn("Retain", "FullyApplied");
    expect((await member.get("Moody", key)).spec).toEqual({ size: 7 });
    await failIn("AggregateStatus", "StatusSummed");

    await t.hub.patch("Moody", key, { spec: { fail: "InterpretHealth" } });
    const health = async () => (await t.hub.get("ResourceBinding", `${key}-moody`)).status.aggregatedStatus[0];
    await expect.poll(health).toMatchObject({ applied: true, health: "Unknown" });
    expect((await member.get("Moody", key)).spec).toEqual({ size: 7, fail: "InterpretHealth" });
    const { stdout } = await towline("explain", "moody/web", "-n", namespace);
    expect(stdout).toContain("ResourceInterpreterCustomization moody: dependencies, retained fields, health");
    expect(stdout).toContain("InterpretHealth, line 2");

    await t.hub.patch("ConfigMap", `${namespace}/late`, { metadata: { labels: null } });
    await expect.poll(() => member.get("ConfigMap", `${namespace}/late`)).toBeUndefined();
    expect(await member.get("ConfigMap", `${namespace}/early`)).toBeDefined();
  });

  test("diff and promote follow a label selector", async () => {
    const [namespace] = await Promise.all([t.namespace(), installKinds("Picky")]);
    await t.hub.create(customization("Picky", { dependencyInterpretation: SCRIPTS.dependencyInterpretation }));
    await expect
      .poll(async () => (await t.hub.get("ResourceInterpreterCustomization", "picky")).status?.conditions)
      .toContainEqual(expect.objectContaining({ type: "Ready", status: "True" }));
    const labelled = (app: string): Json => {
      const object = configMap(namespace, `for-${app}`);
      return { ...object, metadata: { ...object.metadata, labels: { app } } };
    };
    await t.member(1).until("Namespace", namespace);
    await t.hub.create(labelled("new"), labelled("other"));
    await t.member(1).create(custom("Picky", namespace, "old", {}), labelled("old"), labelled("stranger"));

    const fresh = custom("Picky", namespace, "new", {});
    const [diff, promoted] = await Promise.all([
      towline("diff", "-f", t.fileOf(fresh, policyFor(fresh, { propagateDeps: true, ...onClusters("member1") }))),
      towline("promote", "picky/old", "-n", namespace, "--cluster", "member1", "--dependencies"),
    ]);
    const named = ({ stdout }: Json) => [...new Set(stdout.match(/for-\w+/g))];
    expect([named(diff), named(promoted)], diff.stderr + promoted.stderr).toEqual([["for-new"], ["for-old"]]);
  });
}
