// The keeper of the bundled control plane, against real etcd processes. test/e2e has it on real pods.
import { randomBytes } from "node:crypto";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Registry } from "prom-client";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { Api } from "../../hack/fleet/api.ts";
import { toFlags } from "../../hack/fleet/command-lines.ts";
import { reserveAddress } from "../../hack/fleet/ports.ts";
import type { FleetProcess } from "../../hack/fleet/process.ts";
import { answersOk } from "../../hack/fleet/wait.ts";
import { EtcdClient, type Member, readTls } from "../../hub/etcd/client.ts";
import { passGate } from "../../hub/etcd/gate.ts";
import { Keeper, type Pods } from "../../hub/etcd/keeper.ts";
import { KeeperMetrics } from "../../hub/etcd/metrics.ts";
import { Issuer } from "../../hub/pki/certificates.ts";
import { newAuthority } from "../../kube/api/signing.ts";
import { parseListenAddress } from "../../kube/program/flags.ts";
import { createLogger } from "../../kube/telemetry/log.ts";
import { configMap, deployment, onClusters, policyFor } from "../support/manifests.ts";
import type { Json } from "../support/server.ts";
import { TestFleet } from "../support/test-fleet.ts";

const QUOTA_BYTES = 24 * 2 ** 20;
const SLOWLY = { timeout: 90_000 };
const t = new TestFleet({ members: 1, separateHubEtcd: true });
const tlsDir = join(t.dir, "tls");
const tlsFlags = toFlags({
  "client-cert-auth": true,
  "trusted-ca-file": join(tlsDir, "ca.crt"),
  "cert-file": join(tlsDir, "tls.crt"),
  "key-file": join(tlsDir, "tls.key"),
});
const log = createLogger("silent");
const etcd = new EtcdClient(tlsDir, new AbortController().signal);

beforeAll(async () => {
  const issuer = await Issuer.of(await newAuthority("etcd-ca"));
  const usages = ["serverAuth", "clientAuth"] as const;
  const leaf = await issuer.issue({ subject: "CN=etcd", usages, hosts: ["localhost", "127.0.0.1"], lifeMs: 3_600_000 });
  mkdirSync(tlsDir);
  const files = { "ca.crt": issuer.bundle, "tls.crt": leaf.certificate, "tls.key": leaf.key };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(tlsDir, name), text);
});

async function newMember(name: string): Promise<Member> {
  const url = async () => `https://${await reserveAddress()}`;
  return { name, clientUrl: await url(), peerUrl: await url(), gateUrl: await url() };
}

function untilTestEnds() {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  return stop.signal;
}

function startKeeper(members: Member[], pods?: Pods) {
  const [registry, signal] = [new Registry(), untilTestEnds()];
  const metrics = new KeeperMetrics(registry, QUOTA_BYTES);
  const setFull = vi.spyOn(metrics.full, "set");
  const keeper = new Keeper({
    members,
    quotaBytes: QUOTA_BYTES,
    etcd: new EtcdClient(tlsDir, signal),
    pods,
    metrics,
    log,
  });
  void keeper.run(signal);
  const metric = async (name: string) => (await registry.getSingleMetric(name)?.get())?.values[0]?.value;
  return { keeper, metric, setFull };
}

describe("a full etcd", () => {
  let member: Member;
  beforeAll(async () => {
    member = await newMember("hub");
    const { process, url } = t.fleet.plane.hubEtcd;
    const flags = toFlags({ "listen-client-urls": `${url},${member.clientUrl}`, "quota-backend-bytes": QUOTA_BYTES });
    await process.restart({ flags: [...flags, ...tlsFlags], signal: "SIGKILL" });
  });

  const ballast = () => ({ ballast: randomBytes(400_000).toString("hex") });
  async function fill(write: (index: number) => Promise<unknown>) {
    for (let index = 0; index < 200; index++) {
      const refusal = await write(index).then(() => "", String);
      if (refusal.includes("database space exceeded")) return;
      expect(refusal).toBe("");
    }
    expect.unreachable("etcd never filled up");
  }

  test("deletes nothing, even across restarts, and takes writes again once the keeper has dropped its history", async () => {
    const namespace = await t.namespace();
    const templates = [configMap(namespace, "settings"), deployment(namespace, "web")];
    for (const each of templates) await t.hub.create(each, policyFor(each, onClusters("member1"), each.metadata.name));
    const uids = async () => {
      const found = templates.map(({ kind, metadata }) => t.member(1).until(kind, `${namespace}/${metadata.name}`));
      const copies = await Promise.all(found);
      return [...copies, ...(await t.hub.list("Work", "karmada-es-member1"))].map(({ metadata }: Json) => [
        metadata.uid,
        metadata.deletionTimestamp,
      ]);
    };
    const before = await uids();
    await t.settled();
    await t.hub.create(configMap("default", "churn"));

    await fill(() => t.hub.patch("ConfigMap", "default/churn", { data: ballast() }));

    const [hub, agent] = [t.fleet.hubs[0], t.fleet.agents.get("member1")];
    const hubMetrics = async () => (await fetch(`${hub.probeUrl}/metrics`)).text();
    await expect.poll(hubMetrics, SLOWLY).toContain("towline_leader 0");
    await Promise.all([hub.restart({ wait: false }), agent.restart({ wait: false })]);
    await t.member(1).patch("ConfigMap", `${namespace}/settings`, { data: { key: "drifted" } });
    await t.member(1).until("ConfigMap", `${namespace}/settings`, { data: { key: "value" } });
    expect(await uids()).toEqual(before);
    const edit = () =>
      t.hub.patch("ConfigMap", `${namespace}/settings`, { data: { key: "new" } }).then(() => "", String);
    expect(await edit()).toContain("database space exceeded");

    const { metric } = startKeeper([member]);

    await expect.poll(edit, SLOWLY).toBe("");
    await expect.poll(async () => !hub.running || (await answersOk(`${hub.probeUrl}/readyz`)), SLOWLY).toBe(true);
    // As a kubelet would, if it could not start while etcd was full.
    if (!hub.running) await hub.start();
    const delivered = async () => (await t.member(1).get("ConfigMap", `${namespace}/settings`)).data;
    await expect.poll(delivered, SLOWLY).toEqual({ key: "new" });
    expect(await uids()).toEqual(before);
    expect(await t.hub.get("ConfigMap", "default/churn")).toBeDefined();
    expect(await metric("towline_etcd_size_bytes")).toBeLessThan(QUOTA_BYTES / 2);
    expect(await metric("towline_etcd_full")).toBe(0);
  });

  test("that is full of objects keeps them all, and recovers when some are deleted", async () => {
    await fill((index) => t.hub.create(configMap("default", `big-${index}`, ballast())));
    const names = async () => (await t.hub.list("ConfigMap", "default")).map(({ metadata }) => metadata.name);
    const before = await names();

    const { metric, setFull } = startKeeper([member]);

    // A defragmentation alone may make enough room, and then the gauge is 1 too briefly for a poll.
    await expect.poll(() => setFull.mock.calls).toContainEqual([1]);
    expect(await names()).toEqual(before);
    for (const name of before.slice(0, 10)) await t.hub.delete("ConfigMap", `default/${name}`);
    await expect.poll(() => metric("towline_etcd_full"), SLOWLY).toBe(0);
    await t.hub.create(configMap("default", "written"));
    expect(await names()).toEqual([...before.slice(10), "written"]);
  });
});

test("three empty members form one cluster, replace a lost volume, and never outvote the last that has data", async () => {
  const { supervisor, programs } = t.fleet.plane;
  const members = await Promise.all(["etcd-0", "etcd-1", "etcd-2"].map(newMember));
  const signal = untilTestEnds();
  const running = new Map<Member, FleetProcess>();
  onTestFinished(() => {
    for (const process of running.values()) process.kill("SIGKILL");
  });
  let initial: string[] = [];
  const pods: Pods = {
    isSingle: async () => false,
    replace: () => expect.unreachable(),
    async setInitialCluster(cluster, state) {
      initial = toFlags({ "initial-cluster": cluster, "initial-cluster-state": state });
    },
  };
  /** What a member's pod does. */
  async function startPod(member: Member) {
    const dataDir = join(t.dir, member.name);
    await passGate({ dataDir, tlsDir, gateListen: parseListenAddress(new URL(member.gateUrl).host) }, log, signal);
    const flags = toFlags({
      name: member.name,
      "data-dir": dataDir,
      "listen-client-urls": member.clientUrl,
      "advertise-client-urls": member.clientUrl,
      "listen-peer-urls": member.peerUrl,
      "initial-advertise-peer-urls": member.peerUrl,
      "pre-vote": true,
    });
    const peerTls = tlsFlags.map((flag) => flag.replace("--", "--peer-"));
    const command = [programs.etcd, ...flags, ...tlsFlags, ...peerTls, ...initial] as const;
    running.set(member, await supervisor.define({ name: member.name, command }).start());
  }
  const startEmpty = (member: Member) => void startPod(member).catch(() => undefined);
  async function loseVolume(member: Member) {
    await running.get(member)?.stop("SIGKILL");
    rmSync(join(t.dir, member.name), { recursive: true });
    startEmpty(member);
  }
  const call = async ({ clientUrl }: Member, verb: string, body: Json): Promise<Json> => {
    const api = new Api({ server: clientUrl, ...(await readTls(tlsDir)) });
    return api.create(`/v3/kv/${verb}`, body).finally(() => api.close());
  };
  const [key, value] = [btoa("key"), btoa("kept")];
  const stored = async (member: Member) => (await call(member, "range", { key, serializable: true })).kvs?.[0].value;
  const [first, second, third] = members;
  const voters = async () => (await etcd.members(second)).filter(({ isLearner }) => !isLearner).map(({ ID }) => ID);

  members.forEach(startEmpty);
  const { keeper } = startKeeper(members, pods);
  await expect.poll(() => keeper.problem, SLOWLY).toBeUndefined();
  await call(first, "put", { key, value });
  const founders = await voters();
  expect(founders).toHaveLength(3);

  await loseVolume(first);
  await expect.poll(async () => (await voters()).filter((id) => !founders.includes(id)), SLOWLY).toHaveLength(1);
  await expect.poll(() => keeper.problem, SLOWLY).toBeUndefined();
  expect(await voters()).toHaveLength(3);
  expect(await Promise.all(members.map(stored))).toEqual([value, value, value]);

  await Promise.all([loseVolume(first), loseVolume(second)]);
  await expect.poll(() => Promise.all(members.map((each) => etcd.isEmpty(each)))).toEqual([true, true, false]);
  await expect.poll(() => keeper.problem).toBe("no member of etcd leads");
  expect([first, second].map((each) => running.get(each)?.running)).toEqual([false, false]);
  expect(await stored(third)).toBe(value);
}, 240_000);
