import { expect, test } from "vitest";
import { configMap, work } from "../../support/manifests.ts";
import { HUB } from "../support/releases.ts";
import { east, hub, west } from "../support/stage.ts";

/** The distinct marks in etcd's files of that name. */
async function marksOnDisk(fileName: string) {
  const [claim] = await east.list("persistentvolumeclaims", HUB.namespace);
  const { spec } = await east.get("persistentvolume", claim.spec.volumeName);
  const { path } = spec.local ?? spec.hostPath;
  const found = await east.onNode("grep", "-rahoE", `--include=${fileName}`, "mark-in-(secret|work|name)", path);
  return [...new Set(found.trim().split("\n"))];
}

export function storage() {
  test("Secrets and Works cannot be read from etcd's files", async () => {
    const metadata = { name: "marked", namespace: "default" };
    await hub.apply(
      { apiVersion: "v1", kind: "Secret", metadata, stringData: { mark: "mark-in-secret" } },
      work("west", "marked", [configMap("default", "marked", { mark: "mark-in-work" })]),
    );
    await west.until("configmap", "default/marked", { data: { mark: "mark-in-work" } });
    // Names are not encrypted. Finding this last one shows that the search works, and that the rest is on disk.
    await hub.apply(configMap("default", "mark-in-name"));

    await expect.poll(() => marksOnDisk("db")).toContain("mark-in-name");
    expect(await marksOnDisk("*")).toEqual(["mark-in-name"]);
  });
}
