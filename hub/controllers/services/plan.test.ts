import { expect, test } from "vitest";
import { derivedName } from "../../../kube/api/services.ts";
import { dig } from "../../../kube/meta/json.ts";
import { conflictOf, type Exported, planImport } from "./plan.ts";

const port = (name: string, number: number) => ({ name, protocol: "TCP", port: number });
const SPEC = { type: "ClusterSetIP", ports: [port("http", 80)] };

function exported(cluster: string, { name = "http", servicePort = 80, podPort = 8080, ...rest } = {}): Exported {
  const body = { addressType: "IPv4", ports: [port(name, podPort)], endpoints: [] } as const;
  return { cluster, name: "web-a", servicePorts: [port(name, servicePort)], body, isNameTaken: false, ...rest };
}

const manifests = (spec: unknown, ...slices: Exported[]) =>
  [...planImport("shop/web", spec, slices).values()].map((draft) => dig(draft.spec, "workload", "manifests", 0));

test("a derived name is Karmada's where that is valid, and otherwise a label of its own", () => {
  expect(derivedName("web")).toBe("derived-web");
  const names = ["a.b", "a-b", `${"x".repeat(62)}a`, `${"x".repeat(62)}b`].map(derivedName);
  expect(new Set(names).size).toBe(4);
  for (const name of names) expect(name).toMatch(/^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/);
});

test("a slice whose name is taken gets another, under the same Work", () => {
  const [free, taken] = [exported("east"), { ...exported("east"), isNameTaken: true }];
  expect(dig(manifests(SPEC, free), 1, "metadata", "name")).toBe("imported-east-web-a");
  expect(dig(manifests(SPEC, taken), 1, "metadata", "name")).toMatch(/^imported-east-web-a-\w+$/);
  expect([...planImport("shop/web", SPEC, [taken]).keys()]).toEqual([...planImport("shop/web", SPEC, [free]).keys()]);
});

test("a port that the import names otherwise is paired by its number", () => {
  expect(dig(manifests(SPEC, exported("east", { name: "web" })), 1, "ports")).toEqual([port("http", 8080)]);
});

test("the Service's Work is replaced only when its addresses must change", () => {
  const workFor = (change: object) => [...planImport("shop/web", { ...SPEC, ...change }, []).keys()][0];
  expect(workFor({ ports: [port("http", 81)] })).toBe(workFor({}));
  expect(new Set([{}, { type: "Headless" }, { ips: ["10.96.0.9"] }].map(workFor)).size).toBe(3);
});

test.each([
  ["the pods' ports", exported("west", { podPort: 9090 }), "False"],
  ["the Service's port", exported("west", { servicePort: 81 }), "True"],
  ["the port's name", exported("west", { name: "web" }), "True"],
  ["the slices' port names", { ...exported("west", { name: "web" }), servicePorts: [] }, "True"],
])("whether exporters conflict that differ in %s", (_name, west, status) => {
  expect(conflictOf([exported("east"), west]).status).toBe(status);
  expect(conflictOf([west, exported("east")])).toEqual(conflictOf([exported("east"), west]));
});
