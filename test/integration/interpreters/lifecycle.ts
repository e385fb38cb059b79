import { expect, test } from "vitest";
import { onClusters, policyFor } from "../../support/manifests.ts";
import { custom, installKinds, t } from "./rig.ts";

export function lifecycle() {
  test("a kind that nothing describes is delivered as it is", async () => {
    const [namespace] = await Promise.all([t.namespace(), installKinds("Plain")]);
    const plain = custom("Plain", namespace, "web", { size: 3 });
    await t.hub.create(plain, policyFor(plain, onClusters("member1")));
    expect((await t.member(1).until("Plain", `${namespace}/web`)).spec).toEqual({ size: 3 });
  });
}
