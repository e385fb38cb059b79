import { HUB_INFO, type HubInfo } from "../../../kube/api/join.ts";
import { CONFIG_MAPS } from "../../../kube/client/builtin.ts";
import type { KubeClient } from "../../../kube/client/client.ts";
import { messageOf } from "../../../kube/meta/errors.ts";
import { pause } from "../../../kube/meta/timing.ts";
import type { Authority } from "../../pki/authority.ts";
import type { Io } from "../../state/state.ts";

const RETRY_MS = 2_000;

async function publishHubInfo(client: KubeClient, { address, caBundle }: HubInfo): Promise<void> {
  await client.apply(CONFIG_MAPS, { metadata: HUB_INFO, data: { address, "ca.crt": caBundle } }, "towline-hub");
}

/** Resolves once it is published. It is published again at each change of the CA, for as long as the hub runs. */
export async function keepHubInfo({ client, log }: Io, address: string, authority: Authority): Promise<void> {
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
