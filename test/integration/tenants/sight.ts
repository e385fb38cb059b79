import { expect, test } from "vitest";
import { configMap } from "../../support/manifests.ts";
import { t, team } from "./rig.ts";

export function sight() {
  test("an editor writes only in its own namespace", async () => {
    const editor = await team(await t.namespace());
    await editor.create(configMap(editor.namespace, "mine"));
    await expect(editor.create(configMap("default", "theirs"))).rejects.toThrow("HTTP 403");
    expect(await editor.kubectl(["get", "configmap", "mine", "-o", "name"])).toContain("configmap/mine");
    expect(await editor.towline("get", "workloads")).toMatchObject({ code: 0 });
  });
}
