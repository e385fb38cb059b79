// The command line and configuration of each program on a node.
import { dirname } from "node:path";
import { toFlags } from "../../fleet/command-lines.ts";
import { type ClusterName, type Command, RANGES } from "../provider.ts";
import type { Credentials } from "./credentials.ts";
import { NODE_ADDRESSES, podNetwork } from "./network.ts";
import { cniDirectory, type Programs } from "./requirements.ts";
import type { Sandbox } from "./sandbox.ts";

export interface NodeSpec {
  readonly name: ClusterName;
  readonly sandbox: Sandbox;
  readonly programs: Programs;
  readonly pauseImage: string;
}

export function etcd({ programs }: NodeSpec): Command {
  return [programs.etcd, "--data-dir=/var/lib/etcd", "--unsafe-no-fsync"];
}

export function apiServer({ name, programs }: NodeSpec, credentials: Credentials): Command {
  const { ca, cert, key, adminCert, adminKey, serviceAccountKey } = credentials;
  const flags = toFlags({
    "etcd-servers": "http://127.0.0.1:2379",
    "advertise-address": NODE_ADDRESSES[name],
    "service-cluster-ip-range": RANGES[name].services,
    "authorization-mode": "RBAC",
    "client-ca-file": ca,
    "tls-cert-file": cert,
    "tls-private-key-file": key,
    "kubelet-client-certificate": adminCert,
    "kubelet-client-key": adminKey,
    "kubelet-preferred-address-types": "InternalIP",
    "service-account-issuer": "https://kubernetes.default.svc",
    "service-account-key-file": serviceAccountKey,
    "service-account-signing-key-file": serviceAccountKey,
  });
  return [programs["kube-apiserver"], ...flags];
}

export function controllerManager({ programs }: NodeSpec, { kubeconfig, ca, serviceAccountKey }: Credentials): Command {
  const flags = toFlags({
    kubeconfig,
    "leader-elect": false,
    "secure-port": 0,
    "root-ca-file": ca,
    "service-account-private-key-file": serviceAccountKey,
    // The default would be created among the machine's own files.
    "flex-volume-plugin-dir": "/var/lib/volume-plugins",
  });
  return [programs["kube-controller-manager"], ...flags];
}

export function scheduler({ programs }: NodeSpec, { kubeconfig }: Credentials): Command {
  return [programs["kube-scheduler"], ...toFlags({ kubeconfig, "leader-elect": false, "secure-port": 0 })];
}

export function containerd({ name, sandbox, pauseImage }: NodeSpec): Command {
  const networks = dirname(sandbox.write("cni/pods.conflist", podNetwork(name)));
  const config = `
    version = 2
    [plugins."io.containerd.internal.v1.opt"]
    path = "/var/lib/containerd-opt"
    [plugins."io.containerd.grpc.v1.cri"]
    sandbox_image = "${pauseImage}"
    disable_apparmor = true
    # Root in a container may lack the capability to lower the score.
    restrict_oom_score_adj = true
    cni = { bin_dir = "${cniDirectory()}", conf_dir = "${networks}" }`;
  return ["containerd", `--config=${sandbox.write("containerd.toml", config)}`];
}

export function kubelet({ name, sandbox, programs }: NodeSpec, { kubeconfig, ca, cert, key }: Credentials): Command {
  const config = sandbox.write("kubelet.json", {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    authentication: { x509: { clientCAFile: ca } },
    tlsCertFile: cert,
    tlsPrivateKeyFile: key,
    clusterDNS: [NODE_ADDRESSES[name]],
    clusterDomain: "cluster.local",
    resolvConf: sandbox.write("resolv.conf", ""),
    volumePluginDir: "/var/lib/volume-plugins",
    // The node is a guest on this machine: it neither tunes it nor minds how full it is.
    protectKernelDefaults: true,
    oomScoreAdj: 0,
    failCgroupV1: false,
    failSwapOn: false,
    enforceNodeAllocatable: ["none"],
    evictionHard: { "memory.available": "0%" },
    imageGCHighThresholdPercent: 100,
  });
  return [programs.kubelet, ...toFlags({ config, kubeconfig, "node-ip": NODE_ADDRESSES[name] })];
}

export function proxy({ name, programs }: NodeSpec, { kubeconfig }: Credentials): Command {
  // The zeros leave the machine's own settings alone.
  const flags = { kubeconfig, "cluster-cidr": RANGES[name].pods, "conntrack-max-per-core": 0, "oom-score-adj": 0 };
  return [programs["kube-proxy"], ...toFlags(flags)];
}

export function dns({ sandbox, programs }: NodeSpec, { kubeconfig }: Credentials): Command {
  const corefile = `cluster.local {\n  kubernetes {\n    kubeconfig ${kubeconfig}\n  }\n}\n`;
  return [programs.coredns, "-conf", sandbox.write("Corefile", corefile)];
}
