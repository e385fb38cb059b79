import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { installHub, upgrade } from "../support/charts.ts";
import { harbourPods } from "../support/harbour.ts";
import { AGENT_PODS, HUB_PODS, readyPods } from "../support/pods.ts";
import { AGENT, HUB } from "../support/releases.ts";
import { east, hub, testbed, towline, west } from "../support/stage.ts";

/** What a restore must leave as it is. */
async function untouched() {
  const versions = [];
  for (const member of [east, west]) {
    const credentials = await member.get("secret", `${AGENT.namespace}/towline-agent-credentials`);
    const delivered = await member.list("deployments,configmaps,services", "default", "karmada.io/managed");
    versions.push(...[credentials, ...delivered].map(({ metadata }) => `${metadata.name} ${metadata.resourceVersion}`));
  }
  // An agent is not ready while the hub is away, and its kubelet learns of its return only at the next probe.
  const agents = [await readyPods(east, AGENT_PODS), await readyPods(west, AGENT_PODS)];
  return { versions, pods: await harbourPods(), agents };
}

export function backups() {
  const local = (name: string) => join(testbed.scratchDir, name);

  test("the chart's Job writes a backup to its claim", async () => {
    const recipient = (await towline("backup-key", local("backup.key"))).trim();

    await upgrade(east, HUB, `--set=backup.enabled=true,backup.recipients={${recipient}}`, "--wait-for-jobs");

    const claim = await east.get("persistentvolumeclaim", `${HUB.namespace}/${HUB.name}-backups`);
    const { spec } = await east.get("persistentvolume", claim.spec.volumeName);
    const { path } = spec.local ?? spec.hostPath;
    const name = (await east.onNode("ls", path)).trim();
    expect(name).toMatch(/^towline-\S+\.age$/);
    writeFileSync(local("hub.age"), Buffer.from(await east.onNode("base64", join(path, name)), "base64"));
  });

  test("a fresh hub is restored from it, and the agents come back with nothing changed", async () => {
    const before = await untouched();
    // With it go the release, etcd's claims and every key.
    await east.delete("namespace", HUB.namespace);
    await installHub(east);
    expect(await hub.list("clusters", "default")).toEqual([]);
    const hubPods = await readyPods(east, HUB_PODS);

    expect(await towline("restore", local("hub.age"), "--key-file", local("backup.key"))).toContain(
      "The hub runs again",
    );

    for (const { name } of [east, west]) await hub.until("cluster", name, { status: { connection: {} } });
    await hub.until("deployment", "default/harbour", { status: { observedGeneration: 1, readyReplicas: 3 } });
    await hub.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: "after-restore" } });
    for (const member of [east, west]) await member.until("namespace", "after-restore");
    expect(await towline("release", "--dry-run")).toContain("No Work is held back");
    expect(await untouched()).toEqual(before);
    expect(await readyPods(east, HUB_PODS)).toEqual(hubPods);
  });
}
