import { X509Certificate } from "node:crypto";
import { status } from "@grpc/grpc-js";
import { expect, test } from "vitest";
import { fingerprintOf, splitPem } from "../../../kube/api/fingerprint.ts";
import { decodeSecretData } from "../../../kube/meta/objects.ts";
import { Change } from "../../../proto/towline/v1/inspect.ts";
import { configMap, onClusters, policyFor } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import { giveNewToken, servedBy } from "./credentials.ts";
import {
  agentOf,
  apiClient,
  caller,
  credentialsOf,
  deliver,
  enrolStandIn,
  hubInfo,
  hubProcess,
  readinessOf,
  secondHub,
  t,
  timesConnected,
} from "./rig.ts";

const CA_SECRET = "towline-system/towline-ca";
const ca = (...words: string[]) => t.fleet.towline(["ca", ...words]);
const caStatus = async () => JSON.parse(await ca("status", "-o", "json"));
const dependents = async () => (await caStatus()).dependents.map(({ name }: Json) => name);
const fingerprints = (bundle: string) => splitPem(bundle).map(fingerprintOf);
const published = async () => fingerprints((await hubInfo())["ca.crt"]);
const heldBy = async (number: number) => fingerprints((await credentialsOf(number)).ca);

/** A dry run in member1, asked of the replica that does not hold its stream. */
async function expectRelayed() {
  const map = configMap("default", "relayed");
  const objectsJson = [map, policyFor(map, onClusters("member1"))].map((each) => Buffer.from(JSON.stringify(each)));
  const client = await apiClient((await secondHub()).address);
  expect(await Array.fromAsync(client.diff({ objectsJson }))).toContainEqual(
    expect.objectContaining({ cluster: "member1", change: Change.CHANGE_CREATE }),
  );
}

export function rotation() {
  let [oldCa, old, fresh] = ["", "", ""];
  let gone: Awaited<ReturnType<typeof enrolStandIn>>;

  test("a new CA is trusted, and then signs, while streams stay open", async () => {
    const standIns = (await t.hub.list("Cluster")).filter(({ metadata }) => !metadata.name.startsWith("member"));
    for (const { metadata } of standIns)
      await t.hub.patch("Cluster", metadata.name, { spec: { registrationId: null } });
    [gone] = await Promise.all([enrolStandIn("gone"), secondHub(), agentOf(2).stop()]);
    oldCa = (await hubInfo())["ca.crt"];
    old = fingerprintOf(oldCa);
    const connections = timesConnected("member1");
    const isOld = async () =>
      new X509Certificate((await credentialsOf(1)).certificate).checkIssued(new X509Certificate(oldCa));

    await expect(ca("promote")).rejects.toThrow("no rotation is under way");
    fresh = /^next +(\S+)/m.exec(await ca("rotate"))?.[1] as string;
    await expect.poll(published).toEqual([old, fresh]);
    await expect.poll(() => heldBy(1)).toEqual([old, fresh]);
    expect(await isOld()).toBe(true);

    await ca("promote");
    await expect.poll(published).toEqual([fresh, old]);
    await expect.poll(() => heldBy(1)).toEqual([fresh, old]);
    expect(await isOld()).toBe(false);
    await expect.poll(dependents).toEqual(["gone", "member2"]);
    await expectRelayed();
    expect(timesConnected("member1")).toBe(connections);
  });

  test("the old CA is not retired under an absent agent, which can still come back", async () => {
    await expect(ca("retire")).rejects.toThrow("would lock out 2 clusters (gone, member2)");
    expect(await heldBy(2)).toEqual([old]);
    await agentOf(2).start();
    await expect.poll(dependents).toEqual(["gone"]);
  });

  test("a token of the overlap names the new CA, and enrols with a hub that still shows the old", async () => {
    const { caFingerprint } = await giveNewToken(2);
    expect(caFingerprint).toBe(fresh);
    const { registrationId } = (await t.hub.get("Cluster", "member2")).spec;
    await agentOf(2).restart({ flags: ["--ca-fingerprint", caFingerprint] });
    await deliver("member2", "pinned-to-the-new");
    expect((await t.hub.get("Cluster", "member2")).spec.registrationId).not.toBe(registrationId);
  });

  test("retiring ends what the old CA opened, on every replica, and agents go on", async () => {
    const stream = (await caller()).open(gone, gone.memberId);
    await expect.poll(() => stream.received).not.toEqual([]);
    expect(await ca("retire", "--force")).toContain("Steady");
    expect(await stream.ended).toMatchObject({ details: expect.stringContaining("retired") });
    await expect.poll(published).toEqual([fresh]);
    await expect((await caller()).renew(gone)).rejects.toMatchObject({ code: status.UNAUTHENTICATED });
    expect(Object.keys(decodeSecretData(await t.hub.get("Secret", CA_SECRET)))).toEqual(["tls.crt", "tls.key"]);

    const newCa = (await hubInfo())["ca.crt"];
    for (const { address } of t.fleet.hubs) {
      await expect
        .poll(async () => (await servedBy(address, newCa)).checkIssued(new X509Certificate(newCa)))
        .toBe(true);
    }
    for (const number of [1, 2]) {
      await expect.poll(() => heldBy(number)).toEqual([fresh]);
      await deliver(`member${number}`, "after-retirement");
    }
    await expectRelayed();
  });

  test("an agent with the retired fingerprint restarts, and even enrols again", async () => {
    expect(agentOf(1).command).toContain(old);
    await agentOf(1).restart();
    await deliver("member1", "with-the-old-fingerprint");

    await giveNewToken(1);
    await t.hub.patch("Cluster", "member1", { spec: { registrationId: "revoked" } });
    await t.hub.until("Cluster", "member1", { spec: { registrationId: expect.stringMatching(/^[0-9a-f]{32}$/) } });
    await deliver("member1", "enrolled-with-the-old-fingerprint");
    expect(await readinessOf(1)).not.toContain("no stream");
  });

  test("a damaged CA Secret changes nothing in a running hub", async () => {
    await t.hub.patch("Secret", CA_SECRET, { stringData: { "tls.key": "garbage" } });
    await expect.poll(() => hubProcess().log()).toContain("keeping the CA as it was");
    const { caBundle } = await (await caller()).renew(await credentialsOf(1));
    expect(fingerprints(caBundle)).toEqual([fresh]);
  });

  test("without the CA Secret a hub does not start, until every cluster has been revoked", async () => {
    await Promise.all(t.fleet.hubs.map((hub) => hub.stop()));
    await t.hub.delete("Secret", CA_SECRET);
    await expect(hubProcess().start()).rejects.toThrow("a new CA would lock out the enrolled clusters");
    expect(await t.hub.get("Secret", CA_SECRET)).toBeUndefined();

    const names = (await t.hub.kubectl(["get", "clusters.cluster.karmada.io", "-o", "name"])).trim().split("\n");
    await t.hub.kubectl(["patch", "--type", "merge", "-p", '{"spec":{"registrationId":"revoked"}}', ...names]);
    await hubProcess().start();
    expect(await t.hub.get("Secret", CA_SECRET)).toBeDefined();
  });
}
