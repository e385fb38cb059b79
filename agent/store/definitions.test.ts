import { expect, test } from "vitest";
import { shortHash } from "../../kube/api/names.ts";
import { createLogger } from "../../kube/telemetry/log.ts";
import { KeptDefinitions } from "./definitions.ts";
import { encode, FORMAT_ANNOTATION, keyFor, readContents, STORE_LABEL } from "./format.ts";
import { definitionsRecord } from "./record.ts";
import { WorkStore } from "./store.ts";

const rule = (kind) => ({ kind: "KindRule", name: kind, spec: { target: { group: "a.test", kind } } });
const record = (kind) => definitionsRecord(`${kind}.a.test`, "1", [rule(kind)]);
const holding = (kind) => ({
  name: kind,
  specJson: JSON.stringify({ workload: { manifests: [{ apiVersion: "a.test/v1", kind, metadata: { name: "web" } }] } }),
  inventory: [],
});

/** `stop` resolves with all that was written. */
function open(...stored) {
  const written = {};
  const write = async (changes) => {
    Object.assign(written, Object.fromEntries(changes));
    return new Map();
  };
  const store = new WorkStore({ takeLost: () => [], write }, stored, createLogger("silent"));
  const compiled = { now: [], set: (definitions) => Object.assign(compiled, { now: definitions }) };
  const stop = () => store.run(AbortSignal.abort()).then(() => written);
  return { store, compiled, stop, kept: new KeptDefinitions(store, compiled) };
}

test("a start compiles the stored definitions, and drops those that no Work needs", async () => {
  const { store, compiled, kept, stop } = open(record("Herd"), record("Flock"), holding("Herd"));
  expect([compiled.now, kept.digest()]).toEqual([[rule("Herd")], [{ kind: "Herd.a.test", hash: "1" }]]);
  expect(store.list().map(({ name }) => name)).toEqual(["Herd"]);
  expect(await stop()).toStrictEqual({ "definitions/Flock.a.test": undefined });
});

test("what the hub sends replaces one kind's definitions, and is stored", async () => {
  const { compiled, kept, stop } = open(record("Herd"), holding("Herd"));
  kept.take("Flock.a.test", "1", JSON.stringify([rule("Flock")]));
  kept.take("Herd.a.test", "", "");
  expect(compiled.now).toEqual([rule("Flock")]);
  expect(await stop()).toStrictEqual({
    "definitions/Flock.a.test": record("Flock"),
    "definitions/Herd.a.test": undefined,
  });
});

test("a record reads back from a pack of format 1, and an older agent would not take it for a Work", () => {
  const herd = record("Herd");
  const { value } = encode(herd, 1);
  const metadata = { name: "pack", labels: { [STORE_LABEL]: "pack" }, annotations: { [FORMAT_ANNOTATION]: "1" } };
  const { works } = readContents([{ metadata, data: { [keyFor(herd.name)]: value.toString("base64") } }]);
  expect(works.get(herd.name).work).toEqual(herd);
  expect(JSON.parse(value).checksum).not.toBe(shortHash(`${herd.name},,0,1,false,${herd.specJson}`));
});
