import { readFileSync, writeFileSync } from "node:fs";

/** Where an API server is and how to be let in. Certificates and key are PEM text. */
export interface Access {
  readonly server: string;
  readonly ca: string;
  readonly cert: string;
  readonly key: string;
}

export type TokenAccess = Pick<Access, "server" | "ca"> & { readonly token: string };

/** Writes a self-contained kubeconfig as JSON, which tools without a YAML parser can read too. */
export function writeKubeconfig(file: string, name: string, access: Access | TokenAccess, namespace?: string): void {
  const { server, ca } = access;
  const [user, credentials] =
    "token" in access
      ? [name, { token: access.token }]
      : [`${name}-admin`, { "client-certificate-data": btoa(access.cert), "client-key-data": btoa(access.key) }];
  const config = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server, "certificate-authority-data": btoa(ca) } }],
    users: [{ name: user, user: credentials }],
    contexts: [{ name, context: { cluster: name, user, namespace } }],
    "current-context": name,
  };
  writeFileSync(file, `${JSON.stringify(config, null, 2)}\n`, { mode: 0o600 });
}

/** Reads a file that `writeKubeconfig` wrote. */
export function readKubeconfig(file: string): Access {
  try {
    const { clusters, users } = JSON.parse(readFileSync(file, "utf8"));
    return {
      server: clusters[0].cluster.server,
      ca: atob(clusters[0].cluster["certificate-authority-data"]),
      cert: atob(users[0].user["client-certificate-data"]),
      key: atob(users[0].user["client-key-data"]),
    };
  } catch (cause) {
    throw new Error(`${file} is not a local fleet's kubeconfig`, { cause });
  }
}
