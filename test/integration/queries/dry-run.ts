import { expect, test } from "vitest";
import type { Question } from "../../../proto/towline/v1/agent.ts";
import { configMap, deployment } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import type { TestFleet } from "../../support/test-fleet.ts";
import { agentCalls } from "./agent-calls.ts";

export function dryRuns(t: TestFleet) {
  const { asReplica, relay, addWork } = agentCalls(t);

  test("a dry run gives the member's verdict, shows no Secret's value, and writes nothing", async () => {
    const namespace = await t.namespace();
    const member = t.member(1);
    const replica = await asReplica();
    const dryRun = async (manifest: Json, { workName = "rehearsed", overwrite = false } = {}) => {
      const specJson = JSON.stringify({ workload: { manifests: [manifest] } });
      const question: Question = { kind: { $case: "dryRun", value: { workName, specJson, overwrite } } };
      const [{ answer, error }] = await relay(t.fleet.hubs[0]?.address ?? "", replica, question);
      expect(error).toBe("");
      const { beforeJson, afterJson, refusal } = answer.kind.value;
      return { before: beforeJson && JSON.parse(beforeJson), after: afterJson && JSON.parse(afterJson), refusal };
    };
    const secret = (stringData: Json) => ({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { namespace, name: "key" },
      stringData,
    });
    const scaled = deployment(namespace, "scaled", 2);
    scaled.metadata.labels = { "resourcetemplate.karmada.io/retain-replicas": "true" };
    await addWork("rehearsed", [secret({ same: "kept", changed: "first" }), scaled]);
    await member.patch("Deployment", `${namespace}/scaled`, { spec: { replicas: 7 } }, "scale");
    const hard = { "count/services": "0" };
    await member.create(configMap(namespace, "theirs"), {
      kind: "ResourceQuota",
      metadata: { namespace, name: "none" },
      spec: { hard },
    });
    await member.patch("ResourceQuota", `${namespace}/none`, { status: { hard, used: hard } }, "status");
    const stored = () => Promise.all(["Secret", "ConfigMap", "Deployment"].map((kind) => member.list(kind, namespace)));
    // The agent may still be answering the change of scale.
    await t.settled();
    const untouched = await stored();

    const same = await dryRun(secret({ same: "kept", changed: "first" }));
    expect(same).toEqual({ before: same.after, after: expect.objectContaining({ kind: "Secret" }), refusal: "" });
    expect(await dryRun(secret({ same: "kept", changed: "second" }))).toMatchObject({
      before: { data: { same: "***", changed: "*** (before)" } },
      after: { data: { same: "***", changed: "*** (after)" } },
    });
    const { refusal } = await dryRun({ ...secret({}), data: { key: ["hush-hush"] } });
    expect([refusal.length > 0, refusal.includes("hush")]).toEqual([true, false]);

    scaled.spec.template.spec.containers[0].image = "web:2";
    expect((await dryRun(scaled)).after.spec).toMatchObject({ replicas: 7, template: scaled.spec.template });
    expect(await dryRun(scaled, { workName: "other" })).toMatchObject({ refusal: "it belongs to Work rehearsed" });
    const theirs = configMap(namespace, "theirs", { key: "ours" });
    expect(await dryRun(theirs)).toEqual({ before: "", after: "", refusal: expect.stringContaining("is not ours") });
    expect(await dryRun(theirs, { overwrite: true })).toEqual({
      before: configMap(namespace, "theirs"),
      after: theirs,
      refusal: "",
    });

    const widget = { apiVersion: "unknown.example.test/v1", kind: "Widget", metadata: { name: "one" } };
    for (const fresh of [configMap(namespace, "new"), configMap("not-there", "new"), widget]) {
      expect(await dryRun(fresh)).toEqual({ before: "", after: fresh, refusal: "" });
    }
    const service = {
      apiVersion: "v1",
      kind: "Service",
      metadata: { namespace, name: "web" },
      spec: { ports: [{ port: 80 }] },
    };
    expect((await dryRun(service)).refusal).toContain("exceeded quota");
    expect(await stored()).toEqual(untouched);
  });
}
