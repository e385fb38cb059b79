import { expect, test } from "vitest";
import { Annotation } from "../../kube/api/keys.ts";
import { deployment, onClusters, policyFor } from "../../test/support/manifests.ts";
import { MemoryHub } from "../../test/support/memory-hub.ts";
import { ownerAnnotations } from "../model/binding.ts";
import { matchPolicy } from "./succession.ts";

const template = deployment("shop", "web");
const policy = (name, resourceVersion, priority, more = {}) => ({
  ...policyFor(template, { priority }),
  metadata: { namespace: "shop", name, resourceVersion, ...more },
});
const [own, rest] = [policy("own", "5", 0), policy("rest", "9", -1)];
const bound = (vacancy?) => ({
  metadata: { annotations: { ...ownerAnnotations(own.metadata), [Annotation.policyGone]: vacancy } },
});
const NOW = 100_000;
const goneAt = (ms, version = "9") => `${new Date(ms).toISOString()} ${version}`;
const waiting = (sinceMs) => ({ vacancy: goneAt(sinceMs), successionAtMs: sinceMs + 30_000 });
const vacant = bound(goneAt(NOW - 29_999));

test.each([
  ["the best policy takes a new template", { policies: [rest, own], binding: undefined }, { name: "own" }],
  ["its owner keeps it", { policies: [own, policy("better", "10", 1)] }, { name: "own" }],
  ["a beaten policy waits 30 s", {}, waiting(NOW)],
  [
    "it waits for one that is terminating",
    { policies: [policy("own", "6", 0, { deletionTimestamp: "t" }), rest] },
    waiting(NOW),
  ],
  ["the wait goes on from the stored time", { binding: vacant }, waiting(NOW - 29_999)],
  ["a damaged record starts the wait again", { binding: bound("soon") }, waiting(NOW)],
  ["the beaten policy takes over after it", { binding: bound(goneAt(NOW - 30_000)) }, { name: "rest" }],
  ["the owner's return ends it", { binding: vacant, policies: [policy("own", "10", 0), rest] }, { name: "own" }],
  [
    "a better policy that is made later does not wait",
    { binding: vacant, policies: [rest, policy("new", "10", 1)] },
    { name: "new" },
  ],
  [
    "nor one made before the hub got to the template",
    { goneAfter: () => "8", policies: [policy("new", "9", 1)] },
    { name: "new" },
  ],
  [
    "a beaten policy that is written again still waits",
    { binding: vacant, policies: [policy("rest", "10", -1)] },
    waiting(NOW - 29_999),
  ],
  ["with no successor, there is nothing to wake for", { policies: [] }, { vacancy: goneAt(NOW, "0") }],
])("%s", (_name, given, expected) => {
  const input = { template, policies: [rest], binding: bound(), nowMs: NOW, goneAfter: () => undefined, ...given };
  const { match, ...others } = matchPolicy(input);
  expect({ name: match?.policy.metadata.name, ...others }).toEqual(expected);
});

test("policies that are all deleted and made again move nothing, though the catch-all is back first", () => {
  const owner = policyFor(template, { ...onClusters("a"), priority: 5 }, "own");
  const catchAll = policyFor(template, { ...onClusters("c"), priority: 1 }, "all");
  const hub = new MemoryHub(template, owner, catchAll).settle().delete(owner).delete(catchAll).settle();
  const { nowMs } = hub;
  for (const again of [catchAll, owner]) Object.assign(hub.apply(again), { nowMs }).settle();
  expect(hub.where(template)).toEqual(["a"]);
});
