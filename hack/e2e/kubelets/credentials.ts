import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { writeKubeconfig } from "../../fleet/kubeconfig.ts";
import { type ClusterName, RANGES, run } from "../provider.ts";
import { NODE_ADDRESSES } from "./network.ts";
import type { Sandbox } from "./sandbox.ts";

/** Paths of files. */
export interface Credentials {
  readonly ca: string;
  readonly cert: string;
  readonly key: string;
  readonly serviceAccountKey: string;
  readonly kubeconfig: string;
}

/** One admin certificate serves all of a node's own programs, as server and as client. Pods are held to RBAC. */
export async function makeCredentials(sandbox: Sandbox, name: ClusterName): Promise<Credentials> {
  const path = (file: string): string => join(sandbox.dir, file);
  const issue = (stem: string, subject: string, ...options: string[]): Promise<string> =>
    run([
      "openssl",
      ...["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-subj", subject],
      ...["-out", path(`${stem}.crt`), "-keyout", path(`${stem}.key`), ...options],
    ]);
  const apiService = RANGES[name].services.replace(/0\/\d+$/, "1");
  await issue("ca", `/CN=${name} CA`);
  await issue(
    "node",
    "/O=system:masters/CN=admin",
    ...["-CA", path("ca.crt"), "-CAkey", path("ca.key"), "-addext", "basicConstraints=CA:FALSE"],
    ...["-addext", `subjectAltName=IP:${NODE_ADDRESSES[name]},IP:${apiService},DNS:kubernetes.default.svc`],
  );

  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const files = { ca: path("ca.crt"), cert: path("node.crt"), key: path("node.key"), kubeconfig: path("kubeconfig") };
  writeKubeconfig(files.kubeconfig, name, {
    server: `https://${NODE_ADDRESSES[name]}:6443`,
    ca: readFileSync(files.ca, "utf8"),
    cert: readFileSync(files.cert, "utf8"),
    key: readFileSync(files.key, "utf8"),
  });
  const serviceAccountKey = privateKey.export({ type: "sec1", format: "pem" }).toString();
  return { ...files, serviceAccountKey: sandbox.write("service-account.key", serviceAccountKey) };
}
