import { HUB_NAMESPACE } from "../../../kube/api/keys.ts";
import { CONFIG_MAPS } from "../../../kube/client/builtin.ts";
import type { KubeClient } from "../../../kube/client/client.ts";
import { messageOf } from "../../../kube/meta/errors.ts";
import { pause } from "../../../kube/meta/timing.ts";
import type { Authority } from "../../pki/authority.ts";
import type { HubContext } from "../../state/context.ts";

/** How to reach and trust the hub's gRPC endpoint. */
export interface HubInfo {
  readonly address: string;
  readonly caBundle: string;
}

export const HUB_INFO = { namespace: HUB_NAMESPACE, name: "hub-info" };
const RETRY_MS = 2_000;

async function publishHubInfo(client: KubeClient, { address, caBundle }: HubInfo): Promise<void> {
  await client.apply(CONFIG_MAPS, { metadata: HUB_INFO, data: { address, "ca.crt": caBundle } }, "towline-hub");
}

/** Resolves once it is published. It is published again at each change of the CA, for as long as the hub runs. */
export async function keepHubInfo({ client, log }: HubContext, address: string, authority: Authority): Promise<void> {
  const { signal } = client;
  let published = authority.bundle;
  await publishHubInfo(client, { address, caBundle: published });
  const follow = async (): Promise<void> => {
    for (await authority.replaced(published, signal); !signal.aborted; await authority.replaced(published, signal)) {
      try {
        const caBundle = authority.bundle;
        await publishHubInfo(client, { address, caBundle });
        published = caBundle;
      } catch (error) {
        if (!signal.aborted) log.warn({ error: messageOf(error) }, "cannot publish hub-info");
        await pause(RETRY_MS, signal);
      }
    }
  };
  void follow();
}

export async function readHubInfo(client: KubeClient): Promise<HubInfo> {
  const { address, "ca.crt": caBundle } = (await client.get(CONFIG_MAPS, HUB_INFO))?.data ?? {};
  if (address && caBundle) return { address, caBundle };
  throw new Error(
    `${client.server} has no ConfigMap ${HUB_NAMESPACE}/hub-info: is it the hub's, and has the hub started?`,
  );
}
