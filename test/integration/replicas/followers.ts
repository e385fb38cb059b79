import { Metadata, status } from "@grpc/grpc-js";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../../client/index.ts";
import { RELAY_CALLER_KEY } from "../../../kube/api/stream.ts";
import { dial } from "../../../kube/program/dial.ts";
import { parseDialAddress } from "../../../kube/program/flags.ts";
import { ListWorksRequest, StatusServiceClient } from "../../../proto/towline/v1/status.ts";
import { configMap, onClusters, policyFor } from "../../support/manifests.ts";
import { metricOf, runToEnd } from "../../support/programs.ts";
import type { Json } from "../../support/server.ts";
import { deliver, hubsByRole, moveTo, t, untilCached, withdraw } from "./rig.ts";

const LEASE = "towline-system/towline-hub";

const hubCa = async () => (await t.hub.get("ConfigMap", "towline-system/hub-info")).data["ca.crt"];
const workNames = async () => (await t.hub.list("Work")).map(({ metadata }) => metadata.name).sort();

async function clientOf({ address }: Json, credentials: Json) {
  const client = connect({ address, ca: await hubCa(), ...credentials });
  onTestFinished(() => client.close());
  return client;
}

async function listedAt(hub: Json) {
  const { works } = await (await clientOf(hub, t.hub.admin)).listWorks();
  return works.map(({ name }) => name).sort();
}

/** The cases build on each other. */
export function followers() {
  test("caches the Works of a cluster only while it serves that cluster", async () => {
    const [leader, follower] = await hubsByRole();
    await moveTo(leader);
    await deliver("travelling");
    const all = (await workNames()).length;
    await untilCached(follower, 0);
    await moveTo(follower);
    await untilCached(follower, all);
    await deliver("travelling", { key: "new" });
    await withdraw("travelling");
    await moveTo(leader);
    await Promise.all([untilCached(follower, 0), untilCached(leader, all - 1)]);
  });

  test("passes a user's call to the leader, with that user's rights and no others", async () => {
    const [leader, follower] = await hubsByRole();
    expect(await listedAt(follower)).toEqual(await workNames());
    expect(await metricOf(follower, "towline_calls_relayed_total")).toBeGreaterThan(0);
    await untilCached(follower, 0);

    await t.hub.create({ apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace: "default", name: "guest" } });
    const token = (await t.hub.kubectl(["create", "token", "guest", "-n", "default"])).trim();
    const why = expect.stringContaining('default:guest" may not list');
    const denied = { code: "PERMISSION_DENIED", message: why };
    await expect((await clientOf(follower, { token })).listWorks()).rejects.toMatchObject(denied);
    await expect((await clientOf(follower, { token: "none" })).listWorks()).rejects.toMatchObject({
      code: "UNAUTHENTICATED",
    });

    const claiming = new Metadata();
    claiming.set("authorization", `Bearer ${token}`);
    claiming.set(RELAY_CALLER_KEY, Buffer.from(JSON.stringify({ username: "admin", groups: ["system:masters"] })));
    for (const { address } of [leader, follower]) {
      const client = dial(StatusServiceClient, parseDialAddress(address), { ca: await hubCa() });
      const request = ListWorksRequest.decode(Buffer.alloc(0));
      const refusal = await new Promise((answer) => client.listWorks(request, claiming, answer));
      expect(refusal).toMatchObject({ code: status.PERMISSION_DENIED, details: why });
      client.close();
    }
  });

  test("passes on streams, also where the leader has to ask its agent in turn", async () => {
    const [leader, follower] = await hubsByRole();
    await moveTo(follower);
    const access = { kubeconfig: t.hub.cluster.kubeconfig };
    const towline = (...args: string[]) =>
      runToEnd(t.fleet.plane.programs, "towline", access, ...args, "--hub", follower.address);
    const map = configMap("default", "proposed");
    const before = await metricOf(follower, "towline_calls_relayed_total");
    const diff = await towline("diff", "-f", t.fileOf(map, policyFor(map, onClusters("member1"))));
    expect(diff).toMatchObject({ code: 1, stderr: "", stdout: expect.stringContaining("member1") });
    const bundled = await towline("bundle", "diff", "proposed", "-n", "default", "-f", t.fileOf(map));
    expect(bundled).toMatchObject({ stdout: expect.stringContaining("proposed") });
    expect(await metricOf(follower, "towline_calls_relayed_total")).toBeGreaterThanOrEqual(before + 2);
    await moveTo(leader);
  });

  test("answers by itself while the leader cannot be reached", async () => {
    const [leader, follower] = await hubsByRole();
    await untilCached(follower, 0);
    // The follower waits for a Lease to lapse for as long as that Lease says.
    leader.kill("SIGSTOP");
    await t.hub.patch("Lease", LEASE, { spec: { leaseDurationSeconds: 3_600 } });
    await leader.stop("SIGKILL");
    await expect.poll(() => listedAt(follower).catch(String)).toEqual(await workNames());
    expect(await metricOf(follower, "towline_leader")).toBe(0);
    await leader.start();
  });
}
