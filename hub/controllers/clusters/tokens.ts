import { hash, randomBytes, timingSafeEqual } from "node:crypto";
import { HUB_NAMESPACE, Label } from "../../../kube/api/keys.ts";
import { SECRETS } from "../../../kube/client/builtin.ts";
import type { KubeClient } from "../../../kube/client/client.ts";
import { messageOf } from "../../../kube/meta/errors.ts";
import { decodeSecretData, encodeSecretData, keyOf, type ObjectName, type Secret } from "../../../kube/meta/objects.ts";
import { pause } from "../../../kube/meta/timing.ts";
import { Informer } from "../../../kube/runtime/informer.ts";
import type { HubContext } from "../../state/context.ts";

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

const TYPE = "towline.dev/join-token";
const NAME_PREFIX = "towline-token-";
const SWEEP_EVERY_MS = 3_600_000;
/** An expired token is kept this long, so that whoever tries it is told why it fails. */
const KEEP_EXPIRED_MS = 86_400_000;

const secretName = (id: string): ObjectName => ({ namespace: HUB_NAMESPACE, name: NAME_PREFIX + id });
export const sha256 = (data: string | Buffer): string => hash("sha256", data, "hex");

function toStored(secret: Secret): StoredToken {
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
    metadata: { ...secretName(id), labels: { [Label.cluster]: cluster } },
    type: TYPE,
    data: encodeSecretData({ cluster, expires, hash: sha256(token) }),
  });
  return { token, expires };
}

export async function listTokens(client: KubeClient): Promise<StoredToken[]> {
  return (await client.list(SECRETS, { namespace: HUB_NAMESPACE, fieldSelector: `type=${TYPE}` })).map(toStored);
}

const idOf = (token: string): string | undefined => /^([0-9a-f]{12})\.[0-9a-f]{48}$/.exec(token)?.[1];

function ifHolds(secret: Secret | undefined, token: string): StoredToken | undefined {
  if (secret?.type !== TYPE) return undefined;
  const stored = toStored(secret);
  return timingSafeEqual(Buffer.from(sha256(stored.hash)), Buffer.from(sha256(sha256(token)))) ? stored : undefined;
}

/** The stored form of this very token, used and expired ones included. */
export async function findToken(client: KubeClient, token: string): Promise<StoredToken | undefined> {
  const id = idOf(token);
  return id ? ifHolds(await client.get(SECRETS, secretName(id)), token) : undefined;
}

/** Like `findToken`, but from a cache, which may trail by a moment. */
export function watchTokens({ client, log }: HubContext): (token: string) => StoredToken | undefined {
  const secrets = new Informer(client, SECRETS, { log, namespace: HUB_NAMESPACE, fieldSelector: `type=${TYPE}` });
  return (token) => ifHolds(secrets.get(keyOf(secretName(idOf(token) ?? ""))), token);
}

/** Fails with 409 if another caller redeemed it first. */
export async function markUsed(client: KubeClient, { secret }: StoredToken, keyHash: string): Promise<void> {
  await client.replace(SECRETS, { ...secret, data: { ...secret.data, ...encodeSecretData({ usedBy: keyHash }) } });
}

/** Resolves to those that it deleted. */
export async function deleteTokens(client: KubeClient, where: (token: StoredToken) => boolean): Promise<StoredToken[]> {
  const tokens = (await listTokens(client)).filter(where);
  for (const { secret } of tokens) await client.delete(SECRETS, secret.metadata);
  return tokens;
}

export async function runTokenSweeper({ client, log }: HubContext): Promise<void> {
  while (!client.signal.aborted) {
    await deleteTokens(client, ({ expires }) => Date.parse(expires) + KEEP_EXPIRED_MS < Date.now()).catch(
      (error: unknown) => log.debug({ error: messageOf(error) }, "cannot sweep tokens"),
    );
    await pause(SWEEP_EVERY_MS, client.signal);
  }
}
