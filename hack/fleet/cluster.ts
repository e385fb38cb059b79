import hubFlags from "../../charts/hub/control-plane.json" with { type: "json" };
import { outputOf } from "../bootstrap/child.mjs";
import { Api } from "./api.ts";
import { makeCertificates } from "./certificates.ts";
import { type Programs, toFlags } from "./command-lines.ts";
import { type Controllers, disabledAdmission, startControllers } from "./controllers.ts";
import { writeKubeconfig } from "./kubeconfig.ts";
import { LOOPBACK, reservePort } from "./ports.ts";
import type { FleetProcess } from "./process.ts";
import type { Supervisor } from "./supervisor.ts";

/** A running API server, with whatever runs beside it. */
export interface LocalCluster {
  readonly name: string;
  /** The path of its admin kubeconfig. */
  readonly kubeconfig: string;
  readonly api: Api;
  readonly podRange: string;
  readonly apiServer: FleetProcess;
  /** Absent where the cluster runs no controllers. */
  readonly controllerManager?: FleetProcess;
  /** Runs kubectl against it, and resolves to the output. */
  kubectl(args: readonly string[], input?: string): Promise<string>;
}

export interface ClusterSpec {
  /** 0 for the hub, N for memberN. */
  readonly index: number;
  readonly controllers: Controllers;
  readonly etcdUrl: string;
}

/** Member N has its Services in 10.(96+N).0.0/16 and its pods in 10.(160+N).0.0/16. */
const SERVICE_OCTET = 96;
const POD_OCTET = 160;
export const MAX_MEMBERS = POD_OCTET - SERVICE_OCTET - 1;

export async function startCluster(
  supervisor: Supervisor,
  programs: Programs,
  spec: ClusterSpec,
): Promise<LocalCluster> {
  const { directory } = supervisor;
  const isHub = spec.index === 0;
  const name = isHub ? "hub" : `member${spec.index}`;
  const serviceRange = isHub ? hubFlags.serviceClusterIPRange : `10.${SERVICE_OCTET + spec.index}.0.0/16`;
  const podRange = `10.${POD_OCTET + spec.index}.0.0/16`;

  const port = await reservePort();
  const { ca, server, admin, serviceAccountKey } = await makeCertificates(name);
  const access = { server: `https://${LOOPBACK}:${port}`, ca, ...admin };
  const api = new Api(access);
  const kubeconfig = directory.kubeconfig(name);
  writeKubeconfig(kubeconfig, name, access);
  const caFile = directory.writeState(`${name}-ca.crt`, ca);
  const certFile = directory.writeState(`${name}-server.crt`, server.cert);
  const keyFile = directory.writeState(`${name}-server.key`, server.key);
  const serviceAccountKeyFile = directory.writeState(`${name}-service-account.key`, serviceAccountKey);

  const disabled = disabledAdmission(isHub, spec.controllers);
  const flags = toFlags({
    "etcd-servers": spec.etcdUrl,
    "etcd-prefix": `/${name}/registry`,
    "bind-address": LOOPBACK,
    "advertise-address": LOOPBACK,
    "secure-port": port,
    // A loopback address is not a valid endpoint of the "kubernetes" Service.
    "endpoint-reconciler-type": "none",
    "tls-cert-file": certFile,
    "tls-private-key-file": keyFile,
    "client-ca-file": caFile,
    "authorization-mode": "RBAC",
    "service-account-key-file": serviceAccountKeyFile,
    "service-account-signing-key-file": serviceAccountKeyFile,
    "service-account-issuer": `https://${name}.fleet.local`,
    "service-cluster-ip-range": serviceRange,
    "allow-privileged": true,
    ...(disabled.length > 0 && { "disable-admission-plugins": disabled.join(",") }),
  });
  const apiServer = supervisor.define({
    name: `${name}-apiserver`,
    command: [programs["kube-apiserver"], ...flags],
    // Where etcd's socket is.
    cwd: directory.state(),
    async ready(process) {
      await supervisor.waitFor(`the API server of ${name} to be ready`, [process], async () => {
        await api.text("GET", "/readyz");
        // It makes its own namespaces in the background, and /readyz does not wait for them.
        const namespaces = ["default", "kube-system", "kube-node-lease"];
        return (await Promise.all(namespaces.map((each) => api.get(`/api/v1/namespaces/${each}`)))).every(Boolean);
      });
    },
  });
  await apiServer.start();

  // kubectl caches discovery by address, and a later fleet may get this one's port.
  const kubectlFlags = toFlags({ kubeconfig, "cache-dir": directory.state("kubectl") });
  const kubectl = (args: readonly string[], input?: string): Promise<string> =>
    outputOf(programs.kubectl, [...kubectlFlags, ...args], { input });
  const cluster = { name, kubeconfig, api, podRange, apiServer, kubectl };
  const controllers = { which: spec.controllers, isHub, caFile, certFile, keyFile, serviceAccountKeyFile };
  return { ...cluster, controllerManager: await startControllers(supervisor, programs, cluster, controllers) };
}
