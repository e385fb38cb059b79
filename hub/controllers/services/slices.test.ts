import { expect, test } from "vitest";
import { cleanServicePorts, cleanSlice, confineSlice, MAX_SLICE_BYTES } from "./slices.ts";

const json = (value: unknown) => Buffer.from(JSON.stringify(value));
const at = (address: unknown) => ({ addresses: [address], conditions: {} });
const GOOD = { IPv4: "10.0.0.1", IPv6: "fd00::1" };

test.each([
  ...["0.0.0.0", "127.0.0.2", "169.254.0.1", "224.0.0.1", "255.255.255.255", "010.0.0.1", "fd00::2", "web", 7].map(
    (address) => ["IPv4", address] as const,
  ),
  ...["::", "::1", "::ffff:127.0.0.1", "fe80::1", "fd00::2%eth0", "ff02::1", "10.0.0.2"].map(
    (address) => ["IPv6", address] as const,
  ),
])("in an %s slice, %s is dropped alone", (addressType, address) => {
  const { body, problem } = cleanSlice(json({ addressType, endpoints: [at(address), at(GOOD[addressType])] }));
  expect(body.endpoints).toEqual([at(GOOD[addressType])]);
  expect(problem).toMatch(/^1 of its endpoints/);
});

test.each([
  [/malformed/, Buffer.from("{")],
  [/not IPv4 or IPv6/, json({ addressType: "FQDN", endpoints: [at("example.test")] })],
  [/more than 1000/, json({ addressType: "IPv4", endpoints: Array(1_001).fill(at(GOOD.IPv4)) })],
  [/larger than/, json({ addressType: "IPv4", endpoints: [at(GOOD.IPv4)], padding: "x".repeat(MAX_SLICE_BYTES) })],
])("a slice that is %s has no endpoints", (problem, given) => {
  expect(cleanSlice(given)).toMatchObject({ body: { endpoints: [] }, problem: expect.stringMatching(problem) });
});

test("only known, valid fields are taken over", () => {
  const endpoint = {
    addresses: [GOOD.IPv4, "127.0.0.1"],
    conditions: { ready: false, serving: "yes" },
    hostname: "Not a label",
    zone: "north",
    nodeName: "Not a name",
    targetRef: { name: "pod" },
  };
  expect(cleanSlice(json({ addressType: "IPv4", metadata: { name: "other" }, endpoints: [endpoint] }))).toEqual({
    body: {
      addressType: "IPv4",
      ports: [],
      endpoints: [{ addresses: [GOOD.IPv4], conditions: { ready: false }, zone: "north" }],
    },
  });
});

test("an invalid port is dropped alone", () => {
  const ports = [
    { name: "a", port: 65_536 },
    { name: "B", port: 1 },
    { name: "c", port: 1, protocol: "X" },
    { port: 80 },
  ];
  expect(cleanServicePorts(json(ports))).toEqual([{ name: "", protocol: "TCP", port: 80 }]);
});

test.each([
  { ranges: undefined, type: "IPv4", inside: ["10.0.0.1", "192.0.2.1"], outside: [] },
  {
    ranges: ["10.1.0.0/16"],
    type: "IPv4",
    inside: ["10.1.0.0", "10.1.255.255"],
    outside: ["10.0.255.255", "10.2.0.0"],
  },
  { ranges: ["10.1.2.3/24", "10.9.0.1/32"], type: "IPv4", inside: ["10.1.2.9", "10.9.0.1"], outside: ["10.9.0.2"] },
  { ranges: ["fd00:1::/64"], type: "IPv6", inside: ["fd00:1::1", "FD00:1:0::2"], outside: ["fd00:1:0:1::1"] },
  { ranges: ["0.0.0.0/0"], type: "IPv4", inside: ["1.0.0.0", "223.255.255.255"], outside: [] },
  {
    ranges: ["200.1.2.3/23", "10.0.0.7/32"],
    type: "IPv4",
    inside: ["200.1.2.0", "200.1.3.255", "10.0.0.7"],
    outside: ["200.1.1.255", "200.1.4.0", "10.0.0.6"],
  },
  { ranges: ["0.0.0.0/0"], type: "IPv6", inside: [], outside: ["fd00::1"] },
  { ranges: ["::/0", "::ffff:0:0/96"], type: "IPv4", inside: [], outside: ["10.0.0.1"] },
  { ranges: ["010.0.0.0/8", "10.0.0.0/33", "10.0.0.0/", "pods"], type: "IPv4", inside: [], outside: ["10.0.0.1"] },
])("the pod ranges $ranges keep $inside and drop $outside", ({ ranges, type, inside, outside }) => {
  const { body } = cleanSlice(json({ addressType: type, endpoints: [...outside, ...inside].map(at) }));
  expect(confineSlice(body, ranges)).toEqual({ body: { ...body, endpoints: inside.map(at) }, outside });
});
