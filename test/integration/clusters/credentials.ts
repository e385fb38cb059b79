import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect } from "node:tls";
import { status } from "@grpc/grpc-js";
import { expect, onTestFinished, test } from "vitest";
import { Authority } from "../../../hub/pki/authority.ts";
import { dial } from "../../../kube/program/dial.ts";
import { parseDialAddress } from "../../../kube/program/flags.ts";
import { connect as connectKube } from "../../../kube/program/run.ts";
import { EnrolmentServiceClient } from "../../../proto/towline/v1/enrolment.ts";
import { newKeys } from "../../support/hub-caller.ts";
import {
  agentOf,
  caller,
  credentialsOf,
  deliver,
  hubInfo,
  hubProcess,
  readinessOf,
  t,
  timesConnected,
  untilReady,
} from "./rig.ts";

/** The certificate that a replica shows to a new connection, which `ca` must vouch for. */
export async function servedBy(address: string, ca: string) {
  const socket = connect({ ...parseDialAddress(address), ca, servername: "towline-hub", ALPNProtocols: ["h2"] });
  try {
    await once(socket, "secureConnect");
    return socket.getPeerX509Certificate() as X509Certificate;
  } finally {
    socket.destroy();
  }
}

/** Puts a new token where the member's agent reads it, and leaves its other flags alone. */
export async function giveNewToken(number: number) {
  const { command } = agentOf(number);
  const invitation = await t.fleet.createToken(`member${number}`);
  writeFileSync(command[command.indexOf("--token-file") + 1] as string, invitation.token);
  return invitation;
}

export function renewal() {
  test("the agent's certificate and the hub's are renewed, and the stream moves to the new one with no gap", async () => {
    const flags = ["--agent-certificate-life", "12s", "--serving-certificate-life", "8s"];
    await Promise.all([agentOf(2).stop(), hubProcess().restart({ flags })]);
    await t.fleet.startAgent(t.member(2).cluster);
    const connections = timesConnected("member2");
    const faults = () => [
      agentOf(2).log().split("no stream to the hub").length,
      hubProcess().log().split('"cluster":"member2","reason":"ClusterNotReachable"').length,
    ];
    const faultsBefore = faults();
    const ca = (await hubInfo())["ca.crt"];
    const serials = async () => [
      new X509Certificate((await credentialsOf(2)).certificate).serialNumber,
      (await servedBy(hubProcess().address, ca)).serialNumber,
    ];
    const [{ key }, first] = [await credentialsOf(2), await serials()];

    let delivered = 0;
    const unchanged = async () => {
      await deliver("member2", `renewing-${delivered++}`);
      return (await serials()).filter((serial) => first.includes(serial));
    };
    await expect.poll(unchanged, { interval: 500 }).toEqual([]);
    const renewed = await credentialsOf(2);
    expect(renewed.key).not.toBe(key);
    expect(await (await caller()).renew(renewed)).toHaveProperty("certificate");
    await deliver("member2", "renewed");

    // The stream ends with the first certificate, and neither side takes that for a fault.
    await expect.poll(() => timesConnected("member2")).toBeGreaterThan(connections);
    await deliver("member2", "reconnected");
    expect(faults()).toEqual(faultsBefore);

    await Promise.all([agentOf(2).stop(), hubProcess().restart()]);
    await deliver("member1", "under-another-certificate");
  });
}

export function expiry() {
  test("a connection that outlives its certificate renews nothing, but still hears of a rotation", async () => {
    const authority = await Authority.load(await connectKube({ kubeconfig: t.hub.cluster.kubeconfig }, "test"));
    const { registrationId } = (await t.hub.get("Cluster", "member1")).spec;
    const { key, publicKey } = newKeys();
    const certificate = await authority.issueAgent({ cluster: "member1", registrationId }, publicKey, 4_000);
    const tls = { ca: authority.bundle, certificate, key };
    const client = dial(EnrolmentServiceClient, parseDialAddress(hubProcess().address), tls);
    onTestFinished(() => client.close());
    const renew = () => new Promise((resolve) => client.renew({ publicKey }, (error) => resolve(error?.code)));

    expect(await renew()).toBeUndefined();
    await expect.poll(renew, { interval: 500 }).toBe(status.UNAUTHENTICATED);
    expect(await new Promise((resolve) => client.awaitRotation({ caFingerprints: [] }, resolve))).toBeNull();
  });

  test("an agent whose certificate ran out while it was away needs a new token, and keeps its objects", async () => {
    const uids = async () => (await t.member(2).list("ConfigMap", "default")).map(({ metadata }) => metadata.uid);
    const before = await uids();
    const expired = await credentialsOf(2);
    await expect
      .poll(() => Date.now() > new X509Certificate(expired.certificate).validToDate.getTime() + 1_000)
      .toBe(true);
    await expect((await caller()).renew(expired)).rejects.toThrow("needs a valid agent certificate");

    await agentOf(2).start({ wait: false });
    await expect.poll(() => readinessOf(2).catch(String)).toMatch(/has expired; give it a new join token/);
    await giveNewToken(2);
    await untilReady("member2", "True");
    await deliver("member2", "enrolled-again");
    expect(await uids()).toEqual(expect.arrayContaining(before));
    expect(await uids()).toHaveLength(before.length + 1);
  });
}
