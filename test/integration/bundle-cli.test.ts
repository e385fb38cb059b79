// `towline bundle`, and the other commands on a Bundle. The members run no controllers, so each test plays their part.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { startLogKubelet } from "../support/log-kubelet.ts";
import { configMap, deployment, deploymentStatus, onClusters, override } from "../support/manifests.ts";
import { launch } from "../support/programs.ts";
import type { Json } from "../support/server.ts";
import { TestFleet } from "../support/test-fleet.ts";

const t = new TestFleet();
const API = "towline.dev/v1alpha1";

const unplaced = (object: Json) => ({ ...object, metadata: { ...object.metadata, namespace: undefined } });
const conf = (name: string, value = "1") => unplaced(configMap("", name, { value }));
const secret = (password: string) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name: "login" },
  stringData: { password },
});
const hook = (name: string, event: string) => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name, annotations: { "helm.sh/hook": event } },
  spec: { template: { spec: { restartPolicy: "Never", containers: [{ name: "web", image: "migrate:1" }] } } },
});
const headings = (stdout: string) => stdout.split("\n").filter((line) => line.startsWith("# "));

function cliIn(namespace: string, kubeconfig = t.hub.cluster.kubeconfig) {
  const run = (args: string[], objects: Json[] = []) => {
    const { child, ended } = launch(t.fleet.plane.programs, "towline", { kubeconfig, namespace }, ...args);
    child.stdin.on("error", () => {}).end(objects.map((each) => `---\n${stringify(each)}`).join(""));
    return ended;
  };
  return {
    run: (...args: string[]) => run(args),
    apply: (objects: Json[], ...flags: string[]) => run(["bundle", "apply", namespace, "-f", "-", ...flags], objects),
    diff: (objects: Json[], ...flags: string[]) => run(["bundle", "diff", namespace, "-f", "-", ...flags], objects),
    plainDiff: (objects: Json[]) => run(["diff", "-f", "-"], objects),
  };
}

/** A kubeconfig for a ServiceAccount that holds one of the stock roles in the namespace. */
async function kubeconfigFor(namespace: string, role: string) {
  const metadata = { namespace, name: role };
  const subjects = [{ kind: "ServiceAccount", ...metadata }];
  const roleRef = { kind: "ClusterRole", name: role };
  await t.hub.create(
    { apiVersion: "v1", kind: "ServiceAccount", metadata },
    { apiVersion: "rbac.authorization.k8s.io/v1", kind: "RoleBinding", metadata, roleRef, subjects },
  );
  const path = await t.hub.path("ServiceAccount", `${namespace}/${role}`);
  const { token } = (await t.hub.cluster.api.create<Json>(`${path}/token`, { spec: {} })).status;
  const config = JSON.parse(readFileSync(t.hub.cluster.kubeconfig, "utf8"));
  config.users[0].user = { token };
  const file = join(t.dir, `${namespace}-${role}.kubeconfig`);
  writeFileSync(file, JSON.stringify(config));
  return file;
}

test("a ClusterBundle is previewed, applied, upgraded, read back and deleted", async () => {
  const cli = cliIn("chart");
  const wide = "--cluster-scoped";
  const first = [conf("kept"), conf("dropped"), secret("first-password")];
  const preview = await cli.diff(first, wide, "--clusters", "member1");
  expect(preview).toMatchObject({ code: 1, stderr: "" });
  expect(headings(preview.stdout)).toEqual([
    "# cluster member1, ConfigMap chart/dropped: create",
    "# cluster member1, ConfigMap chart/kept: create",
    "# cluster member1, Secret chart/login: create",
  ]);
  const stored = await t.hub.list("Secret", "towline-system");
  expect(stored.filter(({ type }) => type === "towline.dev/content")).toEqual([]);

  const tests = [hook("test-abcde", "test"), hook("cleanup", "pre-delete")];
  const installed = await cli.apply([...first, ...tests], wide, "--clusters", "member1", "--wait");
  expect(installed).toMatchObject({ code: 0, stdout: expect.stringContaining("3/3 objects healthy") });
  expect(installed.stderr).toMatch(/^Warning: STDIN:\d+: this hook will not run: Job cleanup \(pre-delete\)\n$/);
  const again = await cli.apply([...first, hook("test-fghij", "test")], wide, "--clusters", "member1");
  expect(again.stdout.match(/ unchanged$/gm)).toHaveLength(2);
  expect(await cli.diff(first, wide)).toMatchObject({ code: 0, stdout: "" });
  expect(await cli.apply([], wide)).toMatchObject({ code: 1, stderr: expect.stringContaining("nothing to deliver") });

  const second = [conf("kept", "2"), secret("second-password")];
  const upgrade = await cli.diff(second, wide);
  expect(headings(upgrade.stdout)).toEqual([
    "# cluster member1, ConfigMap chart/dropped: delete",
    "# cluster member1, ConfigMap chart/kept: update",
    "# cluster member1, Secret chart/login: update",
  ]);
  const move = await cli.diff(first, wide, "--clusters", "member2", "--cluster", "member1");
  expect(headings(move.stdout)).toContain("# cluster member1, Secret chart/login: delete");
  expect(move.stdout).not.toContain("member2,");
  const shown = preview.stdout + upgrade.stdout + move.stdout;
  for (const value of ["first-password", "second-password"]) {
    expect(shown).not.toMatch(new RegExp(`${value}|${btoa(value)}`));
  }
  expect(await cli.apply(second, wide, "--wait")).toMatchObject({ code: 0 });
  expect(await t.member(1).get("ConfigMap", "chart/kept")).toMatchObject({ data: { value: "2" } });

  expect(JSON.parse((await cli.run("bundle", "get", "chart", wide, "-o", "json")).stdout).items).toEqual(second);
  await expect.poll(async () => (await cli.run("bundle", "get")).stdout).toMatch(/clusterbundle\S+ +Ready +1\/1 +2 /);
  expect((await cli.run("unjoin", "member1", "--dry-run")).stdout).toContain("  ConfigMap chart/kept\n");
  expect((await cli.run("bundle", "delete", "chart")).stderr).toContain("add --cluster-scoped");
  const unasked = await cli.run("bundle", "delete", "chart", wide);
  expect(unasked).toMatchObject({ code: 1, stdout: expect.stringContaining("  Secret chart/login\n") });
  const deleting = cli.run("bundle", "delete", "chart", wide, "--yes", "--wait");
  const { metadata } = await t.member(1).until("Namespace", "chart", { status: { phase: "Terminating" } });
  await t
    .member(1)
    .kubectl(
      ["replace", "--raw", "/api/v1/namespaces/chart/finalize", "-f", "-"],
      JSON.stringify({ apiVersion: "v1", kind: "Namespace", metadata, spec: {} }),
    );
  expect(await deleting).toMatchObject({ code: 0 });
  expect(await t.member(1).list("ConfigMap", "chart")).toEqual([]);
  expect(await t.hub.list("ClusterPropagationPolicy")).toEqual([]);
});

test("apply names what keeps a Bundle from being placed, and leaves others' policies alone", async () => {
  const ns = await t.namespace();
  const cli = cliIn(ns);
  const misspelt = await cli.apply([conf("a")], "--clusters", "member1,membre2");
  expect(misspelt).toMatchObject({ code: 1, stderr: expect.stringContaining('"membre2" is not in the fleet') });
  expect(await t.hub.list("Bundle", ns)).toEqual([]);
  const unplacedWait = await cli.apply([conf("a")], "--wait");
  expect(unplacedWait).toMatchObject({ code: 3, stderr: expect.stringContaining("no policy places") });

  const theirs = await t.hub.create({
    apiVersion: "policy.karmada.io/v1alpha1",
    kind: "PropagationPolicy",
    metadata: { namespace: ns, name: `bundle-${ns}` },
    spec: { resourceSelectors: [{ apiVersion: API, kind: "Bundle", name: ns }], ...onClusters("member1") },
  });
  const refused = await cli.apply([conf("b")], "--clusters", "member2");
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("someone else's policy") });
  expect(await cli.apply([conf("a")], "--wait")).toMatchObject({ code: 0 });

  const quota = { apiVersion: "v1", kind: "ResourceQuota", metadata: { name: "more" } };
  const unwaited = await cli.apply([conf("a"), quota]);
  expect(unwaited).toMatchObject({ code: 1, stderr: expect.stringMatching(/is stored, but.*--kinds/) });
  const beyond = await cli.apply([conf("a"), quota], "--wait");
  expect(beyond).toMatchObject({ code: 4, stderr: expect.stringContaining("the edit role cannot write") });
  expect(await cli.apply([conf("a")], "--wait")).toMatchObject({ code: 0 });
  expect(await cli.run("bundle", "delete", ns, "--yes", "--wait")).toMatchObject({ code: 0 });
  expect(await t.hub.get("PropagationPolicy", `${ns}/bundle-${ns}`)).toEqual(theirs);
});

test("a failed hook ends the wait, its log can be read, and the next revision is judged by itself", async () => {
  const ns = await t.namespace();
  const [cli, member] = [cliIn(ns), t.member(1)];
  const kubelet = await startLogKubelet([member]);
  onTestFinished(() => kubelet.stop());
  const web = unplaced(deployment(ns, "web"));
  const chart = [hook("migrate", "pre-install"), web];
  expect((await cli.diff(chart, "--clusters", "member1")).stdout).toContain(`Job ${ns}/migrate: run`);
  const failing = cli.apply(chart, "--clusters", "member1", "--wait");
  const { uid } = (await member.until("Job", `${ns}/migrate`)).metadata;
  const ownerReferences = [{ apiVersion: "batch/v1", kind: "Job", name: "migrate", uid, controller: true }];
  const labels = { "batch.kubernetes.io/controller-uid": uid };
  await kubelet.addPod(member, { namespace: ns, name: "migrate-1", labels, ownerReferences });
  const conditions = ["FailureTarget", "Failed"].map((type) => ({
    type,
    status: "True",
    reason: "BackoffLimitExceeded",
  }));
  await member.patch("Job", `${ns}/migrate`, { status: { startTime: new Date().toISOString(), conditions } }, "status");
  expect(await failing).toMatchObject({ code: 4, stderr: expect.stringMatching(/member1.*migrate/) });
  for (const only of [[], ["--object", "job/migrate"]]) {
    const logs = await cli.run("logs", `bundle/${ns}`, ...only);
    expect(logs).toMatchObject({ code: 0, stdout: expect.stringContaining("[member1/migrate-1] ") });
  }
  expect((await cli.run("logs", `bundle/${ns}`, "--object", "deploy/none")).stderr).toContain("has no workload");

  const waiting = cli.apply([web], "--wait");
  const live = await member.until("Deployment", `${ns}/web`);
  await member.patch("Deployment", `${ns}/web`, deploymentStatus(live, false), "status");
  await expect
    .poll(async () => (await cli.run("status", `bundle/${ns}`)).stdout)
    .toMatch(new RegExp(`Deployment ${ns}/web  (Progressing|Unhealthy)  \\d/2 ready  \\S`));
  await member.patch("Deployment", `${ns}/web`, deploymentStatus(live), "status");
  expect(await waiting).toMatchObject({ code: 0, stdout: expect.stringContaining(`${ns}/web  Healthy  2/2 ready`) });
});

test("diff and explain reach the manifests of an inline Bundle, and show adoption and dependencies", async () => {
  const ns = await t.namespace();
  const cli = cliIn(ns);
  await t.member(1).create(configMap(ns, "a", { value: "1" }));
  const objects = [conf("a"), conf("b")];
  expect(await cli.diff(objects, "--clusters", "member1")).toMatchObject({ code: 2 });
  expect((await cli.diff(objects, "--clusters", "member1", "--adopt")).stdout).toContain(`ConfigMap ${ns}/a: adopt`);
  expect(await cli.apply(objects, "--clusters", "member1", "--adopt", "--wait")).toMatchObject({ code: 0 });

  const edit = override(ns, "edit", {
    resourceSelectors: [{ apiVersion: "v1", kind: "ConfigMap", name: "b" }],
    overrideRules: [{ overriders: { plaintext: [{ path: "/data/value", operator: "replace", value: "2" }] } }],
  });
  expect(headings((await cli.plainDiff([edit])).stdout)).toEqual([`# cluster member1, ConfigMap ${ns}/b: update`]);
  await t.hub.create(edit);
  await t.member(1).until("ConfigMap", `${ns}/b`, { data: { value: "2" } });
  expect((await cli.run("explain", `bundle/${ns}`)).stdout).toContain(`OverridePolicy ${ns}/edit: ConfigMap ${ns}/b\n`);

  const inline = { apiVersion: API, kind: "Bundle", metadata: { name: "inline" }, spec: { manifests: [conf("c")] } };
  const resourceSelectors = [{ apiVersion: API, kind: "Bundle", name: "inline" }];
  const policy = {
    apiVersion: "policy.karmada.io/v1alpha1",
    kind: "PropagationPolicy",
    metadata: { name: "inline" },
    spec: { resourceSelectors, ...onClusters("member2") },
  };
  expect(headings((await cli.plainDiff([inline, policy])).stdout)).toEqual([
    `# cluster member2, ConfigMap ${ns}/c: create`,
  ]);

  // The hub gives its reason first, since it may need longer for that than the wait lasts.
  const dependent = (...flags: string[]) => cli.apply([conf("a", "3")], "--depends-on", "base", ...flags);
  expect(await dependent()).toMatchObject({ code: 0 });
  await t.hub.untilCondition("Bundle", `${ns}/${ns}`, { reason: "DependencyNotReady" });
  const held = await dependent("--timeout", "2s");
  expect(held).toMatchObject({ code: 2, stdout: expect.stringContaining("base, which does not exist") });
});

test("an editor may apply a Bundle, and a viewer sees its status but none of its content", async () => {
  const ns = await t.namespace();
  const [editor, viewer] = [cliIn(ns, await kubeconfigFor(ns, "edit")), cliIn(ns, await kubeconfigFor(ns, "view"))];
  const objects = [secret("a-password")];
  expect(await editor.apply(objects, "--clusters", "member1", "--wait")).toMatchObject({ code: 0 });
  expect(await editor.apply(objects, "--cluster-scoped")).toMatchObject({ code: 1 });
  expect(await viewer.run("status", `bundle/${ns}`)).toMatchObject({ code: 0 });
  for (const refused of [viewer.run("bundle", "get", ns), viewer.diff(objects), viewer.run("logs", `bundle/${ns}`)]) {
    expect(await refused).toMatchObject({ stdout: "", stderr: expect.stringMatching(/forbidden|permission denied/) });
  }
});

test("the GitOps page's examples deliver, and each cluster gets only its own secret", async () => {
  const page = readFileSync(join(import.meta.dirname, "../../docs/how-to/gitops.md"), "utf8");
  const [shop = "", database = ""] = page.match(/(?<=```yaml\n)apiVersion: towline\.dev[^`]*/g) ?? [];
  const folder = join(t.dir, "repository");
  const members = ["member1", "member2"];
  mkdirSync(folder);
  writeFileSync(join(folder, "shop.yaml"), shop);
  for (const name of members) writeFileSync(join(folder, `${name}.yaml`), database.replaceAll("east", name));
  await t.hub.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } });
  await t.hub.kubectl(["label", "clusters.cluster.karmada.io", ...members, "env=prod"]);
  const cli = cliIn("shop");

  const preview = await cli.run("diff", "-f", folder);
  expect(headings(preview.stdout)).toEqual(
    members.flatMap((name) =>
      ["ConfigMap shop/settings", "Secret shop/database"].map((object) => `# cluster ${name}, ${object}: create`),
    ),
  );
  expect(preview.stdout).not.toMatch(new RegExp(`only-for-|${btoa("only-for-")}`));
  await t.hub.kubectl(["apply", "--server-side", "-f", folder]);
  expect(await cli.run("status", "-f", folder, "--wait")).toMatchObject({ code: 0 });
  for (const [at, name] of members.entries()) {
    const member = t.member(at + 1);
    expect((await member.get("ConfigMap", "shop/settings")).data).toEqual({ cluster: name });
    expect((await member.get("Secret", "shop/database")).data).toEqual({ password: btoa(`only-for-${name}`) });
  }
});

test("apply reads files, folders and standard input together, and places by --selector", async () => {
  const ns = await t.namespace();
  const cli = cliIn(ns);
  const [folder, file] = [join(t.dir, ns), join(t.dir, `${ns}.json`)];
  mkdirSync(join(folder, "deeper"), { recursive: true });
  writeFileSync(join(folder, "a.yaml"), `\uFEFF---\n---\n${stringify(conf("a"))}`.replaceAll("\n", "\r\n"));
  writeFileSync(join(folder, "README.md"), "This is no manifest.");
  writeFileSync(join(folder, "deeper", "b.yml"), stringify(conf("b")));
  writeFileSync(file, JSON.stringify({ apiVersion: "v1", kind: "List", items: [conf("c")] }));
  await t.hub.kubectl(["label", "clusters.cluster.karmada.io", "member2", "tier=edge"]);
  const namesIn = async (member: number) =>
    (await t.member(member).list("ConfigMap", ns)).map(({ metadata }) => metadata.name);

  const flags = ["-f", folder, "-f", file, "--selector", "tier in (edge)", "--wait"];
  expect(await cli.apply([conf("d")], ...flags)).toMatchObject({ code: 0 });
  expect(await namesIn(2)).toEqual(["a", "c", "d"]);
  expect(await cli.apply([conf("d")], ...flags, "-R")).toMatchObject({ code: 0 });
  expect([await namesIn(1), await namesIn(2)]).toEqual([[], ["a", "b", "c", "d"]]);
});
