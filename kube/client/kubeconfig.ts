import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { dig, isObject } from "../meta/json.ts";

export interface ClusterEntry {
  server: string;
  "certificate-authority"?: string;
  "certificate-authority-data"?: string;
  "insecure-skip-tls-verify"?: boolean;
  "tls-server-name"?: string;
  "proxy-url"?: string;
  "disable-compression"?: boolean;
  extensions?: unknown;
}

/** kubectl writes `null` for the lists that are empty. */
export interface ExecEntry {
  command: string;
  args?: string[] | null;
  env?: { name: string; value?: string }[] | null;
  apiVersion?: string;
  installHint?: string;
  interactiveMode?: string;
  provideClusterInfo?: boolean;
}

export interface UserEntry {
  token?: string;
  tokenFile?: string;
  "client-certificate"?: string;
  "client-certificate-data"?: string;
  "client-key"?: string;
  "client-key-data"?: string;
  exec?: ExecEntry;
  "auth-provider"?: unknown;
  as?: string;
  "as-uid"?: string;
  "as-groups"?: string[];
  "as-user-extra"?: Record<string, string[]>;
}

/** The chosen context of a kubeconfig, with absolute paths. */
export interface KubeContext {
  readonly cluster: ClusterEntry;
  readonly user: UserEntry;
  readonly namespace?: string | undefined;
}

/** Where a context's user is written down. A pod's own account has no such place. */
export interface UserSource {
  readonly files: readonly string[];
  readonly name: string;
}

interface KubeconfigFile {
  "current-context"?: string;
  contexts?: { name: string; context?: { cluster?: string; user?: string; namespace?: string } }[];
  clusters?: { name: string; cluster?: ClusterEntry }[];
  users?: { name: string; user?: UserEntry }[];
}

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

async function parseText(text: string): Promise<unknown> {
  try {
    return JSON.parse(text);
  } catch {
    const { default: yaml } = await import("yaml");
    try {
      return yaml.parse(text, { logLevel: "error", merge: true });
    } catch (error) {
      // The parser's message quotes the file, and with it a key or a token, so it is not kept even as a cause.
      const line = dig(error, "linePos", 0, "line");
      throw new Error(`it is not valid YAML${line ? ` at line ${line}` : ""}`);
    }
  }
}

function checkShape(parsed: unknown): KubeconfigFile {
  if (!isObject(parsed)) throw new Error("it is not a kubeconfig");
  for (const member of ["context", "cluster", "user"]) {
    const entries = parsed[`${member}s`] ?? [];
    if (!Array.isArray(entries) || !entries.every((entry) => isObject(entry) && isObject(entry[member] ?? {}))) {
      throw new Error(`"${member}s" is not a list of named ${member}s`);
    }
  }
  return parsed;
}

async function readKubeconfig(path: string): Promise<KubeconfigFile> {
  try {
    // Loaded only here, since a program in a pod reads no kubeconfig. It honours a byte-order mark.
    const { legacyHookDecode } = await import("@exodus/bytes/encoding-lite.js");
    const parsed = await parseText(legacyHookDecode(await readFile(path)));
    const file = checkShape(parsed ?? {});
    const absolute = (relative?: string): string | undefined => relative && resolve(dirname(path), relative);
    for (const { cluster } of file.clusters ?? []) {
      if (cluster) cluster["certificate-authority"] = absolute(cluster["certificate-authority"]);
    }
    for (const { user } of file.users ?? []) {
      if (!user) continue;
      for (const key of ["tokenFile", "client-certificate", "client-key"] as const) user[key] = absolute(user[key]);
      if (user.exec?.command?.includes("/")) user.exec.command = resolve(dirname(path), user.exec.command);
    }
    return file;
  } catch (cause) {
    throw new Error(`cannot read kubeconfig ${path}`, { cause });
  }
}

function inCluster(env: NodeJS.ProcessEnv): KubeContext | undefined {
  const host = env.KUBERNETES_SERVICE_HOST;
  if (!host || !existsSync(`${SERVICE_ACCOUNT}/token`)) return undefined;
  const server = `https://${host.includes(":") ? `[${host}]` : host}:${env.KUBERNETES_SERVICE_PORT ?? 443}`;
  return {
    cluster: { server, "certificate-authority": `${SERVICE_ACCOUNT}/ca.crt` },
    user: { tokenFile: `${SERVICE_ACCOUNT}/token` },
  };
}

/** Looks where kubectl does: the given file, $KUBECONFIG, ~/.kube/config, then the pod's service account. */
export async function findContext(
  options: { readonly kubeconfig?: string | undefined; readonly context?: string | undefined },
  env: NodeJS.ProcessEnv = process.env,
): Promise<{ context: KubeContext; name?: string; userSource?: UserSource | undefined }> {
  const candidates = env.KUBECONFIG ? env.KUBECONFIG.split(delimiter) : [join(homedir(), ".kube", "config")];
  const paths = options.kubeconfig === undefined ? candidates.filter(existsSync) : [options.kubeconfig];
  if (paths.length === 0) {
    const pod = inCluster(env);
    if (pod) return { context: pod };
    throw new Error(`no kubeconfig at ${candidates.join(", ")}, and not in a pod; pass --kubeconfig`);
  }

  // As in kubectl, the first file that names something wins.
  const files = await Promise.all(paths.map(readKubeconfig));
  const source = `kubeconfig ${paths.join(delimiter)}`;
  const name = options.context ?? files.find((file) => file["current-context"])?.["current-context"];
  if (!name) throw new Error(`${source} has no current-context`);
  const context = files.flatMap((file) => file.contexts ?? []).find((entry) => entry.name === name)?.context;
  if (!context) throw new Error(`${source} has no context "${name}"`);
  const cluster = files.flatMap((file) => file.clusters ?? []).find((entry) => entry.name === context.cluster)?.cluster;
  if (!cluster) throw new Error(`${source} has no cluster "${context.cluster}"`);
  if (!/^https?:$/.test(URL.parse(cluster.server)?.protocol ?? "")) {
    throw new Error(`${source}: the server of cluster "${context.cluster}" is not an http(s) URL`);
  }
  const user = files.flatMap((file) => file.users ?? []).find((entry) => entry.name === context.user);
  if (context.user && !user) throw new Error(`${source} has no user "${context.user}"`);
  return {
    context: { cluster, user: user?.user ?? {}, namespace: context.namespace },
    name,
    userSource: user && { files: paths.map((path) => resolve(path)), name: user.name },
  };
}

/** The context that `findContext` finds. */
export async function loadContext(...args: Parameters<typeof findContext>): Promise<KubeContext> {
  return (await findContext(...args)).context;
}
