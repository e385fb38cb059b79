// What a cluster needs to join: where the hub is, and a token.

import { hash, randomBytes } from "node:crypto";
import { CONFIG_MAPS, SECRETS } from "../client/builtin.ts";
import type { KubeClient } from "../client/client.ts";
import { decodeSecretData, encodeSecretData, type ObjectName, type Secret } from "../meta/objects.ts";
import { HUB_NAMESPACE, Label } from "./keys.ts";

/** How to reach and trust the hub's gRPC endpoint. */
export interface HubInfo {
  readonly address: string;
  readonly caBundle: string;
  /** The hub's own image, which holds the agent too. Absent where the hub was not told it. */
  readonly image?: string | undefined;
  /** Where the agent's chart is published, if it is. */
  readonly agentChart?: string | undefined;
  /** The hub's release. */
  readonly version?: string | undefined;
  /** The quota of the API server's etcd, where the hub was told it. */
  readonly etcdQuotaBytes?: number | undefined;
}

export const HUB_INFO = { namespace: HUB_NAMESPACE, name: "hub-info" };

export async function readHubInfo(client: KubeClient): Promise<HubInfo> {
  const {
    address,
    "ca.crt": caBundle,
    image,
    agentChart,
    version,
    etcdQuotaBytes,
  } = (await client.get(CONFIG_MAPS, HUB_INFO))?.data ?? {};
  if (address && caBundle)
    return { address, caBundle, image, agentChart, version, etcdQuotaBytes: Number(etcdQuotaBytes) || undefined };
  throw new Error(
    `${client.server} has no ConfigMap ${HUB_NAMESPACE}/hub-info: is it the hub's, and has the hub started?`,
  );
}

/** A join token is `<id>.<secret>`. The hub keeps only its hash, in a Secret named for the id. */
export interface StoredToken {
  readonly id: string;
  readonly cluster: string;
  readonly hash: string;
  /** RFC 3339. */
  readonly expires: string;
  /** The hash of the public key that redeemed it. */
  readonly usedBy: string | undefined;
  readonly secret: Secret;
}

export const TOKEN_TYPE = "towline.dev/join-token";
const NAME_PREFIX = "towline-token-";

export const tokenSecretName = (id: string): ObjectName => ({ namespace: HUB_NAMESPACE, name: NAME_PREFIX + id });
export const sha256 = (data: string | Buffer): string => hash("sha256", data, "hex");

export function storedToken(secret: Secret): StoredToken {
  const { cluster = "", hash = "", expires = "", usedBy } = decodeSecretData(secret);
  return { id: secret.metadata.name.slice(NAME_PREFIX.length), cluster, hash, expires, usedBy, secret };
}

export async function createToken(
  client: KubeClient,
  cluster: string,
  lifeMs: number,
): Promise<{ token: string; expires: string }> {
  const id = randomBytes(6).toString("hex");
  const token = `${id}.${randomBytes(24).toString("hex")}`;
  const expires = new Date(Date.now() + lifeMs).toISOString();
  await client.create(SECRETS, {
    metadata: { ...tokenSecretName(id), labels: { [Label.cluster]: cluster } },
    type: TOKEN_TYPE,
    data: encodeSecretData({ cluster, expires, hash: sha256(token) }),
  });
  return { token, expires };
}

export async function listTokens(client: KubeClient): Promise<StoredToken[]> {
  return (await client.list(SECRETS, { namespace: HUB_NAMESPACE, fieldSelector: `type=${TOKEN_TYPE}` })).map(
    storedToken,
  );
}

/** Resolves to those that it deleted. */
export async function deleteTokens(client: KubeClient, where: (token: StoredToken) => boolean): Promise<StoredToken[]> {
  const tokens = (await listTokens(client)).filter(where);
  for (const { secret } of tokens) await client.delete(SECRETS, secret.metadata);
  return tokens;
}
