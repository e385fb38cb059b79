import { expect, test } from "vitest";
import { Annotation } from "../../kube/api/keys.ts";
import { mayHaveCascaded, parentsOf } from "./cascade.ts";

const at = (minute) => `2030-01-01T00:0${minute}:00Z`;
const CRD = "foos.toolkit.firefly.io";

test.each([
  ["stands", { name: CRD, creationTimestamp: at(1) }, false],
  ["is a CRD that was back within the same second", { name: CRD, creationTimestamp: at(5) }, true],
  ["is a namespace of the same second", { name: "karmada-es-east", creationTimestamp: at(5) }, false],
  ["is being deleted", { creationTimestamp: at(1), deletionTimestamp: at(5) }, true],
  ["has gone", undefined, true],
  ["has been made again", { name: CRD, creationTimestamp: at(6) }, true],
])("a parent that %s", (_, parent, expected) => {
  expect(mayHaveCascaded(parent, { deletionTimestamp: at(5) })).toBe(expected);
});

test("a Work rests only on the CRDs of what made it, since a hub in host mode has no others", () => {
  const names = (annotations) => parentsOf({ namespace: "es", annotations }).map(({ name }) => name.split(".")[0]);
  expect(names()).toEqual(["es", "works", "clusters"]);
  expect(names({ [Annotation.foo]: "shop/foo" })).toEqual([...names(), "foos"]);
  expect(names({ [Annotation.template]: "x" })).toEqual(
    expect.arrayContaining(["overridepolicies", "resourcebindings"]),
  );
});
