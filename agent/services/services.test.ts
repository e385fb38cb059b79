import { expect, test } from "vitest";
import { Outbox } from "../../kube/runtime/outbox.ts";
import type { SyncRequest } from "../../proto/towline/v1/agent.ts";
import { isOurCrd } from "./crds.ts";
import { FactsSender } from "./facts-sender.ts";
import { fillingOf } from "./import-status.ts";

const CREATED = { "towline.dev/created": "true" };

test.each([
  ["one that an agent installed", CREATED, ["towline-agent"], true],
  ["someone else's", {}, ["helm"], false],
  ["ours, with another spec applied over it", CREATED, ["towline-agent", "kubectl"], false],
  ["one that a Work has taken up", { ...CREATED, "work.karmada.io/name": "crd" }, ["towline-agent"], false],
  ["one that a Work left behind", CREATED, ["towline"], false],
  ["one whose writers are unknown", CREATED, [], false],
])("is it our CRD to upgrade: %s", (_, annotations, writers, isOurs) => {
  const managedFields = [
    ...writers.map((manager) => ({ manager, fieldsV1: { "f:spec": {} } })),
    { manager: "kubectl-label", fieldsV1: { "f:metadata": {} } },
  ];
  expect(isOurCrd({ metadata: { name: "crd", annotations, managedFields } })).toBe(isOurs);
});

const [V4, V6] = ["10.96.0.9", "fd00::9"];

test.each([
  ["ClusterSetIP", "IPv4", [V4], [V4], ["IPv4"], "Ready"],
  ["ClusterSetIP", "IPv6,IPv4", [V4, V6], [V6, V4], ["IPv6", "IPv4"], "Ready"],
  ["ClusterSetIP", "IPv4,IPv6", [V4], [V4], ["IPv4"], "Ready"],
  ["ClusterSetIP", "IPv6", [V4, V6], [V6], ["IPv6"], "Ready"],
  ["ClusterSetIP", "", [V4, V6], [V4, V6], ["IPv4", "IPv6"], "Ready"],
  ["ClusterSetIP", "IPv6", [V4], [], ["IPv6"], "IPFamilyNotSupported"],
  ["ClusterSetIP", "IPv4", undefined, [], ["IPv4"], "Pending"],
  ["ClusterSetIP", "IPv4", ["None"], [], ["IPv4"], "Pending"],
  ["Headless", "IPv4", [V4], [], ["IPv4"], "Pending"],
  ["Headless", "IPv4", ["None"], [], ["IPv4"], "Ready"],
])("a %s import of %j, whose Service has %j", (type, families, addresses, ips, ipFamilies, reason) => {
  const annotations = { "towline.dev/exporters": "east,west", "towline.dev/ip-families": families };
  const serviceImport = { apiVersion: "", kind: "", metadata: { name: "web", annotations }, spec: { type } };
  expect(fillingOf(serviceImport, addresses)).toMatchObject({
    ips,
    ipFamilies,
    clusters: [{ cluster: "east" }, { cluster: "west" }],
    ready: { reason, status: reason === "Ready" ? "True" : "False" },
  });
});

test("facts are sent when they change, and a departure only where the hub may have the export", async () => {
  const sent: string[] = [];
  const write = ({ message }: SyncRequest) => {
    if (message?.$case === "exportFacts") sent.push(`${message.value.service}=${message.value.factsJson}`);
    return true;
  };
  const source = { onFacts(_key: string, _json: string) {}, facts: new Map([["shop/web", "1"]]), takeVerdict() {} };
  const sender = new FactsSender(new Outbox<SyncRequest>({ write, on() {} }), source);
  const after = async (step: () => void) => {
    step();
    await Promise.resolve();
    return sent.splice(0);
  };
  expect(await after(() => {})).toEqual(["web=1"]);
  expect(await after(() => source.onFacts("shop/web", "1"))).toEqual([]);
  expect(await after(() => source.onFacts("shop/web", "2"))).toEqual(["web=2"]);
  expect(await after(() => source.onFacts("shop/web", ""))).toEqual(["web="]);
  expect(await after(() => source.onFacts("shop/old", ""))).toEqual([]);
  // Being asked is not yet a reason to say that it has gone.
  expect(
    await after(() => sender.receive({ namespace: "shop", service: "old", verdictJson: Buffer.from("") })),
  ).toEqual([]);
  expect(await after(() => source.onFacts("shop/old", ""))).toEqual(["old="]);
});
