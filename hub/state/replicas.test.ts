import { expect, onTestFinished, test, vi } from "vitest";
import { REPLICA_ABILITIES_LIFE_MS } from "../timings.ts";
import { addressIn, annotationsOf, packingCheck } from "./replicas.ts";

const lease = (name: string, holderIdentity?: string, annotations?: object) => ({
  metadata: { name, annotations },
  spec: { holderIdentity },
});
const leader = lease("towline-hub", "a", annotationsOf("a", "10.0.0.1:8443"));

test.each([
  [
    "every replica says that it reads them",
    [leader, lease("towline-hub-replica-b", "b", annotationsOf("b", "10.0.0.1:8443"))],
    true,
  ],
  ["an older replica leads", [lease("towline-hub", "a")], false],
  ["an older replica follows", [leader, lease("towline-hub-replica-b", "b")], false],
  [
    "an older replica has taken over a newer one's Lease",
    [lease("towline-hub", "b", annotationsOf("a", "10.0.0.1:8443"))],
    false,
  ],
  ["an older replica has handed its Lease back", [leader, lease("towline-hub-replica-b")], true],
  ["another program has a Lease there", [leader, lease("towline-agent", "c")], true],
])("may endpoints be packed when %s", async (_, leases, expected) => {
  expect(await packingCheck({ list: async () => leases })()).toBe(expected);
});

test("the Leases are read only now and then, and a failure means no until the next time", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const list = vi.fn().mockRejectedValueOnce(new Error("away")).mockResolvedValue([leader]);
  const mayPack = packingCheck({ list });
  expect([await mayPack(), await mayPack(), list.mock.calls.length]).toEqual([false, false, 1]);
  vi.advanceTimersByTime(REPLICA_ABILITIES_LIFE_MS);
  expect(await mayPack()).toBe(true);
});

test.each([
  ["its holder's", leader, "10.0.0.1:8443"],
  ["none that an earlier holder left", lease("towline-hub", "b", annotationsOf("a", "10.0.0.1:8443")), undefined],
  ["none of an older replica", lease("towline-hub", "a", undefined), undefined],
])("a Lease gives an address: %s", (_, held, address) => {
  expect(addressIn(held)).toBe(address);
});
