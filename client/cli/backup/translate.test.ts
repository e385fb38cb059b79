import { expect, test } from "vitest";
import { Annotation } from "../../../kube/api/keys.ts";
import type { Manifest, StringMap } from "../../../kube/meta/objects.ts";
import { draftOf, statusOf, type Translation } from "./translate.ts";

const [OLD, NEW, GONE] = ["a", "b", "c"].map((x) => [8, 4, 4, 4, 12].map((n) => x.repeat(n)).join("-")) as [
  string,
  string,
  string,
];
const TEMPLATE = "ConfigMap/shop/web";
const translation: Translation = {
  successors: new Map([[OLD, { uid: NEW, generation: 1, savedGeneration: 7 }]]),
  identities: new Set([TEMPLATE]),
  policyCrdsHash: { saved: "before", now: "after" },
  isComplete: true,
};
const object = (apiVersion: string, kind: string, annotations: StringMap, rest: object = {}): Manifest => ({
  apiVersion,
  kind,
  metadata: { name: "web", generation: 7, annotations },
  ...rest,
});

test.each([
  { name: "whose template is there", more: {}, isComplete: true, isOwn: true },
  { name: "whose template is not", more: { [Annotation.template]: "other" }, isComplete: true, isOwn: false },
  {
    name: "that is held since its template went",
    more: { [Annotation.template]: "other", [Annotation.removal]: "{}" },
    isComplete: true,
    isOwn: true,
  },
  { name: "after any refusal", more: {}, isComplete: false, isOwn: false },
])("a Work $name is the hub's own: $isOwn", ({ more, isComplete, isOwn }) => {
  const marks = { [Annotation.template]: TEMPLATE, [Annotation.clusterUid]: OLD, [Annotation.placedBy]: "before" };
  const spec = { workload: { manifests: [{ data: { uid: OLD } }] } };
  const work = object("work.karmada.io/v1alpha1", "Work", { ...marks, ...more }, { spec });

  expect(draftOf(work, { ...translation, isComplete })).toMatchObject({
    metadata: {
      annotations: { [Annotation.clusterUid]: isOwn ? NEW : OLD, [Annotation.placedBy]: isOwn ? "after" : "before" },
    },
    spec,
  });
});

test.each([
  { uid: OLD, count: "unedited@7", owner: NEW, now: "unedited@1" },
  { uid: OLD, count: "unedited@1", owner: NEW, now: "unedited@0" },
  { uid: GONE, count: "3", owner: undefined, now: "3" },
])("a binding names its template's successor, or no owner (%#)", ({ uid, count, owner, now }) => {
  const annotations = { [Annotation.templateUid]: uid, [Annotation.omittedCount]: count };
  const binding = object("work.karmada.io/v1alpha2", "ResourceBinding", annotations, { spec: { resource: { uid } } });
  binding.metadata.ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "web", uid }];

  const { metadata, spec } = draftOf(binding, translation);

  expect(metadata.annotations).toEqual({ [Annotation.templateUid]: owner, [Annotation.omittedCount]: now });
  expect(metadata.ownerReferences?.map((each) => each.uid)).toEqual(owner ? [owner] : []);
  expect(spec).toEqual({ resource: { uid: owner ?? uid } });
});

test.each([
  [7, 1],
  [6, 0],
  [1, 0],
  ["7", "1"],
  [-1, -1],
])("a status about generation %j of 7 is now about %j of 1", (seen, now) => {
  const about = (observedGeneration: unknown): object => ({ observedGeneration, conditions: [{ observedGeneration }] });
  expect(statusOf(object("apps/v1", "Deployment", {}, { status: about(seen) }), 1)).toEqual(about(now));
});
