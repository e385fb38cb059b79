import { describe, expect, test } from "vitest";
import { MAX_GUARDED_KINDS } from "../../../hub/controllers/installation/policy-kinds.ts";
import { configMap, crd, onClusters, override, policyFor } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import type { TestFleet } from "../../support/test-fleet.ts";

const RBAC = "rbac.authorization.k8s.io";
const PROTECTED = "resourcetemplate.karmada.io/deletion-protected";
const OK = "allowed";
const QUOTA = { apiVersion: "v1", kind: "ResourceQuota" };
const ROLE = { apiVersion: `${RBAC}/v1`, kind: "Role" };
const ROLE_BINDING = { apiVersion: `${RBAC}/v1`, kind: "RoleBinding" };
const DEPLOYMENT = { apiVersion: "apps/v1", kind: "Deployment" };
const NEEDS_QUOTAS = "naming the kind ResourceQuota needs the right to update resourcequotas in the namespace";
const UNSERVED = "which the hub does not serve, needs the right to do everything";

const replacing = (path: string, value: Json) => ({ plaintext: [{ path, operator: "replace", value }] });
const named = (
  kind: string,
  namespace: string,
  name: string,
  spec: Json,
  apiVersion = "policy.karmada.io/v1alpha1",
) => ({
  apiVersion,
  kind,
  metadata: { namespace, name },
  spec,
});
const placing = (namespace: string, resourceSelectors: Json[], name = "policy") =>
  named("PropagationPolicy", namespace, name, { resourceSelectors });
const overriding = (namespace: string, selector: Json, overriders: Json, name = "override") =>
  override(namespace, name, { resourceSelectors: [selector], overrideRules: [{ overriders }] });
const binding = (namespace: string, role: string, user: string, kind = "ClusterRole") => ({
  ...ROLE_BINDING,
  metadata: { namespace, name: `${user}-${role}` },
  roleRef: { apiGroup: RBAC, kind, name: role },
  subjects: [{ apiGroup: RBAC, kind: "User", name: user }],
});

export function admission(t: TestFleet) {
  /** Resolves with `OK`, or with the refusal. */
  const run = (user: string, args: string[], object?: Json): Promise<string> =>
    t.hub.kubectl([`--as=${user}`, ...args], object && JSON.stringify(object)).then(
      () => OK,
      ({ message }) => message,
    );
  const create = (user: string, object: Json) => run(user, ["create", "--validate=false", "-f", "-"], object);
  const tryCreate = (user: string, object: Json) =>
    run(user, ["create", "--validate=false", "--dry-run=server", "-f", "-"], object);
  const target = ({ kind, metadata }: Json) => [kind, metadata.name, "-n", metadata.namespace];
  const patch = (user: string, object: Json, change: Json) =>
    run(user, ["patch", ...target(object), "--type=merge", "-p", JSON.stringify(change)]);
  const remove = (user: string, object: Json) => run(user, ["delete", ...target(object)]);

  /** A namespace in which `editor` has the stock `edit` role, and `admin` the stock `admin`. */
  async function tenancy() {
    const ns = await t.namespace();
    await t.hub.create(binding(ns, "edit", "editor"), binding(ns, "admin", "admin"));
    for (const user of ["editor", "admin"])
      await expect.poll(() => tryCreate(user, placing(ns, [DEPLOYMENT]))).toBe(OK);
    return ns;
  }

  async function grant(ns: string, user: string, rule: Json) {
    const name = `may-${rule.verbs.join("-")}`;
    await t.hub.create({ ...ROLE, metadata: { namespace: ns, name }, rules: [rule] }, binding(ns, name, user, "Role"));
  }

  describe("admission", () => {
    let ns = "";

    test("an editor can neither override, take over nor release an admin's quota", async () => {
      ns = await tenancy();
      const quota = { ...QUOTA, metadata: { namespace: ns, name: "quota" }, spec: { hard: { pods: "5" } } };
      const lowering = overriding(ns, QUOTA, replacing("/spec/hard/pods", "1"), "lowering");
      const policy = policyFor(quota, onClusters("member1"), "quota");
      await t.hub.create(lowering, policy, quota);
      const copy = await t.member(1).until("ResourceQuota", `${ns}/quota`, { spec: { hard: { pods: "1" } } });
      const own = placing(ns, [DEPLOYMENT], "own");
      expect(await create("editor", own)).toBe(OK);

      const stages = [{ name: "never", approval: "Manual" }];
      const preempting = { ...onClusters("member2"), priority: 9, preemption: "Always" };
      const owner = { apiVersion: "v1", kind: "ConfigMap", name: "gone", uid: "0" };
      const refusals = [
        create("editor", overriding(ns, QUOTA, replacing("/spec/hard/pods", "999"))),
        create("admin", overriding(ns, QUOTA, replacing("/spec/hard/pods", "999"))),
        create("editor", policyFor(quota, preempting, "preempting")),
        create(
          "editor",
          named("RolloutPolicy", ns, "hold", { resourceSelectors: [QUOTA], stages }, "towline.dev/v1alpha1"),
        ),
        patch("editor", own, { spec: { resourceSelectors: [DEPLOYMENT, { ...QUOTA, apiVersion: "/v9" }] } }),
        patch("editor", policy, { spec: onClusters("member2") }),
        patch("editor", lowering, { spec: { resourceSelectors: [DEPLOYMENT] } }),
        patch("editor", lowering, { metadata: { ownerReferences: [owner] } }),
        patch("editor", policy, { metadata: { annotations: { "towline.dev/retain": "false" } } }),
        remove("editor", lowering),
        run("editor", ["delete", "--raw", (await t.hub.path("OverridePolicy", `${ns}/`)) as string]),
      ];
      expect(await Promise.all(refusals)).toEqual(refusals.map(() => expect.stringContaining(`${NEEDS_QUOTAS} ${ns}`)));

      const byHelm = { labels: { team: "a" }, annotations: { "meta.helm.sh/release-name": "shop" } };
      expect(await patch("editor", policy, { metadata: byHelm })).toBe(OK);
      expect(await remove("editor", own)).toBe(OK);
      await t.settled();
      expect(await t.member(1).get("ResourceQuota", `${ns}/quota`)).toEqual(copy);
    });

    test("the garbage collector and the namespace controller still delete such policies", async () => {
      const { uid } = (await t.hub.create(configMap(ns, "owner"))).metadata;
      const owned = overriding(ns, { apiVersion: "example.test/v1", kind: "Unserved" }, {}, "owned");
      owned.metadata.ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "owner", uid }];
      await t.hub.create(owned);

      // Here the controllers run as an admin, so the test acts as the narrower accounts that they have elsewhere.
      const collector = "system:serviceaccount:kube-system:generic-garbage-collector";
      expect(await patch(collector, owned, { metadata: { ownerReferences: null } })).toBe(OK);
      expect(await patch(collector, owned, { spec: { overrideRules: [] } })).toContain(UNSERVED);
      expect(await remove(collector, owned)).toBe(OK);
      const all = ["delete", "--raw", (await t.hub.path("PropagationPolicy", `${ns}/`)) as string];
      expect(await run("system:serviceaccount:kube-system:namespace-controller", all)).toBe(OK);
      expect(await t.hub.list("PropagationPolicy", ns)).toEqual([]);
    });

    test("a RoleBinding is an admin's to place, and nobody's to point at a greater role without bind", async () => {
      const toClusterAdmin = overriding(ns, ROLE_BINDING, replacing("/roleRef/name", "cluster-admin"));
      const asImage = {
        predicate: { path: "/roleRef/name" },
        component: "Repository",
        operator: "replace",
        value: "x",
      };
      const inOldForm = override(ns, "old", { resourceSelectors: [ROLE_BINDING], overriders: replacing("", {}) });
      const widening = overriding(ns, ROLE, replacing("/rules/0/verbs", ["*"]));
      const labelling = { labelsOverrider: [{ operator: "add", value: { team: "a" } }] };
      const needsBind = expect.stringContaining("needs the right to bind all roles and clusterroles");
      const attempts: [string, Json, unknown][] = [
        ["editor", placing(ns, [ROLE_BINDING]), expect.stringContaining(`to update rolebindings.${RBAC} in`)],
        ["editor", overriding(ns, ROLE_BINDING, labelling), expect.stringContaining("to update rolebindings")],
        ["editor", toClusterAdmin, expect.stringContaining("needs the right to")],
        ["admin", placing(ns, [ROLE, DEPLOYMENT, ROLE_BINDING]), OK],
        ["admin", placing(ns, [ROLE, ROLE_BINDING, QUOTA]), expect.stringContaining(NEEDS_QUOTAS)],
        ["admin", overriding(ns, ROLE_BINDING, { ...labelling, ...replacing("/metadata/labels/team", "b") }), OK],
        ["admin", toClusterAdmin, needsBind],
        ["admin", overriding(ns, ROLE_BINDING, { imageOverrider: [asImage] }), needsBind],
        ["admin", inOldForm, needsBind],
        ["admin", widening, expect.stringContaining("needs the right to escalate roles")],
      ];
      const answers = await Promise.all(attempts.map(([user, object]) => tryCreate(user, object)));
      expect(answers).toEqual(attempts.map(([, , expected]) => expected));

      await t.hub.create(binding(ns, "admin", "owner"));
      await grant(ns, "owner", {
        apiGroups: [RBAC],
        resources: ["roles", "clusterroles"],
        verbs: ["bind", "escalate"],
      });
      for (const object of [toClusterAdmin, widening]) await expect.poll(() => tryCreate("owner", object)).toBe(OK);
    });

    test("steering a rollout needs the same rights as its kind", async () => {
      const role = { ...ROLE, metadata: { namespace: ns, name: "staged" }, rules: [] };
      const resourceSelectors = [role, configMap(ns, "staged")].map(({ apiVersion, kind }) => ({
        apiVersion,
        kind,
        name: "staged",
      }));
      const spec = { resourceSelectors, stages: [{ name: "all" }] };
      await t.hub.create(
        named("RolloutPolicy", ns, "staged", spec, "towline.dev/v1alpha1"),
        placing(ns, resourceSelectors, "staged"),
        role,
        configMap(ns, "staged"),
      );
      await expect.poll(() => t.hub.list("WorkloadRollout", ns)).toHaveLength(2);
      const [ofMap, ofRole] = await t.hub.list("WorkloadRollout", ns);
      const undo = { spec: { request: { id: "1", action: "Undo" } } };

      expect(await patch("editor", ofMap, undo)).toBe(OK);
      expect(await patch("editor", ofRole, { spec: { paused: true } })).toContain("to update roles");
      expect(await patch("admin", ofRole, { spec: { paused: true } })).toBe(OK);
      expect(await patch("admin", ofRole, undo)).toContain("to escalate roles");
    });

    test("a custom kind is an editor's once edit has it, and nobody's but an admin's before it is served", async () => {
      const naming = (kind: string, apiVersion = "example.test/v1") => placing(ns, [{ apiVersion, kind }]);
      await t.hub.create(binding(ns, "cluster-admin", "root"));
      await expect.poll(() => tryCreate("root", naming("Sprocket"))).toBe(OK);
      expect(await tryCreate("editor", naming("Sprocket"))).toContain(`Sprocket.example.test, ${UNSERVED}`);
      expect(await tryCreate("editor", naming("resourcequota", "v1"))).toContain(UNSERVED);
      expect(await tryCreate("editor", naming("ClusterRole", `${RBAC}/v1`))).toBe(OK);
      expect(await tryCreate("editor", naming("ServiceExport", "multicluster.x-k8s.io/v1alpha1"))).toBe(OK);
      expect(await tryCreate("editor", override(ns, "all", { overriders: replacing("/spec", {}) }))).toBe(OK);

      await t.hub.create(crd("Sprocket"));
      const answer = () => tryCreate("editor", naming("Sprocket"));
      await expect.poll(answer).toContain("to update sprockets.example.test");
      const rules = (...verbs: string[]) => [{ apiGroups: ["example.test"], resources: ["sprockets"], verbs }];
      const metadata = { name: "sprockets", labels: { [`${RBAC}/aggregate-to-edit`]: "true" } };
      await t.hub.create({ ...ROLE, kind: "ClusterRole", metadata, rules: rules("*") });
      await expect.poll(answer).toBe(OK);
      await t.hub.patch("ClusterRole", "sprockets", { rules: rules("update") });
      await expect.poll(answer).toContain("to delete sprockets.example.test");
    });

    test("2,000 selectors of many such kinds fit in CEL's budget, and the last one is checked too", async () => {
      const kinds = Array.from({ length: MAX_GUARDED_KINDS + 1 }, (_, index) => `RatherLongNameOfACustomKind${index}`);
      await Promise.all(kinds.map((kind) => t.hub.create(crd(kind))));
      await t.hub.create(binding(ns, "edit", "operator"));
      await grant(ns, "operator", { apiGroups: ["example.test"], resources: ["*"], verbs: ["update"] });
      const all = kinds.map((kind) => ({ apiVersion: "example.test/v1", kind }));
      // The costliest order: the kind that is checked last fills the list.
      const filled = (head: Json[], last: Json = head.at(-1)) =>
        Array.from({ length: 2_000 }, (_, at) => ({
          ...(at === 1_999 ? last : (head[at] ?? head.at(-1))),
          name: `n${at}`,
        }));
      const most = all.slice(0, -1);
      const policy = override(ns, "large", { resourceSelectors: filled(most), overriders: replacing("/spec", {}) });

      await expect.poll(() => tryCreate("operator", placing(ns, all))).toContain(`at most ${MAX_GUARDED_KINDS} kinds`);
      expect(await create("operator", policy)).toBe(OK);
      expect(await patch("operator", policy, { spec: { overriders: replacing("/spec/a", 1) } })).toBe(OK);
      expect(await tryCreate("operator", placing(ns, filled(most.slice(1), QUOTA)))).toContain(NEEDS_QUOTAS);
      expect(await tryCreate("editor", placing(ns, filled([DEPLOYMENT])))).toBe(OK);
      expect(await remove("operator", policy)).toBe(OK);
    });

    test("an object labelled deletion-protected stays with its copies, and keeps its namespace from going", async () => {
      const home = await t.namespace();
      const key = `${home}/precious`;
      const precious = configMap(home, "precious");
      precious.metadata.labels = { [PROTECTED]: "Always" };
      const vault = { apiVersion: "example.test/v1", kind: "Vault", metadata: precious.metadata };
      await t.hub.create(crd("Vault"), vault, precious, policyFor(precious, onClusters("member1")));
      const { uid } = (await t.member(1).until("ConfigMap", key)).metadata;
      const label = (kind: string, at: string, value: string | null) =>
        t.hub.patch(kind, at, { metadata: { labels: { [PROTECTED]: value } } });
      const message = `This resource is protected, please make sure to remove the label: ${PROTECTED}`;
      const refusal = { status: 403, message: expect.stringContaining(message) };

      await label("Namespace", home, "Always");
      for (const [kind, at] of Object.entries({ ConfigMap: key, Vault: key, Namespace: home })) {
        await expect(t.hub.delete(kind, at)).rejects.toMatchObject(refusal);
      }
      await expect(t.hub.delete("ConfigMap", `${home}/`)).rejects.toMatchObject(refusal);
      await label("Vault", key, "always");
      await t.hub.delete("Vault", key);
      await t.settled();
      expect((await t.member(1).get("ConfigMap", key)).metadata.uid).toBe(uid);

      await label("Namespace", home, null);
      await t.hub.delete("Namespace", home);
      const stuck = { type: "NamespaceDeletionContentFailure", message: expect.stringContaining(message) };
      await t.hub.untilCondition("Namespace", home, stuck);
      expect((await t.hub.get("ConfigMap", key)).metadata.deletionTimestamp).toBeUndefined();
      await t.settled();
      expect((await t.member(1).get("ConfigMap", key)).metadata.uid).toBe(uid);
      await label("ConfigMap", key, null);
      await t.hub.delete("ConfigMap", key);
      await t.hub.untilGone("Namespace", home);
    });

    test("no expression runs for a template, a binding or a Work, and the policies go to no member", async () => {
      const evaluations = async () => {
        const lines = (await t.hub.cluster.api.text("GET", "/metrics")).split("\n");
        // That one policy has to look at one annotation of each ConfigMap and Secret.
        return lines
          .filter((line) => /^apiserver_admission_match_condition_evaluation_seconds_count/.test(line))
          .filter((line) => !line.includes("unstaged.towline.dev"));
      };
      const kinds = ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"];
      const resourceSelectors = kinds.map((kind) => ({ apiVersion: "admissionregistration.k8s.io/v1", kind }));
      const everyPolicy = { ...placing("", resourceSelectors), kind: "ClusterPropagationPolicy" };
      await t.hub.create(everyPolicy, policyFor(configMap(ns, "plain"), onClusters("member1"), "plain"));
      const before = await evaluations();
      expect(before.join()).toContain("policy-kinds.towline.dev");

      await t.hub.create(configMap(ns, "plain"));
      await t.member(1).until("ConfigMap", `${ns}/plain`);
      await t.hub.delete("ConfigMap", `${ns}/plain`);
      await t.member(1).untilGone("ConfigMap", `${ns}/plain`);
      await t.settled();
      expect(await evaluations()).toEqual(before);
      for (const kind of kinds) expect(await t.member(1).list(kind)).toEqual([]);
      await t.hub.delete("ClusterPropagationPolicy", "policy");
    });

    test("what the hub installed comes back when deleted or edited, and is enforced while the hub is down", async () => {
      const installed = [
        ["ValidatingAdmissionPolicy", "policy-kinds.towline.dev"],
        ["ValidatingAdmissionPolicyBinding", "deletion-protection.towline.dev"],
        ["ClusterRole", "towline-editor"],
        ["RoleBinding", "towline-system/towline-hub-info"],
        ["CustomResourceDefinition", "replicaschedulingpolicies.policy.karmada.io"],
      ] as const;
      const recreate = async ([kind, key]: readonly [string, string]) => {
        const { uid } = (await t.hub.get(kind, key)).metadata;
        await t.hub.delete(kind, key);
        await t.hub.until(kind, key, { metadata: { uid: expect.not.stringMatching(uid) } });
      };
      const edited = ["ValidatingAdmissionPolicyBinding", "role-escalation.towline.dev"] as const;
      await t.hub.patch(...edited, { spec: { policyName: "none" } });
      await Promise.all(installed.map(recreate));
      await t.hub.until(...edited, { spec: { policyName: edited[1] } });

      const [hub] = t.fleet.hubs;
      const untouched = await t.hub.get("ValidatingAdmissionPolicy", "role-escalation.towline.dev");
      await hub?.stop();
      await expect.poll(() => tryCreate("editor", placing(ns, [DEPLOYMENT]))).toBe(OK);
      expect(await tryCreate("editor", placing(ns, [QUOTA]))).toContain(NEEDS_QUOTAS);

      // A hub that has to install the policy is not ready before it is in effect.
      await t.hub.delete("ValidatingAdmissionPolicyBinding", "policy-kinds.towline.dev");
      await expect.poll(() => tryCreate("editor", placing(ns, [QUOTA]))).toBe(OK);
      await hub?.start();
      expect(await tryCreate("editor", placing(ns, [QUOTA]))).toContain(NEEDS_QUOTAS);
      // If applying a policy again changed anything, two replicas would take turns at it for ever.
      expect(await t.hub.get(untouched.kind, untouched.metadata.name)).toEqual(untouched);
    });
  });
}
