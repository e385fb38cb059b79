import type { V1Service } from "@kubernetes/client-node";
import type { Api } from "../fleet/api.ts";
import { follow } from "./follow.ts";
import type { SimulatedNode } from "./nodes.ts";

/** Gives each LoadBalancer Service the first node's address. One that names a class is another controller's. */
export function runLoadBalancers(api: Api, [node]: readonly SimulatedNode[]): Promise<never> {
  return follow<V1Service>(api, "services", {
    async tend({ metadata, spec, status }) {
      if (spec?.type !== "LoadBalancer" || spec.loadBalancerClass || status?.loadBalancer?.ingress?.length) return;
      const path = `/api/v1/namespaces/${metadata?.namespace}/services/${metadata?.name}/status`;
      await api.patch(path, { status: { loadBalancer: { ingress: [{ ip: node?.address }] } } });
    },
  });
}
