import { deflateRawSync } from "node:zlib";
import { expect, test } from "vitest";
import { Annotation } from "../../kube/api/keys.ts";
import { isWorthPacking, packedSpec, unpackedSpec } from "./packed-endpoints.ts";

const listOf = (length: number) =>
  Array.from({ length }, (_, at) => ({ addresses: [`10.0.0.${at}`], conditions: { ready: at % 2 === 0 } }));

function work(endpoints: unknown, mark: string = Annotation.serviceImport, kind = "EndpointSlice") {
  const manifests = [{ apiVersion: "discovery.k8s.io/v1", kind, endpoints, ports: [] }];
  return { metadata: { name: "web", annotations: { [mark]: "shop/web" } }, spec: { workload: { manifests } } };
}

test.each([
  ["an imported slice", work(listOf(11)), true],
  ["a recorded slice", work(listOf(11), Annotation.sliceName), true],
  ["a MultiClusterService's slice", work(listOf(11), Annotation.multiClusterService), true],
  ["a short slice", work(listOf(10)), false],
  ["a slice that is a template", work(listOf(11), Annotation.template), false],
  ["another kind", work(listOf(11), Annotation.serviceImport, "Service"), false],
])("is it worth packing: %s", (_, given, expected) => {
  expect(isWorthPacking(given)).toBe(expected);
});

test("packed endpoints are one short string, and come back as the very same text", () => {
  const plain = work(listOf(100));
  const spec = packedSpec(plain);
  expect(spec).toEqual(work(expect.any(String)).spec);
  expect(JSON.stringify(spec).length).toBeLessThan(JSON.stringify(plain.spec).length / 5);
  expect(JSON.stringify(unpackedSpec({ ...plain, spec }))).toBe(JSON.stringify(plain.spec));
});

const packed = (text: string) => deflateRawSync(text).toString("base64");

test.each([
  ["a plain list, as the last release stored it", work(listOf(100))],
  ["a string that is not compressed", work("10.0.0.1")],
  ["a string that holds no JSON", work(packed("[{"))],
  ["a string that holds more than a Work could", work(packed(`[${" ".repeat(2 ** 21)}]`))],
  ["a string in a user's own manifest", work(packed("[]"), Annotation.template)],
])("unpacking leaves alone %s", (_, given) => {
  expect(unpackedSpec(given)).toBe(given.spec);
});
