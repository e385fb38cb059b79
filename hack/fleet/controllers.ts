import { randomUUID } from "node:crypto";
import type { V1NodeList } from "@kubernetes/client-node";
import hubFlags from "../../charts/hub/control-plane.json" with { type: "json" };
import { NODES } from "../simulator/nodes.ts";
import type { LocalCluster } from "./cluster.ts";
import { bundleCommand, type CommandLine, type Programs, toFlags } from "./command-lines.ts";
import type { FleetProcess } from "./process.ts";
import type { Supervisor } from "./supervisor.ts";

/**
 * What runs beside an API server:
 * - `none`: nothing, so a deleted namespace stays Terminating and dependents are not collected;
 * - `housekeeping`: the namespace, garbage collector and ClusterRole aggregation controllers, and on the hub also
 *   the one that deletes expired Jobs;
 * - `all`: the whole controller-manager, the scheduler and simulated nodes.
 */
export type Controllers = "none" | "housekeeping" | "all";

interface ControllerSpec {
  readonly which: Controllers;
  readonly isHub: boolean;
  readonly caFile: string;
  /** The API server's certificate and key. The simulated nodes serve under them too. */
  readonly certFile: string;
  readonly keyFile: string;
  readonly serviceAccountKeyFile: string;
}

const HOUSEKEEPING = "namespace,garbagecollector,clusterrole-aggregation";
/** Without their controllers, these refuse every pod and keep every volume from being deleted. */
const ADMISSION_NEEDING_CONTROLLERS = ["ServiceAccount", "StorageObjectInUseProtection"];

/** The hub lacks all that would fill in or check one cluster's settings, since it must store a template as declared. */
export function disabledAdmission(isHub: boolean, controllers: Controllers): string[] {
  if (isHub) return hubFlags.disabledAdmissionPlugins;
  return controllers === "all" ? [] : ADMISSION_NEEDING_CONTROLLERS;
}

/** Starts a cluster's controllers, and waits until their work shows. Resolves to the controller-manager, if any. */
export async function startControllers(
  supervisor: Supervisor,
  programs: Programs,
  { name, kubeconfig, api, podRange }: LocalCluster,
  { which, isHub, caFile, certFile, keyFile, serviceAccountKeyFile }: ControllerSpec,
): Promise<FleetProcess | undefined> {
  if (which === "none") return undefined;
  const start = (role: string, command: CommandLine): Promise<FleetProcess> =>
    supervisor.define({ name: `${name}-${role}`, command }).start();
  const common = toFlags({ kubeconfig, "leader-elect": false, "secure-port": 0 });
  const startManager = (settings: Record<string, string>): Promise<FleetProcess> =>
    start("controller-manager", [programs["kube-controller-manager"], ...common, ...toFlags(settings)]);

  if (which === "housekeeping") {
    const manager = await startManager({ controllers: isHub ? hubFlags.controllers.join(",") : HOUSEKEEPING });
    await supervisor.waitFor(`the controllers of ${name} to start`, [manager], async () => {
      const view = await api.get<{ rules?: unknown[] }>("/apis/rbac.authorization.k8s.io/v1/clusterroles/view");
      return Boolean(view?.rules?.length);
    });
    return manager;
  }

  const simulatorFlags = toFlags({
    kubeconfig,
    cluster: name,
    "pod-range": podRange,
    "tls-cert-file": certFile,
    "tls-key-file": keyFile,
  });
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
  return processes[0];
}

/**
 * Resolves once the hub's garbage collector watches the CRDs that are installed by now.
 * It looks for new kinds only when it starts and every 30 s after that, so it is restarted.
 */
export async function refreshGarbageCollector(supervisor: Supervisor, hub: LocalCluster): Promise<void> {
  const { api, controllerManager } = hub;
  if (!controllerManager) return;
  await controllerManager.restart({ signal: "SIGKILL" });

  // It collects nothing until it has listed every kind that it found, and this only if it found Towline's.
  const configMaps = "/api/v1/namespaces/kube-system/configmaps";
  const name = "garbage-collector-probe";
  const absentOwner = { apiVersion: "cluster.karmada.io/v1alpha1", kind: "Cluster", name, uid: randomUUID() };
  await api.create(configMaps, { metadata: { name, ownerReferences: [absentOwner] } });
  const isCollected = async (): Promise<boolean> => (await api.get(`${configMaps}/${name}`)) === undefined;
  await supervisor.waitFor("the hub's garbage collector to know Towline's kinds", [controllerManager], isCollected);
}
