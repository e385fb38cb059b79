import type { V1NodeList } from "@kubernetes/client-node";
import type { LocalCluster } from "./cluster.ts";
import { bundleCommand, type CommandLine, type Programs, toFlags } from "./command-lines.ts";
import type { FleetProcess } from "./process.ts";
import type { Supervisor } from "./supervisor.ts";

/**
 * What runs beside an API server:
 * - `none`: nothing, so a deleted namespace stays Terminating and dependents are not collected;
 * - `housekeeping`: the namespace, garbage collector and ClusterRole aggregation controllers;
 * - `all`: the whole controller-manager, the scheduler and simulated nodes.
 */
export type Controllers = "none" | "housekeeping" | "all";

interface ControllerSpec {
  readonly which: Controllers;
  readonly caFile: string;
  readonly serviceAccountKeyFile: string;
}

const NODES = 3;
const HOUSEKEEPING = "namespace,garbagecollector,clusterrole-aggregation";
/** Without their controllers, these refuse every pod and keep every volume from being deleted. */
const ADMISSION_NEEDING_CONTROLLERS = ["ServiceAccount", "StorageObjectInUseProtection"];
/** These fill in or check one cluster's settings, whereas the hub must store a template as it was declared. */
const ADMISSION_EDITING_TEMPLATES = ["DefaultTolerationSeconds", "Priority", "DefaultStorageClass", "LimitRanger"];

export function disabledAdmission(isHub: boolean, controllers: Controllers): string[] {
  return [
    ...(controllers === "all" ? [] : ADMISSION_NEEDING_CONTROLLERS),
    ...(isHub ? ADMISSION_EDITING_TEMPLATES : []),
  ];
}

/** Starts a cluster's controllers, and waits until their work shows. */
export async function startControllers(
  supervisor: Supervisor,
  programs: Programs,
  { name, kubeconfig, api, podRange }: LocalCluster,
  { which, caFile, serviceAccountKeyFile }: ControllerSpec,
): Promise<void> {
  if (which === "none") return;
  const start = (role: string, command: CommandLine): Promise<FleetProcess> =>
    supervisor.define({ name: `${name}-${role}`, command }).start();
  const common = toFlags({ kubeconfig, "leader-elect": false, "secure-port": 0 });
  const startManager = (settings: Record<string, string>): Promise<FleetProcess> =>
    start("controller-manager", [programs["kube-controller-manager"], ...common, ...toFlags(settings)]);

  if (which === "housekeeping") {
    const manager = await startManager({ controllers: HOUSEKEEPING });
    await supervisor.waitFor(`the controllers of ${name} to start`, [manager], async () => {
      const view = await api.get<{ rules?: unknown[] }>("/apis/rbac.authorization.k8s.io/v1/clusterroles/view");
      return Boolean(view?.rules?.length);
    });
    return;
  }

  const simulatorFlags = toFlags({ kubeconfig, cluster: name, nodes: NODES, "pod-range": podRange });
  const processes = await Promise.all([
    startManager({
      "root-ca-file": caFile,
      "service-account-private-key-file": serviceAccountKeyFile,
      // The default is a system directory, which it would try to create.
      "flex-volume-plugin-dir": supervisor.directory.state("volume-plugins"),
    }),
    start("scheduler", [programs["kube-scheduler"], ...common]),
    start("nodes", bundleCommand(programs, "node-simulator", simulatorFlags)),
  ]);
  await supervisor.waitFor(`${name} to accept pods`, processes, async () => {
    const nodes = await api.get<V1NodeList>("/api/v1/nodes");
    const untainted = nodes?.items.filter((node) => !node.spec?.taints?.length);
    return untainted?.length === NODES && api.get("/api/v1/namespaces/default/serviceaccounts/default");
  });
}
