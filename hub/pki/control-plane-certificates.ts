import { createHash, createPrivateKey, X509Certificate } from "node:crypto";
import type { KeyPair } from "../../kube/api/keyring.ts";
import type { StringMap } from "../../kube/meta/objects.ts";
import { type Address, formatAddress } from "../../kube/program/flags.ts";
import { CONTROL_PLANE_CERTIFICATE_LIFE_MS } from "../timings.ts";
import type { Leaf } from "./certificates.ts";

/** One Secret with a certificate, for one user of the bundled control plane. */
export interface LeafSecret extends Leaf {
  readonly suffix: string;
  /** etcd has a CA of its own, so that no client of the API server can get around it. */
  readonly issuer: "apiserver-ca" | "etcd-ca";
  /** For a client of the API server. One that is mounted names its files, which are read again after a renewal. */
  readonly kubeconfig?: { readonly server: string; readonly mounted: boolean };
}

const LOOPBACK = ["localhost", "127.0.0.1", "::1"];
/** The API server as seen from its own pod, and through a port-forward. */
const LOCAL_SERVER = "https://127.0.0.1:6443";

export function leafSecrets(
  apiServer: Address,
  extraNames: readonly string[],
  etcdPeers: readonly string[],
): LeafSecret[] {
  const client = (suffix: string, server: string, mounted: boolean): LeafSecret => ({
    suffix,
    issuer: "apiserver-ca",
    subject: `CN=towline-${suffix}, O=system:masters`,
    usages: ["clientAuth"],
    lifeMs: CONTROL_PLANE_CERTIFICATE_LIFE_MS,
    kubeconfig: { server, mounted },
  });
  const etcd = { issuer: "etcd-ca", lifeMs: CONTROL_PLANE_CERTIFICATE_LIFE_MS } as const;
  const hosts = [...new Set([...LOOPBACK, apiServer.host, ...extraNames])].sort();
  // etcd also dials itself, and its peers, with this certificate.
  const member = (suffix: string, names: readonly string[]): LeafSecret => ({
    ...etcd,
    suffix,
    subject: "CN=etcd",
    usages: ["serverAuth", "clientAuth"],
    hosts: [...LOOPBACK, ...names],
  });
  return [
    member("etcd", []),
    // A Secret of its own, so that a new member's pod waits for it, and never mounts one that lacks its name.
    ...(etcdPeers.length > 0 ? [member("etcd-peer", etcdPeers)] : []),
    { ...etcd, suffix: "etcd-client", subject: "CN=kube-apiserver", usages: ["clientAuth"] },
    {
      suffix: "apiserver",
      issuer: "apiserver-ca",
      subject: "CN=kube-apiserver",
      usages: ["serverAuth"],
      hosts,
      lifeMs: CONTROL_PLANE_CERTIFICATE_LIFE_MS,
    },
    client("controller-manager", LOCAL_SERVER, true),
    client("hub", `https://${formatAddress(apiServer)}`, true),
    client("admin", LOCAL_SERVER, false),
  ];
}

/** Changes with whatever the Secret was made from. */
export function recipeOf(leaf: LeafSecret, caBundle: string): string {
  return createHash("sha256").update(JSON.stringify(leaf)).update(caBundle).digest("hex").slice(0, 16);
}

/** Whether the Secret is whole, and its certificate has more than half its life ahead. */
export function isFresh(leaf: LeafSecret, files: StringMap): boolean {
  if (!files["ca.crt"] || (leaf.kubeconfig && !files.kubeconfig)) return false;
  try {
    const certificate = new X509Certificate(files["tls.crt"] ?? "");
    const leftMs = certificate.validToDate.getTime() - Date.now();
    return leftMs > leaf.lifeMs / 2 && certificate.checkPrivateKey(createPrivateKey(files["tls.key"] ?? ""));
  } catch {
    return false;
  }
}

export function filesOf(leaf: LeafSecret, caBundle: string, { certificate, key }: KeyPair): StringMap {
  const files = { "ca.crt": caBundle, "tls.crt": certificate, "tls.key": key };
  if (!leaf.kubeconfig) return files;
  const { server, mounted } = leaf.kubeconfig;
  const field = (name: string, file: keyof typeof files): StringMap =>
    mounted ? { [name]: file } : { [`${name}-data`]: btoa(files[file]) };
  const user = `towline-${leaf.suffix}`;
  const kubeconfig = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "towline", cluster: { server, ...field("certificate-authority", "ca.crt") } }],
    users: [{ name: user, user: { ...field("client-certificate", "tls.crt"), ...field("client-key", "tls.key") } }],
    contexts: [{ name: "towline", context: { cluster: "towline", user } }],
    "current-context": "towline",
  };
  return { ...files, kubeconfig: `${JSON.stringify(kubeconfig, null, 2)}\n` };
}
