import * as fc from "fast-check";
import { expect, test } from "vitest";
import { MAX_LINEAGE } from "../../kube/api/work.ts";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { admit, versionOf } from "./admit.ts";

const interpreter = new Interpreter();

const spec = (...kinds) => JSON.stringify({ workload: { manifests: kinds.map((kind) => ({ kind })) } });
const byHand = { name: "web", uid: "u", generation: 5, hash: "h", specJson: spec("Old"), deleting: false };
const stamped = { ...byHand, stamp: "e" };
const doubted = (held) => ({ ...held, heldBack: { uid: "u", generation: 2, hash: "x" } });
const offer = (changes) => ({
  ...byHand,
  hash: "i",
  specJson: spec("New"),
  lineage: [],
  release: "",
  prune: "",
  ...changes,
});
const same = { specJson: byHand.specJson };
const endpoints = { apiVersion: "discovery.k8s.io/v1", kind: "EndpointSlice", metadata: { name: "web" } };
const slice = { specJson: JSON.stringify({ workload: { manifests: [endpoints] } }), urgent: true };

test.each([
  ["the first", undefined, { generation: 1 }, true],
  ["a later one", stamped, { generation: 7, lineage: ["e", "f", "g"] }, true],
  ["a later one, after a replica that lagged", doubted(stamped), { generation: 6, lineage: ["e", "f"] }, true],
  ["a hand edit", stamped, { generation: 6, lineage: ["e"] }, true],
  ["a deletion", stamped, { generation: 6, lineage: ["e"], deleting: true }, true],
  ["one beyond its lineage", stamped, { generation: 5 + MAX_LINEAGE, lineage: ["y"] }, true],
  ["a later hand-written one", byHand, { generation: 6 }, true],
  ["the first with a stamp", byHand, { generation: 6, lineage: ["a"] }, true],
  ["an identical older one", stamped, { generation: 2, lineage: ["b"], ...same }, true],
  ["an identical one with a new UID", doubted(stamped), { uid: "v", generation: 1, ...same }, true],
  [
    "one with its keys in another order",
    { ...byHand, specJson: '{"a":1,"b":2}' },
    { uid: "v", specJson: '{"b":2,"a":1}' },
    true,
  ],
  ["a later one with a new UID", stamped, { uid: "v", generation: 1, lineage: ["e", "f"] }, true],
  ["any, during a deletion", { ...stamped, deleting: true }, { uid: "v", generation: 1 }, true],
  ["a released one", stamped, { generation: 2, release: versionOf(stamped) }, true],
  ["older endpoints", stamped, { generation: 2, ...slice }, true],
  ["an older one", stamped, { generation: 4, lineage: ["d"] }, false],
  ["an older hand-written one", byHand, { generation: 4 }, false],
  ["another of the same generation", byHand, { generation: 5 }, false],
  ["a fork that has overtaken", stamped, { generation: 7, lineage: ["d", "x", "y", "z"] }, false],
  ["a hand-written fork that was seen going back", doubted(byHand), { generation: 9 }, false],
  ["a long fork that was seen going back", doubted(stamped), { generation: 99, lineage: ["y"] }, false],
  ["an older one's deletion", byHand, { generation: 5, deleting: true, ...same }, false],
  ["a fork's deletion", stamped, { generation: 8, lineage: ["d", "x"], deleting: true }, false],
  ["an earlier namesake's deletion", stamped, { uid: "v", generation: 9, deleting: true, ...same }, false],
  ["a copy's deletion", stamped, { uid: "v", lineage: ["e", "f"], deleting: true }, false],
  ["an older deletion of endpoints", stamped, { generation: 2, deleting: true, ...slice }, false],
  ["a different one with a new UID", byHand, { uid: "v", generation: 9 }, false],
  ["a copy that was edited by hand", stamped, { uid: "v", lineage: ["e"] }, false],
  [
    "one released from another version",
    stamped,
    { generation: 2, release: versionOf({ ...stamped, generation: 3 }) },
    false,
  ],
])("an order that is %s", (_, held, changes, isTaken) => {
  const offered = offer(changes);
  const { uid, generation, hash, deleting, specJson } = offered;
  const result = admit(interpreter, held, offered);
  if (isTaken)
    expect([result.heldBack, result]).toMatchObject([undefined, { uid, specJson, stamp: offered.lineage.at(-1) }]);
  else expect(result).toEqual({ ...held, heldBack: { uid, generation, hash, deleting, why: expect.any(String) } });
});

test("an order to prune fits only the version that was shown, and keeps the orphan's own spec", () => {
  const standIn = { uid: "p", generation: 2, deleting: true, specJson: "{}" };
  expect(
    admit(interpreter, stamped, offer({ ...standIn, prune: versionOf({ ...stamped, generation: 4 }) })),
  ).toBeUndefined();
  const order = offer({ ...standIn, prune: versionOf(stamped) });
  const pruning = admit(interpreter, stamped, order);
  expect(pruning).toMatchObject({ uid: "p", deleting: true, ...same });
  expect(admit(interpreter, pruning, order)).toEqual(pruning);
});

test("whatever the agent missed, it takes what follows from its version, and nothing that forked before it", () => {
  const count = fc.nat({ max: MAX_LINEAGE - 1 });
  const version = (ids) =>
    offer({ generation: ids.length, lineage: ids.slice(-MAX_LINEAGE), specJson: spec(ids.at(-1)) });
  const ids = (prefix, length) => Array.from({ length }, (_, index) => `${prefix}${index}`);
  return fc.assert(
    fc.property(fc.integer({ min: 1, max: 80 }), count, count, (common, lost, after) => {
      const held = admit(interpreter, undefined, version([...ids("c", common), ...ids("lost", lost)]));
      const result = admit(interpreter, held, version([...ids("c", common), ...ids("after", after)]));
      expect(result.heldBack !== undefined).toBe(lost > 0);
    }),
    { seed: 1 },
  );
});

const claim = { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name: "data" } };
const listed = { apiVersion: "v1", kind: "PersistentVolumeClaim", namespace: "default", name: "data" };
const withClaim = (held) => ({
  ...held,
  inventory: [{ ...listed, uid: "c" }],
  specJson: JSON.stringify({ workload: { manifests: [claim] } }),
});
const knowing = (objects, afterAbsence = true) => ({ hubKnows: { objects, afterAbsence } });
const { specJson: sameClaim } = withClaim({});

test.each([
  ["drops one that the hub knows", byHand, { generation: 6, ...knowing([listed]) }, true],
  ["drops one that the hub has not heard of", byHand, { generation: 6, ...knowing([]) }, false],
  ["knows only a namesake elsewhere", byHand, { generation: 6, ...knowing([{ ...listed, namespace: "b" }]) }, false],
  ["deletes a Work that never had it", byHand, { generation: 6, deleting: true, ...knowing([]) }, false],
  [
    "deletes a Work that names it",
    byHand,
    { generation: 6, deleting: true, specJson: sameClaim, ...knowing([]) },
    true,
  ],
  ["drops one whose status is merely late", byHand, { generation: 6, ...knowing([], false) }, true],
  ["drops one, and proves its descent", stamped, { generation: 6, lineage: ["e", "f"], ...knowing([]) }, true],
  ["drops one, beyond its lineage", stamped, { generation: 99, lineage: ["y"], ...knowing([]) }, false],
  ["is new, with the same spec", stamped, { uid: "v", lineage: ["y"], specJson: sameClaim, ...knowing([]) }, true],
  ["is a copy", stamped, { uid: "v", lineage: ["e"], specJson: sameClaim, ...knowing([listed]) }, true],
  ["was served before", stamped, { uid: "v", lineage: ["y"], specJson: sameClaim, ...knowing([listed]) }, false],
])("for a claim, an order that %s", (_, held, changes, isTaken) => {
  expect(admit(interpreter, withClaim(held), offer(changes)).heldBack === undefined).toBe(isTaken);
});

test("a deletion that a restore brings back does not reach a claim that was made again", () => {
  const earlier = { uid: "v", lineage: ["y"], specJson: sameClaim, ...knowing([listed]) };
  const restored = admit(interpreter, withClaim(stamped), offer(earlier));
  const result = admit(
    interpreter,
    admit(interpreter, restored, offer(earlier)),
    offer({ ...earlier, generation: 6, deleting: true }),
  );
  expect(result).toMatchObject({ uid: "u", deleting: false, heldBack: { uid: "v", deleting: true } });
  expect(admit(interpreter, restored, offer({ ...earlier, release: versionOf(restored) })).uid).toBe("v");
});

test("a claim that the Work never came to own holds nothing back", () => {
  const held = { ...withClaim(byHand), inventory: [listed] };
  expect(admit(interpreter, held, offer({ generation: 6, ...knowing([]) })).heldBack).toBeUndefined();
});
