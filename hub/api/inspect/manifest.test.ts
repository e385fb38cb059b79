import { expect, test } from "vitest";
import { cluster } from "../../../test/support/hub-objects.ts";
import { bundle, configMap, deployment, onClusters, override, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import type { Json } from "../../../test/support/server.ts";
import { specOf } from "../../model/work.ts";
import { compareManifests } from "./manifest.ts";

const inB = (overriders: Json, resourceSelectors?: Json[]): Json =>
  override("shop", "in-b", {
    resourceSelectors,
    overrideRules: [{ targetCluster: { clusterNames: ["b"] }, overriders }],
  });
const TAG = { imageOverrider: [{ component: "Tag", operator: "replace", value: "2" }] };
const secret = {
  apiVersion: "v1",
  kind: "Secret",
  metadata: { namespace: "shop", name: "key", annotations: { copy: "c2VzYW1l" } },
  data: { password: "c2VzYW1l" },
};

function delivered(object: Json, ...others: Json[]) {
  const hub = new MemoryHub(object, policyFor(object, onClusters("a", "b")), ...others).settle().reconcile(object);
  const compare = (name: string, wanted?: Json) => {
    const template = hub.template(object);
    return compareManifests(hub, template, specOf(hub.worksOf(template.identity).get(name)), wanted);
  };
  return { hub, compare };
}

const summary = ({ objects }: Json) => objects.map(({ ref, differs }: Json) => `${ref.name}${differs ? "*" : ""}`);

test("a copy differs from its template only where an override has changed it", () => {
  const { compare } = delivered(deployment("shop", "web"), inB(TAG));
  const [a, b] = [compare("a"), compare("b")];
  expect([summary(a), summary(b)]).toEqual([["web"], ["web*"]]);
  expect(JSON.parse(a.renderedJson)).toEqual(JSON.parse(a.templateJson));
  expect(JSON.parse(b.renderedJson)).toEqual(JSON.parse(b.templateJson.replace("web:1", "web:2")));
});

test("a Secret's values are hidden on both sides, and a difference in them is still told", () => {
  const apiEnablements = [{ groupVersion: "v1", resources: [{ kind: "Secret", name: "secrets" }] }];
  const { compare } = delivered(
    secret,
    { ...cluster("b"), status: { ...cluster("b").status, apiEnablements } },
    inB({ plaintext: [{ path: "/data/password", operator: "add", value: "b3Blbg==" }] }),
  );
  const answer = compare("b");
  expect(answer.object.differs).toBe(true);
  expect(JSON.parse(answer.renderedJson).data).toEqual({ password: "***" });
  expect(JSON.stringify(answer)).not.toMatch(/c2VzYW1l|b3Blbg/);
});

test("of a Bundle, the first object that differs is shown, unless another is named", () => {
  const app = bundle("shop", "app", [configMap("", "conf"), deployment("", "web"), secret]);
  const { compare } = delivered(app, inB(TAG, [{ apiVersion: "apps/v1", kind: "Deployment" }]));
  expect([compare("a").object.ref.name, compare("b").object.ref.name]).toEqual(["conf", "web"]);
  expect(summary(compare("b"))).toEqual(["conf", "web*", "key"]);
  expect(compare("b").renderedJson).toContain("web:2");

  const key = { apiVersion: "v1", kind: "Secret", namespace: "shop", name: "key" };
  expect(compare("b", key).renderedJson).toContain('"password":"***"');
  expect(JSON.stringify(compare("b", key))).not.toContain("c2VzYW1l");
  expect(() => compare("b", { ...key, name: "typo" })).toThrow("Bundle shop/app holds no Secret shop/typo");
});

test("a cluster that is behind has what has left the Bundle, and lacks what is new in it", () => {
  const { hub, compare } = delivered(bundle("shop", "app", [configMap("", "old")]));
  hub.apply(bundle("shop", "app", [configMap("", "new")]));
  expect(summary(compare("a"))).toEqual(["new*", "old*"]);
  expect(compare("a").renderedJson).toBe("");
  expect(compare("a", compare("a").objects[1].ref).templateJson).toBe("");
});
