import { expect, test } from "vitest";
import { exported, importedAddresses, t } from "./rig.ts";

export function contract() {
  test.todo("a ServiceExport alone is imported by each cluster", async () => {
    const ns = await exported("10.1.0.1");
    for (const member of [1, 2]) await expect.poll(() => importedAddresses(member, ns)).toEqual(["10.1.0.1"]);
    await t.member(2).until("ServiceImport", `${ns}/web`, { spec: { type: "ClusterSetIP" } });
  });
}
