import { expect, onTestFinished, test } from "vitest";
import { byWeights, configMap, crd, deployment, onClusters, override } from "../../support/manifests.ts";
import { explain, object, policy, RBAC, t, towline } from "./rig.ts";

const ANY = { apiVersion: "*", kind: "*" };

const bound = async (namespace: string) =>
  (await t.hub.list("ResourceBinding", namespace)).map(({ metadata }) => metadata.name).sort();

export function wildcards() {
  test("an editor's wildcard takes what people declared, and divides only what has replicas", async () => {
    const ns = await t.namespace();
    const web = await t.hub.create(deployment(ns, "web", 4));
    const owner = { apiVersion: web.apiVersion, kind: web.kind, name: "web", uid: web.metadata.uid, controller: true };
    await t.hub.create(
      configMap(ns, "settings"),
      object("v1", "Secret", `${ns}/keys`),
      object("v1", "ServiceAccount", `${ns}/web`),
      object("v1", "Secret", `${ns}/sh.helm.release.v1.web.v1`, { type: "helm.sh/release.v1" }),
      object("v1", "ConfigMap", `${ns}/owned`, {}, { ownerReferences: [owner] }),
      object("v1", "ServiceAccount", `${ns}/default`),
      configMap(ns, "kube-root-ca.crt"),
      object("v1", "Endpoints", `${ns}/web`),
      object("v1", "Event", `${ns}/news`, { involvedObject: { namespace: ns } }),
      object("coordination.k8s.io/v1", "Lease", `${ns}/lock`),
      object("v1", "ResourceQuota", `${ns}/quota`),
      object(RBAC, "RoleBinding", `${ns}/editor`, {
        roleRef: { kind: "ClusterRole", name: "edit" },
        subjects: [{ kind: "User", name: "editor" }],
      }),
    );
    const all = policy(`${ns}/all`, [ANY], byWeights({ member1: 3, member2: 1 }));
    const { stdout } = await towline("diff", "-f", t.fileOf(all));
    expect(stdout.match(/(?<=^# cluster member2, )\S+/gm)?.sort()).toEqual([
      "ConfigMap",
      "Deployment",
      "Secret",
      "ServiceAccount",
    ]);

    await t.hub.kubectl(["create", "--as", "editor", "-f", "-"], JSON.stringify(all));
    await t.member(1).until("Deployment", `${ns}/web`, { spec: { replicas: 3 } });
    await t.member(2).until("Deployment", `${ns}/web`, { spec: { replicas: 1 } });
    for (const member of [1, 2]) {
      await t.member(member).until("ConfigMap", `${ns}/settings`);
      await t.member(member).until("Secret", `${ns}/keys`);
      await t.member(member).until("ServiceAccount", `${ns}/web`);
    }
    await t.settled();
    expect(await bound(ns)).toEqual(["keys-secret", "settings-configmap", "web-deployment", "web-serviceaccount"]);
    expect((await t.hub.list("Event", ns)).filter(({ reason }) => reason === "NeverPropagated")).toEqual([]);
    expect((await explain("cm/settings", "-n", ns)).policies).toMatchObject([
      { chosen: true, why: "it selects the object by a wildcard" },
    ]);
    expect((await explain("quota/quota", "-n", ns)).policies).toMatchObject([
      { why: "a wildcard leaves it out: the edit role cannot write its kind" },
    ]);

    await t.hub.patch("ConfigMap", `${ns}/owned`, { metadata: { ownerReferences: null } });
    await t.member(1).until("ConfigMap", `${ns}/owned`);
    await t.hub.create(policy(`${ns}/maps`, [{ apiVersion: "v1", kind: "ConfigMap" }], onClusters("member2")));
    await t.member(1).untilGone("ConfigMap", `${ns}/settings`);
  });

  test("a kind joins the wildcards with the edit role, and its copies stay when it leaves", async () => {
    const ns = await t.namespace();
    const widget = (name: string) => object("example.test/v1", "Widget", `${ns}/${name}`);
    for (const server of [t.hub, t.member(1)]) await server.create(crd("Widget"));
    await t.hub.create(widget("early"), policy(`${ns}/all`, [ANY], onClusters("member1")));
    await t.settled();
    expect(await bound(ns)).toEqual([]);

    const rules = [{ apiGroups: ["example.test"], resources: ["widgets"], verbs: ["*"] }];
    const labels = { "rbac.authorization.k8s.io/aggregate-to-edit": "true" };
    await t.hub.create(object(RBAC, "ClusterRole", "widgets", { rules }, { labels }));
    await t.member(1).until("Widget", `${ns}/early`);

    await t.hub.delete("ClusterRole", "widgets");
    await t.hub.untilCondition("ResourceBinding", `${ns}/early-widget`, { type: "Scheduled", reason: "NoPolicy" });
    await t.hub.create(widget("late"));
    await t.settled();
    expect((await t.member(1).list("Widget", ns)).map(({ metadata }) => metadata.name)).toEqual(["early"]);
  });

  test("a cluster-wide wildcard is narrowed by namespace or labels, and overrides and rollouts take one too", async () => {
    const [whole, other] = [await t.namespace(), await t.namespace()];
    const labels = { travels: "yes" };
    const wide = policy("wide", [
      { ...ANY, namespace: whole },
      { ...ANY, labelSelector: { matchLabels: labels } },
    ]);
    const overriders = { labelsOverrider: [{ operator: "add", value: { seen: "yes" } }] };
    const staged = { resourceSelectors: [ANY], stages: [{ name: "first", clusters: { clusterNames: ["member1"] } }] };
    await t.hub.create(
      override(whole, "label", { resourceSelectors: [ANY], overrideRules: [{ overriders }] }),
      object("towline.dev/v1alpha1", "RolloutPolicy", `${whole}/staged`, { spec: staged }),
      configMap(whole, "plain"),
      configMap(other, "plain"),
      object("v1", "ConfigMap", `${other}/labelled`, {}, { labels }),
      object(RBAC, "ClusterRole", "labelled", {}, { labels }),
      wide,
    );
    onTestFinished(() => t.hub.delete(wide.kind, "wide"));
    await t.member(2).until("ConfigMap", `${whole}/plain`, { metadata: { labels: { seen: "yes" } } });
    await t.member(2).until("ConfigMap", `${other}/labelled`);
    await t.settled();
    expect([await bound(whole), await bound(other)]).toEqual([["plain-configmap"], ["labelled-configmap"]]);
    expect(await t.hub.list("ClusterResourceBinding")).toEqual([]);
    expect(await t.hub.list("WorkloadRollout", whole)).toMatchObject([{ status: { policy: "staged" } }]);
  });

  test.each([{ apiVersion: "v1" }, { kind: "ConfigMap" }])("half a wildcard is refused: %o", async (half) => {
    await expect(t.hub.create(policy("default/half", [{ ...ANY, ...half }]))).rejects.toThrow(
      /a wildcard needs .* in both apiVersion and kind/,
    );
  });
}
