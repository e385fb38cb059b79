import { expect, test } from "vitest";
import { Annotation } from "../../kube/api/keys.ts";
import { claim } from "../../test/support/hub-objects.ts";
import { configMap, crd, work } from "../../test/support/manifests.ts";
import { unjoinLines } from "./unjoin.ts";

const [data, conf] = [claim("data"), configMap("shop", "conf")];
const holding = (manifest, spec?) => work("a", "work", [manifest], spec);
const saying = (manifest, retain) => ({
  ...holding(manifest),
  metadata: { annotations: { [Annotation.retain]: retain } },
});

test.each([
  ["an object", holding(conf), {}, "To be deleted from"],
  ["a claim", holding(data), {}, "Retained in"],
  ["a scratch claim", saying(data, "false"), {}, "To be deleted from"],
  ["an object that its policy retains", saying(conf, "true"), {}, "Retained in"],
  ["a preserved object", holding(conf, { preserveResourcesOnDeletion: true }), {}, "Stays, unmanaged, in"],
  ["a CRD", holding(crd("Thing")), {}, "Stays, unmanaged, in"],
  ["a claim under --keep", holding(data), { keep: true }, "Stays, unmanaged, in"],
  ["an object under --force", holding(conf), { force: true }, "Left behind in"],
])("what an unjoin says of %s", (_name, each, flags, heading) => {
  expect(unjoinLines("a", [each], flags)[0]).toBe(`${heading} a (1 object):`);
});

test("an unjoin lists every object of every Work, by what becomes of it", () => {
  expect(unjoinLines("a", [work("a", "both", [conf, data]), holding(configMap("lab", "conf"))], {})).toEqual([
    "Retained in a (1 object):",
    "  PersistentVolumeClaim shop/data",
    "To be deleted from a (2 objects):",
    "  ConfigMap lab/conf",
    "  ConfigMap shop/conf",
  ]);
  expect(unjoinLines("a", [], {})).toEqual(["Nothing was delivered to a."]);
});

test("what a rule says that a retained object needs is retained with it", () => {
  const widget = saying({ ...conf, apiVersion: "example.com/v1", kind: "Widget" }, "true");
  widget.metadata.annotations[Annotation.stillUses] = JSON.stringify(["ConfigMap/shop/conf"]);
  const needed = { ...holding(conf), metadata: { annotations: { [Annotation.template]: "ConfigMap/shop/conf" } } };
  expect(unjoinLines("a", [widget, needed], {})[0]).toBe("Retained in a (2 objects):");
});
