import { HUB_NAMESPACE } from "../../kube/api/keys.ts";
import { CONFIG_MAPS } from "../../kube/builtin.ts";
import type { KubeClient } from "../../kube/client.ts";

/** How to reach and trust the hub's gRPC endpoint. */
export interface HubInfo {
  readonly address: string;
  readonly caBundle: string;
}

export const HUB_INFO = { namespace: HUB_NAMESPACE, name: "hub-info" };

export async function publishHubInfo(client: KubeClient, { address, caBundle }: HubInfo): Promise<void> {
  await client.apply(CONFIG_MAPS, { metadata: HUB_INFO, data: { address, "ca.crt": caBundle } }, "towline-hub");
}

export async function readHubInfo(client: KubeClient): Promise<HubInfo> {
  const { address, "ca.crt": caBundle } = (await client.get(CONFIG_MAPS, HUB_INFO))?.data ?? {};
  if (address && caBundle) return { address, caBundle };
  throw new Error(
    `${client.server} has no ConfigMap ${HUB_NAMESPACE}/hub-info: is it the hub's, and has the hub started?`,
  );
}
