import { expect, onTestFinished } from "vitest";
import { connect } from "../../../client/index.ts";
import { decodeSecretData } from "../../../kube/meta/objects.ts";
import { HubCaller, newKeys } from "../../support/hub-caller.ts";
import { configMap, work } from "../../support/manifests.ts";
import { TestFleet } from "../../support/test-fleet.ts";

export const t = new TestFleet({ hubFlags: ["--log-level", "debug"], agentFlags: ["--log-level", "debug"] });

export const hubProcess = () => t.fleet.hubs[0] as (typeof t.fleet.hubs)[number];
export const agentOf = (number: number) => t.fleet.agents.get(`member${number}`) as ReturnType<typeof hubProcess>;
export const hubInfo = async () => (await t.hub.get("ConfigMap", "towline-system/hub-info")).data;
export const caller = async () => new HubCaller(hubProcess().address, (await hubInfo())["ca.crt"]);
export const timesConnected = (name: string) =>
  hubProcess().log().split(`"${name}","msg":"agent connected"`).length - 1;
export const untilReady = (name: string, ready: string) =>
  t.hub.untilCondition("Cluster", name, { type: "Ready", status: ready });

export async function credentialsOf(number: number) {
  const data = decodeSecretData(await t.member(number).get("Secret", "towline-agent/towline-agent-credentials"));
  return { certificate: data["tls.crt"] ?? "", key: data["tls.key"] ?? "", ca: data["ca.crt"] ?? "" };
}

export async function untilEvent(cluster: string, reason: string) {
  const find = async () =>
    (await t.hub.list("Event", "default")).find((e) => e.involvedObject.name === cluster && e.reason === reason);
  await expect.poll(find).toBeDefined();
  return find();
}

/** A Work with one ConfigMap of the same name, applied and reported. */
export async function deliver(cluster: string, name: string) {
  await t.hub.create(work(cluster, name, [configMap("default", name)]));
  await t.hub.untilCondition("Work", `karmada-es-${cluster}/${name}`, { type: "Applied", status: "True" });
}

export function change(cluster: string, name: string) {
  const manifests = [configMap("default", name, { key: "changed" })];
  return t.hub.patch("Work", `karmada-es-${cluster}/${name}`, { spec: { workload: { manifests } } });
}

export const readinessOf = async (number: number) => (await fetch(`${agentOf(number).probeUrl}/readyz`)).text();

/** Enrols a cluster that has no agent, so that a test can speak for it. */
export async function enrolStandIn(cluster: string) {
  const { token } = await t.fleet.createToken(cluster);
  const applicant = { ...newKeys(), token, cluster, memberId: `${cluster}-uid` };
  const { certificate } = await (await caller()).enrol(applicant);
  await t.hub.until("Namespace", `karmada-es-${cluster}`);
  return { ...applicant, certificate };
}

/** A client of the gRPC API, as the hub's admin unless a token is given. */
export async function apiClient(address: string, token?: string) {
  const client = connect({ address, ca: (await hubInfo())["ca.crt"], ...(token ? { token } : t.hub.admin) });
  onTestFinished(() => client.close());
  return client;
}

/** A replica that no agent dials, and that lets each user make two calls a second. */
export async function secondHub() {
  return t.fleet.hubs[1] ?? t.fleet.startHub({ flags: ["--calls-per-user", "2"] });
}
