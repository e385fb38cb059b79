import { status } from "@grpc/grpc-js";
import { expect } from "vitest";
import { PROTOCOL_VERSION } from "../../../kube/api/stream.ts";
import { dial } from "../../../kube/program/dial.ts";
import { parseDialAddress } from "../../../kube/program/flags.ts";
import { AgentServiceClient } from "../../../proto/towline/v1/agent.ts";
import { asInstance, HubCaller, newKeys } from "../../support/hub-caller.ts";
import { configMap, crd, work } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import { rig, t, through } from "./rig.ts";

const nested = (levels: number) => `${'{"a":'.repeat(levels)}12345678901234567890${"}".repeat(levels)}`;

/** Enrols a cluster that has no agent, and resolves with a way to open its streams. */
async function enrol(cluster: string) {
  const { token, address } = await t.fleet.createToken(cluster);
  const ca = (await t.hub.get("ConfigMap", "towline-system/hub-info")).data["ca.crt"];
  const { key, publicKey } = newKeys();
  const { certificate } = await new HubCaller(address, ca).enrol({ token, cluster, memberId: cluster, publicKey });
  return (at = address) => {
    const client = dial(AgentServiceClient, parseDialAddress(at), { ca, certificate, key });
    const call = client.sync(asInstance());
    const send = ($case: string, value: Json) => call.write({ message: { $case, value } as Json });
    const ended = new Promise<Json>((resolve) => call.on("error", resolve)).finally(() => client.close());
    const served = new Promise((resolve) =>
      call.on("data", ({ message }) => message?.$case === "digest" && resolve(true)),
    );
    const greet = (facts = "{}") => {
      send("hello", { protocol: PROTOCOL_VERSION, capabilities: [], version: "test", memberId: cluster, arrived: [] });
      send("digest", { entries: [], last: true });
      send("cluster", {
        healthy: true,
        message: "",
        factsJson: Buffer.from(facts),
        orphanCount: 0,
        orphans: [],
        retainedCount: 0,
        retained: [],
      });
      return Promise.race([served, ended]);
    };
    return { call, send, greet, ended };
  };
}

/** A stream past a limit is refused, and told which. */
export async function refusals() {
  const open = await enrol("unruly");
  const refusal = (limit: string, code = status.RESOURCE_EXHAUSTED) => ({
    code,
    details: expect.stringContaining(limit),
  });
  expect(await open().greet("x".repeat(5 * 2 ** 20))).toMatchObject(refusal("4194304"));
  expect(await open().greet(" ".repeat(2 ** 20 + 1))).toMatchObject(refusal("facts may take at most"));
  expect(await open().greet(nested(100_000))).toMatchObject(refusal("at most 200 levels"));
  expect(await open().greet('{"nodeSummary":"many"}')).toMatchObject(refusal("nodeSummary", status.INVALID_ARGUMENT));

  const silent = await Promise.all(Array.from({ length: 9 }, () => open().ended));
  expect(silent.toSorted((a, b) => a.code - b.code)).toMatchObject([
    ...Array(8).fill(refusal("Hello within 10 s", status.DEADLINE_EXCEEDED)),
    refusal("at most 8 streams"),
  ]);
  const brief = () => {
    const { call, ended } = open();
    call.end();
    return ended;
  };
  const some = async () => (await Promise.all(Array.from({ length: 8 }, brief))).map(({ details }) => details).join();
  await expect.poll(some, { interval: 1 }).toContain("may open 60 streams in a row");
}

/** A flood of reports is taken whole, and a status too deep or too large fails alone. */
export async function flood() {
  const open = await enrol("busy");
  await expect.poll(() => t.hub.get("Namespace", "karmada-es-busy")).toBeDefined();
  const names = ["flooded", "deep", "large"];
  const works = await Promise.all(names.map((name) => t.hub.create(work("busy", name, [configMap("default", name)]))));
  const { call, send, greet } = open();
  expect(await greet()).toBe(true);
  const report = (index: number, message: string, objectStatus = "{}") => {
    const conditions = JSON.stringify([{ type: "Applied", status: "True", reason: "AppliedSuccessful", message }]);
    const identifier = '{"ordinal":0,"version":"v1","kind":"ConfigMap","resource":"configmaps","name":"any"}';
    const json = `{"conditions":${conditions},"manifestStatuses":[{"identifier":${identifier},"health":"Healthy","status":${objectStatus}}]}`;
    send("status", { ...works[index].metadata, statusJson: Buffer.from(json) });
  };
  report(1, "", nested(100_000));
  report(2, "", JSON.stringify({ text: "x".repeat(3.5 * 2 ** 20) }));
  for (let count = 1; count <= 25_000; count++) report(0, `report ${count}`);

  const said = async (name: string) => (await t.hub.get("Work", `karmada-es-busy/${name}`)).status?.conditions[0];
  await expect
    .poll(() => Promise.all(names.map(said)))
    .toMatchObject([
      { message: "report 25000" },
      { reason: "ReportRejected", message: expect.stringContaining("200 levels") },
      { reason: "ReportRejected", message: expect.stringMatching(/cannot store.*(large|limit)/i) },
    ]);
  call.cancel();
}

/** A manifest too deep for the stack fails alone. */
export async function deepManifest() {
  const abyss = { apiVersion: "example.test/v1", kind: "Abyss", metadata: { namespace: "default", name: "deep" } };
  const manifests = [crd("Abyss"), { ...abyss, spec: "DEEP" }, configMap("default", "beside")];
  const text = JSON.stringify(work("member1", "abyss", manifests)).replace('"DEEP"', nested(8_000));
  await t.hub.kubectl(["create", "--raw", `${await t.hub.path("Work", "karmada-es-member1/")}`, "-f", "-"], text);
  const applied = async () => (await t.hub.get("Work", "karmada-es-member1/abyss")).status?.conditions[0].message;
  await expect.poll(async () => (await applied()) ?? "").toContain("nested at most 1000 levels");
  expect(await t.member(1).get("ConfigMap", "default/beside")).toBeDefined();
}

/** A replica that is cut off from its API server sends its agents away. */
export async function cutOffReplica() {
  const { proxy, kubeconfig } = await through(t.hub);
  const [open, third] = await Promise.all([
    enrol("stranded"),
    t.fleet.startHub({ flags: ["--kubeconfig", kubeconfig] }),
  ]);
  const { greet, ended } = open(third.address);
  expect(await greet()).toBe(true);
  proxy.refuse();
  expect(await ended).toMatchObject({ code: status.UNAVAILABLE, details: "the hub has lost its API server" });
  const elsewhere = open(rig.hubs[0]?.address);
  expect(await elsewhere.greet()).toBe(true);
  elsewhere.call.cancel();
  await third.stop("SIGKILL");
}
