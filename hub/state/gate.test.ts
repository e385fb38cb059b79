import { expect, test } from "vitest";
import { Annotation } from "../../kube/api/keys.ts";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { claim, workEntry } from "../../test/support/hub-objects.ts";
import { configMap } from "../../test/support/manifests.ts";
import { howItStays, judge } from "./gate.ts";

const interpreter = new Interpreter();

// The last two columns are the verdicts for the hub's own Work, and for one that was restored from a backup.
test.each([
  ["Deleted", undefined, undefined, "remove", "remove"],
  ["Deleted", undefined, "it is unused", "wait", "wait"],
  ["Orphaned", undefined, undefined, "remove", "remove"],
  ["ManifestRemoved", undefined, undefined, "remove", "abandon"],
  ["PolicyChanged", undefined, undefined, "wait", "abandon"],
  ["PolicyChanged", "Held", undefined, "wait", "abandon"],
  ["PolicyChanged", "Confirmed", undefined, "remove", "abandon"],
  ["PolicyChanged", "Confirmed", "it is replaced", "wait", "leave"],
  ["ClusterDeleted", "Held", undefined, "wait", "wait"],
  ["ClusterDeleted", "Confirmed", undefined, "remove", "remove"],
  ["Unjoined", undefined, undefined, "remove", "remove"],
  ["Evicted", undefined, "it is replaced", "wait", "leave"],
  ["Unused", undefined, undefined, "remove", "abandon"],
])("judge: %s, in the state %s, waiting until %s", (reason, state, waitsUntil, own, restored) => {
  const departure = { removal: { reason, state }, waitsUntil };
  expect([judge(departure, false), judge(departure, true)]).toEqual([own, restored]);
});

const [data, conf] = [claim("data"), configMap("shop", "conf")];
const ORDER = { removal: { reason: "Deleted" } };
const saying = (retain) => ({ annotations: { [Annotation.retain]: retain } });
const leftBy = (...ways) => ({
  annotations: { [Annotation.usersLeftBehind]: JSON.stringify({ ...ways.map((how) => ({ how })) }) },
});

test.each([
  ["a withdrawn object", [conf], {}, undefined],
  ["a withdrawn claim", [data], {}, "retained"],
  ["a claim among other objects", [conf, data], {}, "retained"],
  ["a deleted claim", [data], ORDER, undefined],
  ["a deleted object that was to be retained", [conf], { ...ORDER, retain: "true" }, undefined],
  ["a scratch claim", [data], saying("false"), undefined],
  ["an object that its Work retains", [conf], saying("true"), "retained"],
  ["a claim that is scratch no longer", [data], { ...saying("false"), retain: "default" }, "retained"],
  ["a claim that is scratch now", [data], { ...saying("true"), retain: "false" }, undefined],
  ["an orphaned object", [conf], { ...ORDER, preserve: true }, "preserved"],
  [
    "an object that its policy preserves",
    [conf],
    { ...ORDER, spec: { preserveResourcesOnDeletion: true } },
    "preserved",
  ],
  ["a scratch claim whose user was retained", [data], { ...leftBy("retained"), retain: "false" }, "retained"],
  ["a dependency with an unmanaged user", [conf], leftBy("retained", "preserved"), "preserved"],
  ["a deleted dependency with an unmanaged user", [conf], { ...ORDER, ...leftBy("preserved") }, "retained"],
])("howItStays: %s", (_name, manifests, { annotations, spec, ...departure }, staying) => {
  const work = workEntry({ workload: { manifests }, ...spec }, { annotations });
  expect(howItStays(interpreter, { work, removal: { reason: "PolicyChanged" }, ...departure })).toBe(staying);
});
