import { join } from "node:path";
import { makeCertificates } from "../../fleet/certificates.ts";
import { writeKubeconfig } from "../../fleet/kubeconfig.ts";
import { type ClusterName, RANGES } from "../provider.ts";
import { NODE_ADDRESSES } from "./network.ts";
import type { Sandbox } from "./sandbox.ts";

/** Paths of files. */
export interface Credentials {
  readonly ca: string;
  readonly cert: string;
  readonly key: string;
  readonly adminCert: string;
  readonly adminKey: string;
  readonly serviceAccountKey: string;
  readonly kubeconfig: string;
}

/** A node's own programs all serve with one certificate, and call as its admin. Pods are held to RBAC. */
export async function makeCredentials(sandbox: Sandbox, name: ClusterName): Promise<Credentials> {
  const hosts = [NODE_ADDRESSES[name], RANGES[name].services.replace(/0\/\d+$/, "1"), "kubernetes.default.svc"];
  const { ca, server, admin, serviceAccountKey } = await makeCertificates(name, hosts);
  const kubeconfig = join(sandbox.dir, "kubeconfig");
  writeKubeconfig(kubeconfig, name, { server: `https://${NODE_ADDRESSES[name]}:6443`, ca, ...admin });
  return {
    ca: sandbox.write("ca.crt", ca),
    cert: sandbox.write("server.crt", server.cert),
    key: sandbox.write("server.key", server.key),
    adminCert: sandbox.write("admin.crt", admin.cert),
    adminKey: sandbox.write("admin.key", admin.key),
    serviceAccountKey: sandbox.write("service-account.key", serviceAccountKey),
    kubeconfig,
  };
}
