import { HUB_NAMESPACE } from "../kube/api/keys.ts";
import { CONFIG_MAPS, NODES } from "../kube/client/builtin.ts";
import type { KubeClient } from "../kube/client/client.ts";
import type { Resource } from "../kube/client/resources.ts";
import { dig } from "../kube/meta/json.ts";
import type { Manifest } from "../kube/meta/objects.ts";
import { pause } from "../kube/meta/timing.ts";
import { POLL_MS, WORKLOAD_PROBE_MS } from "./timings.ts";

const DEPLOYMENTS: Resource<Manifest> = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  plural: "deployments",
  namespaced: true,
};

/** Shows the server a Deployment of no replicas, and sees whether a controller takes it up. */
async function runsDeployments(client: KubeClient): Promise<boolean> {
  const metadata = { namespace: HUB_NAMESPACE, name: "workload-controller-probe" };
  const labels = { "towline.dev/probe": "true" };
  const template = { metadata: { labels }, spec: { containers: [{ name: "none", image: "none" }] } };
  const spec = { replicas: 0, selector: { matchLabels: labels }, template };
  const probe = await client.apply(DEPLOYMENTS, { metadata, spec }, "towline-hub");
  try {
    for (const deadline = Date.now() + WORKLOAD_PROBE_MS; Date.now() < deadline; await pause(POLL_MS, client.signal)) {
      if (dig(await client.get(DEPLOYMENTS, metadata), "status", "observedGeneration")) return true;
    }
    return false;
  } finally {
    await client.delete(DEPLOYMENTS, probe.metadata);
  }
}

async function evidenceOfWorkloads(client: KubeClient): Promise<string | undefined> {
  for await (const { items } of client.pages(NODES, { metadataOnly: true })) {
    if (items[0]) return `it has the Node ${items[0].metadata.name}`;
  }
  // Only a controller-manager with more than our three controllers publishes this, so a proper hub skips the probe.
  const suspect = await client.get(CONFIG_MAPS, { namespace: "kube-system", name: "kube-root-ca.crt" });
  return suspect && (await runsDeployments(client)) ? "it runs the Deployment controller" : undefined;
}

/** A template is an ordinary object, so a server that runs workloads would run every template itself. */
export async function refuseWorkloadRunner(client: KubeClient): Promise<void> {
  const evidence = await evidenceOfWorkloads(client);
  if (!evidence) return;
  throw new Error(
    `${client.server} cannot keep templates, because it would run them: ${evidence}. ` +
      "Use an API server without workload controllers, or --mode host",
  );
}
