import * as fc from "fast-check";
import { expect, test } from "vitest";
import { TerminalError } from "../meta/errors.ts";
import { CRDS, PODS } from "./builtin.ts";
import { collectionPath, objectPath } from "./resources.ts";

test.each([
  [collectionPath(PODS), "/api/v1/pods"],
  [collectionPath(PODS, "shop"), "/api/v1/namespaces/shop/pods"],
  [collectionPath(CRDS, "shop"), "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"],
  [objectPath(PODS, { namespace: "shop", name: "Web" }, "status"), "/api/v1/namespaces/shop/pods/Web/status"],
])("%s", (path, expected) => expect(path).toBe(expected));

test.each(["", ".", "..", "a/b", "%2e%2e", "\ud800"])("%j cannot be a name", (name) => {
  expect(() => objectPath(PODS, { namespace: "shop", name })).toThrow(TerminalError);
  expect(() => collectionPath({ ...PODS, apiVersion: `${name.replace("/", "%")}/v1` })).toThrow(TerminalError);
});

test("any other name stays text in a URL", () => {
  const names = fc.string({ minLength: 1 }).filter((name) => !/[/%]|^\.\.?$/.test(name));
  const property = fc.property(names, names, (namespace, name) => {
    const { pathname } = new URL(objectPath(PODS, { namespace, name }), "https://example.test");
    expect(pathname.split("/").map(decodeURIComponent)).toEqual([
      "",
      "api",
      "v1",
      "namespaces",
      namespace,
      "pods",
      name,
    ]);
  });
  return fc.assert(property, { seed: 1, examples: [["a?b=c", "#\\\n é"]] });
});
