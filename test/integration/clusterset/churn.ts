import { expect, onTestFinished, test } from "vitest";
import { metricOf } from "../../support/programs.ts";
import type { Json } from "../../support/server.ts";
import { exported, importedAddresses, slice, t } from "./rig.ts";

const hubMetric = (name: string) => metricOf(t.fleet.hubs[0] as Json, name);
const setRanges = (podCIDRs: string[] | null) => t.hub.patch("Cluster", "member1", { spec: { podCIDRs } });
const untilImported = (member: number, ns: string, ...addresses: string[]) =>
  expect.poll(() => importedAddresses(member, ns)).toEqual(addresses);

export function churn() {
  test("one endpoint's change writes one slice on the hub, and sends one to each importer", async () => {
    const others = ["10.1.0.2", "10.1.0.3", "10.1.0.4", "10.1.0.5"];
    const ns = await exported("10.1.0.1", ...others);
    for (const member of [1, 2]) await untilImported(member, ns, "10.1.0.1", ...others);
    await t.member(1).untilCondition("ServiceExport", `${ns}/web`, { type: "Ready", status: "True" });
    await t.settled();
    const counts = async () => [
      (await t.hub.writes()).works,
      await hubMetric("towline_work_orders_total"),
      (await t.member(2).writes()).endpointslices,
    ];
    const before = await counts();

    await t.member(1).patch("EndpointSlice", `${ns}/web-0`, { endpoints: [{ addresses: ["10.1.0.9"] }] });
    for (const member of [1, 2]) await untilImported(member, ns, ...others, "10.1.0.9");
    await t.settled();
    const [works, orders, slices] = (await counts()).map((count, at) => count - before[at]);
    // The Work that records the slice, and one for each importer.
    expect({ works, orders, slices }).toEqual({ works: 3, orders: 2, slices: 1 });
  });

  test("pod ranges drop what lies outside them, stored or new, and give it back when they widen", async () => {
    onTestFinished(async () => void (await setRanges(null)));
    const ns = await exported("10.1.0.1", "192.0.2.1");
    await t
      .member(1)
      .create(
        slice(ns, "web", "web-6", ["fd00::1", "2001:db8::1"], { addressType: "IPv6" }),
        slice(ns, "web", "web-name", ["example.test"], { addressType: "FQDN" }),
      );
    await untilImported(2, ns, "10.1.0.1", "192.0.2.1", "2001:db8::1", "fd00::1");
    const untilWarned = (words: string) =>
      expect
        .poll(async () => (await t.hub.list("Event", "default")).filter(({ reason }) => reason === "EndpointsRefused"))
        .toContainEqual(
          expect.objectContaining({
            involvedObject: expect.objectContaining({ kind: "Cluster", name: "member1" }),
            message: expect.stringMatching(words),
          }),
        );

    await setRanges(["10.0.0.0/8", "fd00::/16"]);
    await untilImported(2, ns, "10.1.0.1", "fd00::1");
    await untilWarned(`${ns}/web: .*podCIDRs.*192.0.2.1`);
    await untilWarned(`${ns}/web-name: its addresses are not IPv4 or IPv6`);
    const dropped = await hubMetric("towline_endpoints_outside_pod_ranges");

    await t.member(1).create(slice(ns, "web", "web-new", ["10.1.0.2", "192.0.2.2"]));
    await untilImported(2, ns, "10.1.0.1", "10.1.0.2", "fd00::1");
    await untilWarned(`${ns}/web: .*dropped: 192.0.2.2$`);
    expect(await hubMetric("towline_endpoints_outside_pod_ranges")).toBe(dropped + 1);

    await setRanges(["10.0.0.0/8", "192.0.2.0/24"]);
    await untilImported(2, ns, "10.1.0.1", "10.1.0.2", "192.0.2.1", "192.0.2.2");
  });

  test("a list of pod ranges that is empty, or holds something else, is refused", async () => {
    await expect(setRanges([])).rejects.toThrow(/spec\.podCIDRs.*at least 1/);
    for (const range of ["10.1.0.0", "10.1.0.0/33", "pods"])
      await expect(setRanges([range])).rejects.toThrow(/spec\.podCIDRs\[0\].*cidr/);
  });
}
