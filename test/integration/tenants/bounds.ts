import { expect, onTestFinished, test } from "vitest";
import { claim, mounting } from "../../support/hub-objects.ts";
import { bundle, configMap, deployment, onClusters, policyFor } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import { t, team, tenant, towline } from "./rig.ts";

const FIRST = { clusterNames: ["member1"] };
const refused = (reason: string) => ({ type: "Permitted", status: "False", reason });
const inNamespace = (namespace: string, object: Json) => ({ ...object, metadata: { ...object.metadata, namespace } });

/** Makes a Tenant that is named as its namespace, and waits until the hub has recorded it. */
async function bind(ns: string, spec: Json) {
  await t.hub.create(tenant(ns, spec.namespaceSelector ? spec : { namespaces: [ns], ...spec }));
  await t.hub.untilCondition("Tenant", ns, { type: "Ready", status: "True" });
}

/** The clusters that have a Work for a template or an import of this namespace, with the kind in it. */
async function sent(ns: string) {
  const works = (await t.hub.list("Work")).filter(({ metadata: { annotations = {} } }) =>
    `${annotations["towline.dev/template"]} /${annotations["towline.dev/service-import"]}`.includes(`/${ns}/`),
  );
  const kindIn = ({ workload }: Json) => workload.manifests?.[0].kind ?? "Bundle";
  return works.map(({ metadata, spec }) => `${metadata.namespace.replace("karmada-es-", "")} ${kindIn(spec)}`).sort();
}

export function bounds() {
  test.each([
    [{ kind: "ingress" }, "spec.kinds.deny[0].kind"],
    [{ group: "core", kind: "*" }, "there is no such API group"],
    [{ group: "networking", kind: "Ingress" }, "there is no such API group"],
  ])("the rule %j is refused at once", async (rule, message) => {
    await expect(t.hub.create(tenant("slip", { namespaces: [], kinds: { deny: [rule] } }))).rejects.toThrow(message);
  });

  test("no route leads to another's cluster, or brings a kind that is denied", async () => {
    const ns = await t.namespace();
    const [user] = await Promise.all([
      team(ns),
      bind(ns, { clusters: FIRST, kinds: { deny: [{ kind: "Configmaps" }, { kind: "Serivce" }] } }),
    ]);
    const [direct, mounted] = [configMap(ns, "direct"), configMap(ns, "mounted")];
    const app = inNamespace(ns, mounting("app", mounted));
    const kit = bundle(ns, "kit", [deployment(ns, "inner"), configMap(ns, "inner")]);
    const byHand = deployment(ns, "by-hand");
    const imported = {
      apiVersion: "multicluster.x-k8s.io/v1beta1",
      kind: "ServiceImport",
      metadata: { namespace: ns, name: "db" },
      spec: { type: "ClusterSetIP", ports: [{ port: 80 }] },
    };
    await user.create(direct, mounted, app, kit, byHand, imported);
    await user.create(
      policyFor(app, { propagateDeps: true, ...onClusters("member1", "member2") }, "app"),
      policyFor(byHand, { schedulerName: "mine" }, "by-hand"),
      ...[direct, kit, imported].map((each) => policyFor(each, {}, each.metadata.name)),
    );

    // The stock roles do not let a tenant write a binding, and it gains nothing if someone does so for it.
    const toSecond = { spec: { clusters: [{ name: "member2" }] } };
    await user.until("ResourceBinding", `${ns}/by-hand-deployment`);
    await expect(user.patch("ResourceBinding", `${ns}/by-hand-deployment`, toSecond)).rejects.toThrow(/forbidden/);
    await t.hub.patch("ResourceBinding", `${ns}/by-hand-deployment`, toSecond);
    await expect(user.patch("Tenant", ns, { spec: { clusters: null } })).rejects.toThrow(/forbidden/);

    for (const name of ["app-deployment", "by-hand-deployment"])
      await user.untilCondition("ResourceBinding", `${ns}/${name}`, refused("ClusterNotAllowed"));
    for (const name of ["direct-configmap", "mounted-configmap", "kit-bundle", "db-serviceimport"])
      await user.untilCondition("ResourceBinding", `${ns}/${name}`, refused("KindNotAllowed"));
    await user.untilCondition("Bundle", `${ns}/kit`, { type: "Stalled", reason: "KindNotAllowed" });
    expect(await sent(ns)).toEqual(["member1 Deployment"]);

    const [ofCluster, ofKind, diff] = await Promise.all([
      user.towline("explain", "deploy/app"),
      user.towline("explain", "cm/direct"),
      user.towline("diff", "-f", t.fileOf(configMap(ns, "direct", { key: "new" }))),
    ]);
    expect(ofCluster.stdout).toContain(`Tenant ${ns} does not allow the cluster (spec.clusters:`);
    for (const { stdout } of [ofKind, diff])
      expect(stdout).toContain(`Tenant ${ns} does not allow the kind ConfigMap (it is in spec.kinds.deny)`);

    await t.hub.patch("Tenant", ns, { spec: { kinds: null } });
    await t.member(1).until("ConfigMap", `${ns}/mounted`);
    await t.member(1).until("ConfigMap", `${ns}/inner`);
    // The import's Service is sent now too, and leaves with the import when Services are denied again.
    await expect.poll(() => sent(ns)).toContain("member1 Service");
    expect((await sent(ns)).filter((each) => each.startsWith("member2"))).toEqual([]);
    await t.hub.patch("Tenant", ns, { spec: { kinds: { deny: [{ kind: "Service" }] } } });
    await expect.poll(() => sent(ns)).not.toContain("member1 Service");
  });

  test("neither failover nor a toleration leads past the Tenant", async () => {
    const ns = await t.namespace();
    const [user] = await Promise.all([team(ns), bind(ns, { clusters: FIRST })]);
    const [fleeing, pushy] = [deployment(ns, "fleeing"), deployment(ns, "pushy")];
    await user.create(
      fleeing,
      policyFor(fleeing, { failover: { cluster: {} }, placement: { spreadConstraints: [{ maxGroups: 1 }] } }),
    );
    await t.member(1).until("Deployment", `${ns}/fleeing`);

    const taint = (taints: Json) => t.hub.patch("Cluster", "member1", { spec: { taints } });
    onTestFinished(() => taint(null));
    await taint([{ key: "reserved", effect: "NoExecute" }]);
    await user.untilCondition("ResourceBinding", `${ns}/fleeing-deployment`, { reason: "NoReplacement" });
    await user.create(
      pushy,
      policyFor(pushy, { placement: { clusterTolerations: [{ operator: "Exists" }] } }, "pushy"),
    );
    await user.untilCondition("ResourceBinding", `${ns}/pushy-deployment`, refused("TaintNotAllowed"));
    expect(await sent(ns)).toEqual(["member1 Deployment"]);

    await t.hub.patch("Tenant", ns, { spec: { tolerations: [{ key: "reserved" }] } });
    await t.member(1).until("Deployment", `${ns}/pushy`);
  });

  test("a narrowing that withdraws many copies is held for an admin, stops changes, and keeps the claim", async () => {
    const ns = await t.namespace();
    const [user] = await Promise.all([team(ns), bind(ns, {})]);
    const many = (value: string) => Array.from({ length: 20 }, (_, at) => configMap(ns, `c${at}`, { value }));
    const kit = bundle(ns, "kit", many("old"));
    const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    const data = { ...inNamespace(ns, claim("data")), spec };
    await user.create(kit, data, policyFor(kit, {}, "kit"), policyFor(data, onClusters("member2"), "data"));
    await user.untilCondition("Bundle", `${ns}/kit`, { type: "Ready", status: "True" });
    await t.member(2).until("PersistentVolumeClaim", `${ns}/data`);

    await t.hub.patch("Tenant", ns, { spec: { clusters: FIRST } });
    for (const name of ["kit-bundle", "data-persistentvolumeclaim"])
      await user.untilCondition("ResourceBinding", `${ns}/${name}`, { type: "WithdrawalHeld" });
    await user.patch("Bundle", `${ns}/kit`, { spec: { manifests: many("new") } });
    await t.member(1).until("ConfigMap", `${ns}/c0`, { data: { value: "new" } });
    expect((await user.towline("confirm", "--all", "--yes")).stderr).toContain("tenants");
    expect((await t.member(2).get("ConfigMap", `${ns}/c0`)).data).toEqual({ value: "old" });

    expect((await towline("confirm", `tenant/${ns}`, "--yes")).stdout).toContain("2 confirmed");
    await expect.poll(() => sent(ns)).toEqual(["member1 Bundle"]);
    expect(await t.member(2).get("ConfigMap", `${ns}/c0`)).toBeUndefined();
    expect((await t.member(2).get("PersistentVolumeClaim", `${ns}/data`)).metadata.deletionTimestamp).toBeUndefined();
  });

  test("two Tenants both bind a namespace, and neither lets go of it until that is confirmed", async () => {
    const ns = await t.namespace();
    const label = (value: string | null) => t.hub.patch("Namespace", ns, { metadata: { labels: { team: value } } });
    await label(ns);
    const [user] = await Promise.all([
      team(ns),
      bind(ns, { namespaceSelector: { matchLabels: { team: ns } }, clusters: FIRST }),
    ]);
    const audit = `${ns}-audit`;
    await t.hub.create(tenant(audit, { namespaces: [ns], kinds: { deny: [{ kind: "ConfigMap" }] } }));
    for (const name of [ns, audit]) await t.hub.untilCondition("Tenant", name, { type: "Overlapping", status: "True" });
    const conf = configMap(ns, "conf");
    await user.create(conf, policyFor(conf, onClusters("member1", "member2")));
    const until = (words: string) =>
      user.untilCondition("ResourceBinding", `${ns}/conf-configmap`, {
        type: "Permitted",
        message: expect.stringContaining(words),
      });
    await until(`Tenant ${audit} does not allow`);

    await Promise.all([t.hub.delete("Tenant", audit), label(null)]);
    await until(`Tenant ${audit} (which was deleted`);
    await t.hub.untilCondition("Tenant", ns, { type: "ReleaseHeld", status: "True" });
    expect(await sent(ns)).toEqual([]);

    expect((await towline("confirm", `tenant/${audit}`, "--yes")).stdout).toContain(`release Namespace ${ns}`);
    await until(`member2: Tenant ${ns} (which the namespace has left`);
    expect(await sent(ns)).toEqual(["member1 ConfigMap"]);
    expect((await towline("confirm", `tenant/${ns}`, "--yes")).stdout).toContain("1 confirmed");
    await t.member(2).until("ConfigMap", `${ns}/conf`);
  });

  test("a hub that restarts with --tenancy=required remembers a deleted Tenant, and places nothing without one", async () => {
    const ns = await t.namespace();
    const [user] = await Promise.all([team(ns), bind(ns, { clusters: FIRST })]);
    await t.hub.delete("Tenant", ns);
    const restart = (...flags: string[]) => t.fleet.hubs[0]?.restart({ flags });
    onTestFinished(async () => void (await restart()));
    await restart("--tenancy=required");

    const conf = configMap(ns, "conf");
    await user.create(conf, policyFor(conf, onClusters("member1", "member2")));
    await user.untilCondition("ResourceBinding", `${ns}/conf-configmap`, refused("NoTenant"));
    expect(await sent(ns)).toEqual([]);
    await t.hub.create(tenant(`${ns}-next`, { namespaces: [ns] }));
    await user.untilCondition("ResourceBinding", `${ns}/conf-configmap`, refused("ClusterNotAllowed"));
    expect(await sent(ns)).toEqual(["member1 ConfigMap"]);
  });
}
