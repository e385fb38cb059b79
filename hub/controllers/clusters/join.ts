import { timingSafeEqual } from "node:crypto";
import {
  deleteTokens,
  HUB_INFO,
  type HubInfo,
  type StoredToken,
  sha256,
  storedToken,
  TOKEN_TYPE,
  tokenSecretName,
} from "../../../kube/api/join.ts";
import { HUB_NAMESPACE } from "../../../kube/api/keys.ts";
import { CONFIG_MAPS, SECRETS } from "../../../kube/client/builtin.ts";
import type { KubeClient } from "../../../kube/client/client.ts";
import { messageOf } from "../../../kube/meta/errors.ts";
import { encodeSecretData, keyOf, type Secret } from "../../../kube/meta/objects.ts";
import { pause } from "../../../kube/meta/timing.ts";
import { Informer } from "../../../kube/runtime/informer.ts";
import type { Authority } from "../../pki/authority.ts";
import type { Io } from "../../state/state.ts";
import { EXPIRED_TOKEN_LIFE_MS, HUB_INFO_RETRY_MS, TOKEN_SWEEP_MS } from "../../timings.ts";

/** What a new agent needs from the hub: hub-info, by which it finds and trusts the hub, and its join token. */

async function publishHubInfo(client: KubeClient, { caBundle, ...facts }: HubInfo): Promise<void> {
  const known = Object.entries({ ...facts, "ca.crt": caBundle }).filter(([, value]) => value);
  const data = Object.fromEntries(known.map(([key, value]) => [key, String(value)]));
  await client.apply(CONFIG_MAPS, { metadata: HUB_INFO, data }, "towline-hub");
}

/** Resolves once it is published. It is published again at each change of the CA, for as long as the hub runs. */
export async function keepHubInfo(
  { client, log }: Io,
  facts: Omit<HubInfo, "caBundle">,
  authority: Authority,
): Promise<void> {
  const { signal } = client;
  let published = authority.bundle;
  await publishHubInfo(client, { ...facts, caBundle: published });
  const follow = async (): Promise<void> => {
    for (await authority.replaced(published, signal); !signal.aborted; await authority.replaced(published, signal)) {
      try {
        const caBundle = authority.bundle;
        await publishHubInfo(client, { ...facts, caBundle });
        published = caBundle;
      } catch (error) {
        if (!signal.aborted) log.warn({ error: messageOf(error) }, "cannot publish hub-info");
        await pause(HUB_INFO_RETRY_MS, signal);
      }
    }
  };
  void follow();
}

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
    await deleteTokens(client, ({ expires }) => Date.parse(expires) + EXPIRED_TOKEN_LIFE_MS < Date.now()).catch(
      (error: unknown) => log.debug({ error: messageOf(error) }, "cannot sweep tokens"),
    );
    await pause(TOKEN_SWEEP_MS, client.signal);
  }
}
