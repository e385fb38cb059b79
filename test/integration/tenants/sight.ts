import { beforeEach, expect, onTestFinished, test } from "vitest";
import { connect } from "../../../client/index.ts";
import { configMap, deployment, policyFor, work } from "../../support/manifests.ts";
import { runToEnd } from "../../support/programs.ts";
import type { Json } from "../../support/server.ts";
import { Caller } from "../proxy/caller.ts";
import { t, team, tenant, towline, type User } from "./rig.ts";

const SHOP = "sight-shop";
const FREE = "sight-free";
const only = (...clusterNames: string[]) => ({ namespaces: [SHOP], clusters: { clusterNames } });
const items = ({ stdout }: { stdout: string }): Json[] => JSON.parse(stdout).items;
const failure = (text: string) => ({ code: 1, stderr: expect.stringContaining(text) });

/** The Tenant starts with both clusters, and loses member2 in the second case. */
export function sight() {
  const web = deployment(SHOP, "web");
  let editor: User;
  let viewer: User;
  let outsider: User;
  let lingering: string;

  async function proxyAs({ token }: User, cluster: string) {
    const { address, "ca.crt": ca } = (await t.hub.get("ConfigMap", "towline-system/hub-info")).data;
    return new Caller({ address, ca, cluster, token }).ask("/version");
  }

  /** These members run no controllers, so the test makes the pod. */
  async function addPod(member: number) {
    const { apiVersion, kind, metadata } = await t.member(member).until("Deployment", `${SHOP}/web`);
    const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }];
    const spec = { containers: [{ name: "web", image: "web:1" }] };
    await t.member(member).create({ kind: "Pod", metadata: { namespace: SHOP, name: "web", ownerReferences }, spec });
  }

  async function setUp() {
    await t.hub.create(
      ...[SHOP, FREE].map((name) => ({ kind: "Namespace", metadata: { name } })),
      tenant("sight", only("member1", "member2")),
      tenant("sight-other", { namespaces: ["sight-other"] }),
      {
        apiVersion: "policy.karmada.io/v1alpha1",
        kind: "FederatedResourceQuota",
        metadata: { namespace: SHOP, name: "budget" },
        spec: { overall: { pods: 10 } },
      },
    );
    await t.hub.patch("Cluster", "member1", { metadata: { labels: { sight: "near" } } });
    [editor, viewer, outsider] = await Promise.all([team(SHOP), team(SHOP, "view"), team(FREE)]);
    await Promise.all([
      editor.grant("towline-proxy"),
      viewer.grant("towline-proxy", ""),
      outsider.grant("towline-proxy", ""),
    ]);
    await editor.create(policyFor(web), web);
    await Promise.all([1, 2].map(addPod));
  }

  // It waits on conditions, which only a test or its own hooks may do.
  let ready: Promise<void> | undefined;
  beforeEach(() => (ready ??= setUp()));

  test("a team sees its Tenant and its quota, with use against limits", async () => {
    await t.hub.until("FederatedResourceQuota", `${SHOP}/budget`, { status: { overallUsed: { pods: "4" } } });
    await t.hub.untilCondition("Tenant", "sight", { type: "Ready", status: "True" });
    await t.hub.untilCondition("ResourceBinding", `${SHOP}/web-deployment`, { type: "FullyApplied", status: "True" });
    const [own, all, quotas, denied] = await Promise.all([
      viewer.towline("get", "tenants", "--no-headers"),
      towline("get", "tenants", "-o", "json"),
      viewer.towline("get", "quotas"),
      outsider.towline("get", "tenants"),
    ]);
    expect(own.stdout).toMatch(/^sight +Ready +sight-shop +member1,member2 +1\/1 +pods=4\/10 +\S+\n$/);
    expect(items(all).map(({ name }) => name)).toEqual(expect.arrayContaining(["sight", "sight-other"]));
    expect(quotas.stdout).toMatch(/^budget +pods=4\/10 +0 /m);
    expect(denied).toMatchObject(failure("may not list tenants"));

    const page = await (await fetch(`${t.fleet.hubs.findLast(({ running }) => running)?.probeUrl}/metrics`)).text();
    expect(page.split("\n").filter((line) => /^towline_tenant_\w+\{tenant="sight"/.test(line))).toEqual([
      'towline_tenant_namespaces{tenant="sight"} 1',
      'towline_tenant_clusters{tenant="sight"} 2',
      'towline_tenant_workloads{tenant="sight",state="placed"} 1',
      'towline_tenant_workloads{tenant="sight",state="unplaced"} 0',
    ]);
  });

  test("an open watch loses a cluster that the Tenant loses", async () => {
    const clusters = editor.start("get", "clusters", "-w");
    onTestFinished(() => void clusters.child.kill("SIGKILL"));
    await expect.poll(() => clusters.output.stdout).toContain("member2");
    expect((await editor.towline("get", "pods")).stdout).toContain("member2");

    // The old copy's Work lingers, and an admin keeps something of their own in that namespace of member2.
    const works = await t.hub.list("Work", "karmada-es-member2");
    const { metadata } = works.find(({ metadata }) =>
      metadata.annotations?.["towline.dev/template"]?.endsWith(`${SHOP}/web`),
    );
    lingering = `${metadata.namespace}/${metadata.name}`;
    await t.hub.patch("Work", lingering, [{ op: "add", path: "/metadata/finalizers/-", value: "example.test/keep" }]);
    await t.hub.create(work("member2", "sight-admins", [configMap(SHOP, "admins")]));
    await t.hub.patch("Tenant", "sight", { spec: only("member1") });

    await expect.poll(() => clusters.output.stdout).toMatch(/^member2 +Deleted/m);
    await t.member(2).until("ConfigMap", `${SHOP}/admins`);
  });

  test("a tenant lists its clusters with their labels, and someone in no Tenant lists none", async () => {
    const [own, other, completed, denied] = await Promise.all([
      viewer.towline("get", "clusters", "-o", "json"),
      viewer.towline("get", "cluster", "member2"),
      runToEnd(
        t.fleet.plane.programs,
        "towline",
        {},
        "__complete",
        `--kubeconfig=${viewer.cluster.kubeconfig}`,
        "logs",
        "--cluster",
        "",
      ),
      outsider.towline("get", "clusters"),
    ]);
    expect(items(own)).toMatchObject([{ name: "member1", labels: { sight: "near" } }]);
    expect(other).toMatchObject(failure('cluster "member2" is not one of yours'));
    expect(completed.stdout).toBe("member1\n");
    expect(denied).toMatchObject(failure("may not list clusters"));
  });

  test("nothing is read from another cluster for a tenant", async () => {
    const changed = t.fileOf(deployment(SHOP, "web", 2, "web:2"));
    const [pods, named, logs, described, adminsView, diff, explained] = await Promise.all([
      editor.towline("get", "pods"),
      editor.towline("get", "pods", "--cluster", "member2"),
      editor.towline("logs", "deploy/web", "--cluster", "member2"),
      editor.towline("describe", "configmap/admins"),
      towline("describe", "configmap/admins", "-n", SHOP),
      editor.towline("diff", "-f", changed),
      editor.towline("explain", "deploy/web", "-o", "json"),
    ]);
    expect(pods.stdout).toContain("member1");
    expect(pods.stdout).not.toContain("member2");
    expect(named).toMatchObject(failure('there is no cluster "member2"'));
    expect(logs).toMatchObject(failure('is not placed in "member2", only in member1\n'));
    expect(adminsView.stdout).toContain("member2");
    expect(described.code).not.toBe(0);
    expect(described.stdout + described.stderr).not.toContain("member2");
    expect(diff.stdout.match(/^\+.*web:2/gm)).toHaveLength(1);
    expect(JSON.parse(explained.stdout).clusters[0]).toMatchObject({ cluster: "member1", chosen: true });

    const { address, "ca.crt": ca } = (await t.hub.get("ConfigMap", "towline-system/hub-info")).data;
    const client = connect({ address, ca, token: viewer.token });
    onTestFinished(() => client.close());
    const manifestIn = (cluster: string) =>
      client.getManifest({ ref: { kind: "Deployment", ...web.metadata }, cluster });
    expect((await manifestIn("member1")).renderedJson).toContain("web:1");
    await expect(manifestIn("member2")).rejects.toMatchObject({ code: "NOT_FOUND" });

    await t.hub.patch("Work", lingering, { metadata: { finalizers: null } });
    await t.hub.delete("Work", "karmada-es-member2/sight-admins");
  });

  test("the proxy leads a tenant only to its own clusters, however it holds the role", async () => {
    for (const user of [editor, viewer]) {
      expect(await proxyAs(user, "member1")).toMatchObject({ code: 200 });
      expect(await proxyAs(user, "member2")).toMatchObject({
        code: 403,
        message: expect.stringContaining('belongs to Tenant sight, and has no cluster "member2"'),
      });
    }
    expect(await proxyAs(outsider, "member2")).toMatchObject({
      code: 403,
      message: expect.stringContaining("belongs to none"),
    });
  });

  test("an editor rebalances its own workloads, though it cannot write a binding", async () => {
    const key = `${SHOP}/web-deployment`;
    const patch = { spec: { rescheduleTriggeredAt: new Date().toISOString() } };
    await expect(editor.patch("ResourceBinding", key, patch)).rejects.toThrow("HTTP 403");
    expect(await viewer.towline("rebalance", "--all")).toMatchObject(failure("may not update resourcebindings"));
    expect((await t.hub.get("ResourceBinding", key)).spec.rescheduleTriggeredAt).toBeUndefined();

    expect(await editor.towline("rebalance", "deploy/web")).toMatchObject({ code: 0 });
    expect((await t.hub.get("ResourceBinding", key)).spec.rescheduleTriggeredAt).toBeDefined();
  });
}
