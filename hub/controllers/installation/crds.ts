import { AUTOSCALERS } from "../../../kube/api/autoscaling.ts";
import { CLUSTER_RESOURCE_BINDINGS, RESOURCE_BINDINGS } from "../../../kube/api/binding.ts";
import { BUNDLES, CLUSTER_BUNDLES } from "../../../kube/api/bundle.ts";
import { CLUSTERS } from "../../../kube/api/cluster.ts";
import { toCrd } from "../../../kube/api/crd.ts";
import { CRON_AUTOSCALERS } from "../../../kube/api/cron-autoscaling.ts";
import { CUSTOMIZATIONS } from "../../../kube/api/customization.ts";
import { FOOS } from "../../../kube/api/foo.ts";
import { KIND_RULES } from "../../../kube/api/kind-rule.ts";
import { MULTI_CLUSTER_SERVICES } from "../../../kube/api/multi-cluster-service.ts";
import { CLUSTER_OVERRIDE_POLICIES, OVERRIDE_POLICIES } from "../../../kube/api/override-policy.ts";
import { CLUSTER_PROPAGATION_POLICIES, PROPAGATION_POLICIES } from "../../../kube/api/propagation-policy.ts";
import { QUOTAS } from "../../../kube/api/quota.ts";
import { REBALANCERS } from "../../../kube/api/rebalancer.ts";
import { REPLICA_SCHEDULING_POLICIES } from "../../../kube/api/replica-scheduling-policy.ts";
import { CLUSTER_ROLLOUT_POLICIES, CLUSTER_ROLLOUTS, ROLLOUT_POLICIES, ROLLOUTS } from "../../../kube/api/rollout.ts";
import { SERVICE_EXPORTS, SERVICE_IMPORTS } from "../../../kube/api/services.ts";
import { TAINT_POLICIES } from "../../../kube/api/taint-policy.ts";
import { TENANTS } from "../../../kube/api/tenant.ts";
import { WORKS } from "../../../kube/api/work.ts";
import { CRDS } from "../../../kube/client/builtin.ts";
import type { KubeClient } from "../../../kube/client/client.ts";
import { customResourceDefinition } from "../../../kube/kinds/custom-resource-definition.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { pause } from "../../../kube/meta/timing.ts";
import { INSTALL_TIMEOUT_MS, POLL_MS } from "../../timings.ts";
import type { Fixture } from "./controller.ts";

const CORE_KINDS = [CLUSTERS, WORKS, FOOS];
const TEMPLATE_KINDS = [
  SERVICE_EXPORTS,
  SERVICE_IMPORTS,
  MULTI_CLUSTER_SERVICES,
  PROPAGATION_POLICIES,
  CLUSTER_PROPAGATION_POLICIES,
  OVERRIDE_POLICIES,
  CLUSTER_OVERRIDE_POLICIES,
  REPLICA_SCHEDULING_POLICIES,
  QUOTAS,
  AUTOSCALERS,
  CRON_AUTOSCALERS,
  ROLLOUT_POLICIES,
  CLUSTER_ROLLOUT_POLICIES,
  ROLLOUTS,
  CLUSTER_ROLLOUTS,
  BUNDLES,
  CLUSTER_BUNDLES,
  TENANTS,
  TAINT_POLICIES,
  REBALANCERS,
  KIND_RULES,
  CUSTOMIZATIONS,
  RESOURCE_BINDINGS,
  CLUSTER_RESOURCE_BINDINGS,
];

async function install(client: KubeClient, { object: crd }: Fixture): Promise<void> {
  const deadline = Date.now() + INSTALL_TIMEOUT_MS;
  try {
    let live: Manifest | undefined = await client.apply(CRDS, crd, "towline-hub");
    while (!live || customResourceDefinition.health(live) !== "Healthy") {
      if (Date.now() > deadline) throw new Error("it is not established after a minute");
      await pause(POLL_MS, client.signal);
      live = await client.get(CRDS, crd.metadata);
    }
  } catch (cause) {
    throw new Error(`cannot install CRD ${crd.metadata.name}`, { cause });
  }
}

export function crdFixtures(keepsTemplates: boolean): Fixture[] {
  const kinds = keepsTemplates ? [...CORE_KINDS, ...TEMPLATE_KINDS] : CORE_KINDS;
  return kinds.map((kind) => ({ resource: CRDS, object: toCrd(kind) }));
}

/** Creates or updates our CRDs, and waits until they are served. */
export async function installCrds(client: KubeClient, keepsTemplates: boolean): Promise<void> {
  await Promise.all(crdFixtures(keepsTemplates).map((crd) => install(client, crd)));
}
