import type { NetworkInterfaceInfo } from "node:os";
import { expect, test } from "vitest";
import { peerAddress } from "./peers.ts";

const info = (address: string) =>
  ({
    address,
    family: address.includes(":") ? "IPv6" : "IPv4",
    internal: address === "127.0.0.1",
  }) as NetworkInterfaceInfo;

test.each([
  ["10.0.0.9", ["10.0.0.1"], "10.0.0.9:8443"],
  ["", ["127.0.0.1", "fd00::1", "10.0.0.1"], "10.0.0.1:8443"],
  ["::", ["127.0.0.1", "fe80::1", "fd00::1"], "[fd00::1]:8443"],
  ["0.0.0.0", ["127.0.0.1", "fd00::1"], "127.0.0.1:8443"],
])("listening on %j with %j, a replica is at %s", (host, addresses, expected) => {
  expect(peerAddress({ host, port: 8443 }, { eth0: addresses.map(info) })).toBe(expected);
});
