import * as fc from "fast-check";
import { expect, test } from "vitest";
import { formatAmounts, podRequests } from "./requests.ts";

const asks = (cpu) => ({ resources: { requests: { cpu } } });
const sidecar = (cpu) => ({ ...asks(cpu), restartPolicy: "Always" });

test.each([
  ["containers add up", { containers: [asks("500m"), asks(1), {}] }, "1500m"],
  ["init containers take turns", { initContainers: [asks(3), asks(2)], containers: [asks(1)] }, "3"],
  ["a sidecar runs beside containers", { initContainers: [sidecar(1)], containers: [asks(2)] }, "3"],
  ["a sidecar runs beside later init containers", { initContainers: [sidecar(1), asks(4)] }, "5"],
  ["a sidecar does not run beside earlier ones", { initContainers: [asks(4), sidecar(1)] }, "4"],
  ["a lone limit is the request", { containers: [{ resources: { limits: { cpu: 2 } } }] }, "2"],
  ["a request beats its limit", { containers: [{ resources: { limits: { cpu: 2 }, requests: { cpu: 1 } } }] }, "1"],
  ["the pod's own request wins, plus overhead", { ...asks(4), containers: [asks(1)], overhead: { cpu: 1 } }, "5"],
])("%s", (_, spec, cpu) => expect(formatAmounts(podRequests(spec))).toEqual({ cpu }));

test("a malformed spec is no error", () => {
  const property = fc.property(fc.jsonValue(), (junk) => {
    const spec = { initContainers: junk, containers: [junk, asks(junk)], overhead: junk };
    expect(podRequests(spec).get("cpu")).toBeTypeOf("bigint");
  });
  return fc.assert(property, { seed: 1 });
});
