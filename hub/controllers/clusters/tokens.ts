import { timingSafeEqual } from "node:crypto";
import {
  deleteTokens,
  type StoredToken,
  sha256,
  storedToken,
  TOKEN_TYPE,
  tokenSecretName,
} from "../../../kube/api/join.ts";
import { HUB_NAMESPACE } from "../../../kube/api/keys.ts";
import { SECRETS } from "../../../kube/client/builtin.ts";
import type { KubeClient } from "../../../kube/client/client.ts";
import { messageOf } from "../../../kube/meta/errors.ts";
import { encodeSecretData, keyOf, type Secret } from "../../../kube/meta/objects.ts";
import { pause } from "../../../kube/meta/timing.ts";
import { Informer } from "../../../kube/runtime/informer.ts";
import type { Io } from "../../state/state.ts";

const SWEEP_EVERY_MS = 3_600_000;
/** An expired token is kept this long, so that whoever tries it is told why it fails. */
const KEEP_EXPIRED_MS = 86_400_000;

const idOf = (token: string): string | undefined => /^([0-9a-f]{12})\.[0-9a-f]{48}$/.exec(token)?.[1];

function ifHolds(secret: Secret | undefined, token: string): StoredToken | undefined {
  if (secret?.type !== TOKEN_TYPE) return undefined;
  const stored = storedToken(secret);
  return timingSafeEqual(Buffer.from(sha256(stored.hash)), Buffer.from(sha256(sha256(token)))) ? stored : undefined;
}

/** The stored form of this very token, used and expired ones included. */
export async function findToken(client: KubeClient, token: string): Promise<StoredToken | undefined> {
  const id = idOf(token);
  return id ? ifHolds(await client.get(SECRETS, tokenSecretName(id)), token) : undefined;
}

/** Like `findToken`, but from a cache, which may trail by a moment. */
export function watchTokens({ client, log }: Io): (token: string) => StoredToken | undefined {
  const secrets = new Informer(client, SECRETS, { log, namespace: HUB_NAMESPACE, fieldSelector: `type=${TOKEN_TYPE}` });
  return (token) => ifHolds(secrets.get(keyOf(tokenSecretName(idOf(token) ?? ""))), token);
}

/** Fails with 409 if another caller redeemed it first. */
export async function markUsed(client: KubeClient, { secret }: StoredToken, keyHash: string): Promise<void> {
  await client.replace(SECRETS, { ...secret, data: { ...secret.data, ...encodeSecretData({ usedBy: keyHash }) } });
}

export async function runTokenSweeper({ client, log }: Io): Promise<void> {
  while (!client.signal.aborted) {
    await deleteTokens(client, ({ expires }) => Date.parse(expires) + KEEP_EXPIRED_MS < Date.now()).catch(
      (error: unknown) => log.debug({ error: messageOf(error) }, "cannot sweep tokens"),
    );
    await pause(SWEEP_EVERY_MS, client.signal);
  }
}
