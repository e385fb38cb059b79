// Calls from the hub to an agent: pods' logs, also through the relay between replicas.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { status } from "@grpc/grpc-js";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { bundleCommand } from "../../../hack/fleet/command-lines.ts";
import type { Question } from "../../../proto/towline/v1/agent.ts";
import { JOIN_VALUES, render } from "../../support/charts.ts";
import { startLogKubelet } from "../../support/log-kubelet.ts";
import { configMap, deployment, policyFor } from "../../support/manifests.ts";
import { runToEnd } from "../../support/programs.ts";
import type { Json, Server } from "../../support/server.ts";
import type { TestFleet } from "../../support/test-fleet.ts";
import { agentCalls } from "./agent-calls.ts";

const labels = { app: "web" };
const controlledBy = ({ apiVersion, kind, metadata: { name, uid } }: Json, controller = true) => [
  { apiVersion, kind, name, uid, controller },
];
const linesOf = (text: string) => text.split("\n").filter(Boolean).sort();

export function logs(t: TestFleet) {
  const { asReplica, relay, addWork } = agentCalls(t);
  let namespace: string;
  let kubelet: Awaited<ReturnType<typeof startLogKubelet>>;
  /** The ReplicaSet of the delivered Deployment in member1. */
  let ours: Json;

  const addReplicaSet = (member: Server, name: string, ownerReferences: Json) =>
    member.create({
      ...deployment(namespace, "web"),
      kind: "ReplicaSet",
      metadata: { namespace, name, ownerReferences },
    });
  const addPod = (member: Server, name: string, ownerReferences?: Json) =>
    kubelet.addPod(member, { namespace, name, labels, ownerReferences });
  const towline = (args: string[], kubeconfig = t.hub.cluster.kubeconfig) =>
    runToEnd(t.fleet.plane.programs, "towline", { kubeconfig, namespace }, "logs", ...args);

  /** A kubeconfig for a ServiceAccount that holds one of the stock roles in the namespace. */
  async function kubeconfigFor(role: string) {
    const metadata = { namespace, name: role };
    const path = await t.hub.path("ServiceAccount", `${namespace}/${role}`);
    await t.hub.create(
      { apiVersion: "v1", kind: "ServiceAccount", metadata },
      {
        kind: "RoleBinding",
        metadata,
        roleRef: { kind: "ClusterRole", name: role },
        subjects: [{ kind: "ServiceAccount", ...metadata }],
      },
    );
    const { token } = (await t.hub.cluster.api.create<Json>(`${path}/token`, { spec: {} })).status;
    const config = JSON.parse(readFileSync(t.hub.cluster.kubeconfig, "utf8"));
    config.users[0].user = { token };
    const file = join(t.dir, `logs-${role}.kubeconfig`);
    writeFileSync(file, JSON.stringify(config));
    return file;
  }

  beforeEach(async () => {
    namespace = await t.namespace();
  });

  /** Delivers the Deployment `web`, and gives it a pod in each member and some lookalikes in member1. */
  async function deliverWeb() {
    kubelet = await startLogKubelet([t.member(1), t.member(2)]);
    onTestFinished(async () => {
      await kubelet.stop();
      await t.hub.delete("Deployment", `${namespace}/web`);
      await t.hub.delete("PropagationPolicy", `${namespace}/policy`);
      await t.hub.untilGone("ResourceBinding", `${namespace}/web-deployment`);
      for (const number of [1, 2]) await t.member(number).delete("Pod", `${namespace}/`);
    });
    const web = deployment(namespace, "web");
    await t.hub.create(web, policyFor(web));
    await t.hub.untilCondition("ResourceBinding", `${namespace}/web-deployment`, {
      type: "FullyApplied",
      status: "True",
    });
    for (const number of [2, 1]) {
      const member = t.member(number);
      ours = await addReplicaSet(member, "web-rs", controlledBy(await member.get("Deployment", `${namespace}/web`)));
      await addPod(member, `web-${number}`, controlledBy(ours));
    }

    // All of these have the Deployment's labels.
    const member = t.member(1);
    const namesake = (owner: Json) => controlledBy({ ...owner, metadata: { ...owner.metadata, uid: "another" } });
    await addPod(member, "no-owner");
    await addPod(member, "not-controlled", controlledBy(ours, false));
    await addPod(member, "of-a-namesake", namesake(ours));
    await addPod(member, "of-another-set", controlledBy(await addReplicaSet(member, "other", namesake(web))));
  }

  test("an editor reads the pods that the workload controls, and no others; a viewer reads none", async () => {
    await deliverWeb();
    const [editor, viewer] = await Promise.all([kubeconfigFor("edit"), kubeconfigFor("view")]);
    const [all, narrowed, denied, elsewhere] = await Promise.all([
      towline(["deploy/web"], editor),
      towline(["deploy", "web", "--cluster=member2", "-c", "proxy", "--tail=5", "--since=2m"]),
      towline(["deploy/web"], viewer),
      towline(["deploy/web", "--cluster=mars"]),
    ]);
    expect({ ...all, stdout: linesOf(all.stdout) }).toEqual({
      code: 0,
      stdout: ["[member1/web-1] web", "[member2/web-2] web"],
      stderr: "",
    });
    expect(narrowed.stdout).toBe("[member2/web-2] proxy tailLines=5 sinceSeconds=120\n");
    expect(denied).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringMatching(/denied.*resourcebindings.*\/log/),
    });
    expect(elsewhere.stderr).toContain('is not placed in "mars", only in member1, member2');

    // The other shapes of descent, asked of the agent itself.
    const member = t.member(1);
    const { spec } = deployment(namespace, "web");
    const template = { spec: { ...spec.template.spec, restartPolicy: "Never" } };
    const metadata = { namespace, name: "other" };
    const kinds = [
      { apiVersion: "apps/v1", kind: "StatefulSet", metadata, spec },
      {
        apiVersion: "batch/v1",
        kind: "CronJob",
        metadata,
        spec: { schedule: "@daily", jobTemplate: { spec: { template } } },
      },
      { apiVersion: "v1", kind: "Pod", metadata, spec: template.spec },
      configMap(namespace, "other"),
    ];
    await addWork("kinds", kinds);
    const ownerReferences = controlledBy(await member.get("CronJob", `${namespace}/other`));
    const job = await member.create({ kind: "Job", metadata: { ...metadata, ownerReferences }, spec: { template } });
    await addPod(member, "of-the-job", controlledBy(job));
    await addPod(member, "of-the-set", controlledBy(await member.get("StatefulSet", `${namespace}/other`)));
    const replica = await asReplica();
    const ask = async (kind: string) => {
      const value = { workName: "kinds", identity: `${kind}/${namespace}/other`, follow: false, container: "" };
      const responses = await relay(t.fleet.hubs[0]?.address ?? "", replica, { kind: { $case: "logs", value } });
      return responses.map(({ answer, error }) => error || answer.kind.value.error || answer.kind.value.pod);
    };
    expect(await Promise.all(["StatefulSet.apps", "CronJob.batch", "Pod", "ConfigMap", "Job.batch"].map(ask))).toEqual([
      ["of-the-set"],
      ["of-the-job"],
      ["container web has not started (Pending)"],
      [expect.stringContaining("has no logs")],
      ["it is not applied in this cluster"],
    ]);
  });

  test.each([true, false])("the agent's chart with logs.enabled=%s", async (enabled) => {
    const { pod, text } = await render("agent", { ...JOIN_VALUES, logs: { enabled } });
    expect(pod("Deployment").containers[0].args.includes("--no-logs")).toBe(!enabled);
    expect(text.includes("pods/log")).toBe(enabled);
  });

  test("a replica without the stream follows new pods and restarts; a member can say no", async () => {
    await deliverWeb();
    const agent = t.fleet.agents.get("member2");
    const [second] = await Promise.all([t.fleet.startHub(), agent?.restart({ flags: ["--no-logs"] })]);
    onTestFinished(async () => {
      t.fleet.hubs.pop();
      await Promise.all([second.stop(), agent?.restart()]);
    });
    const flags = ["--kubeconfig", t.hub.cluster.kubeconfig, "-n", namespace, "--hub", second.address];
    const [node, ...args] = bundleCommand(t.fleet.plane.programs, "towline", [
      "logs",
      "deploy/web",
      "-f",
      "--tail=1",
      ...flags,
    ]);
    const child = spawn(node, args);
    onTestFinished(() => void child.kill("SIGKILL"));
    let [stdout, stderr] = ["", ""];
    child.stdout.on("data", (text) => (stdout += text));
    child.stderr.on("data", (text) => (stderr += text));
    await expect.poll(() => stdout).toBe("[member1/web-1] web tailLines=1\n");
    await expect.poll(() => stderr).toMatch(/^towline: member2: logs are turned off in this cluster/);

    // Many times what a call may have in flight. While nobody reads it, Works and their statuses still flow.
    child.stdout.pause();
    const chatter = Array.from({ length: 20_000 }, (_, count) => `${count} ${"x".repeat(100)}\n`);
    stdout = "";
    kubelet.followed.get("web-1")?.end(`${chatter.join("")}last \u001b[2Jwords`);
    await t.hub.patch("Deployment", `${namespace}/web`, { spec: { replicas: 3 } });
    await t.member(1).until("Deployment", `${namespace}/web`, { spec: { replicas: 3 } });
    await t.member(1).patch("Deployment", `${namespace}/web`, { status: { replicas: 3 } }, "status");
    await t.hub.until("Deployment", `${namespace}/web`, { status: { replicas: 3 } });
    child.stdout.resume();
    await kubelet.run(t.member(1), await t.member(1).get("Pod", `${namespace}/web-1`), "test://2");
    await expect.poll(() => stdout.slice(-20)).toBe("[member1/web-1] web\n");
    const expected = [...chatter, "last \uFFFD[2Jwords\n", "web\n"].map((line) => `[member1/web-1] ${line}`);
    expect(stdout === expected.join(""), "every line, once and in order").toBe(true);

    stdout = "";
    await addPod(t.member(1), "late-stranger");
    await addPod(t.member(1), "web-3", controlledBy(ours));
    await expect.poll(() => stdout).toBe("[member1/web-3] web\n");
    child.kill("SIGINT");
    await once(child, "exit");
    await expect.poll(() => [...kubelet.followed.keys()]).toEqual([]);

    // The relay makes one hop, and opens to no agent or user.
    const question: Question = { kind: { $case: "dryRun", value: { workName: "", specJson: "{}", overwrite: false } } };
    expect(await relay(second.address, await asReplica(), question)).toEqual([{ error: "the agent is not connected" }]);
    const { data } = await t.member(1).get("Secret", "towline-agent/towline-agent-credentials");
    for (const tls of [{}, { certificate: atob(data["tls.crt"]), key: atob(data["tls.key"]) }, t.hub.admin]) {
      await expect(relay(second.address, tls, question)).rejects.toMatchObject({ code: status.UNAUTHENTICATED });
    }
  });
}
