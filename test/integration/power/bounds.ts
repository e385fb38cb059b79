import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { configMap, onClusters, override, policyFor } from "../../support/manifests.ts";
import { runToEnd } from "../../support/programs.ts";
import type { Json } from "../../support/server.ts";
import type { TestFleet } from "../../support/test-fleet.ts";

const times = <T>(count: number, make: (n: number) => T) => Array.from({ length: count }, (_, n) => make(n));

export function bounds(t: TestFleet) {
  async function diff(...objects: Json[]) {
    const file = join(t.dir, "bounds.yaml");
    writeFileSync(file, objects.map((each) => JSON.stringify(each)).join("\n---\n"));
    const { programs, hub } = t.fleet.plane;
    const { stdout, stderr } = await runToEnd(programs, "towline", { kubeconfig: hub.kubeconfig }, "diff", "-f", file);
    return stdout + stderr;
  }

  /**
   * A namespace whose ConfigMaps all go to member1, and a check that an edit of one of them still arrives. They wait
   * for the override `edits`, since the hub may see a ConfigMap before an override that was written first.
   */
  async function withBystander() {
    const ns = await t.namespace();
    const bystander = configMap(ns, "bystander");
    const resourceSelectors = [{ apiVersion: "v1", kind: "ConfigMap" }];
    const terms = { resourceSelectors, dependentOverrides: ["edits"], ...onClusters("member1") };
    await t.hub.create(bystander, policyFor(bystander, terms));
    const stillDelivers = async () => {
      await t.hub.patch("ConfigMap", `${ns}/bystander`, { data: { key: "edited" } });
      await t.member(1).until("ConfigMap", `${ns}/bystander`, { data: { key: "edited" } });
    };
    return { ns, stillDelivers };
  }

  const editing = (ns: string, operations: Json[]) =>
    override(ns, "edits", {
      resourceSelectors: [{ apiVersion: "v1", kind: "ConfigMap", name: "settings" }],
      overrideRules: operations.map((each) => ({
        overriders: { fieldOverrider: [{ fieldPath: "/data/file", yaml: [each] }] },
      })),
    });

  test("a small YAML file whose merge keys double 32 times fails alone, also in a diff", async () => {
    const { ns, stillDelivers } = await withBystander();
    const file = `a0: &a0 {x: 1}\n${times(32, (n) => `a${n + 1}: &a${n + 1} {<<: [*a${n}, *a${n}]}\n`).join("")}`;
    const objects = [
      editing(ns, [{ subPath: "/a32/absent", operator: "add", value: 1 }]),
      configMap(ns, "settings", { file }),
    ];
    const cause = "its aliases stand for more than 5 million values";
    expect(await diff(...objects)).toContain(cause);

    await t.hub.create(...objects);
    const failed = { reason: "OverrideFailed", message: expect.stringContaining(cause) };
    await t.hub.untilCondition("ResourceBinding", `${ns}/settings-configmap`, failed);
    await stillDelivers();
    expect(await t.member(1).get("ConfigMap", `${ns}/settings`)).toBeUndefined();
  });

  test("100 edits of a 300 KB YAML file arrive, and so does an unrelated edit", async () => {
    const { ns, stillDelivers } = await withBystander();
    const settings = (port: (n: number) => number) =>
      times(5_200, (n) => `svc${n}:\n  host: h${n}.example.com\n  port: ${port(n)} # tcp\n`).join("");
    const operations = times(100, (n) => ({ subPath: `/svc${n}/port`, operator: "replace", value: n }));
    await t.hub.create(editing(ns, operations), configMap(ns, "settings", { file: settings(() => 8080) }));
    await stillDelivers();
    const { data } = await t.member(1).until("ConfigMap", `${ns}/settings`);
    expect(data.file).toBe(settings((n) => (n < 100 ? n : 8080)));
  });

  test("a Secret's previous value stays in the member whose admission policy quotes it", async () => {
    const ns = await t.namespace();
    const member = t.member(1);
    const key = `${ns}/key`;
    const secret = (password: string) => ({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { namespace: ns, name: "key" },
      data: { password: btoa(password) },
    });
    await t.hub.create(secret("previous-value"), policyFor(secret(""), onClusters("member1")));
    await member.until("Secret", key);

    const apiVersion = "admissionregistration.k8s.io/v1";
    const metadata = { name: ns };
    const matchConstraints = {
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": ns } },
      resourceRules: [
        { apiGroups: [""], apiVersions: ["v1"], operations: ["UPDATE", "DELETE"], resources: ["secrets"] },
      ],
    };
    const messageExpression = "'it was ' + oldObject.data.password + ' or ' + oldObject.data.password.lowerAscii()";
    const validations = [{ expression: "false", messageExpression }];
    await member.create(
      { apiVersion, kind: "ValidatingAdmissionPolicy", metadata, spec: { matchConstraints, validations } },
      {
        apiVersion,
        kind: "ValidatingAdmissionPolicyBinding",
        metadata,
        spec: { policyName: ns, validationActions: ["Deny"] },
      },
    );
    onTestFinished(() => member.delete("ValidatingAdmissionPolicyBinding", ns));
    const quoted = btoa("previous-value");
    await expect.poll(() => member.patch("Secret", key, {}).then(() => "", String)).toContain(quoted);

    const who = `ValidatingAdmissionPolicy '${ns}' with binding '${ns}' denied request: [hidden]`;
    const told = [await diff(secret("next-value"))];
    expect(told[0]).toContain(who);
    const hubSays = async () => {
      const works = await t.hub.list("Work", "karmada-es-member1");
      const bindings = await t.hub.list("ResourceBinding", ns);
      const events = await t.hub.list("Event");
      told.push(JSON.stringify([works.map(({ status }) => status), bindings, events]));
      return {
        work: works.find((each) => each.spec.workload.manifests[0].metadata.namespace === ns)?.status,
        binding: JSON.stringify(bindings),
        events: JSON.stringify(events),
      };
    };

    await t.hub.patch("Secret", key, { data: secret("next-value").data });
    await expect
      .poll(hubSays)
      .toMatchObject({ binding: expect.stringContaining(who), events: expect.stringContaining(who) });
    await t.hub.delete("Secret", key);
    const refused = expect.objectContaining({ reason: "DeleteFailed", message: expect.stringContaining(who) });
    await expect.poll(hubSays).toMatchObject({ work: { conditions: expect.arrayContaining([refused]) } });

    const logs = [...t.fleet.hubs, ...t.fleet.agents.values()].map((each) => each.log()).join();
    expect(logs).toContain(who);
    expect([...told, logs].join().toLowerCase()).not.toContain(quoted.toLowerCase());
  });
}
