import { expect, test } from "vitest";
import { shortHash } from "../../kube/api/names.ts";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { configMap, packedOf } from "../../test/support/content.ts";
import { admit } from "./admit.ts";
import { fullSpecOf } from "./content.ts";
import { judgeRetention } from "./deletion.ts";
import { encode } from "./format.ts";

const interpreter = new Interpreter();
const claim = { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name: "data" } };
const inventory = [claim, configMap("conf")].map(({ apiVersion, kind, metadata: { name } }) => ({
  apiVersion,
  kind,
  namespace: "shop",
  name,
  uid: name,
}));

function order(manifests, edits = undefined) {
  const content = packedOf(manifests);
  const spec = { bundle: { defaultNamespace: "shop" }, workload: { content: { hash: content.hash, edits } } };
  return { name: "web", uid: "u", generation: 1, hash: "h", deleting: false, specJson: JSON.stringify(spec), content };
}

const held = { ...order([claim, configMap("conf")]), inventory };

test.each([
  ["lost content", { ...held, content: undefined }, "ContentMissing"],
  ["other content", { ...held, content: packedOf([]) }, "ContentMissing"],
  ["an edit of no manifest", order([claim], [{ ordinal: 1, path: ["a"] }]), "InvalidManifest"],
  ["an edit that is no JSON", order([claim], [{ ordinal: 0, path: ["a"], json: "hunter2" }]), "InvalidManifest"],
])("a Work with %s cannot be read, but can be deleted", (_, work, reason) => {
  const message = expect.not.stringContaining("hunter2");
  expect(() => fullSpecOf(work)).toThrow(expect.objectContaining({ reason, message }));
  expect(fullSpecOf({ ...work, deleting: true }).workload.manifests).toBeUndefined();
});

test("a record holds no content, and fails the checksum of an agent that knows none", () => {
  const { checksum, work } = JSON.parse(encode(held, 1).value.toString());
  expect(work.content).toBeUndefined();
  expect(checksum).not.toBe(shortHash(`web,u,1,h,false,${held.specJson}`));
});

test.each([
  ["keeps the claim", held, [claim], false],
  ["drops the claim", held, [configMap("conf")], true],
  ["drops anything, while the content is lost", { ...held, content: undefined }, [claim], true],
])("after a restore, content that %s", (_, holding, manifests, isHeldBack) => {
  const hubKnows = { objects: [], afterAbsence: true };
  const offer = { ...order(manifests), generation: 2, lineage: [], release: "", prune: "", hubKnows };
  expect(admit(interpreter, holding, offer).heldBack !== undefined).toBe(isHeldBack);
});

test.each([
  ["its data", held, "", ["shop/data"]],
  ["everything, if the Work says so", held, "true", ["shop/data", "shop/conf"]],
  ["nothing, if the Work says so", held, "false", []],
  ["everything, while its content is lost", { ...held, content: undefined }, "", ["shop/data", "shop/conf"]],
])("a withdrawn Bundle leaves %s", (_, source, retain, names) => {
  const { objects } = judgeRetention(interpreter, { leftToAgent: true, retain, reason: "moved" }, source, inventory);
  expect(objects.map(({ namespace, name }) => `${namespace}/${name}`)).toEqual(names);
});
