import { expect, test } from "vitest";
import type { Json } from "../../support/server.ts";
import { t, team, tenant } from "./rig.ts";

const ALL_VERBS = ["get", "create", "patch", "delete"];

const configMap = (namespace: string, name: string, value = "1"): Json => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { namespace, name },
  data: { value },
});

/** A Tenant with the account `deployer`, which has no right yet in member1, where its objects go. */
async function setUp(kinds: Json[], serviceAccountName: string | null = "deployer") {
  const namespace = await t.namespace();
  await t.hub.create(tenant(namespace, { namespaces: [namespace], serviceAccountName }));
  await t.hub.untilCondition("Tenant", namespace, { type: "Ready", status: "True" });
  const user = await team(namespace);
  await user.create({
    apiVersion: "policy.karmada.io/v1alpha1",
    kind: "PropagationPolicy",
    metadata: { namespace, name: "all" },
    spec: { resourceSelectors: kinds, placement: { clusterAffinity: { clusterNames: ["member1"] } } },
  });
  const metadata = { namespace, name: "deployer" };
  await t.member(1).create(
    { kind: "Role", metadata },
    {
      kind: "RoleBinding",
      metadata,
      roleRef: { kind: "Role", name: "deployer" },
      subjects: [{ kind: "ServiceAccount", name: "deployer" }],
    },
  );
  const allow = (verbs: string[], resources = ["configmaps"]) =>
    t.member(1).patch("Role", `${namespace}/deployer`, { rules: [{ apiGroups: [""], resources, verbs }] });
  const workOf = async (name: string) =>
    (await t.hub.list("Work", "karmada-es-member1")).find(({ metadata: { annotations } }) =>
      annotations?.["towline.dev/template"]?.endsWith(`/${namespace}/${name}`),
    );
  const untilApplied = (name: string, reason: string, message = /./) =>
    expect
      .poll(async () => (await workOf(name))?.status?.conditions.find(({ type }: Json) => type === "Applied"))
      .toMatchObject({ reason, message: expect.stringMatching(message) });
  return { namespace, user, allow, workOf, untilApplied };
}

const CONFIG_MAPS = [{ apiVersion: "v1", kind: "ConfigMap" }];

export function account() {
  test("the member's RBAC decides each create, repair, dry run and deletion, and a denial clears by itself", async () => {
    const { namespace, user, allow, untilApplied } = await setUp(CONFIG_MAPS);
    const [key, member] = [`${namespace}/settings`, t.member(1)];
    await allow(["get", "patch"]);
    await user.create(configMap(namespace, "settings"));
    await untilApplied("settings", "AccountDenied", new RegExp(`${namespace}:deployer" cannot create`));
    expect(await member.get("ConfigMap", key)).toBeUndefined();
    await allow(ALL_VERBS);
    await untilApplied("settings", "AppliedSuccessful");

    await allow(["get"]);
    const changed = t.fileOf(configMap(namespace, "settings", "2"));
    const diff = async () => Object.values(await user.towline("diff", "-f", changed)).join();
    await expect.poll(diff).toContain('deployer" cannot patch');
    await member.patch("ConfigMap", key, { data: { value: "edited" } });
    await untilApplied("settings", "AccountDenied", /cannot patch/);
    await allow(["get", "patch"]);
    await member.until("ConfigMap", key, { data: { value: "1" } });

    await user.delete("ConfigMap", key);
    await untilApplied("settings", "AccountDenied", /cannot delete/);
    expect(await member.get("ConfigMap", key)).toBeDefined();
    await allow(ALL_VERBS);
    await member.untilGone("ConfigMap", key);
  });

  test("a tenant reads why it is denied, and an admin can end a denied deletion from the hub", async () => {
    const { namespace, user, allow, workOf, untilApplied } = await setUp([{ apiVersion: "v1", kind: "Secret" }]);
    await user.create({ kind: "Secret", metadata: { namespace, name: "key" } });
    await untilApplied("key", "AccountDenied", /deployer" cannot patch resource "secrets"/);
    await expect.poll(async () => (await user.towline("explain", "secret/key")).stdout).toContain('deployer" cannot');
    await allow(["get", "create", "patch"], ["secrets"]);
    await untilApplied("key", "AppliedSuccessful");

    await user.delete("Secret", `${namespace}/key`);
    await untilApplied("key", "AccountDenied", /cannot delete/);
    const work = `karmada-es-member1/${(await workOf("key")).metadata.name}`;
    await t.hub.patch("Work", work, { spec: { preserveResourcesOnDeletion: true } });
    await t.hub.untilGone("Work", work);
    const left = await t.member(1).get("Secret", `${namespace}/key`);
    expect(left.metadata.labels?.["karmada.io/managed"]).toBeUndefined();
  });

  test("a Bundle's hooks are made and deleted as the account", async () => {
    const { namespace, user, allow, untilApplied } = await setUp([
      { apiVersion: "towline.dev/v1alpha1", kind: "Bundle" },
    ]);
    const hook = configMap(namespace, "hook");
    hook.metadata.annotations = { "helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": "hook-succeeded" };
    await user.create({
      apiVersion: "towline.dev/v1alpha1",
      kind: "Bundle",
      metadata: { namespace, name: "app" },
      spec: { manifests: [hook, configMap(namespace, "main")] },
    });
    await untilApplied("app", "AccountDenied", /pre-install hook.*cannot patch/);
    await allow(["get", "create", "patch"]);
    await untilApplied("app", "AccountDenied", /cannot delete/);
    await allow(ALL_VERBS);
    await t.member(1).until("ConfigMap", `${namespace}/main`);
    expect(await t.member(1).get("ConfigMap", `${namespace}/hook`)).toBeUndefined();
  });

  test("an agent that requires an account takes Namespaces, and a template once its Tenant names one", async () => {
    const usual: Json = t.fleet.agents.get("member1");
    await usual.stop();
    const strict = await t.fleet.startAgent(t.member(1).cluster, { flags: ["--require-service-account"] });
    try {
      const { namespace, user, allow, untilApplied } = await setUp(CONFIG_MAPS, null);
      await allow(ALL_VERBS);
      await user.create(configMap(namespace, "settings"));
      await untilApplied("settings", "AccountRequired");
      expect(await t.member(1).get("ConfigMap", `${namespace}/settings`)).toBeUndefined();
      await t.hub.patch("Tenant", namespace, { spec: { serviceAccountName: "deployer" } });
      await untilApplied("settings", "AppliedSuccessful");
    } finally {
      await strict.stop();
      t.fleet.agents.set("member1", usual);
      await usual.start();
    }
  });
}
