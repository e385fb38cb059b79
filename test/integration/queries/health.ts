import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { helm } from "../../support/charts.ts";
import {
  clusterPolicyFor,
  configMap,
  crd,
  deployment,
  deploymentStatus,
  onClusters,
  override,
  policyFor,
} from "../../support/manifests.ts";
import { launch, runToEnd } from "../../support/programs.ts";
import type { Json } from "../../support/server.ts";
import type { TestFleet } from "../../support/test-fleet.ts";

const APPLIED = (value: string | null) => ({ metadata: { annotations: { "towline.dev/health": value } } });

/** These members run no controllers, so the tests write what those would report. */
export function health(t: TestFleet) {
  const run = (namespace: string, line: string) =>
    runToEnd(
      t.fleet.plane.programs,
      "towline",
      { kubeconfig: t.hub.cluster.kubeconfig, namespace },
      ...line.split(" "),
    );
  const untilHealth = (binding: string, health: string) =>
    t.hub.until("ResourceBinding", binding, { status: { aggregatedStatus: [{ applied: true, health }] } });

  test("a custom resource is healthy on evidence, or where it or its CRD says that none will come", async () => {
    const ns = await t.namespace();
    const definition = crd("Canary");
    const canary = { apiVersion: "example.test/v1", kind: "Canary", metadata: { namespace: ns, name: "web" } };
    await t.hub.create(clusterPolicyFor(definition, onClusters("member1"), "canaries"), definition);
    await t.hub.create(policyFor(canary, onClusters("member1")), canary);
    const [key, binding] = [`${ns}/web`, `${ns}/web-canary`];
    const report = (status: Json) => t.member(1).patch("Canary", key, { status }, "status");

    await untilHealth(binding, "Progressing");
    const waited = await run(ns, "status canary/web --timeout 1s");
    expect(waited).toMatchObject({
      code: 2,
      stdout: expect.stringMatching(/Progressing.*towline.dev\/health=Applied/),
    });
    for (const [kind, name, value] of [
      ["Canary", key, "Applied"],
      ["CustomResourceDefinition", definition.metadata.name, "applied"],
    ]) {
      await t.hub.patch(kind, name, APPLIED(value));
      await untilHealth(binding, "Healthy");
      await t.hub.patch(kind, name, APPLIED(null));
      await untilHealth(binding, "Progressing");
    }

    const conditions = [
      { type: "Healthy", status: "False" },
      { type: "Available", status: "True" },
    ];
    await report({ observedGeneration: "1", phase: "Degraded", conditions });
    await untilHealth(binding, "Unhealthy");
    await report({ phase: "Healthy", conditions: conditions.slice(1) });
    await untilHealth(binding, "Healthy");
    await t.hub.patch("Canary", key, { spec: { image: "web:2" } });
    await untilHealth(binding, "Progressing");
    await report({ observedGeneration: "2" });
    await t.hub.until("Canary", key, { status: { observedGeneration: "2" } });
    expect(await run(ns, "status canary/web --wait")).toMatchObject({ code: 0 });
  });

  test("status --wait waits for a Job to complete, and fails when it fails", async () => {
    const ns = await t.namespace();
    const template = { spec: { restartPolicy: "Never", containers: [{ name: "run", image: "run:1" }] } };
    for (const name of ["good", "bad"]) {
      const job = { apiVersion: "batch/v1", kind: "Job", metadata: { namespace: ns, name }, spec: { template } };
      await t.hub.create(policyFor(job, onClusters("member1"), name), job);
      await untilHealth(`${ns}/${name}-job`, "Progressing");
    }
    const report = (name: string, status: Json) => t.member(1).patch("Job", `${ns}/${name}`, { status }, "status");
    const said = (...types: string[]) => types.map((type) => ({ type, status: "True", message: "so it went" }));
    const startTime = "2026-01-01T00:00:00Z";

    expect(await run(ns, "status job/good --timeout 1s")).toMatchObject({ code: 2 });
    await report("good", { startTime, active: 1, ready: 1 });
    await untilHealth(`${ns}/good-job`, "Healthy");
    expect(await run(ns, "status job/good --timeout 1s")).toMatchObject({ code: 2 });
    const conditions = said(...(await t.member(1).completionTypes()));
    await report("good", { active: 0, ready: 0, succeeded: 1, completionTime: startTime, conditions });
    const complete = expect.stringMatching(/Healthy {2}1\/1 ready$/m);
    expect(await run(ns, "status job/good --wait")).toMatchObject({ code: 0, stdout: complete });

    await report("bad", { startTime, failed: 1, conditions: said("FailureTarget", "Failed") });
    const stderr = expect.stringContaining("it failed in member1: so it went");
    expect(await run(ns, "status job/bad --wait")).toMatchObject({ code: 4, stderr });
  });

  test("status --wait judges a Job that expires at once by how it ended", async () => {
    const ns = await t.namespace();
    const template = { spec: { restartPolicy: "Never", containers: [{ name: "run", image: "run:1" }] } };
    const spec = { template, ttlSecondsAfterFinished: 0 };
    const job = { apiVersion: "batch/v1", kind: "Job", metadata: { namespace: ns, name: "brief" }, spec };
    await t.hub.create(policyFor(job, onClusters("member1")), job);
    await untilHealth(`${ns}/brief-job`, "Progressing");
    const flags = { kubeconfig: t.hub.cluster.kubeconfig, namespace: ns };
    const waiting = launch(t.fleet.plane.programs, "towline", flags, "status", "job/brief", "--wait");
    await expect.poll(() => waiting.output.stdout).toContain("yet to complete");
    // It sleeps through the whole of the Job's end.
    waiting.child.kill("SIGSTOP");
    const startTime = "2026-01-01T00:00:00Z";
    const conditions = (await t.member(1).completionTypes()).map((type) => ({ type, status: "True" }));
    const status = { startTime, succeeded: 1, completionTime: startTime, conditions };
    await t.member(1).patch("Job", `${ns}/brief`, { status }, "status");
    await t.hub.untilGone("Job", `${ns}/brief`);
    await t.settled();
    waiting.child.kill("SIGCONT");
    expect(await waiting.ended).toMatchObject({ code: 0, stdout: expect.stringContaining("after its time to live") });
  });

  test("helm install --wait of a duplicated Deployment ends once both members are ready", async () => {
    const ns = await t.namespace();
    const [key, web, chart] = [`${ns}/web`, deployment(ns, "web"), join(t.dir, "chart")];
    mkdirSync(join(chart, "templates"), { recursive: true });
    writeFileSync(join(chart, "Chart.yaml"), JSON.stringify({ apiVersion: "v2", name: "web", version: "1.0.0" }));
    writeFileSync(join(chart, "templates/web.yaml"), stringify(web));
    await t.hub.create(policyFor(web, onClusters("member1", "member2")));
    const report = async (member: number, isReady: boolean) => {
      const { status } = deploymentStatus(await t.member(member).until("Deployment", key), isReady);
      const conditions = [
        { type: "Available", status: "True" },
        { type: "Progressing", status: "True", reason: "NewReplicaSetAvailable" },
      ];
      await t.member(member).patch("Deployment", key, { status: { ...status, conditions } }, "status");
    };

    let outcome = "waiting";
    const flags = ["--kubeconfig", t.hub.cluster.kubeconfig, "--namespace", ns, "--wait", "--timeout", "60s"];
    const installed = helm(["install", "web", chart, ...flags]).then(() => "installed", String);
    void installed.then((result) => (outcome = result));
    await report(1, true);
    await report(2, false);
    await t.hub.until("Deployment", key, { status: { observedGeneration: 1, replicas: 2, updatedReplicas: 2 } });
    await t.settled();
    expect(outcome).toBe("waiting");
    await report(2, true);
    expect(await installed).toBe("installed");

    // An override's rollout leaves the template at its first generation.
    const resourceSelectors = [{ apiVersion: "apps/v1", kind: "Deployment" }];
    const spec = { resourceSelectors, stages: [{ name: "all", approval: "Manual" }] };
    const metadata = { namespace: ns, name: "staged" };
    await t.hub.create({ apiVersion: "towline.dev/v1alpha1", kind: "RolloutPolicy", metadata, spec });
    const phase = (is: string) => t.hub.until("WorkloadRollout", `${key}-deployment`, { status: { phase: is } });
    await phase("Complete");
    const labelsOverrider = [{ operator: "add", value: { tier: "edge" } }];
    await t.hub.create(override(ns, "tier", { overrideRules: [{ overriders: { labelsOverrider } }] }));
    await phase("AwaitingApproval");
    await t.settled();
    const upgrade = (timeout: string) => helm(["upgrade", "web", chart, ...flags, "--timeout", timeout]);
    await expect(upgrade("2s")).rejects.toThrow(/not ready/);
    await run(ns, "rollout approve deploy/web");
    for (const member of [1, 2]) {
      await t.member(member).until("Deployment", key, { metadata: { labels: { tier: "edge" } } });
      await report(member, true);
    }
    await upgrade("60s");

    const rendered = await run(ns, `diff -f ${join(chart, "templates")}`);
    expect(rendered).toMatchObject({ code: 0, stdout: "" });

    const annotations = { "towline.dev/status-view": "Summed" };
    await t.hub.patch("PropagationPolicy", `${ns}/policy`, { metadata: { annotations } });
    await t.hub.until("Deployment", key, { status: { replicas: 4, availableReplicas: 4 } });
  });

  test("status waits for a whole app, and shows where a deleted template lingers", async () => {
    const ns = await t.namespace();
    const web = deployment(ns, "web");
    const objects = [web, configMap(ns, "conf")].flatMap((each) => [
      policyFor(each, onClusters("member1"), each.metadata.name),
      each,
    ]);
    const file = join(t.dir, "app.yaml");
    writeFileSync(file, objects.map((each) => stringify(each)).join("---\n"));
    await t.hub.create(configMap(ns, "local"), ...objects);
    // A wait that times out names the first workload that is not ready.
    await untilHealth(`${ns}/conf-configmap`, "Healthy");
    const waits = (timeout: string) =>
      Promise.all([`-f ${file}`, "--all", "-l app=web"].map((what) => run(ns, `status ${what} --timeout ${timeout}`)));

    const timedOut = { code: 2, stderr: expect.stringContaining(`timed out waiting for Deployment ${ns}/web`) };
    expect(await waits("1s")).toMatchObject([timedOut, timedOut, timedOut]);
    const status = deploymentStatus(await t.member(1).until("Deployment", `${ns}/web`));
    await t.member(1).patch("Deployment", `${ns}/web`, status, "status");
    const both = { code: 0, stdout: expect.stringContaining(`ConfigMap ${ns}/conf  Ready`) };
    expect(await waits("30s")).toMatchObject([both, both, { code: 0, stdout: expect.not.stringContaining("conf") }]);
    expect(await run(ns, "status -l app=none --wait")).toMatchObject({ code: 3 });
    expect(await run(ns, "status cm/conf --all")).toMatchObject({ code: 1 });

    const pause = (value: string | null) =>
      t
        .member(1)
        .patch("ConfigMap", `${ns}/conf`, { metadata: { annotations: { "towline.dev/pause-repair": value } } });
    await pause("true");
    await t.settled();
    await t.hub.delete("ConfigMap", `${ns}/conf`);
    const stdout = expect.stringMatching(/conf {2}Deleting\n.*member1.*pause/);
    await expect.poll(() => run(ns, "status cm/conf")).toMatchObject({ code: 3, stdout });
    await pause(null);
    await t.member(1).untilGone("ConfigMap", `${ns}/conf`);
  });

  test("a cluster stays Ready while its API server drains, and not once that has stopped", async () => {
    const { apiServer, api } = t.member(2).cluster;
    const untilReady = (status: string) => t.hub.untilCondition("Cluster", "member2", { type: "Ready", status });
    const answers = (path: string) => api.text("GET", path).then(Boolean, () => false);
    await apiServer.restart({ signal: "SIGKILL", flags: ["--shutdown-delay-duration=10m"] });
    const probes = async () => {
      const page = await api.text("GET", "/metrics/slis");
      const line = /^kubernetes_healthchecks_total\{name="shutdown",status="error",type="readyz"\} (\d+)/m;
      return Number(line.exec(page)?.[1] ?? 0);
    };
    await untilReady("True");

    apiServer.kill("SIGTERM");
    await expect.poll(() => answers("/readyz")).toBe(false);
    // Two misses in a row are a verdict, and the hub has heard of it by the third.
    await expect.poll(probes).toBeGreaterThanOrEqual((await probes()) + 3);
    const { status } = await t.hub.get("Cluster", "member2");
    expect(status.conditions).toContainEqual(expect.objectContaining({ type: "Ready", status: "True" }));

    await apiServer.stop("SIGKILL");
    await untilReady("False");
    await apiServer.start();
    await untilReady("True");
  }, 120_000);
}
