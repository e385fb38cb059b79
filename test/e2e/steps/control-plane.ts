import { join } from "node:path";
import { expect, test } from "vitest";
import hubFlags from "../../../charts/hub/control-plane.json" with { type: "json" };
import { exportRelease, RELEASES } from "../../../hack/releases/releases.ts";
import { upgrade } from "../support/charts.ts";
import { harbourPods } from "../support/harbour.ts";
import { API_SERVER_PODS, CONTROL_PLANE_PODS, KEEPER_PODS, readyPods } from "../support/pods.ts";
import { HUB } from "../support/releases.ts";
import { east, hub, testbed } from "../support/stage.ts";
import { expectRoundTrip } from "./restarts.ts";

const member = (index: number) => `${HUB.name}-control-plane-${index}`;
const inHub = `--namespace=${HUB.namespace}`;

/** What would differ if the hub had started afresh, or had touched a workload. */
async function identities() {
  return {
    ca: (await hub.get("secret", "towline-system/towline-ca")).metadata.uid,
    template: (await hub.get("deployment", "default/harbour")).metadata.uid,
    workloads: await harbourPods(),
  };
}

/** How many members the keeper finds to vote. */
async function voters() {
  const [{ name }] = await east
    .list("pods", HUB.namespace, KEEPER_PODS.selector)
    .then((all) => all.map((pod) => pod.metadata));
  const page = await east.kubectl("get", `--raw=/api/v1/namespaces/${HUB.namespace}/pods/${name}:8080/proxy/metrics`);
  return page.match(/^towline_etcd_member_up\S+ 1$/gm)?.length;
}

function rehearseEviction(name: string) {
  const eviction = JSON.stringify({ apiVersion: "policy/v1", kind: "Eviction", metadata: { name } });
  const path = `/api/v1/namespaces/${HUB.namespace}/pods/${name}/eviction?dryRun=All`;
  return east.run(["kubectl", "create", `--raw=${path}`, "--filename=-"], eviction).catch(String);
}

export function controlPlane() {
  test("an install of the first release moves to three etcd members in one upgrade, with its data", async () => {
    const before = await identities();
    const dir = join(testbed.scratchDir, "first-release");
    await exportRelease(RELEASES[0], dir, ["charts/hub"]);
    // An API server cannot give up a Service range that it has had.
    const range = `--set-json=bundled.apiServer.serviceClusterIPRange="${hubFlags.serviceClusterIPRange}"`;
    await upgrade(east, { ...HUB, chart: join(dir, "charts/hub") }, range);
    await readyPods(east, KEEPER_PODS, 0);

    await upgrade(east, HUB, "--set=bundled.highAvailability=true", "--timeout=5m");

    await readyPods(east, CONTROL_PLANE_PODS, 3);
    await readyPods(east, API_SERVER_PODS, 2);
    await expect.poll(voters).toBe(3);
    await expectRoundTrip();
    expect(await identities()).toEqual(before);
    await expect(upgrade(east, HUB, "--set=bundled.highAvailability=false")).rejects.toThrow("cannot be switched off");
  });

  test("the hub works on without an etcd pod and an API server, and a member that lost its volume joins again", async () => {
    const before = await identities();
    const [apiServer] = await readyPods(east, API_SERVER_PODS, 2);
    const [{ metadata: node }] = await east.list("nodes", "default");

    // On a cordoned node, the lost pods stay away. The first member is the one that had the data.
    await east.kubectl("cordon", node.name);
    await east.kubectl("delete", "pod", inHub, member(0), apiServer.name, "--grace-period=1");

    await expect.poll(voters).toBe(2);
    await expectRoundTrip();
    expect(await rehearseEviction(member(1))).toContain("disruption budget");

    await east.kubectl("delete", "persistentvolumeclaim", inHub, `data-${member(0)}`);
    await east.kubectl("delete", "pod", inHub, member(0));
    await east.kubectl("uncordon", node.name);

    await readyPods(east, CONTROL_PLANE_PODS, 3);
    await expect.poll(voters).toBe(3);
    await readyPods(east, API_SERVER_PODS, 2);
    expect(await east.kubectl("logs", inHub, member(0), "--container=gate")).toContain("has no data");
    await expectRoundTrip();
    expect(await identities()).toEqual(before);
  });
}
