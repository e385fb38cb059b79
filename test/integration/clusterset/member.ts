import { expect, test } from "vitest";
import type { Json } from "../../support/server.ts";
import { HTTP, importedAddresses, propagate, service, serviceExport, slice, t } from "./rig.ts";

const ALLOWED = { flags: ["--allow-service-exports"] };
const agent = () => t.fleet.agents.get("member1") as (typeof t.fleet.hubs)[number];

/** The hub's records of what member1 exports from a namespace. */
async function records(ns: string): Promise<Json[]> {
  const works = await t.hub.list("Work", "karmada-es-member1");
  return works.filter(({ metadata }) => metadata.annotations?.["towline.dev/export-of"]?.startsWith(`${ns}/`));
}

const untilExport = (key: string, condition: Json) => t.member(1).untilCondition("ServiceExport", key, condition);
const untilImported = (ns: string, owner: string, ...addresses: string[]) =>
  expect.poll(() => importedAddresses(2, ns, `derived-${owner}`)).toEqual(addresses);

/** The cases build on each other, so that the agent is restarted as seldom as can be. */
export function member() {
  let ns: string;

  test("an export that is made in a member counts once its admin allows it, and gets its conditions", async () => {
    ns = await t.namespace();
    await agent().restart(ALLOWED);
    await t.member(1).create(serviceExport(ns, "web", { exportedLabels: { tier: "front" } }));
    await untilExport(`${ns}/web`, { type: "Valid", status: "False", reason: "NoService" });

    const spec = { sessionAffinity: "ClientIP", ports: [{ ...HTTP, appProtocol: "http" }] };
    await t.member(1).create(service(ns, "web", spec), slice(ns, "web", "web-a", ["10.1.0.1"]));
    await untilExport(`${ns}/web`, { type: "Valid", status: "True", observedGeneration: 1 });
    await untilExport(`${ns}/web`, { type: "Ready", status: "True" });
    await untilExport(`${ns}/web`, { type: "Conflict", status: "False" });
    await untilImported(ns, "web", "10.1.0.1");
    await t.member(2).until("ServiceImport", `${ns}/web`, { metadata: { labels: { tier: "front" } }, spec });
  });

  test("the importer fills in the import's address and status, and then nothing is written", async () => {
    const { spec } = await t.member(2).until("Service", `${ns}/derived-web`);
    await t.member(2).until("ServiceImport", `${ns}/web`, {
      spec: { ips: [spec.clusterIP], ipFamilies: ["IPv4"] },
      status: { clusters: [{ cluster: "member1" }], conditions: [{ type: "Ready", status: "True" }] },
    });
    await t.member(2).delete("Service", `${ns}/derived-web`);
    const hasNewAddress = async () => {
      const [derived, made] = await Promise.all([
        t.member(2).get("Service", `${ns}/derived-web`),
        t.member(2).get("ServiceImport", `${ns}/web`),
      ]);
      return derived !== undefined && made.spec.ips?.[0] === derived.spec.clusterIP;
    };
    await expect.poll(hasNewAddress).toBe(true);

    await t.converged();
    const writes = async () => {
      await t.settled();
      const counts = await Promise.all([t.hub, t.member(1), t.member(2)].map((server) => server.writes()));
      return counts.flatMap(Object.entries).filter(([resource]) => /^(work|service)/.test(resource));
    };
    expect(await writes()).toEqual(await writes());
  });

  test("one from a system namespace, or from a cluster outside the Tenant, is refused until that changes", async () => {
    await t.member(1).create(service("kube-public", "web"), serviceExport("kube-public", "web"));
    await untilExport("kube-public/web", { type: "Ready", status: "False", message: expect.stringMatching(/system/) });
    await t.member(1).delete("ServiceExport", "kube-public/web");
    await expect.poll(() => records("kube-public")).toEqual([]);

    const theirs = await t.namespace();
    const spec = { namespaces: [theirs], clusters: { clusterNames: ["member2"] } };
    await t.hub.create({ apiVersion: "towline.dev/v1alpha1", kind: "Tenant", metadata: { name: theirs }, spec });
    await t.member(1).until("Namespace", theirs);
    await t
      .member(1)
      .create(service(theirs, "web"), slice(theirs, "web", "a", ["10.1.0.2"]), serviceExport(theirs, "web"));
    await untilExport(`${theirs}/web`, { type: "Ready", status: "False", message: expect.stringMatching(/Tenant/) });
    await untilImported(theirs, "web");
    await t.hub.patch("Tenant", theirs, { spec: { clusters: null } });
    await untilImported(theirs, "web", "10.1.0.2");
    await untilExport(`${theirs}/web`, { type: "Ready", status: "True" });
    await t.member(1).delete("ServiceExport", `${theirs}/web`);
    await untilImported(theirs, "web");
  });

  test("it outlasts restarts, and one that was deleted meanwhile is withdrawn", async () => {
    await t.member(1).create(service(ns, "old"), slice(ns, "old", "old-a", ["10.1.0.3"]), serviceExport(ns, "old"));
    await untilImported(ns, "old", "10.1.0.3");
    const survivors = async () => [
      (await t.member(2).get("Service", `${ns}/derived-web`)).metadata,
      (await t.member(2).get("EndpointSlice", `${ns}/imported-member1-web-a`)).metadata,
    ];
    const before = await survivors();

    await agent().stop();
    await t.member(1).delete("ServiceExport", `${ns}/old`);
    await t.fleet.hubs[0]?.restart();
    await t.settled();
    expect(await records(ns)).toHaveLength(2);
    await agent().start(ALLOWED);
    await untilImported(ns, "old");
    await t.member(2).untilGone("ServiceImport", `${ns}/old`);
    await expect.poll(() => records(ns)).toHaveLength(1);
    expect(await survivors()).toEqual(before);
  });

  test("once the admin no longer allows it, it is withdrawn, and only a delivered export has conditions", async () => {
    await agent().restart();
    await untilImported(ns, "web");
    await expect.poll(async () => (await t.member(1).get("ServiceExport", `${ns}/web`)).status).toEqual({});

    await propagate(serviceExport(ns, "old"), 1);
    await untilExport(`${ns}/old`, { type: "Ready", status: "True" });
    await t.hub.delete("ServiceExport", `${ns}/old`);
    await expect.poll(() => records(ns)).toEqual([]);
  });
}
