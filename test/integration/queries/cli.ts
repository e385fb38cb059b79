import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { bundleCommand } from "../../../hack/fleet/command-lines.ts";
import { shellWord } from "../../../kube/program/terminal.ts";
import { byWeights, configMap, deployment, onClusters, override, policyFor } from "../../support/manifests.ts";
import { launch, runToEnd } from "../../support/programs.ts";
import type { TestFleet } from "../../support/test-fleet.ts";

const ns = "cli";
const web = deployment(ns, "web", 3);
const failure = (code: number, message: string) => ({ code, stderr: expect.stringContaining(message) });

/** The tests build on each other, and the last one unjoins member2. */
export function cli(t: TestFleet) {
  const admin = () => ({ kubeconfig: t.hub.cluster.kubeconfig, namespace: ns });
  const viewerConfig = join(t.dir, "cli-viewer.kubeconfig");
  const run = (line: string) => runToEnd(t.fleet.plane.programs, "towline", admin(), ...line.split(" "));
  const asViewer = (line: string) =>
    runToEnd(t.fleet.plane.programs, "towline", { kubeconfig: viewerConfig, context: "viewer" }, ...line.split(" "));

  function start(line: string) {
    const started = launch(t.fleet.plane.programs, "towline", admin(), ...line.split(" "));
    onTestFinished(() => void started.child.kill("SIGKILL"));
    return { ...started, prints: (text: string | RegExp) => expect.poll(() => started.output.stdout).toMatch(text) };
  }

  async function out(line: string) {
    const { stdout, ...rest } = await run(line);
    expect(rest).toEqual({ code: 0, stderr: "" });
    return stdout;
  }

  /** These members run no controllers, so this reports for them. */
  async function rollOut(member: number, replicas: number) {
    const { metadata } = await t.member(member).until("Deployment", `${ns}/web`, { spec: { replicas } });
    const counts = { replicas, readyReplicas: replicas, updatedReplicas: replicas, availableReplicas: replicas };
    const status = { ...counts, observedGeneration: metadata.generation };
    await t.member(member).patch("Deployment", `${ns}/web`, { status }, "status");
  }

  async function prepare() {
    await t.hub.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: ns } });
    await t.hub.create(web, configMap(ns, "lonely"), {
      apiVersion: "v1",
      kind: "ServiceAccount",
      metadata: { namespace: ns, name: "viewer" },
    });
    await t.hub.kubectl([
      "-n",
      ns,
      "create",
      "rolebinding",
      "viewer",
      "--clusterrole=view",
      `--serviceaccount=${ns}:viewer`,
    ]);
    const token = (await t.hub.kubectl(["-n", ns, "create", "token", "viewer"])).trim();
    const config = JSON.parse(readFileSync(t.hub.cluster.kubeconfig, "utf8"));
    config.users.push({ name: "viewer", user: { token } });
    config.contexts.push({ name: "viewer", context: { cluster: "hub", user: "viewer", namespace: ns } });
    writeFileSync(viewerConfig, JSON.stringify(config));
  }

  test("status --wait and get -w begin before the binding, outlast the hub, and never trust an old status", async () => {
    await prepare();
    const watch = start("get workloads -w");
    const first = start("status deploy/web --wait");
    await first.prints("NotPlaced");
    const labelsOverrider = [{ operator: "add", value: { side: "one" } }];
    await t.hub.create(
      override(ns, "side", {
        overrideRules: [{ targetCluster: { clusterNames: ["member1"] }, overriders: { labelsOverrider } }],
      }),
      policyFor(web, byWeights({ member1: 2, member2: 1 })),
    );
    // An override that the hub sees after the policy makes a new generation, which an earlier report would not cover.
    await t.member(1).until("Deployment", `${ns}/web`, { metadata: { labels: { side: "one" } } });
    await rollOut(1, 2);
    await first.prints("member1:  Healthy  2/2 ready\n");
    await rollOut(2, 1);
    expect(await first.ended).toMatchObject({ code: 0, stderr: "" });
    await watch.prints(/web +Ready +Healthy +3\/3 +member1,member2/);

    // The hub returns to find its Lease taken, so the binding and its Works stay ready for the template as it was.
    const leaseTo = (holderIdentity: string) =>
      t.hub.patch("Lease", "towline-system/towline-hub", { spec: { holderIdentity, leaseDurationSeconds: 120 } });
    const [hub] = t.fleet.hubs;
    await hub?.stop("SIGTERM");
    await leaseTo("another replica");
    await t.hub.patch("Deployment", `${ns}/web`, { spec: { replicas: 6 } });
    const second = start("status deployment web --wait");
    await second.prints("Retrying: the hub is not available");
    await hub?.start();
    await second.prints("Pending  3/3 ready\n");
    await leaseTo("");
    await rollOut(1, 4);
    await second.prints("member1:  Healthy  4/4 ready\n");
    expect(second.child.exitCode).toBeNull();
    await rollOut(2, 2);
    expect(await second.ended).toMatchObject({ code: 0, stdout: expect.stringContaining("web  Ready  6/6 ready\n└─") });
    await watch.prints(/web +Ready +Healthy +6\/6/);
    watch.child.kill("SIGINT");
    expect(await watch.ended).toMatchObject(failure(130, "Reconnecting"));
    expect(watch.output.stdout.match(/NAME/g)).toHaveLength(1);
  });

  test("get and explain answer in every format", async () => {
    const metadata = { namespace: ns, name: "web" };
    const service = { apiVersion: "v1", kind: "Service", metadata, spec: { ports: [{ port: 80 }] } };
    const exported = { apiVersion: "multicluster.x-k8s.io/v1beta1", kind: "ServiceExport", metadata };
    expect(await run("get services")).toEqual({
      code: 0,
      stdout: "",
      stderr: `No resources found in ${ns} namespace.\n`,
    });
    await t.hub.create(
      service,
      exported,
      policyFor(service, onClusters("member1"), "service"),
      policyFor(exported, onClusters("member1"), "export"),
    );

    const [clusters, names, one, works, why, whyNot] = await Promise.all([
      out("get clusters -o wide"),
      out("get workloads -l app=web -o=name"),
      out("get workloads deploy/web -o yaml"),
      out("get works --cluster member2 -o json"),
      out("explain deploy/web"),
      out("explain cm/lonely -o json"),
    ]);
    expect(clusters).toMatch(/^NAME +STATUS .* LABELS\nmember1 +Ready +v1\./);
    expect(names).toBe("deployment.apps/web\n");
    expect(parse(one)).toMatchObject({
      ready: true,
      health: "HEALTH_HEALTHY",
      replicas: { ready: 6 },
      policy: { name: "policy" },
      created: expect.stringMatching(/^\d{4}-.*T.*Z$/),
      leaving: [],
      failure: "",
    });
    expect(JSON.parse(works).items).toContainEqual(
      expect.objectContaining({ cluster: "member2", template: expect.objectContaining(metadata) }),
    );
    expect(why).toMatch(
      /✓ PropagationPolicy cli\/policy.*✓ member1 +4 replicas.*overridden by OverridePolicy cli\/side.*✓ member2/s,
    );
    expect(JSON.parse(whyNot).blockers).toEqual([expect.stringContaining("No policy")]);
    await expect.poll(() => out("get svc -A")).toMatch(/\ncli +web +0\/0 +member1 /);
  });

  test("a viewer gets the tree, and each refusal has its reason and its exit code", async () => {
    const [tree, ...refusals] = await Promise.all([
      asViewer("status deploy/web --wait"),
      asViewer("get works"),
      asViewer("status deploy/web -n default --wait"),
      asViewer("cordon member1"),
      asViewer("unjoin member1 --force --yes"),
      run("get clusters nowhere"),
      run("get clusters -l a=(b"),
      run("status deploy/absent --timeout 100ms"),
      run("status cm/lonely --timeout 100ms"),
    ]);
    expect(tree).toEqual({
      code: 0,
      stderr: "",
      stdout: [
        "Deployment cli/web  Ready  6/6 ready",
        "└─ PropagationPolicy cli/policy",
        "   ├─ member1",
        "   │  └─ Deployment cli/web  Healthy  4/4 ready",
        "   └─ member2",
        "      └─ Deployment cli/web  Healthy  2/2 ready\n",
      ].join("\n"),
    });
    expect(refusals).toMatchObject([
      failure(1, "permission denied"),
      failure(1, "permission denied"),
      failure(1, "forbidden"),
      failure(1, "forbidden"),
      failure(1, "nowhere"),
      failure(1, "selector"),
      failure(3, "does not exist"),
      failure(3, "towline explain configmap/lonely -n cli"),
    ]);
  });

  test("bash completes names, and a closed pipe ends the command quietly", async () => {
    const towline = bundleCommand(t.fleet.plane.programs, "towline", []).map(shellWord).join(" ");
    const script = `towline() { ${towline} "$@"; }; eval "$(towline completion bash)"
      tab() { COMP_WORDS=(towline "$@"); COMP_CWORD=$#; _towline; echo "\${COMPREPLY[*]}"; }
      tab cordon member; tab status -n ${ns} dep`;
    const env = { ...process.env, KUBECONFIG: t.hub.cluster.kubeconfig };
    const unread = start("get clusters -w");
    unread.child.stdout.destroy();
    expect((await promisify(execFile)("bash", ["-c", script], { env })).stdout).toBe(
      "member1 member2\ndeployment.apps/web\n",
    );
    expect(await unread.ended).toMatchObject({ code: 141, stderr: "" });
  });

  test("tokens are listed and deleted, and their secrets never shown", async () => {
    const { token } = await t.fleet.createToken("east");
    const [id, secret] = token.split(".");
    const listed = await out("token list");
    expect(listed).toMatch(new RegExp(`${id} +east +Unused`));
    expect(listed).toMatch(/member1 +Used/);
    const deleted = await run(`token delete ${token} unknown.${secret}`);
    expect(deleted).toEqual({
      code: 1,
      stdout: `token "${id}" deleted\n`,
      stderr: 'towline: no token has the id "unknown"\n',
    });
    expect(await t.hub.get("Secret", `towline-system/towline-token-${id}`)).toBeUndefined();
  });

  test("a cordon keeps new workloads out, and moves nothing", async () => {
    const own = { key: "own", effect: "NoSchedule" };
    await t.hub.patch("Cluster", "member2", { spec: { taints: [own] } });
    const before = await t.member(2).get("Deployment", `${ns}/web`);
    const both = await Promise.all([out("cordon member2"), out("cordon member2")]);
    expect(both.sort()).toEqual(["cluster/member2 already cordoned\n", "cluster/member2 cordoned\n"]);
    const [kept, cordon] = (await t.hub.get("Cluster", "member2")).spec.taints;
    expect([kept, cordon.key]).toEqual([own, "cluster.karmada.io/unschedulable"]);

    const late = configMap(ns, "late");
    const placement = { clusterTolerations: [{ key: "own", operator: "Exists" }] };
    await t.hub.create(late, policyFor(late, { placement }, "late"));
    expect(await out("status cm/late --wait")).not.toContain("member2");
    await t.settled();
    expect((await t.member(2).get("Deployment", `${ns}/web`)).metadata).toEqual(before.metadata);
    expect(await out("uncordon member2")).toBe("cluster/member2 uncordoned\n");
    expect((await t.hub.get("Cluster", "member2")).spec.taints).toEqual([own]);
    await t.member(2).until("ConfigMap", `${ns}/late`);
  });

  test("a lost cluster is stale, and only a forced unjoin finishes without its agent", async () => {
    await t.hub.create({ apiVersion: "cluster.karmada.io/v1alpha1", kind: "Cluster", metadata: { name: "spare" } });
    await t.fleet.agents.get("member2")?.stop();
    await t.hub.untilCondition("Cluster", "member2", { type: "Ready", status: "Unknown" });
    const spare = start("unjoin spare --yes");
    const [listed, waited] = await Promise.all([out("get clusters member2"), run("status deploy/web --timeout 100ms")]);
    expect(listed).toMatch(/member2 +NotReady\(stale \d+s\)/);
    expect(waited).toMatchObject({
      ...failure(2, "timed out"),
      stdout: expect.stringMatching(/member2 +stale: not Ready for \d+s/),
    });

    expect(await run("unjoin member2 --yes --timeout 100ms")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("--force"),
    });
    const forced = await out("unjoin member2 --force --yes");
    expect(forced).toMatch(/^Left behind in member2 .*\n {2}Deployment cli\/web\n.*cluster\/member2 unjoined\n$/s);
    expect(await t.hub.get("Cluster", "member2")).toBeUndefined();
    expect(await t.member(2).get("Deployment", `${ns}/web`)).toBeDefined();
    expect(await spare.ended).toEqual({
      code: 0,
      stdout: expect.stringMatching(/cluster\/spare unjoined\n$/),
      stderr: "",
    });
  });
}
