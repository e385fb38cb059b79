import { explain } from "../../../hack/bootstrap/progress.mjs";
import type { Testbed } from "../../../hack/e2e/provider.ts";
import type { Client } from "./client.ts";

async function section(client: Client, ...args: string[]) {
  return `\n=== ${client.name}: kubectl ${args.join(" ")}\n${await client.kubectl(...args).catch(explain)}`;
}

async function describeCluster(cluster: Client) {
  const sections = [
    await section(cluster, "get", "pods,persistentvolumeclaims", "--all-namespaces", "--output=wide"),
    await section(cluster, "events", "--all-namespaces"),
  ];
  const pods = await cluster.kubectl("get", "pods", "--all-namespaces", "--output=json").then(
    (output) => JSON.parse(output).items,
    () => [],
  );
  for (const { metadata, status } of pods) {
    if (metadata.namespace === "kube-system") continue;
    for (const { name, restartCount } of [status.initContainerStatuses, status.containerStatuses]
      .flat()
      .filter(Boolean)) {
      const logs = ["logs", "-n", metadata.namespace, metadata.name, "-c", name, "--tail=30"];
      sections.push(await section(cluster, ...logs));
      if (restartCount > 0) sections.push(await section(cluster, ...logs, "--previous"));
    }
  }
  return sections.join("");
}

/** Pod states, events and logs. What cannot be read is reported in its place. */
export async function diagnose(testbed: Testbed, clusters: Client[], hub: Client) {
  return [
    `\n=== nodes\n${await testbed.nodeLogs().catch(explain)}\n`,
    ...(await Promise.all(clusters.map(describeCluster))),
    await section(hub, "get", "clusters,resourcebindings,works", "--all-namespaces"),
    await section(hub, "events", "--all-namespaces"),
  ].join("");
}
