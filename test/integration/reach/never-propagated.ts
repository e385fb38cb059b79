import { expect, onTestFinished, test } from "vitest";
import { configMap } from "../../support/manifests.ts";
import { explain, object, policy, RBAC, t, towline } from "./rig.ts";

async function warnings() {
  const events = (await t.hub.list("Event")).filter(({ reason }) => reason === "NeverPropagated");
  return Object.fromEntries(events.map(({ involvedObject: { kind, name }, message }) => [`${kind}/${name}`, message]));
}

export function neverPropagated() {
  test("a user's object in a reserved namespace gets a warning, and the hub's own objects none", async () => {
    const role = object(RBAC, "Role", "kube-system/leader-election");
    const core = ["ConfigMap", "Secret", "Event", "Service"].map((kind) => ({ apiVersion: "v1", kind }));
    const leases = { apiVersion: "coordination.k8s.io/v1", kind: "Lease" };
    const broad = policy("broad", [{ apiVersion: RBAC, kind: "Role" }, leases, ...core]);
    const message =
      "ClusterPropagationPolicy broad selects it, but it is never propagated: " +
      "the namespace kube-system is reserved. Deliver it in a ClusterBundle.";
    await t.hub.create(role);
    const { stdout } = await towline("diff", "-f", t.fileOf(broad));
    expect(stdout.split("\n").filter((line) => line.includes("never propagated"))).toEqual([
      `# hub, Role kube-system/leader-election: unchanged: ${message}`,
    ]);

    await t.hub.create(broad);
    onTestFinished(() => t.hub.delete(broad.kind, "broad"));
    await expect.poll(warnings).toHaveProperty(["Role/leader-election"]);
    await t.settled();
    expect(await warnings()).toEqual({ "Role/leader-election": message });
    expect((await explain("role/leader-election", "-n", "kube-system")).warnings).toEqual([message]);
  });

  test("so does what a namespaced policy selects out of its reach, or names among the reserved", async () => {
    const ns = await t.namespace();
    const vain = policy(`${ns}/vain`, [
      { apiVersion: RBAC, kind: "ClusterRole" },
      { apiVersion: "v1", kind: "ConfigMap", name: "kube-root-ca.crt" },
      { apiVersion: "v1", kind: "ConfigMap", namespace: "default" },
    ]);
    const role = object(RBAC, "ClusterRole", "reader");
    const onRole = `PropagationPolicy ${ns}/vain selects it, but it is never propagated: a namespaced policy cannot reach`;
    const onPolicy = "spec.resourceSelectors[0] propagates nothing: ClusterRole is cluster-scoped.";
    const { stdout } = await towline("diff", "-f", t.fileOf(vain, role));
    expect([stdout, stdout]).toEqual([expect.stringContaining(onRole), expect.stringContaining(onPolicy)]);

    const before = await warnings();
    await t.hub.create(role, configMap(ns, "kube-root-ca.crt"), vain);
    const expected = {
      ...before,
      "ClusterRole/reader": expect.stringContaining(onRole),
      "ConfigMap/kube-root-ca.crt": expect.stringContaining("every cluster has its own"),
      "PropagationPolicy/vain": `${onPolicy} spec.resourceSelectors[2] propagates nothing: it names another namespace than the policy's.`,
    };
    await expect.poll(warnings).toMatchObject(expected);
    await t.settled();
    expect(await warnings()).toEqual(expected);
    expect((await explain("clusterrole/reader")).warnings).toEqual([expect.stringContaining(onRole)]);
  });
}
