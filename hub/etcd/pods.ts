import { CONFIG_MAPS, PODS } from "../../kube/client/builtin.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import type { KubeObject, ObjectName } from "../../kube/meta/objects.ts";
import type { Member } from "./client.ts";
import type { Pods } from "./keeper.ts";

/** The chart puts it on each pod whose etcd has peers. */
const PEER_LABEL = "towline.dev/etcd-peer";

/** The members' pods, each named as its member is. They take their environment from the ConfigMap `settings`. */
export function chartPods(client: KubeClient, settings: ObjectName): Pods {
  const singlePod = async ({ name }: Member): Promise<KubeObject | undefined> => {
    const pod = await client.get(PODS, { namespace: settings.namespace, name });
    return pod?.metadata.labels?.[PEER_LABEL] ? undefined : pod;
  };
  return {
    isSingle: async (member) => (await singlePod(member)) !== undefined,
    async replace(member) {
      const pod = await singlePod(member);
      if (pod && !pod.metadata.deletionTimestamp) await client.delete(PODS, pod.metadata);
    },
    async setInitialCluster(members, state) {
      const existing = await client.get(CONFIG_MAPS, settings);
      if (!existing) throw new Error(`the ConfigMap ${settings.name} is missing: upgrade the release to put it back`);
      const data = { INITIAL_CLUSTER: members, ETCD_INITIAL_CLUSTER_STATE: state };
      await client.replace(CONFIG_MAPS, { ...existing, data });
    },
  };
}
